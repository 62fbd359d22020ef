"""Takes the secrets out of a script's request."""

import json
from collections.abc import Iterator

from qassay.v1.runner_pb2 import Source, Value
from qassay_wire.secret_files import PROGRAM, withhold_secrets


def withhold_from_source(source: Source) -> None:
    """Puts a placeholder for each secret in a source's code, files and `params`."""
    texts = [text for name, value in source.params.items() for text in _texts(name, value)]
    # A param is judged by its name, as if it were assigned in the code. No path starts with a dot.
    assigned = {
        f".{number}.py": f"{name} = {json.dumps(value.text)}".encode()
        for number, (name, value) in enumerate(texts)
    }
    files = {file.path: file.content for file in source.files}
    kept = withhold_secrets({PROGRAM: source.code.encode(), **files, **assigned})
    source.code = kept[PROGRAM].decode()
    for file in source.files:
        file.content = kept[file.path]
    for (_, value), (path, assignment) in zip(texts, assigned.items(), strict=True):
        if kept[path] != assignment:
            value.text = kept[path].decode().rpartition(' = "')[2].removesuffix('"')


def _texts(name: str, value: Value) -> Iterator[tuple[str, Value]]:
    """Yields the strings in a value, each with the nearest name above it."""
    if value.text:
        yield name, value
    for item in value.list.values:
        yield from _texts(name, item)
    for member in value.map.members:
        yield from _texts(member.key, member.value)

"""Reads untrusted YAML and JSON, within limits on size and depth. Every refusal is a ValueError."""

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn

import yaml

MAX_JSON_BYTES = 32 * 1024 * 1024
MAX_YAML_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 100

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep. Flatten it."
_YAML_TAG = "tag:yaml.org,2002:"


def path_inside(root: Path, relative: str) -> Path:
    """Returns `root / relative`, which need not exist.

    Raises:
        ValueError: The path is absolute, leaves `root` or passes through a symbolic link.
    """
    parts = Path(os.path.normpath(relative)).parts
    if Path(relative).is_absolute() or ".." in parts:
        raise ValueError(
            f"{relative} leaves the workflow folder. Give a path inside it, relative to its root."
        )
    path = root
    for part in parts:
        path /= part
        if os.path.islink(path):  # noqa: PTH114 - Path.is_symlink raises on an overlong name.
            raise ValueError(
                f"{path.relative_to(root)} is a symbolic link. Replace it with what it points to."
            )
    return path


def read_json(root: Path, relative: str) -> Any:
    """Returns the data of a JSON file inside the workflow folder."""
    return parse_json(_read(root, relative, MAX_JSON_BYTES), relative)


def read_yaml(root: Path, relative: str) -> Any:
    """Returns the data of a YAML file inside the workflow folder; None if it is empty."""
    return parse_yaml(_read(root, relative, MAX_YAML_BYTES), relative)


def read_input(path: Path) -> Any:
    """Returns the data of a JSON file that the user named, wherever it is. It may be a pipe."""
    try:
        with path.open("rb") as file:
            return parse_json(file.read(MAX_JSON_BYTES + 1), str(path))
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None


def parse_json(content: bytes, name: str) -> Any:
    """Returns the data of strict JSON: no repeated keys, NaN or Infinity."""
    _check_size(len(content), MAX_JSON_BYTES, name)
    try:
        data = json.loads(content, object_pairs_hook=_unique_keys, parse_constant=_no_constant)
        _check_depth(data)
    except RecursionError:
        raise ValueError(f"{name} is not usable JSON: {_TOO_DEEP}") from None
    except json.JSONDecodeError as error:
        found = error.doc[error.pos : error.pos + 20]
        raise ValueError(
            f"{name} is not usable JSON: {error}, at {repr(found) if found else 'its end'}."
        ) from None
    except ValueError as error:
        raise ValueError(f"{name} is not usable JSON: {error}") from None
    return data


def parse_yaml(content: bytes, name: str) -> Any:
    """Returns what `load_yaml` does, and names the file in any refusal."""
    _check_size(len(content), MAX_YAML_BYTES, name)
    try:
        return load_yaml(content)
    except ValueError as error:
        raise ValueError(f"{name} is not usable YAML: {error}") from None


def load_yaml(content: bytes) -> Any:
    """Returns YAML as the data that JSON can hold, or raises a ValueError with only the cause.

    Keys and dates stay text, and `1e-3` is a number. As in Qsolve, a bare `on`, `off`, `yes` or
    `no` is a boolean when it is a value.

    Examples:
        >>> load_yaml(b"{on: on, step: 1e-3, version: 1.0.0}")
        {'on': True, 'step': 0.001, 'version': '1.0.0'}
    """
    try:
        _check_expansion(content)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        raise ValueError(_syntax_error(error, content)) from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"{error.reason} at byte {error.position}. Save it as UTF-8.") from None
    except LookupError as error:  # It comes from a tag such as `!!bool maybe`.
        raise ValueError(str(error)) from None


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes) -> str:
    """Quotes the line, because a tab or a no-break space looks innocent in an editor."""
    cause = ", ".join(filter(None, (error.context, error.problem))).removesuffix(".") + "."
    if error.problem_mark is None:
        return cause
    index, lines = error.problem_mark.line, content.decode(errors="replace").split("\n")
    quoted = f" The line is {lines[index].rstrip()[:80]!r}." if index < len(lines) else ""
    if any("\xa0" in line for line in lines[max(index - 1, 0) : index + 1]):
        quoted += " Retype the no-break space in or above it."
    return f"line {index + 1}: {cause}{quoted}"


def _read(root: Path, relative: str, limit: int) -> bytes:
    path = path_inside(root, relative)
    try:
        if not path.is_file():
            raise ValueError(f"{relative} is not a file in the workflow folder. Check the path.")
        _check_size(path.stat().st_size, limit, relative)
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"{relative} cannot be read: {error.strerror}.") from None


def _check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise ValueError(f"{name} is too large: the limit is {limit:,} bytes. Make it smaller.")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"duplicate key {key!r}. Keep one.")
    return data


def _no_constant(word: str) -> NoReturn:
    raise ValueError(f"JSON has no {word}. Write a finite number or null.")


def _check_depth(data: Any) -> None:
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    if level:
        raise ValueError(_TOO_DEEP)


def _check_expansion(content: bytes) -> None:
    """Measures the document as its aliases would expand it, without building anything."""
    size = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # Size and height of what each one names.
    opened: list[tuple[str | None, int]] = []  # Anchor and starting size of each open collection.
    heights = [0]  # The tallest child so far of the document and of each open collection.
    for event in yaml.parse(content, _Loader):
        height = 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            heights.append(0)
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            height = heights.pop() + 1
            anchors[anchor] = (size - start, height)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (len(event.value) + 1, 0)
            size += len(event.value) + 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"the alias *{event.anchor} must follow all of what it names.")
            added, height = anchors[event.anchor]
            size += added
        heights[-1] = max(heights[-1], height)
        if len(opened) + height > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if size > MAX_YAML_BYTES:
            raise ValueError(
                f"its aliases expand to more than {MAX_YAML_BYTES:,} bytes. Use fewer aliases."
            )


class _Loader(yaml.CSafeLoader):
    """Builds only JSON's types, and refuses a key that is written twice."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._checked: set[yaml.Node] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Merging `<<` rewrites the node, after which a repeated key is a legitimate override.
        if node not in self._checked:
            self._checked.add(node)
            seen = set()
            for key, _ in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _refusal(key, "a key must be plain text. Put it in quotes.")
                if key.value in seen and key.tag != _YAML_TAG + "merge":
                    raise _refusal(key, f"duplicate key {key.value!r}. Keep one.")
                seen.add(key.value)
        super().flatten_mapping(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        if not isinstance(node, yaml.MappingNode):
            _refuse_tag(self, node)
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


def _refusal(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _refuse_tag(loader: _Loader, node: yaml.Node) -> NoReturn:
    raise _refusal(node, f"the tag {node.tag} has no JSON form here. Remove it.")


_Loader.add_implicit_resolver(
    _YAML_TAG + "float",
    re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)[eE][-+]?[0-9]+|\.[0-9]+)$"),
    list("-+0123456789."),
)
for _tag in ("timestamp", "value"):
    _Loader.add_constructor(_YAML_TAG + _tag, lambda loader, node: node.value)
for _tag in ("binary", "set", "omap", "pairs"):
    _Loader.add_constructor(_YAML_TAG + _tag, _refuse_tag)

"""Lists the files that came with a script, and those that had secrets."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qassay_wire.secrets import PLACEHOLDER
from qassay_wire.text import cut

_MAX_LISTED = 40


def describe_files(
    source: Mapping[str, Any] | None, unopened: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yields a label and a sentence for each kind of file that a request has."""
    if not source:
        return
    files = {file["path"]: file["content"] for file in source.get("files", [])}
    withheld = [source.get("filename") or "the script"] if PLACEHOLDER in source["code"] else []
    if PLACEHOLDER in json.dumps(source.get("params")):
        withheld.append("params")
    withheld += [p for p, text in files.items() if PLACEHOLDER.encode() in base64.b64decode(text)]
    if files:
        yield "Attached", _listed(list(files))
    if unopened:
        yield "Not attached", f"{_listed(unopened)}, which the script names but did not open"
    if withheld:
        yield "Secrets", f"Withheld from {_listed(withheld)}. The script saw placeholders"


def _listed(paths: Sequence[str]) -> str:
    names = ", ".join(cut(path, 120) for path in paths[:_MAX_LISTED])
    return f"{names} and {len(paths) - _MAX_LISTED:,} more" if paths[_MAX_LISTED:] else names

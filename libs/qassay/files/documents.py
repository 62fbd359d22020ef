"""Reads the JSON and YAML files that users type."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from qassay_engine.errors import QassayError

_MAX_BYTES = 4 << 20


class _Loader(yaml.SafeLoader):
    """Refuses what would silently lose a value, or expand without bound."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise ValueError("an alias (*name) is not supported; write its value out")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        _without_repeats([(str(key.value), None) for key, _ in node.value])
        return super().construct_mapping(node, deep)


# YAML 1.1 would read 1e-3 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)


def read_document(path: Path, *, as_json: bool = False) -> dict[str, Any]:
    """Returns the object in a file: JSON if asked or if it is named `.json`, and otherwise YAML.

    Raises:
        QassayError: `invalid_request`, naming the fault.
    """
    is_json = as_json or path.suffix.lower() == ".json"
    try:
        with path.open("rb") as stream:
            content = stream.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise ValueError(f"it is over {_MAX_BYTES >> 20} MiB")
        if is_json:
            data = json.loads(content, object_pairs_hook=_without_repeats)
        else:
            data = yaml.load(content, _Loader)
        if not isinstance(data, dict):
            raise ValueError("it must hold an object of keys and values")
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        fault = " ".join(str(error).split()).replace('in "<byte string>", ', "at ")
        kind = "JSON" if is_json else "YAML"
        raise QassayError("invalid_request", f"Cannot read {path} as {kind}: {fault}.") from None
    return data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r:.60} appears twice; keep one")
        members[key] = value
    return members

"""Reads the JSON or YAML file of a config, a conjecture or an evaluation's record."""

import json
from pathlib import Path
from typing import Any

from qassay.files.saved import check_version, invalid_file
from qassay_engine.errors import QassayError
from qsolve.host.documents import MAX_YAML_BYTES, load_yaml


def read_document(path: Path, *, as_json: bool = False) -> dict[str, Any]:
    """Returns the object in a file: JSON if asked or if it is named `.json`, and otherwise YAML.

    Raises:
        QassayError: `invalid_request`, naming the fault.
    """
    is_json = as_json or path.suffix.lower() == ".json"
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_YAML_BYTES + 1)
        if len(content) > MAX_YAML_BYTES:
            raise ValueError(f"it is over {MAX_YAML_BYTES >> 20} MiB")
        if is_json:
            data = json.loads(content, object_pairs_hook=_without_repeats)
        else:
            data = load_yaml(content)
        if not isinstance(data, dict):
            raise ValueError("it must hold an object of keys and values")
    except (OSError, ValueError, RecursionError) as error:
        kind, fault = "JSON" if is_json else "YAML", str(error).removesuffix(".")
        raise QassayError("invalid_request", f"Cannot read {path} as {kind}: {fault}.") from None
    return data


def read_record(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns a record, and any `program`, `kind`, `config` and `entry` saved with it."""
    data = read_document(path, as_json=True)
    check_version(data, path)
    match data:
        case {
            "evaluation": {"status": _, "evaluator": dict()} as record,
            "request": {"evaluator": {"config": dict()} as evaluator, "entry": str()} as request,
        }:
            return dict(record), {**request, **evaluator}
        case {"evaluation": {"status": _} as record} | ({"status": _} as record) if isinstance(
            record.get("evaluator", {}), dict
        ):
            return dict(record), {"kind": record.get("evaluator", {}).get("kind")}
    raise invalid_file(path, "is not an evaluation's record. Make one with `qassay evaluate --out`")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r:.60} appears twice; keep one")
        members[key] = value
    return members

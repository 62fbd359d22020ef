"""Writes and reads saved results. Each is a JSON object with a `format_version`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from qassay_engine.errors import QassayError
from qsolve.host.files import write_whole

FORMAT_VERSION = 1
# How an exported CSV file and exported LaTeX begin.
_EXPORT_STARTS = ("ansatz,analysis,quantity,", "% Written by qassay.")


def write_saved(path: str | os.PathLike[str], data: Mapping[str, Any]) -> None:
    write_whole(path, json.dumps({"format_version": FORMAT_VERSION, **data}, indent=1) + "\n")


def holds_other_work(path: Path) -> bool:
    """Returns whether an export to a path would replace a data file, a paper or the like."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        start = stream.read(100)
    return bool(start) and not start.startswith(_EXPORT_STARTS)


class SearchFiles(NamedTuple):
    """What a search saves beside its database. The champion is the first or the second."""

    program: Path
    openqasm: Path
    bound_python: Path
    bound_openqasm: Path
    picture: Path


def search_files(database: Path) -> SearchFiles:
    stem = database.name.removesuffix(".db")
    endings = "champion.py", "champion.qasm", "bound.py", "bound.qasm", "png"
    return SearchFiles(*(database.parent / f"{stem}.{ending}" for ending in endings))


def read_saved(path: str | os.PathLike[str]) -> Any:
    """Returns a file's JSON, whose shape is for the caller to check.

    Raises:
        QassayError: `invalid_file` if it cannot be read, is not JSON, or is from a newer qassay.
    """
    try:
        saved = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise QassayError("invalid_file", f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise invalid_file(path, f"is not JSON, so it is not a saved result: {error}") from None
    check_version(saved, path)
    return saved


def check_version(saved: Any, path: str | os.PathLike[str]) -> None:
    """Refuses what a newer qassay wrote."""
    match saved:
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise invalid_file(path, f"has format version {version}. Upgrade qassay to read it")


def invalid_file(path: str | os.PathLike[str], fault: str) -> QassayError:
    return QassayError("invalid_file", f"{os.fspath(path)} {fault}.")

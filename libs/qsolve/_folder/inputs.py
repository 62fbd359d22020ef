"""Tells the files that a workflow may read from the results that were saved among them."""

import contextlib
import json
from pathlib import Path

from qsolve._folder.repository import MAX_LISTED_BYTES, list_repository
from qsolve._outputs import is_same_file

# Keys that a run, a report on the gates and an estimate each have.
_RESULT_KEYS = ({"result", "provenance"}, {"gates", "cases"}, {"qubits", "circuits_on_target"})


def is_workflow_input(path: Path, folder: Path) -> bool:
    """Returns whether a file is part of a workflow, other than an earlier result."""
    if not path.is_file() or not path.stat().st_size:
        return False
    is_part = path.resolve().is_relative_to(folder.resolve()) or _is_linked_from(path, folder)
    return is_part and not _is_result(path)


def _is_linked_from(path: Path, folder: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):  # The run reports that.
        repository = list_repository(folder)
        names = (*repository.sizes, *repository.links)
        return any(is_same_file(path, folder / name) for name in names)
    return False


def _is_result(path: Path) -> bool:
    with contextlib.suppress(OSError, ValueError, RecursionError), path.open("rb") as stream:
        data = json.loads(stream.read(MAX_LISTED_BYTES))
        return isinstance(data, dict) and any(keys <= data.keys() for keys in _RESULT_KEYS)
    return False

"""Finds the scripts and workflows to lint, among the files and folders that the user named."""

import os
import tokenize
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from qassay_cli.places import is_notebook_file
from qassay_engine.errors import QassayError
from qassay_frontends import FRONT_ENDS
from qassay_frontends.notebooks import as_script
from qassay_frontends.qasm.text import QASM_SUFFIXES
from qassay_runner.scripts.text import imported_packages

MANIFEST = "qsolve.yaml"

_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "venv"}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


class FoundScript(NamedTuple):
    """A file to lint. One that was only found in a folder need not leave a circuit."""

    path: Path
    named: bool


def find_targets(
    paths: Sequence[Path], on_unreadable: Callable[[OSError], None]
) -> tuple[list[FoundScript], list[Path]]:
    """Returns the scripts and the workflows' folders, each once and in order of path.

    The scripts are each named file and each folder's OpenQASM files, and its scripts and
    notebooks that import a framework. Anything that lies in a workflow stands for that workflow,
    so that none of its files is run as a script. `on_unreadable` is told of each folder that
    cannot be listed.
    """
    found = [FoundScript(path, named=True) for path in paths if not path.is_dir()]
    for folder in filter(Path.is_dir, paths):
        found += [FoundScript(path, named=False) for path in _candidates(folder, on_unreadable)]
    scripts: dict[str, FoundScript] = {}
    workflows: dict[str, Path] = {}
    for script in found:
        if workflow := _workflow_around(script.path):
            workflows.setdefault(os.path.realpath(workflow), workflow)
        elif script.named or _is_qasm(script.path) or _imports_framework(script.path):
            scripts.setdefault(os.path.realpath(script.path), script)
    return sorted(scripts.values()), sorted(workflows.values())


def _candidates(root: Path, on_unreadable: Callable[[OSError], None]) -> Iterator[Path]:
    """Yields a folder's scripts, notebooks and OpenQASM files, but of a workflow its manifest."""
    if workflow := _workflow_around(root / MANIFEST):
        yield workflow / MANIFEST
        return
    for folder, subfolders, names in os.walk(root, onerror=on_unreadable):
        if MANIFEST in names:
            subfolders.clear()
            yield Path(folder, MANIFEST)
            continue
        subfolders[:] = sorted(name for name in subfolders if not _is_skipped(Path(folder, name)))
        for name in sorted(names):
            path = Path(folder, name)
            is_program = path.suffix == ".py" or is_notebook_file(path) or _is_qasm(path)
            if is_program and not name.startswith(".") and path.is_file():
                yield path


def _workflow_around(file: Path) -> Path | None:
    """Returns the nearest folder with a manifest, above a file or above what it links to."""
    if os.path.lexists(file.parent / MANIFEST):
        return file.parent
    for folder in (*file.parent.resolve().parents, *Path(os.path.realpath(file)).parents):
        if os.path.lexists(folder / MANIFEST):
            return folder if file.is_absolute() else Path(os.path.relpath(folder))
    return None


def _is_skipped(folder: Path) -> bool:
    return (
        folder.name.startswith(".")
        or folder.name in _SKIPPED_FOLDERS
        or any(os.path.lexists(folder / marker) for marker in _ENVIRONMENT_MARKERS)
    )


def _is_qasm(path: Path) -> bool:
    return path.suffix.lower() in QASM_SUFFIXES


def _imports_framework(path: Path) -> bool:
    """A broken file that may import one counts too, so that its fault is reported."""
    try:
        content = path.read_bytes()
        if not any(name.encode() in content for name in FRONT_ENDS):
            return False
        with tokenize.open(path) as stream, warnings.catch_warnings(action="ignore"):
            packages = imported_packages(as_script(stream.read()))
    except QassayError as error:
        return error.code != "unsupported_language"
    except (OSError, SyntaxError, ValueError, MemoryError):
        return True
    return any(package.partition("_")[0] in FRONT_ENDS for package in packages)

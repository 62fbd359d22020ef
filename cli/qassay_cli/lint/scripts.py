"""Finds the scripts to lint."""

import os
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import typer

from qassay_runner.script_text import imported_packages

_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "venv"}
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


class Script(NamedTuple):
    """A file to lint. One that was only found in a folder need not leave a circuit."""

    path: Path
    named: bool


def find_scripts(paths: Sequence[Path]) -> list[Script]:
    """Returns each named file, and each folder's Qiskit scripts, once and in order of path."""
    scripts: dict[str, Script] = {}
    for path in paths:
        if not path.is_dir():
            scripts.setdefault(os.path.realpath(path), Script(path, named=True))
    for folder in filter(Path.is_dir, paths):
        for path in filter(_imports_qiskit, _python_files(folder)):
            scripts.setdefault(os.path.realpath(path), Script(path, named=False))
    return sorted(scripts.values())


def _python_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root, onerror=_warn_unreadable):
        subfolders[:] = sorted(name for name in subfolders if not _is_skipped(Path(folder, name)))
        for name in sorted(names):
            path = Path(folder, name)
            if path.suffix == ".py" and not name.startswith(".") and path.is_file():
                yield path


def _warn_unreadable(error: OSError) -> None:
    typer.echo(f"Warning: Cannot read the folder {error.filename!r}: {error.strerror}.", err=True)


def _is_skipped(folder: Path) -> bool:
    return (
        folder.name.startswith(".")
        or folder.name in _SKIPPED_FOLDERS
        or any(os.path.lexists(folder / marker) for marker in _ENVIRONMENT_MARKERS)
    )


def _imports_qiskit(path: Path) -> bool:
    """A broken file that may import it counts too, so that its fault is reported."""
    try:
        if b"qiskit" not in path.read_bytes():
            return False
        with tokenize.open(path) as stream, warnings.catch_warnings(action="ignore"):
            packages = imported_packages(stream.read())
    except (OSError, SyntaxError, ValueError, MemoryError):
        return True
    return any(package.partition("_")[0] == "qiskit" for package in packages)

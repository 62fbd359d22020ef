"""Recreates a script's project in the sandbox: its files, `__main__` and import paths."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from qassay.v1.runner_pb2 import Source
from qassay_frontends.notebooks import is_notebook
from qassay_runner.sandbox.scratch import move_into

# The project's root as a package, for relative imports that pass through plain folders.
_ROOT_PACKAGE = "__project__"
_RELATIVE_IMPORT = re.compile(r"from (\.+)[\w. ]* import\b")

_roots: list[Path] = []


def move_in(scratch: str, source: Source) -> None:
    """Writes a source into an empty folder, and makes the script's folder the working one."""
    move_into(scratch)
    script = Path(source.folder, source.filename or "script.py")
    files = {Path(file.path): file.content for file in source.files}
    for path, content in (files | {script: source.code.encode()}).items():
        if path.parent.parts:
            path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    os.chdir(script.parent)


def script_and_root(source: Source) -> tuple[Path, Path]:
    path = Path(source.filename or "script.py").absolute()
    return path, path.parents[len(PurePosixPath(source.folder).parts)]


@contextlib.contextmanager
def main_module(source: Source) -> Iterator[dict[str, Any]]:
    """Yields the globals of a new `__main__`, set up as by `python script.py`.

    The project's other folders come last in `sys.path`, so that none hides an installed library.
    The working directory must be the script's folder.
    """
    path, root = script_and_root(source)
    module = ModuleType("__main__")
    module.__file__ = str(path)
    module.__package__ = _package(source, root)
    if module.__package__ and module.__package__.startswith(_ROOT_PACKAGE):
        sys.modules[_ROOT_PACKAGE] = ModuleType(_ROOT_PACKAGE)
        sys.modules[_ROOT_PACKAGE].__path__ = [str(root)]
    # A notebook imports from its working directory, wherever that moves to.
    first = ["", str(path.parent)] if is_notebook(source.code) else [str(path.parent)]
    last = [str(root / folder) for folder in _import_folders(source)]
    previous = sys.modules["__main__"], sys.argv, sys.path
    sys.modules["__main__"], sys.argv, sys.path = module, [path.name], [*first, *sys.path, *last]
    # Invalidating every library's finder would take a fresh fork 2 ms.
    for folder in (*first, *last):
        sys.path_importer_cache.pop(folder, None)
    _roots.append(root)
    try:
        yield vars(module)
    finally:
        _roots.pop()
        sys.modules["__main__"], sys.argv, sys.path = previous
        if sys.modules.pop(_ROOT_PACKAGE, None):
            for name in [name for name in sys.modules if name.startswith(f"{_ROOT_PACKAGE}.")]:
                del sys.modules[name]


def is_users_module(namespace: Mapping[str, Any]) -> bool:
    """Returns whether some globals are those of the running script, or of a file sent with it."""
    if namespace.get("__name__") == "__main__":
        return True
    file = namespace.get("__file__")
    return isinstance(file, str) and any(file.startswith(f"{root}{os.sep}") for root in _roots)


def _import_folders(source: Source) -> list[PurePosixPath]:
    """Returns where an installed project, or an editor, would have let the script import from.

    Those are the folders above it, their `src`, and any other that a module was sent from.
    """
    folder = PurePosixPath(source.folder)
    modules = [PurePosixPath(file.path) for file in source.files if file.path.endswith(".py")]
    packages = {module.parent for module in modules if module.name == "__init__.py"}
    holders = {parent for module in modules for parent in module.parents}
    near = [place for above in (folder, *folder.parents) for place in (above, above / "src")]
    found = [place for place in near if place in holders or place in folder.parents]
    elsewhere = (place for place in holders - packages if not place.is_relative_to(folder))
    found += sorted(place for place in elsewhere if packages.isdisjoint(place.parents))
    return [place for place in dict.fromkeys(found) if place != folder]


def _package(source: Source, root: Path) -> str | None:
    """Returns the package that a script's relative imports start from, if it has any."""
    if not (level := max(map(len, _RELATIVE_IMPORT.findall(source.code)), default=0)):
        return None
    parts = PurePosixPath(source.folder).parts
    outermost = len(parts)
    while outermost and root.joinpath(*parts[:outermost], "__init__.py").is_file():
        outermost -= 1
    is_inside = level <= len(parts) - outermost
    return ".".join(parts[outermost:] if is_inside else (_ROOT_PACKAGE, *parts))

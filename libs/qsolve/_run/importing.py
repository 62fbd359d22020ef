"""Imports a workflow's class, though every workflow calls its package `src`."""

import importlib
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from qsolve._errors import WorkflowError
from qsolve._folder.manifest import LoadedWorkflow
from qsolve._workflow import Workflow

# These may lie in a workflow's folder, but belong to whoever is running it.
_CALLERS = frozenset({"__main__", "conftest", "qsolve", "tests"})

_lock = threading.RLock()
_on_path: list[Path] = []  # The folders that the latest import put on `sys.path`.


def import_class(loaded: LoadedWorkflow) -> type[Workflow]:
    """Returns the class that the manifest's entrypoint names.

    Modules already imported from this folder are reused, so a test's patches to them hold.

    Raises:
        WorkflowError: The import fails, or does not give a subclass of `Workflow`.
    """
    entrypoint = loaded.manifest.entrypoint
    module_name, class_name = entrypoint.split(":")
    with _lock:
        _switch_to(loaded.root, module_name.partition(".")[0])
        try:
            module = importlib.import_module(module_name)
        except ImportError as error:
            raise WorkflowError(f"Cannot import entrypoint {entrypoint}: {error}") from error
    if not hasattr(module, class_name):
        raise WorkflowError(f"Cannot import entrypoint {entrypoint}: no name {class_name!r} there")
    found = getattr(module, class_name)
    if not (isinstance(found, type) and issubclass(found, Workflow)):
        raise WorkflowError(f"The entrypoint {entrypoint} must be a subclass of qsolve.Workflow")
    return found


@contextmanager
def fresh_modules(root: Path) -> Iterator[None]:
    """Within the block the workflow's modules are imported anew; afterwards the old ones return."""
    folders = [root, root / "src"]
    with _lock:
        earlier = _evict(_packages_in(folders))
    try:
        yield
    finally:
        with _lock:
            _evict(_packages_in(folders))
            sys.modules.update(earlier)


def _switch_to(root: Path, package: str) -> None:
    def holds_entrypoint(folder: Path) -> bool:
        return (folder / package).is_dir() or (folder / f"{package}.py").is_file()

    folders = [root]
    if not holds_entrypoint(root) and holds_entrypoint(root / "src"):
        folders.append(root / "src")
    stale = _packages_in([folder for folder in _on_path if folder not in folders])
    if holds_entrypoint(folders[-1]) and any(
        not place.resolve().is_relative_to(root)
        for module in _modules_of({package}).values()
        for place in _places(module)
    ):
        stale.add(package)
    _evict(stale - _CALLERS)
    ours = {str(folder) for folder in (*_on_path, *folders)}
    sys.path[:] = [*map(str, folders), *(entry for entry in sys.path if entry not in ours)]
    _on_path[:] = folders
    importlib.invalidate_caches()


def _places(module: ModuleType) -> list[Path]:
    """Returns a module's file or, for a package without one, its folders."""
    attributes = getattr(module, "__dict__", {})
    file = attributes.get("__file__")
    return [Path(place) for place in ([file] if file else attributes.get("__path__", ()))]


def _packages_in(folders: list[Path]) -> set[str]:
    """Returns the imported top-level names that come directly from one of `folders`."""
    found = set()
    for folder in filter(Path.is_dir, folders):
        names = {entry.name.removesuffix(".py") for entry in folder.iterdir()} - _CALLERS
        for name, module in _modules_of(names).items():
            package = name.partition(".")[0]
            if any(
                place == folder / f"{package}.py" or place.is_relative_to(folder / package)
                for place in map(Path.resolve, _places(module))
            ):
                found.add(package)
    return found


def _modules_of(packages: set[str]) -> dict[str, ModuleType]:
    modules = sys.modules.copy()
    return {name: modules[name] for name in modules if name.partition(".")[0] in packages}


def _evict(packages: set[str]) -> dict[str, ModuleType]:
    modules = _modules_of(packages)
    for name in modules:
        del sys.modules[name]
    return modules

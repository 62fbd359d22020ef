"""Temporarily replaces libraries' functions while a script runs, without importing them."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Function = Callable[..., Any]

_scopes: list["_HookScope"] = []


@contextlib.contextmanager
def scope() -> Iterator[None]:
    """Undoes, as it ends, every change that this module's functions made inside it."""
    opened = _HookScope()
    _scopes.append(opened)
    sys.meta_path.insert(0, opened)
    try:
        yield
    finally:
        _scopes.pop()
        with contextlib.suppress(ValueError):  # The script may have replaced the list.
            sys.meta_path.remove(opened)
        for undo in reversed(opened.undoings):
            with contextlib.suppress(AttributeError):  # The script may have deleted the name.
                undo()


def on_exit(undo: Callable[[], object]) -> None:
    """Calls a function as the scope ends."""
    _scopes[-1].undoings.append(undo)


def replace(owner: Any, name: str, wrap: Callable[[Function], Function]) -> None:
    """Puts `wrap(original)` in place of a class's or a module's function, if it has that one.

    Examples:
        >>> import math
        >>> with scope():
        ...     replace(math, "sqrt", lambda sqrt: lambda x: -sqrt(x))
        ...     math.sqrt(4)
        -2.0
        >>> math.sqrt(4)
        2.0
    """
    if (original := getattr(owner, name, None)) is None:
        return
    wrapper = functools.wraps(original, updated=())(wrap(original))
    is_bound = isinstance(owner, type) and getattr(original, "__self__", None) is owner
    substitute(owner, name, staticmethod(wrapper) if is_bound else wrapper)


def intercept(owner: Any, name: str, hook: Function, *given: Any) -> None:
    """Replaces a function by one that calls `hook(*given, original, *args, **kwargs)`.

    A hook that names the original's arguments needs `replace`, so that a wrong call is still
    reported under the original's name.
    """

    def wrap(original: Function) -> Function:
        return lambda *args, **kwargs: hook(*given, original, *args, **kwargs)

    replace(owner, name, wrap)


def substitute(owner: Any, name: str, value: Any) -> None:
    """Sets an attribute of a class or a module until the scope ends."""
    if name in vars(owner):
        on_exit(functools.partial(setattr, owner, name, vars(owner)[name]))
    else:
        on_exit(functools.partial(delattr, owner, name))
    setattr(owner, name, value)


def after_import(name: str, callback: Callable[[Any], None]) -> None:
    """Calls a function with a module: at once if it is loaded, or else as soon as it is."""
    if module := sys.modules.get(name):
        callback(module)
    else:
        _scopes[-1].waiting.setdefault(name, []).append(callback)


class _HookScope:
    """What there is to undo, and an import hook for the modules that are waited for."""

    def __init__(self) -> None:
        self.undoings: list[Callable[[], object]] = []
        self.waiting: dict[str, list[Callable[[Any], None]]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.waiting else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_call(module: ModuleType) -> None:
                load(module)
                for callback in self.waiting.pop(name, ()):
                    callback(module)

            spec.loader.exec_module = load_and_call  # type: ignore[method-assign]
        return spec

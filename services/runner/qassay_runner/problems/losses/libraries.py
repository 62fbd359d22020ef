"""Swaps the numerical libraries in a script's globals for ones that let tracers through."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from qassay_frontends import hooks
from qassay_runner.problems.losses.tracers import (
    Tracer,
    as_tracers,
    concrete,
    holds_tracer,
    traceable,
)

_ARRAY_LIBRARIES = ("numpy", "pennylane.numpy", "autograd.numpy")
_MAKERS = {f"{name}{like}" for name in ("zeros", "ones", "empty", "full") for like in ("", "_like")}


class _FloatType(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, float | Tracer)


class _Float(metaclass=_FloatType):
    """Stands for `float`, and leaves a tracer as it is."""

    dtype = np.dtype(float)

    def __new__(cls, value: Any = 0.0) -> Any:
        return np.asarray(value).item() if holds_tracer(value) else float(value)


class _Library:
    """Stands for a module. A call with tracers goes to NumPy's function of the same name."""

    def __init__(self, module: ModuleType, *, is_writable: bool) -> None:
        self._module, self._is_writable = module, is_writable

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._module, name)
        if own is np.float64:
            return _Float
        if isinstance(own, type | ModuleType) or not callable(own) or not hasattr(np, name):
            return own
        if name in _MAKERS and self._is_writable:
            return functools.partial(_writable, own)
        return own if isinstance(own, np.ufunc) else _either(own, getattr(np, name))


def _writable(make: Callable[..., Any], *args: Any, **options: Any) -> Any:
    array = make(*map(concrete, args), **options)
    return traceable(np.nan_to_num(array)) if array.dtype.kind == "f" else array


def _either(own: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a function that is `traced` for tracers, and else the script's own."""

    def call(*args: Any, **options: Any) -> Any:
        if not holds_tracer([*args, *options.values()]):
            return own(*args, **options)
        kept = {k: value for k, value in options.items() if k not in ("dtype", "requires_grad")}
        given = [traceable(one) if isinstance(one, Tracer) else as_tracers(one) for one in args]
        try:
            return as_tracers(traced(*(one for one in given if one is not _Float), **kept))
        except TypeError:
            return own(*map(concrete, args), **options)

    return call


def _extreme(own: Callable[..., Any], ufunc: np.ufunc) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        values = args[0] if len(args) == 1 else args
        if options or not holds_tracer(values):
            return own(*args, **options)
        return functools.reduce(ufunc, values)

    return call


def _log_loss(labels: Any, probabilities: Any, **_: Any) -> Any:
    labels, table = np.asarray(labels), traceable(probabilities).reshape(len(labels), -1)
    if table.shape[1] == 1:
        table = np.hstack([1 - table, table])
    places = labels.argmax(axis=1) if labels.ndim > 1 else np.unique(labels, return_inverse=True)[1]
    return -np.log(np.maximum(table[np.arange(len(table)), places], np.finfo(float).eps)).mean()


def _misses(targets: Any, outputs: Any) -> Any:
    return traceable(targets).ravel() - traceable(outputs).ravel()


def _softmax(values: Any, axis: int | None = None) -> Any:
    powers = np.exp(traceable(values))
    return powers / powers.sum(axis=axis, keepdims=True)


# These turn their arguments into floats before they compute anything.
_REWRITTEN: dict[str, Callable[..., Any]] = {
    "sklearn.log_loss": _log_loss,
    "sklearn.mean_squared_error": lambda a, b: (_misses(a, b) ** 2).mean(),
    "sklearn.mean_absolute_error": lambda a, b: abs(_misses(a, b)).mean(),
    "scipy.softmax": _softmax,
}
_BUILTINS = {"float": _Float, "max": _extreme(max, np.maximum), "min": _extreme(min, np.minimum)}


def _stand_in(value: Any, *, is_writable: bool) -> Any:
    """Returns what takes the place of a global's value, or None if it stays."""
    if isinstance(value, ModuleType):
        is_numerical = value is math or value.__name__ in _ARRAY_LIBRARIES
        return _Library(value, is_writable=is_writable) if is_numerical else None
    if not isinstance(value, type(_stand_in) | type(math.log)):
        return None
    home, name = str(value.__module__).partition(".")[0], value.__name__
    traced = getattr(np, name, None) if home == "math" else _REWRITTEN.get(f"{home}.{name}")
    return traced and _either(value, traced)


def _as_plain_angle(original: Callable[..., Any], gate: Any, angle: Any) -> Any:
    return original(gate, concrete(angle))


def _on_tensor(original: Callable[..., Any], tensor: Any, /, *call: Any, **options: Any) -> Any:
    """PennyLane's tensors would not leave an operation to a tracer among its operands."""
    if holds_tracer(call):
        return traceable(tensor).__array_ufunc__(*call, **options)
    return original(tensor, *call, **options)


@contextlib.contextmanager
def swapped(namespaces: Iterable[dict[str, Any]], *, is_writable: bool) -> Iterator[None]:
    """Swaps the libraries of some modules, given their globals.

    Args:
        is_writable: Whether new arrays of floats are made so that tracers can be written to them.
    """
    if autoray := sys.modules.get("autoray"):  # PennyLane's `math` finds a library through it.
        autoray.register_backend(Tracer, "numpy")
    changes = []
    for namespace in namespaces:
        found = {k: _stand_in(value, is_writable=is_writable) for k, value in namespace.items()}
        found = {k: value for k, value in found.items() if value}
        found |= {k: value for k, value in _BUILTINS.items() if k not in namespace}
        changes.append((namespace, found, {k: namespace[k] for k in found if k in namespace}))
        namespace.update(found)
    try:
        with hooks.scope():
            if qiskit := sys.modules.get("qiskit.circuit"):  # Its gates take only its own numbers.
                hooks.intercept(qiskit.Gate, "validate_parameter", _as_plain_angle)
            if tensors := sys.modules.get("pennylane.numpy"):
                hooks.intercept(tensors.tensor, "__array_ufunc__", _on_tensor)
            yield
    finally:
        for namespace, found, before in changes:
            for name in (k for k, value in found.items() if namespace.get(k) is value):
                del namespace[name]
            namespace.update({k: value for k, value in before.items() if k not in namespace})

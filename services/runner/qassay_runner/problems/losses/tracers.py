"""Numbers that record the formulas which they take part in, and also have a value.

Whatever needs the value, such as a comparison or a print, gets it and records nothing. A formula
that is the worse for that fails its check against the script's function.
"""

import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from qassay_frontends.symbols import PIECEWISE, Graph, Symbol, Symbols


class ValuedGraph(Graph):
    """A graph that knows each node's value."""

    def __init__(self) -> None:
        super().__init__()
        self.values: list[float] = []

    def tracer(self, value: float) -> "Tracer":
        """Returns a new parameter with this value."""
        self.parameters.append("")
        self.values.append(float(value))
        return Tracer(self, super().add("parameter", len(self.parameters) - 1))

    def add(self, *node: Any) -> int:
        index = super().add(*node)
        if index == len(self.values):
            kind, *rest = node
            operands = (self.values[k] for k in rest)
            self.values.append(rest[0] if kind == "constant" else getattr(np, kind)(*operands))
        return index


def _by_value(function: Any) -> Callable[..., Any]:
    return lambda *operands: function(*map(concrete, operands))


class Tracer(Symbol):
    """A node of a `ValuedGraph`. Like NumPy's own numbers, it has the methods of an array."""

    __slots__ = ()
    graph: ValuedGraph

    __lt__, __le__, __gt__ = map(_by_value, (operator.lt, operator.le, operator.gt))
    __ge__, __eq__, __ne__ = map(_by_value, (operator.ge, operator.eq, operator.ne))
    __bool__, __int__, __round__, __str__, __repr__ = map(_by_value, (bool, int, round, str, str))

    def __float__(self) -> float:
        return float(self.graph.values[self.node])

    def __complex__(self) -> complex:
        return complex(float(self))

    def __hash__(self) -> int:
        return hash(float(self))

    def __format__(self, layout: str) -> str:
        return format(float(self), layout)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(traceable(self), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _apply(ufunc, method, inputs, options)

    def clip(self, *bounds: Any, **named: Any) -> Any:
        return traceable(self).clip(*bounds, **named)


numbers.Real.register(Tracer)


def _extreme(name: str, pick: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """Returns the formula of a maximum or a minimum, in which a bound may be infinite."""
    return lambda a, b: (PIECEWISE[name] if np.isfinite(float(a) + float(b)) else pick)(a, b)


_maximum, _minimum = _extreme("maximum", max), _extreme("minimum", min)

_FORMULAS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("maximum", "fmax"), _maximum),
    **dict.fromkeys(("minimum", "fmin"), _minimum),
    "clip": lambda x, low, high: _minimum(_maximum(x, low), high),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "log_expit": lambda x: -np.log(1 + np.exp(-x)),
    "logaddexp": lambda a, b: np.log(np.exp(a) + np.exp(b)),
    "xlogy": lambda a, b: a * np.log(b),
}


class Tracers(Symbols):
    """An array of tracers and plain numbers that NumPy's functions treat as one of floats."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _apply(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return as_tracers(
            np.ndarray.__array_function__(self, function, (np.ndarray,), args, kwargs)
        )

    def numpy(self) -> "Tracers":
        """Returns itself, where PennyLane's tensors return their plain array."""
        return self


def _apply(ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]) -> Any:
    name, own = ufunc.__name__, ufunc
    if formula := _FORMULAS.get(name):
        own = np.frompyfunc(lambda *x: (formula if holds_tracer(x) else ufunc)(*x), ufunc.nin, 1)
    elif ufunc.nin == 1 and callable(getattr(Symbol, name, None)):
        own = np.frompyfunc(lambda x: getattr(x, name)() if holds_tracer(x) else ufunc(x), 1, 1)
    if "out" in options:
        options["out"] = tuple(map(np.asarray, options["out"]))
    if own is not ufunc and method == "reduce" and options.get("axis", 0) is None:
        inputs, options = [np.ravel(inputs[0])], options | {"axis": 0}
    try:
        return as_tracers(getattr(own, method)(*map(np.asarray, inputs), **options))
    except TypeError:  # It has no formula, as a test for NaN has none.
        return getattr(ufunc, method)(*map(concrete, inputs), **options)


def traceable(value: Any) -> Tracers:
    """Returns a number or an array as an array that tracers can be written into."""
    return np.asarray(value, dtype=object).view(Tracers)


def as_tracers(value: Any) -> Any:
    """Returns an array of objects as `Tracers`, and anything else as it is."""
    return traceable(value) if isinstance(value, np.ndarray) and value.dtype == object else value


def holds_tracer(value: Any) -> bool:
    """Returns whether a value is a tracer, or may hold one."""
    if isinstance(value, list | tuple):
        return any(map(holds_tracer, value))
    return isinstance(value, Tracer) or (isinstance(value, np.ndarray) and value.dtype == object)


def concrete(value: Any) -> Any:
    """Returns a value with plain numbers in place of any tracers."""
    if not holds_tracer(value):
        return value
    return float(value) if isinstance(value, Tracer) else np.asarray(value).astype(float)

"""Symbolic numbers, which record how a circuit's angles are computed from its parameters."""

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np


class Untraceable(Exception):
    """Something was done with a parameter that no differentiable formula records.

    Attributes:
        discrete: Whether it was used as a whole number is, and not as an angle.
    """

    def __init__(self, action: str, discrete: bool = False) -> None:
        super().__init__(action)
        self.discrete = discrete


class Graph:
    """The formulas of one circuit, in which equal subexpressions are one node.

    Attributes:
        parameters: Their names, in order of creation.
        nodes: `("parameter", index)`, `("constant", value)`, or the name of a NumPy function
            followed by the indices of earlier nodes.

    Examples:
        >>> graph = Graph()
        >>> angle = 2 * graph.parameter("a") + 1
        >>> float(graph.evaluate([0.25])[angle.node])
        1.5
    """

    def __init__(self) -> None:
        self.parameters: list[str] = []
        self.nodes: list[tuple[Any, ...]] = []
        self._indices: dict[tuple[Any, ...], int] = {}

    def parameter(self, name: str) -> "Symbol":
        self.parameters.append(name)
        return Symbol(self, self.add("parameter", len(self.parameters) - 1))

    def add(self, *node: Any) -> int:
        index = self._indices.setdefault(node, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(node)
        return index

    def parameters_in(self, values: Iterable[Any]) -> set[int]:
        """Returns the indices of the parameters that some numbers or symbols depend on."""
        reached = {value.node for value in values if isinstance(value, Symbol)}
        for node in reversed(range(len(self.nodes))):
            if node in reached and self.nodes[node][0] not in ("parameter", "constant"):
                reached.update(self.nodes[node][1:])
        return {self.nodes[node][1] for node in reached if self.nodes[node][0] == "parameter"}

    def evaluate(self, point: Sequence[float]) -> list[float]:
        """Returns every node's value at some values of the parameters. NaN marks undefined."""
        values: list[float] = []
        with np.errstate(all="ignore"):
            for kind, *rest in self.nodes:
                if kind in ("parameter", "constant"):
                    values.append(point[rest[0]] if kind == "parameter" else rest[0])
                else:
                    values.append(getattr(np, kind)(*(values[index] for index in rest)))
        return values


def entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """Returns the names of an array's entries in order, such as `w[0][1]`."""
    return [name + "".join(f"[{i}]" for i in index) for index in np.ndindex(shape)]


def _binary(function: str, swapped: bool = False) -> Callable[["Symbol", Any], Any]:
    def method(self: "Symbol", other: Any) -> Any:
        if isinstance(other, np.ndarray | np.generic) and not other.ndim:
            other = other.item()
        if function == "multiply" and hasattr(other, "pauli_rep"):
            return other * np.array(self)  # PennyLane's operators take an array as a factor.
        if not isinstance(other, Symbol | numbers.Complex):
            return NotImplemented
        return self._apply(function, *((other, self) if swapped else (self, other)))

    return method


def _unary(function: str) -> Callable[["Symbol"], "Symbol"]:
    return lambda self: self._apply(function, self)


def _refusing(action: str, discrete: bool = False) -> Callable[..., Any]:
    def method(*_: Any) -> NoReturn:
        raise Untraceable(action, discrete)

    return method


class Symbol:
    """A node of a graph, or i times one. It raises `Untraceable` if asked for a value.

    NumPy applies a function to an array of these by calling the method of the same name.
    """

    __slots__ = ("graph", "imaginary", "node")
    shape, ndim, size = (), 0, 1

    def __init__(self, graph: Graph, node: int, imaginary: bool = False) -> None:
        self.graph, self.node, self.imaginary = graph, node, imaginary

    def _apply(self, function: str, *operands: Any) -> "Symbol":
        nodes, turns = zip(*map(self._operand, operands), strict=True)
        if function in ("multiply", "divide"):
            turn = turns[0] + (turns[1] if function == "multiply" else -turns[1])
        elif not any(turns) or (function in ("add", "subtract") and all(turns)):
            turn = turns[0]
        else:
            raise Untraceable("makes a complex number of a parameter")
        result = type(self)(self.graph, self.graph.add(function, *nodes), turn % 2 == 1)
        return -result if turn in (-1, 2) else result

    def _operand(self, value: Any) -> tuple[int, bool]:
        if isinstance(value, Symbol):
            if value.graph is not self.graph:
                raise Untraceable("keeps a parameter from an earlier call")
            return value.node, value.imaginary
        number = complex(value)
        if number.real and number.imag:
            raise Untraceable("makes a complex number of a parameter")
        return self.graph.add("constant", number.real or number.imag), bool(number.imag)

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", swapped=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", swapped=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", swapped=True)
    __pow__, __rpow__ = _binary("power"), _binary("power", swapped=True)
    sin, cos, tan = _unary("sin"), _unary("cos"), _unary("tan")
    arcsin, arccos, arctan = _unary("arcsin"), _unary("arccos"), _unary("arctan")
    exp, log = _unary("exp"), _unary("log")
    __abs__ = fabs = _unary("abs")

    __lt__ = __le__ = __gt__ = __ge__ = _refusing("compares a parameter with something")
    __eq__ = __ne__ = __bool__ = __hash__ = _refusing("branches on a parameter's value", True)
    __index__ = __int__ = _refusing("uses a parameter as a whole number", True)
    __round__ = __floor__ = __ceil__ = __floordiv__ = rint = _refusing("rounds a parameter")
    __rmod__ = __rfloordiv__ = _refusing("takes whole multiples of a parameter")
    __float__ = __complex__ = _refusing(
        "needs a parameter as a plain number, as `float`, `math.sin` and writing into an array do"
    )
    __str__ = __repr__ = lambda self: "<parameter>"

    def __format__(self, _: str) -> str:
        return str(self)

    def __deepcopy__(self, _: object) -> "Symbol":
        return self

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> "Symbol":
        return self

    def __mod__(self, period: Any) -> Any:
        # A sawtooth, from the functions that have derivatives here.
        return period * (0.5 + (math.pi * (self / period - 0.5)).tan().arctan() / math.pi)

    @property
    def is_zero(self) -> bool:
        """Whether it is the constant 0, or that divided by something, as padding is."""
        node = self.graph.nodes[self.node]
        while node[0] == "divide":
            node = self.graph.nodes[node[1]]
        return node == ("constant", 0)

    @property
    def real(self) -> Any:
        return 0.0 if self.imaginary else self

    @property
    def imag(self) -> Any:
        return Symbol(self.graph, self.node) if self.imaginary else 0.0

    def conjugate(self) -> Any:
        return -self if self.imaginary else self

    def clip(self, *bounds: Any, **_: Any) -> Any:
        return np.array(self).view(Symbols).clip(*bounds)

    def arctan2(self, x: Any) -> Any:
        return 2 * (self / (self.hypot(x) + x)).arctan()

    def hypot(self, other: Any) -> Any:
        return (self * self + other * other) ** 0.5


_DERIVED: dict[str, Callable[[Any], Any]] = {
    "sqrt": lambda x: x**0.5,
    "exp2": lambda x: 2**x,
    "expm1": lambda x: x.exp() - 1,
    "log1p": lambda x: (1 + x).log(),
    "log2": lambda x: x.log() / math.log(2),
    "log10": lambda x: x.log() / math.log(10),
    "sinh": lambda x: (x.exp() - (-x).exp()) / 2,
    "cosh": lambda x: (x.exp() + (-x).exp()) / 2,
    "tanh": lambda x: 1 - 2 / ((2 * x).exp() + 1),
    "arcsinh": lambda x: (x + x.hypot(1)).log(),
    "arccosh": lambda x: (x + (x * x - 1) ** 0.5).log(),
    "arctanh": lambda x: ((1 + x) / (1 - x)).log() / 2,
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
}
for _name, _formula in _DERIVED.items():
    setattr(Symbol, _name, _formula)

# NumPy would find these by comparing.
PIECEWISE: dict[str, Callable[..., Any]] = {
    "maximum": lambda a, b: (a + b + abs(a - b)) / 2,
    "minimum": lambda a, b: (a + b - abs(a - b)) / 2,
    "clip": lambda a, low, high: (low + high + abs(a - low) - abs(a - high)) / 2,
}


class Symbols(np.ndarray[Any, Any]):
    """An array of symbols that NumPy's functions treat as one of floats."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc.__name__ in PIECEWISE:
            ufunc = np.frompyfunc(PIECEWISE[ufunc.__name__], ufunc.nin, 1)
        if "out" in options:
            options["out"] = _plain(options["out"])
        return _wrapped(getattr(ufunc, method)(*_plain(inputs), **options))

    def __array_function__(self, *call: Any) -> Any:
        return _wrapped(super().__array_function__(*call))

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return self.copy() if np.dtype(dtype).kind in "fO" else super().astype(dtype)

    def unwrap(self) -> Any:
        """Returns a plain array. PennyLane's tensors ask their operands for this."""
        return self.view(np.ndarray)


def _plain(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(np.asarray(v) if isinstance(v, np.ndarray) else v for v in values)


def _wrapped(result: Any) -> Any:
    """Turns any numbers among symbols into symbols too, since a float has no method `sin`."""
    if not isinstance(result, np.ndarray) or result.dtype != object:
        return result
    array = np.asarray(result)
    if symbols := [item for item in array.flat if isinstance(item, Symbol)]:
        for place, item in enumerate(array.flat if len(symbols) < array.size else ()):
            array.flat[place] = Symbol(symbols[0].graph, *symbols[0]._operand(item))
    return array.view(Symbols)

"""Gate angles as functions of a circuit's parameters, with their derivatives."""

from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats


class Angle(NamedTuple):
    """The angle `offset + scale * variable`, in radians.

    A variable below the circuit's parameter count is that parameter; the later ones are
    nodes of its `Expressions`. A fixed angle has no variable.
    """

    offset: float = 0.0
    scale: float = 0.0
    variable: int | None = None

    def times(self, factor: float) -> "Angle":
        scale = self.scale * factor
        return Angle(self.offset * factor, scale, self.variable if scale else None)


class _Function(NamedTuple):
    value: np.ufunc
    partials: Callable[..., tuple[Any, ...]]


_FUNCTIONS = {
    "add": _Function(np.add, lambda a, b: (1.0, 1.0)),
    "multiply": _Function(np.multiply, lambda a, b: (b, a)),
    "divide": _Function(np.divide, lambda a, b: (1 / b, -a / b**2)),
    "power": _Function(np.power, lambda a, b: (b * a ** (b - 1), a**b * np.log(a))),
    "sin": _Function(np.sin, lambda a: (np.cos(a),)),
    "cos": _Function(np.cos, lambda a: (-np.sin(a),)),
    "tan": _Function(np.tan, lambda a: (np.cos(a) ** -2,)),
    "arcsin": _Function(np.arcsin, lambda a: ((1 - a**2) ** -0.5,)),
    "arccos": _Function(np.arccos, lambda a: (-((1 - a**2) ** -0.5),)),
    "arctan": _Function(np.arctan, lambda a: (1 / (1 + a**2),)),
    "exp": _Function(np.exp, lambda a: (np.exp(a),)),
    "log": _Function(np.log, lambda a: (1 / a,)),
    "abs": _Function(np.abs, lambda a: (np.sign(a),)),
    "sign": _Function(np.sign, lambda a: (0.0,)),
}


def operand_count(function: str) -> int | None:
    """Returns how many operands `Expressions.apply` takes for a function, if it is known."""
    known = _FUNCTIONS.get("add" if function == "subtract" else function)
    return known.value.nin if known else None


class Expressions:
    """The parts of a circuit's angles that are not affine in one parameter.

    Examples:
        >>> expressions = Expressions(parameter_count=2)
        >>> a, b = expressions.parameter(0), expressions.parameter(1)
        >>> expressions.apply("subtract", a.times(3), Angle(1.0))
        Angle(offset=-1.0, scale=3.0, variable=0)
        >>> expressions.parameters_of(expressions.apply("multiply", b, a))
        (0, 1)
    """

    def __init__(self, parameter_count: int) -> None:
        self.parameter_count = parameter_count
        self._nodes: list[tuple[str, tuple[Angle, ...]]] = []
        self._parameters_of: dict[int, tuple[int, ...]] = {}
        self._first_parameters: list[int] = []  # The lowest that each node depends on.

    @property
    def variable_count(self) -> int:
        return self.parameter_count + len(self._nodes)

    def parameter(self, index: int) -> Angle:
        return Angle(0.0, 1.0, index)

    def apply(self, function: str, *operands: Angle) -> Angle:
        """Returns a function of angles, adding a node only if the result is not affine."""
        a, b = operands[0], operands[-1]
        if function == "subtract":
            function, b = "add", b.times(-1)
            operands = (a, b)
        if a.variable is None and b.variable is None:
            with np.errstate(all="ignore"):
                return Angle(float(_FUNCTIONS[function].value(*(x.offset for x in operands))))
        if function == "add" and (a.variable == b.variable or None in (a.variable, b.variable)):
            variable = b.variable if a.variable is None else a.variable
            return Angle(a.offset + b.offset, a.scale + b.scale, variable).times(1)
        if function == "multiply" and a.variable is None:
            return b.times(a.offset)
        if function == "multiply" and b.variable is None:
            return a.times(b.offset)
        if function == "divide" and b.variable is None and b.offset:
            return Angle(a.offset / b.offset, a.scale / b.offset, a.variable).times(1)
        self._nodes.append((function, operands))
        variables = (x.variable for x in operands if x.variable is not None)
        self._first_parameters.append(min(map(self._first_parameter, variables)))
        return Angle(0.0, 1.0, self.variable_count - 1)

    def parameters_of(self, angle: Angle) -> tuple[int, ...]:
        """Returns the parameters that an angle depends on, in rising order."""
        if angle.variable is None:
            return ()
        if angle.variable < self.parameter_count:
            return (angle.variable,)
        if angle.variable not in self._parameters_of:
            seen, pending = {angle.variable}, [angle.variable]
            while pending:
                variable = pending.pop()
                if variable in self._parameters_of:
                    seen.update(self._parameters_of[variable])
                elif variable >= self.parameter_count:
                    _, operands = self._nodes[variable - self.parameter_count]
                    found = {x.variable for x in operands if x.variable is not None} - seen
                    seen |= found
                    pending += found
            parameters = sorted(v for v in seen if v < self.parameter_count)
            self._parameters_of[angle.variable] = tuple(parameters)
        return self._parameters_of[angle.variable]

    def degrees(self, of_parameters: Sequence[float]) -> list[float]:
        """Returns each variable's degree as a polynomial, which is infinite if it is none."""
        found = list(of_parameters)
        for function, operands in self._nodes:
            own = [0.0 if x.variable is None else found[x.variable] for x in operands]
            last = operands[-1]
            is_whole = last.variable is None and last.offset > 0 and not last.offset % 1
            if function == "multiply":
                found.append(sum(own))
            elif function == "add" or not any(own) or (function == "divide" and not own[1]):
                found.append(max(own))
            else:
                found.append(own[0] * last.offset if function == "power" and is_whole else np.inf)
        return found

    def evaluate(self, points: Floats) -> Floats:
        """Maps parameters[point, parameter] to values[point, variable]. NaN marks undefined."""
        if not self._nodes:
            return np.ascontiguousarray(points)
        # Each variable's values lie together while the nodes are worked out.
        values = np.empty((len(points), self.variable_count), order="F")
        values[:, : self.parameter_count] = points
        with np.errstate(all="ignore"):
            for variable, (function, operands) in enumerate(self._nodes, self.parameter_count):
                _FUNCTIONS[function].value(*_read(operands, values), out=values[:, variable])
        return np.ascontiguousarray(values)

    def pull_back(
        self, values: Floats, derivatives: Floats, wanted: float = inf, *, magnitudes: bool = False
    ) -> Floats:
        """Turns derivatives[point, variable] into those by parameter, reusing their storage.

        Args:
            wanted: How many of the first parameters matter. The others' columns are of no use.
            magnitudes: Whether the sizes of the chain rule's terms are added, so that none cancel.
        """
        with np.errstate(all="ignore"):
            for variable in reversed(range(self.parameter_count, self.variable_count)):
                if self._first_parameter(variable) >= wanted:
                    continue
                function, operands = self._nodes[variable - self.parameter_count]
                outer = derivatives[:, variable]
                if not outer.any():
                    continue  # A node that cannot reach the cost may well be undefined.
                partials = _FUNCTIONS[function].partials(*_read(operands, values))
                for operand, partial in zip(operands, partials, strict=True):
                    if operand.variable is not None:
                        term = outer * partial * operand.scale
                        derivatives[:, operand.variable] += abs(term) if magnitudes else term
        return derivatives[:, : self.parameter_count]

    def _first_parameter(self, variable: int) -> int:
        node = variable - self.parameter_count
        return variable if node < 0 else self._first_parameters[node]


def _read(operands: tuple[Angle, ...], values: Floats) -> Iterator[Any]:
    for offset, scale, variable in operands:
        if variable is None:
            yield np.float64(offset)
        else:
            yield offset + (values[:, variable] if scale == 1 else scale * values[:, variable])

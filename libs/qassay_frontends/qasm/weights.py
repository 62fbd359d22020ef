"""Takes the numbers in an OpenQASM program's angles as its weights, if it has no inputs."""

import math
from collections.abc import Iterable
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, Decimal
from typing import Any

from qassay_frontends.refusals import refuse
from qassay_frontends.symbols import Graph, Symbol
from qassay_wire.limits import MAX_PARAMETERS

_SINGLE_PRECISION = 1e-6
# Exporters define their standard gates with angles such as π/8, which they write out in full.
_FINEST_FRACTION = math.pi / 2**16


class LiteralWeights:
    """Gives each distinct number a parameter of a graph, which its negative shares.

    Attributes:
        is_on: Whether it does so now. If not, every number stays as it is.
        in_definition: Whether the numbers now stand in the body of a gate.
    """

    def __init__(self, graph: Graph, is_on: bool) -> None:
        self.is_on, self.in_definition = is_on, False
        self._graph = graph
        self._by_size: dict[str, Symbol] = {}
        self._values: list[float] = []

    def replace(self, value: Any) -> Any:
        """Returns an angle, or a list of them, with weights in place of the numbers that train."""
        if not self.is_on:
            return value
        if isinstance(value, list):
            return [self.replace(item) for item in value]
        if not isinstance(value, int | float) or not math.isfinite(value):
            return value
        if is_multiple_of_quarter_pi(value):
            return value
        if self.in_definition and abs(math.remainder(value, _FINEST_FRACTION)) < 1e-13:
            return value
        size = f"{abs(value):.12g}"  # So 3 * 0.1 is 0.3.
        if size not in self._by_size:
            if len(self._values) == MAX_PARAMETERS:
                raise refuse(f"A program may have up to {MAX_PARAMETERS:,} parameters.")
            self._by_size[size] = self._graph.parameter(size)
            self._values.append(float(value))
        weight = self._by_size[size]
        _, index = self._graph.nodes[weight.node]
        return weight if (value > 0) == (self._values[index] > 0) else -weight

    def name_those_in(self, angles: Iterable[Any]) -> dict[int, float]:
        """Names the weights that some angles use, and returns their values by index in the graph.

        An exporter may pass numbers to a gate that ignores them, and those are no weights.
        """
        used = sorted(self._graph.parameters_in(angles))
        for place, index in enumerate(used):
            self._graph.parameters[index] = f"w[{place}]"
        return {index: self._values[index] for index in used}


def is_multiple_of_quarter_pi(angle: float) -> bool:
    """Returns whether a number is one, in single precision or in all of its three or more digits.

    Examples:
        >>> [is_multiple_of_quarter_pi(angle) for angle in (0, 1.57, -3.1415, 1.5707963705)]
        [True, True, True, True]
        >>> [is_multiple_of_quarter_pi(angle) for angle in (0.001, 0.79, 1.572, 11)]
        [False, False, False, False]
    """
    error = math.remainder(angle, math.pi / 4)
    if abs(error) < _SINGLE_PRECISION:
        return True
    if abs(error) > 0.01:
        return False
    written, exact = Decimal(repr(angle)), Decimal(angle - error)
    _, digits, exponent = written.as_tuple()
    if len(digits) < 3 or int(exponent) > -2:
        return False
    return any(exact.quantize(written, way) == written for way in (ROUND_HALF_EVEN, ROUND_DOWN))

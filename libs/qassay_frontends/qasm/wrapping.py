"""Wraps OpenQASM's symbolic `angle`s at 2π, and drops each wrap that changes no gate."""

import math
from typing import Any

from qassay_frontends.steps import GateStep
from qassay_frontends.symbols import Graph, Symbol

# Adding 2π to an angle does not change these gates.
_PERIODIC = frozenset(("p", "u1", "cp", "cu1", "u2", "global_phase"))
# It changes only the sign of these, which matters under a control.
_PERIODIC_UP_TO_SIGN = frozenset(("rx", "ry", "rz", "rxx", "ryy", "rzz", "rzx", "r", "u", "u3"))


class WrappingGraph(Graph):
    """A graph that knows, of each formula with a wrap, a simpler one that equals it modulo 2π."""

    def __init__(self) -> None:
        super().__init__()
        self._unwrapped: dict[int, int] = {}

    def add(self, *node: Any) -> int:
        index = super().add(*node)
        if self._unwrapped and node[0] in ("add", "subtract", "multiply"):
            plain = tuple(self._unwrapped.get(operand, operand) for operand in node[1:])
            if plain != node[1:] and (node[0] != "multiply" or any(map(self._is_whole, node[1:]))):
                self._unwrapped[index] = super().add(node[0], *plain)
        return index

    def _is_whole(self, index: int) -> bool:
        kind, value, *_ = self.nodes[index]
        return kind == "constant" and float(value).is_integer()

    def wrap(self, symbol: Symbol) -> Symbol:
        """Returns a formula modulo 2π."""
        plain = self._unwrap(symbol)
        wrapped: Symbol = plain % math.tau
        self._unwrapped[wrapped.node] = plain.node
        return wrapped

    def without_idle_wraps(self, steps: list[GateStep]) -> list[GateStep]:
        """Returns steps that differ from a circuit's final ones by at most a global phase."""
        if not self._unwrapped:
            return steps
        return [
            step._replace(angles=tuple(map(self._unwrap, step.angles)))
            if _is_periodic(step)
            else step
            for step in steps
        ]

    def _unwrap(self, angle: Any) -> Any:
        if isinstance(angle, Symbol) and angle.node in self._unwrapped:
            return Symbol(self, self._unwrapped[angle.node])
        return angle


def _is_periodic(step: GateStep) -> bool:
    return step.kind == "gate" and (
        step.value in _PERIODIC or (step.value in _PERIODIC_UP_TO_SIGN and not step.controls)
    )

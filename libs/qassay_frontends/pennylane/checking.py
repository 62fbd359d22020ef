"""Checks that a QNode builds the same gates from numbers as it did from symbols."""

import math

import numpy as np

from qassay_frontends.refusals import at_line, refuse
from qassay_frontends.steps import Block, GateStep
from qassay_frontends.symbols import Symbol


def check_trace(traced: list[Block], nodes: list[float], concrete: list[Block]) -> None:
    """Raises if they differ. `nodes` has the value of each symbol at those numbers."""

    def agree(a: GateStep, b: GateStep) -> bool:
        if (a.kind, a.targets, a.controls, a.inverse) != (b.kind, b.targets, b.controls, b.inverse):
            return False
        if a.kind in ("matrix", "state", "channel"):
            return np.allclose(a.value, b.value)
        values = (nodes[x.node] if isinstance(x, Symbol) else x for x in a.angles)
        return a.value == b.value and all(
            # Where PennyLane has no angle, the analysis finds none either, and says so.
            math.isclose(x, y, rel_tol=1e-6, abs_tol=1e-6)
            or not (math.isfinite(x) or math.isfinite(y))
            for x, y in zip(values, b.angles, strict=True)
        )

    differing = (
        a.line
        for a, b in zip(traced, concrete, strict=False)
        if (len(a.steps), a.condition) != (len(b.steps), b.condition)
        or not all(map(agree, a.steps, b.steps))
    )
    line = next(differing, 0)
    if line != 0 or len(traced) != len(concrete):
        error = refuse(
            "Called with numbers, the QNode builds other gates than it did when traced, so its "
            "derivatives cannot be trusted. Make it depend only on its arguments: draw random "
            "gates outside it, and do not test its weights' types or catch their errors."
        )
        raise at_line(error, line)

"""The compiled loops of training, so that many steps of Adam are one call."""

import math
from typing import NamedTuple

from qassay_engine.arrays import Complexes, Floats, Integers
from qassay_engine.compiling import kernel
from qassay_engine.statevector.kernels import costs_and_derivatives
from qassay_engine.statevector.plan import CpuPlan
from qassay_engine.statevector.terms import Terms
from qassay_engine.statevector.vectors import parity_sign
from qassay_engine.statevector.workspace import Workspace

_FIRST_DECAY, _SECOND_DECAY, _EPSILON = 0.9, 0.999, 1e-8


class Adam(NamedTuple):
    """Adam's state for several restarts. Arrays are [restart, parameter] unless noted."""

    points: Floats
    first_moments: Floats
    second_moments: Floats
    best_points: Floats
    curves: Floats  # [restart, step]: the least loss so far, at first infinite.
    learning_rate: float


@kernel
def advance(adam: Adam, step: int, losses: Floats, gradients: Floats) -> None:
    """Records the losses at the present points, and moves on. A NaN never counts as the best."""
    rate = adam.learning_rate / (1 - _FIRST_DECAY ** (step + 1.0))
    correction = 1 / (1 - _SECOND_DECAY ** (step + 1.0))
    for restart in range(len(adam.points)):
        best = adam.curves[restart, max(step - 1, 0)]
        if losses[restart, 0] < best:
            best = losses[restart, 0]
            for k in range(adam.points.shape[1]):
                adam.best_points[restart, k] = adam.points[restart, k]
        adam.curves[restart, step] = best
        for k in range(adam.points.shape[1]):
            g = gradients[restart, k]
            first = _FIRST_DECAY * adam.first_moments[restart, k] + (1 - _FIRST_DECAY) * g
            second = _SECOND_DECAY * adam.second_moments[restart, k] + (1 - _SECOND_DECAY) * g * g
            adam.first_moments[restart, k], adam.second_moments[restart, k] = first, second
            adam.points[restart, k] -= rate * first / (math.sqrt(second * correction) + _EPSILON)


@kernel
def descend(
    plan: CpuPlan,
    work: Workspace,
    terms: Terms,
    targets: Floats,
    adam: Adam,
    losses: Floats,
    gradients: Floats,
    first_step: int,
    end_step: int,
) -> None:
    """Takes these steps. Each angle must be affine in one parameter."""
    for step in range(first_step, end_step):
        for restart in range(len(gradients)):
            for k in range(gradients.shape[1]):
                gradients[restart, k] = 0.0
        costs_and_derivatives(plan, work, terms, targets, adam.points, losses, gradients)
        advance(adam, step, losses, gradients)


@kernel
def undo_cliffords(state: Complexes, turns: Integers) -> None:
    """Undoes, last first, rotations given as rows of (x, z, quarter turns)."""
    for row in range(len(turns) - 1, -1, -1):
        x, z, angle = turns[row, 0], turns[row, 1], turns[row, 2] * math.pi / 4
        cos, sin, shared = math.cos(angle), 1j * math.sin(angle), x & z
        while shared:  # Y = iXZ.
            sin, shared = sin * 1j, shared & (shared - 1)
        for u in range(len(state)):
            if u <= u ^ x:
                a, b = state[u], state[u ^ x]
                state[u] = cos * a + sin * parity_sign((u ^ x) & z) * b
                state[u ^ x] = cos * b + sin * parity_sign(u & z) * a

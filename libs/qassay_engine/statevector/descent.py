"""The compiled loops of training, so that a whole run of Adam is one call.

numba's cache of these does not notice edits to kernels.py: touch this file too.
"""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Complexes, Floats, Integers
from qassay_engine.statevector.kernels import (
    _ZERO,
    Terms,
    Workspace,
    _add,
    _apply_terms,
    _backward,
    _batch,
    _entry,
    _forward,
    _inner,
    _product,
)
from qassay_engine.statevector.plan import Plan
from qassay_engine.statevector.vectors import LANES, load, parity, splat, store

_FIRST_DECAY, _SECOND_DECAY, _EPSILON = 0.9, 0.999, 1e-8


class Adam(NamedTuple):
    """The state of some restarts. Arrays are [restart, parameter] unless they say otherwise."""

    points: Floats
    first_moments: Floats
    second_moments: Floats
    best_points: Floats
    curves: Floats  # [restart, step]: the least loss so far, at first infinite.
    learning_rate: float


@_inner
def _project(plan: Plan, work: Workspace, targets: Floats) -> None:
    """Takes from the adjoint the state's projection on each row of `targets`."""
    for row in range(len(targets)):
        if plan.wide:
            total = 0.0
            for u in range(plan.size):
                total += targets[row, u] * work.state[u]
            for u in range(plan.size):
                work.adjoint[u] -= targets[row, u] * total
            continue
        overlap = splat(0.0)
        for u in range(plan.size):
            overlap = overlap - splat(targets[row, u]) * load(work.state, u * LANES)
        for u in range(plan.size):
            _add(work.adjoint, u, splat(targets[row, u]) * overlap)


@_entry
def differentiate(
    plan: Plan,
    work: Workspace,
    terms: Terms,
    targets: Floats,
    values: Floats,
    losses: Floats,
    derivatives: Floats,
) -> None:
    """Sets losses[sample, 0] and derivatives[sample, variable].

    The loss is the terms' expectation, less the squared overlap with each row of `targets`.
    """
    batch = _batch(plan)
    for sample in range(len(values)):
        for variable in range(derivatives.shape[1]):
            derivatives[sample, variable] = 0.0
    for start in range(0, len(values), batch):
        _forward(plan, work, values, start, work.state)
        _apply_terms(plan, work, terms)
        _project(plan, work, targets)
        _product(plan, work, work.adjoint, _ZERO, _ZERO, losses, start, _ZERO)
        _backward(plan, work)
        for r in range(len(plan.variables)):
            if plan.variables[r] < 0:
                continue
            weight = load(plan.lane_signs, r * LANES) * splat(plan.rates[r])
            found = load(work.derivatives, r * LANES) / load(work.stretches, r * LANES)
            store(work.table, 0, weight * found)
            for lane in range(LANES if plan.wide else min(LANES, len(values) - start)):
                sample = start if plan.wide else start + lane
                derivatives[sample, np.uint64(plan.variables[r])] += work.table[lane]


@_entry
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


@_entry
def descend(
    plan: Plan,
    work: Workspace,
    terms: Terms,
    targets: Floats,
    adam: Adam,
    losses: Floats,
    gradients: Floats,
) -> None:
    """Takes every step. Each angle must be affine in one parameter."""
    for step in range(adam.curves.shape[1]):
        differentiate(plan, work, terms, targets, adam.points, losses, gradients)
        advance(adam, step, losses, gradients)


@_entry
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
                state[u] = cos * a + sin * (1 - 2 * parity((u ^ x) & z)) * b
                state[u ^ x] = cos * b + sin * (1 - 2 * parity(u & z)) * a

"""Evaluates a loss and its gradient, a few rows at a time, so that memory does not grow."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.cost import cost_of
from qassay_engine.draws import Spread, draw_points, side_generator
from qassay_engine.gradients.measurement import measurement_settings
from qassay_engine.learning.loss import DataLoss
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import IDENTITY, PauliSum, joint_observable
from qassay_engine.plans import Demand, engine_of, gain_of, gpu_for, plan_for
from qassay_engine.resources import Resources
from qassay_engine.training.objective import Objective

CLASSICAL_DEVIATION = 0.1
"""How far a weight that turns no gate is drawn from its start."""

_CLASSICAL_PURPOSE = 23
_CASES_AT_ONCE = 512
_FLOATS_AT_ONCE = 1 << 18
_GPU_BATCHES_AT_ONCE = 8
# The predicted time of one readout's formulas and bookkeeping, for each parameter of each row.
_SECONDS_PER_PARAMETER = 1e-8
_SECONDS_PER_READOUT = 2e-7


class LossGradients(NamedTuple):
    """Values at some points.

    Attributes:
        losses, gradients: losses[point] and gradients[point, weight]. NaN marks undefined.
        noises: If they were asked for, σ² at each point: the variance from one shot of the sum of
            readouts whose derivatives the gradient is, if each string reads as a fair coin.
    """

    losses: Floats
    gradients: Floats
    noises: Floats


class LossPlan:
    """A loss on a circuit whose last parameters are the features. Threads may share it.

    Each readout has its own plan, so noise, light cones and wide circuits all work.

    Args:
        lowered: It may hold channels.
        features: features[row, input].
        measured: The readouts that shots are spent on, if noise has changed the loss's own.
        gradient_count: How many the job wants, which decides whether they are worth the GPU.

    Attributes:
        cost: A cost with every string that some readout has, and so with their joint light cone.
        engine: The method, as the proto's enum `Engine` names it.
        thread_count: The most threads that the memory holds.
        gain: How many times quicker than `seconds` it is predicted to be, on a GPU.

    Raises:
        QassayError: `too_many_qubits` or `out_of_memory`.
    """

    def __init__(
        self,
        lowered: LoweredCircuit,
        loss: DataLoss,
        features: Floats,
        resources: Resources,
        measured: list[PauliSum] | None = None,
        gradient_count: int = 0,
    ) -> None:
        self.loss, self._features = loss, features
        self.circuit = lowered.circuit
        self.cost = cost_of(lowered, joint_observable(loss.readouts))
        memory_bytes = resources.memory_bytes // len(loss.readouts)
        share = replace(resources.between(0, 0), memory_bytes=memory_bytes, gpu=None)
        demand = Demand(Demand().gradient_count * loss.row_count, most_seconds=1)
        plans = [plan_for(cost_of(lowered, terms), share, demand) for terms in loss.readouts]
        gpu = gpu_for(plans, gradient_count * loss.row_count, resources)
        self._readouts = [Objective(plan.cost, share, plan, gpu) for plan in plans]
        self.gain = gain_of(gpu)
        self.engine = engine_of(max(plans, key=lambda plan: plan.seconds))
        self.thread_count = min(readout.thread_count for readout in self._readouts)
        self._overlaps = _overlaps(measured or list(loss.readouts))
        floats = self.circuit.expressions.variable_count * (len(plans) + loss.term_count)
        self._case_count = int(np.clip(_FLOATS_AT_ONCE // floats, 8, _CASES_AT_ONCE))
        self._case_count *= _GPU_BATCHES_AT_ONCE if gpu else 1

    @property
    def seconds(self) -> float:
        """The predicted time of one gradient."""
        own = _SECONDS_PER_READOUT + _SECONDS_PER_PARAMETER * len(self.circuit.parameters)
        return self.loss.row_count * sum(one.gradient_seconds + own for one in self._readouts)

    @property
    def points_at_once(self) -> int:
        """How many points make one call worth its Python time."""
        return max(self._case_count // self.loss.row_count, 1)

    def with_rows(self, rows: Integers) -> Self:
        part = copy(self)
        part.loss, part._features = self.loss.with_rows(rows), self._features[rows]
        return part

    def draw(self, count: int, init: Spread, seed: int) -> Floats:
        """Returns points[draw, weight]. Without a center, classical weights keep near their own."""
        points = draw_points(count, self.circuit.weight_count, init, seed)
        if (starts := self.loss.classical_starts) and init.center is None:
            points[:, list(starts)] = side_generator(seed, _CLASSICAL_PURPOSE).normal(
                list(starts.values()), CLASSICAL_DEVIATION, (count, len(starts))
            )
        return points

    def readouts(self, point: Floats) -> Floats:
        """Returns readouts[row, k] at one point."""
        return np.vstack([self._measure(table) for *_, table in self._cases(point[None])])

    def values(self, points: Floats) -> Floats:
        """Returns the loss at each of points[point, weight]."""
        sums = np.zeros((len(points), self.loss.term_count))
        for some, rows, table in self._cases(points):
            terms, _ = self.loss.terms(rows, self._measure(table), table)
            sums[some] += terms.reshape(len(sums[some]), -1, sums.shape[1]).sum(axis=1)
        return self.loss.combine(sums / self.loss.row_count, points)[0]

    def gradients(self, points: Floats, *, with_noises: bool = False) -> LossGradients:
        """Simulates each row once for each readout, and applies the chain rule."""
        loss, count = self.loss, len(self._readouts)
        sums, deviations = np.zeros((2, len(points), loss.term_count))
        slopes = np.zeros((*sums.shape, points.shape[1]))
        with np.errstate(all="ignore"):
            for some, rows, table in self._cases(points):
                values, jacobians = zip(*(r.gradients(table) for r in self._readouts), strict=True)
                terms, partials = loss.terms(rows, np.transpose(values), table, with_slopes=True)
                # The axes are now the point, the term, the row and the variable.
                shape = len(sums[some]), -1, loss.term_count
                partials = partials.reshape(*shape, partials.shape[2]).swapaxes(1, 2)
                sums[some] += terms.reshape(shape).sum(axis=1)
                for k, jacobian in enumerate(jacobians):
                    by_row = jacobian.reshape(shape[0], -1, jacobian.shape[1])
                    slopes[some] += (partials[..., k] @ by_row)[..., : points.shape[1]]
                direct = partials[..., count : count + len(loss.weights)]
                slopes[some, :, loss.weights] += direct.sum(axis=2)
                if with_noises:
                    deviations[some] += self._deviations(partials[..., :count]).sum(axis=2)
            losses, outer = loss.combine(sums / loss.row_count, points)
            by_term = outer[:, : loss.term_count] / loss.row_count
            gradients = np.einsum("pt,ptw->pw", by_term, slopes)
            gradients[:, loss.weights] += outer[:, loss.term_count :]
            return LossGradients(losses, gradients, (abs(by_term) * deviations).sum(axis=1) ** 2)

    def _cases(self, points: Floats) -> Iterator[tuple[slice, Integers, Floats]]:
        """Yields some points, each with the same few rows, as rows[case] and table[case, k]."""
        weight_count, row_count = points.shape[1], self.loss.row_count
        for first in range(0, len(points), self.points_at_once):
            some = slice(first, first + self.points_at_once)
            for start in range(0, row_count, self._case_count):
                rows = np.arange(start, min(start + self._case_count, row_count))
                table = np.empty((len(points[some]), len(rows), len(self.circuit.parameters)))
                table[..., :weight_count] = points[some, None]
                table[..., weight_count:] = self._features[rows]
                yield some, np.tile(rows, len(table)), table.reshape(-1, table.shape[2])

    def _measure(self, table: Floats) -> Floats:
        return np.column_stack([readout.values(table) for readout in self._readouts])

    def _deviations(self, factors: Floats) -> Floats:
        """Returns σ for the sum of the readouts times factors[..., k], best shared by setting."""
        squares = (((factors @ overlap) * factors).sum(axis=-1) for overlap in self._overlaps)
        return sum((np.sqrt(abs(square)) for square in squares), np.zeros(factors.shape[:-1]))


def _overlaps(readouts: list[PauliSum]) -> list[Floats]:
    """Returns, for each measurement setting, the inner products of the readouts' parts in it."""
    varying = {pauli: c for pauli, c in joint_observable(readouts).items() if pauli != IDENTITY}
    tables = (
        np.array([[terms.get(pauli, 0.0) for pauli in setting] for terms in readouts])
        for setting in measurement_settings(varying)
    )
    return [table @ table.T for table in tables]

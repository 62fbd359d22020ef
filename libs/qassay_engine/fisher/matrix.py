"""Computes the quantum Fisher matrix F = 4 Re(⟨∂ψ|∂ψ⟩ − ⟨∂ψ|ψ⟩⟨ψ|∂ψ⟩) of a circuit's weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qassay_engine.angle_checks import check_gradients, check_results
from qassay_engine.arrays import Floats, Integers
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.statevector.batches import SECONDS_PER_PRODUCT, predicted_seconds
from qassay_engine.statevector.derivative_states import GROUP_SIZE, WeightUses, derivative_states
from qassay_engine.statevector.limits import require_usual_width
from qassay_engine.statevector.plan import BLOCK_BITS, CpuPlan, make_plan, needs_complex
from qassay_engine.statevector.vectors import LANES
from qassay_engine.statevector.workspace import Workspace, make_workspace


class FisherWorkspace(NamedTuple):
    """One thread's memory: the kernel's, and rows[weight, entry] with the state below them."""

    kernel: Workspace
    rows: Floats


class FisherSize:
    """What a circuit's Fisher matrix takes, known before anything large is built.

    Attributes:
        entry_count: The real numbers in one state.
        seconds, byte_count: The predicted time of one matrix, and the memory of its workspace.

    Raises:
        QassayError: `too_many_qubits`, which ends with the advice.
    """

    def __init__(self, lowered: LoweredCircuit, advice: str = "") -> None:
        self.lowered = lowered
        self.reduced = ReducedCircuit(lowered.prepared, lowered.rotations)
        need = "The Fisher matrix needs a whole state for each weight"
        require_usual_width(self.reduced.qubit_count, need, advice)
        self.is_complex = needs_complex(self.reduced)
        self.entry_count: int = 1 << self.reduced.qubit_count + self.is_complex
        weight_count = lowered.circuit.weight_count
        products = weight_count**2 * self.entry_count
        self.seconds = (weight_count + LANES) * predicted_seconds(self.reduced) / 4
        self.seconds += products * SECONDS_PER_PRODUCT
        self.byte_count = 8 * self.entry_count * (weight_count + 3 * LANES)


class FisherPlan:
    """A circuit ready to give its Fisher matrix. Threads may share it, each with a workspace.

    A point has a value for each parameter: the weights, and then any data inputs.
    """

    def __init__(self, size: FisherSize) -> None:
        self.size, self._circuit = size, size.lowered.circuit
        self._plan, self._rotations = make_plan(size.reduced, full_batch=True)
        expressions, weight_count = self._circuit.expressions, self._circuit.weight_count
        pairs = [
            (place, weight)
            for place, rotation in enumerate(self._rotations)
            for weight in expressions.parameters_of(rotation.angle)
            if weight < weight_count
        ]
        self._uses, self._weights = _grouped(self._plan, np.array(pairs, int).reshape(-1, 2))
        angles = self._plan.angles[self._uses.rotations]
        self._rates: Floats = angles["rate"] / 2
        # The uses whose angles are not affine in their weight, and those angles' variables.
        self._curved = np.flatnonzero(angles["variable"] >= expressions.parameter_count)
        self._nodes, self._node_of = np.unique(
            angles["variable"][self._curved], return_inverse=True
        )

    def workspace(self) -> FisherWorkspace:
        entries = LANES * max(self._plan.size, 1 << BLOCK_BITS)
        rows = np.zeros((self._circuit.weight_count + 1, self.size.entry_count))
        return FisherWorkspace(make_workspace(entries, len(self._rotations)), rows)

    def matrix(self, work: FisherWorkspace, point: Floats) -> Floats:
        """Returns F[weight, weight], which is 4 times PennyLane's metric tensor.

        Raises:
            QassayError: `invalid_angle`.
        """
        derivatives, phases = self._derivatives(work, point)
        overlaps = derivatives @ phases
        matrix: Floats = 4 * (derivatives @ derivatives.T - np.outer(overlaps, overlaps))
        return matrix

    def mean_matrix(self, work: FisherWorkspace, points: Sequence[Floats] | Floats) -> Floats:
        """Returns the mean of `matrix` over points that differ in their data."""
        total = self.matrix(work, points[0])
        for point in points[1:]:
            total += self.matrix(work, point)
        return total / len(points)

    def root(self, work: FisherWorkspace, point: Floats) -> Floats:
        """Returns A[weight, entry] with F = A Aᵀ. It resolves eigenvalues far smaller than F does.

        It lies in the workspace, so the next call overwrites it.
        """
        derivatives, phases = self._derivatives(work, point)
        for row in derivatives:
            row -= (row @ phases) * phases
        derivatives *= 2
        return derivatives

    def speeds(self, point: Floats) -> Floats:
        """Returns how fast each weight turns its rotations in all, which is at least √F[k, k]."""
        slopes = self._slopes(self._circuit.expressions.evaluate(point[None]))
        totals = np.bincount(self._weights, 2 * np.abs(slopes), self._circuit.weight_count)
        return totals.astype(float)

    def _derivatives(self, work: FisherWorkspace, point: Floats) -> tuple[Floats, Floats]:
        """Returns derivatives[weight, entry], and the direction iψ that only changes the phase."""
        values = self._circuit.expressions.evaluate(point[None])
        derivative_states(
            self._plan, work.kernel, self._uses, values, self._slopes(values), work.rows
        )
        state = check_results(work.rows[-1], self._circuit, self._rotations, values)
        phases = (1j * state.view(complex)).view(float) if self.size.is_complex else 0 * state
        return work.rows[:-1], phases

    def _slopes(self, values: Floats) -> Floats:
        if not len(self._nodes):
            return self._rates
        seeds = np.zeros((len(self._nodes), values.shape[1]))
        seeds[np.arange(len(seeds)), self._nodes] = 1
        chain = self._circuit.expressions.pull_back(values, seeds, self._circuit.weight_count)
        check_gradients(chain, self._circuit)
        slopes: Floats = self._rates.copy()
        slopes[self._curved] *= chain[self._node_of, self._weights[self._curved]]
        return slopes


def _grouped(plan: CpuPlan, pairs: Integers) -> tuple[WeightUses, Integers]:
    """Puts rows of (rotation, weight), which are in the plan's order, into the kernel's groups.

    It also returns each use's weight.
    """
    rotations, weights = pairs.T
    used, first_uses, inverse = np.unique(weights, return_index=True, return_inverse=True)
    by_first_use = np.argsort(first_uses)
    places = np.argsort(by_first_use)[inverse]
    order = np.argsort(places, kind="stable")
    group_count = max(-(-len(used) // GROUP_SIZE), 1)
    rows = np.full((group_count, LANES), -1)
    rows[:, 1:].flat[: len(used)] = used[by_first_use]
    first_sweeps = np.zeros(group_count + 1, int)
    leaders = rotations[first_uses[by_first_use[::GROUP_SIZE]]]
    first_sweeps[1:-1] = np.searchsorted(plan.sweeps["first"], leaders[1:], "right") - 1
    first_sweeps[-1] = len(plan.sweeps)
    ends = np.searchsorted(places[order], GROUP_SIZE * np.arange(group_count + 1))
    lanes = places[order] % GROUP_SIZE + 1
    return WeightUses(first_sweeps, ends, rotations[order], lanes, rows), weights[order]

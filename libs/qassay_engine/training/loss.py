"""Minimizes an energy or an infidelity by Adam, with the restarts side by side in vector lanes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qassay_engine.arrays import Complexes, Floats
from qassay_engine.cost import Cost
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import Pauli, PauliSum
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.resources import Resources
from qassay_engine.statevector.kernels import NO_TARGETS, costs_and_derivatives
from qassay_engine.statevector.limits import require_width
from qassay_engine.statevector.plan import make_plan, needs_complex, state_entries
from qassay_engine.statevector.terms import observable_terms
from qassay_engine.statevector.vectors import LANES
from qassay_engine.statevector.workspace import Workspace, make_workspace
from qassay_engine.training import descent

_ONE_THREAD = Resources()
# Progress is reported after about this many updates of an amplitude, a tenth of a second's worth.
_WORK_PER_REPORT = 1 << 28


@dataclass(frozen=True)
class Training:
    """The outcome of several restarts of Adam.

    Attributes:
        curves: curves[restart, k] is the least loss at its first k + 1 points. It is infinite
            for as long as an angle is undefined.
        points: points[restart, parameter] is where each met its least loss.
    """

    curves: Floats
    points: Floats

    @property
    def winner(self) -> int:
        """The restart with the least loss."""
        return int(self.curves[:, -1].argmin())

    @property
    def loss(self) -> float:
        return float(self.curves[:, -1].min())


class Loss:
    """A function of a circuit's parameters, ready to be minimized. See the two constructors."""

    def __init__(
        self,
        lowered: LoweredCircuit,
        reduced: ReducedCircuit,
        constant: float,
        observable: PauliSum,
        target: Complexes | None = None,
        resources: Resources = _ONE_THREAD,
    ) -> None:
        require_width(resources, reduced.qubit_count, "Training needs", "Use fewer qubits.")
        self._expressions = lowered.circuit.expressions
        self._constant = constant
        self._entries = state_entries(reduced)
        self._plan, _ = make_plan(reduced)
        complex_state = needs_complex(reduced)
        self._terms = observable_terms(observable, complex_state)
        self._targets = NO_TARGETS
        if target is not None:
            # The overlap's real and imaginary parts, as rows to multiply the real state by.
            rows = np.array([target, 1j * target])
            rows = rows.view(float) if complex_state else rows.real
            self._targets = np.zeros((2, self._plan.size))
            self._targets[:, : rows.shape[1]] = rows

    @classmethod
    def energy(cls, cost: Cost, resources: Resources = _ONE_THREAD) -> "Loss":
        """Returns the cost, its constant part included."""
        reduced, observable, constant = cost.whole
        return cls(cost.lowered, reduced, constant, observable, resources=resources)

    @classmethod
    def infidelity(cls, lowered: LoweredCircuit, target: Complexes) -> "Loss":
        """Returns 1 − |⟨target|ψ⟩|², for a unit vector on all the circuit's qubits."""
        qubit_count = lowered.circuit.qubit_count
        if target.shape != (1 << qubit_count,):
            raise ValueError(f"{qubit_count} qubits need {1 << qubit_count} amplitudes.")
        turns = [
            (*rotation.axis, quarters)
            for rotation in lowered.local_rotations
            if (quarters := rotation.quarter_turns)
        ]
        target = target.astype(complex)
        descent.undo_cliffords(target, np.array(turns, np.int64).reshape(-1, 3))
        reduced = ReducedCircuit(lowered.prepared, lowered.rotations)
        readings = [reduced.restrict(Pauli(z=1 << qubit))[1].z for qubit in range(qubit_count)]
        reachable = np.zeros(1, np.int64)
        for bit in range(reduced.qubit_count):
            flip = sum((reading >> bit & 1) << qubit for qubit, reading in enumerate(readings))
            reachable = np.concatenate([reachable, reachable ^ flip])
        return cls(lowered, reduced, 1.0, {}, target[reachable])

    def gradients(self, points: Floats) -> tuple[Floats, Floats]:
        """Returns losses[point] and derivatives[point, parameter]. NaN marks undefined."""
        losses, gradients = self._differentiate(self._workspace(), points)
        return losses[:, 0] + self._constant, gradients

    def train(
        self, starts: Floats, steps: int, learning_rate: float, resources: Resources = _ONE_THREAD
    ) -> Training:
        """Runs Adam (0.9, 0.999, ε = 1e-8, bias-corrected) from each of starts[restart, parameter].

        The result does not depend on the number of threads.

        Raises:
            QassayError: `out_of_memory`.
        """
        resources = resources.fitting(
            shared_bytes=8 * (6 * starts.size + len(starts) * (steps + 1)),
            thread_bytes=16 * self._entries + 32 * LANES * len(self._plan.angles),
            advice="Train fewer qubits, or use a machine with more memory.",
        )
        size = self._plan.batch
        found = Training(
            np.full((len(starts), steps + 1), np.inf), np.array(starts, float, order="C")
        )

        firsts = range(0, len(starts), size)
        steps_taken = dict.fromkeys(firsts, 0)

        def run(first: int) -> None:
            rows = slice(first, first + size)
            best, curves = found.points[rows], found.curves[rows]
            moments = np.zeros(best.shape), np.zeros(best.shape)
            adam = descent.Adam(best.copy(), *moments, best, curves, float(learning_rate))
            for count in self._descend(adam):
                steps_taken[first] = count
                done = sum(steps_taken.values()) / (len(firsts) * (steps + 1))
                resources.progress(done, "Training")
            curves += self._constant

        resources.progress(0.0, "Training")
        for _ in replace(resources, progress=_ONE_THREAD.progress).map(run, firsts, "Training"):
            pass
        return found

    def _descend(self, adam: descent.Adam) -> Iterator[int]:
        """Takes every step, and now and then yields how many it has taken."""
        work, count = self._workspace(), adam.curves.shape[1]
        is_affine = self._expressions.variable_count == self._expressions.parameter_count
        scratch = np.empty((len(adam.points), 1)), np.empty(adam.points.shape)
        step_work = self._entries * (len(self._plan.angles) + len(self._terms.x) + 1)
        stride = max(_WORK_PER_REPORT // step_work, 1)
        for first in range(0, count, stride):
            end = min(first + stride, count)
            if is_affine:
                problem = self._plan, work, self._terms, self._targets
                descent.descend(*problem, adam, *scratch, first, end)
            else:
                for step in range(first, end):
                    descent.advance(adam, step, *self._differentiate(work, adam.points))
            yield end

    def _differentiate(self, work: Workspace, points: Floats) -> tuple[Floats, Floats]:
        values = self._expressions.evaluate(points)
        losses, slopes = np.empty((len(values), 1)), np.zeros(values.shape)
        costs_and_derivatives(self._plan, work, self._terms, self._targets, values, losses, slopes)
        return losses, np.ascontiguousarray(self._expressions.pull_back(values, slopes))

    def _workspace(self) -> Workspace:
        return make_workspace(self._entries, len(self._plan.angles))

"""Samples `fidelity_floor`, the fidelity that noiseless shots score, exactly as Qsolve does."""

import warnings

import numpy as np
from qiskit.quantum_info import Statevector
from scipy.sparse import SparseEfficiencyWarning

from qsolve._circuits.distributions import Distribution
from qsolve._circuits.shapes import Floats, Shape, build
from qsolve._metering.meter import DistinctCircuit

# In amplitudes times gates, for a whole run: about a second.
_STATEVECTOR_WORK = 1 << 27
_GATE_OVERHEAD = 1 << 13
_GATES_WITHOUT_ROUNDING = {"barrier", "cx", "cz", "measure", "s", "sdg", "swap", "x", "y", "z"}


class FloorSampler:
    """Draws the floors of one run.

    NumPy's draw takes another path for a probability of 1e-33 than for one of 0, and for one just
    above a half than for one just below. Where that can happen, the draw is from Qiskit's own
    `Statevector`, whose rounding is Qsolve's. That is slow, so the work on it is limited.
    """

    def __init__(self) -> None:
        self._work_left = _STATEVECTOR_WORK

    def draw(self, distinct: DistinctCircuit, ideal: Distribution, shots: int) -> float:
        """Returns the fidelity of `shots` drawn under the circuit's first dispatch index."""
        exact = ideal.weights
        shape, read = distinct.family.shape, distinct.family.read or ()
        if _is_exactly_uniform(shape, len(exact)):
            exact = np.ones(len(exact))
        elif len(set(read)) == len(read) and _depends_on_rounding(exact, len(read)):
            work = _work(shape, 2**shape.qubit_count + _GATE_OVERHEAD)
            if work <= self._work_left:
                self._work_left -= work
                steps = tuple(step for step in shape.steps if step.name != "measure")
                with warnings.catch_warnings(action="ignore", category=SparseEfficiencyWarning):
                    state = Statevector(build(shape._replace(steps=steps), distinct.numbers))
                dense = state.probabilities(list(read))
                # Qiskit takes a Pauli evolution as exact, and not as the product formula that runs.
                if np.abs(dense[ideal.outcomes] - exact / ideal.total).max() < 1e-9:
                    exact = dense
        exact = exact / exact.sum()
        drawn = np.random.default_rng(distinct.dispatches[0]).multinomial(shots, exact)
        return min(1.0, float(np.sqrt(drawn * exact).sum()) ** 2 / max(shots, 1))


def _is_exactly_uniform(shape: Shape, outcome_count: int) -> bool:
    """Returns whether each Hadamard doubles the outcomes, as in a GHZ state, so nothing cancels."""
    others = [step.name for step in shape.steps if step.name not in _GATES_WITHOUT_ROUNDING]
    return set(others) <= {"h"} and outcome_count == 2 ** len(others)


def _depends_on_rounding(weights: Floats, bit_count: int) -> bool:
    if len(weights) == 1:
        return False
    share_of_the_rest = weights / weights[::-1].cumsum()[::-1]
    return len(weights) < 2**bit_count or bool((np.abs(share_of_the_rest - 0.5) < 1e-9).any())


def _work(shape: Shape, per_gate: int) -> int:
    """Counts a library gate as the dense matrix that Qiskit may compute for it."""
    return sum(
        (_work(step.bodies[0], per_gate) if step.bodies else per_gate)
        + (0 if step.detail is None else 8 ** len(step.qubits))
        for step in shape.steps
    )

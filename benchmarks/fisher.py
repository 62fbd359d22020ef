"""Times the quantum Fisher matrix of HEA(10,10) against Qulacs with BLAS, set-up aside for both."""

import sys

from harness import alternate, report, timed  # isort: skip

import numpy as np
import qulacs

from ansatze import hea
from qassay_engine.arrays import Floats
from qassay_engine.draws import draw_points
from qassay_engine.fisher.matrix import FisherPlan, FisherSize

ANSATZ = hea(10, 10)
[POINT] = draw_points(1, ANSATZ.parameter_count, "uniform", 0)
PLAN = FisherPlan(FisherSize(ANSATZ.lowered()))
WORK = PLAN.workspace()

CIRCUIT = qulacs.QuantumCircuit(ANSATZ.qubit_count)
GENERATORS = {}
for place, (name, qubits, k) in enumerate(ANSATZ.gates):
    if k is None:
        CIRCUIT.add_CZ_gate(*qubits)
    else:
        axis = name[1].upper()
        getattr(CIRCUIT, f"add_Rot{axis}_gate")(*qubits, POINT[k])
        GENERATORS[place] = getattr(qulacs.gate, axis)(*qubits)
ROWS = np.empty((ANSATZ.parameter_count, 2**ANSATZ.qubit_count), complex)


def ours() -> Floats:
    return PLAN.matrix(WORK, POINT)


def peer() -> Floats:
    """Takes each derivative on from a shared start, and then makes one product of matrices."""
    state, done = qulacs.QuantumState(ANSATZ.qubit_count), 0
    for row, (place, generator) in zip(ROWS, GENERATORS.items(), strict=True):
        CIRCUIT.update_quantum_state(state, done, place + 1)
        derivative, done = state.copy(), place + 1
        generator.update_quantum_state(derivative)
        CIRCUIT.update_quantum_state(derivative, done, len(ANSATZ.gates))
        row[:] = derivative.get_vector()
    CIRCUIT.update_quantum_state(state, done, len(ANSATZ.gates))
    real, overlaps = ROWS.view(float), ROWS @ state.get_vector().conj()
    return real @ real.T - np.outer(overlaps, overlaps.conj()).real


if __name__ == "__main__":
    agree = bool(np.abs(ours() - peer()).max() < 1e-9)
    seconds = alternate(lambda: timed(ours), lambda: timed(peer), rounds=41)
    sys.exit(not report("Fisher matrix of HEA(10,10); Qulacs", seconds, agree, 4))

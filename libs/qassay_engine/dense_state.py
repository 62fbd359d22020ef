"""Finds one small circuit's state with NumPy alone, where loading kernels would take longer."""

import numpy as np

from qassay_engine.arrays import Complexes
from qassay_engine.circuit import Circuit
from qassay_engine.lowering import lower


def final_state(circuit: Circuit, start: Complexes | None = None) -> Complexes:
    """Returns the state of a circuit without parameters, up to a global phase.

    Args:
        start: The state to start from in place of |0…0⟩, unless the circuit prepares its own.
    """
    lowered, indices = lower(circuit), np.arange(2**circuit.qubit_count)
    prepared = sum(1 << qubit for part in lowered.prepared for qubit in part.qubits)
    state: Complexes = (indices & ~prepared == 0).astype(complex)
    for qubits, amplitudes, _ in lowered.prepared:
        state *= amplitudes[sum((indices >> q & 1) << j for j, q in enumerate(qubits))]
    if start is not None and not prepared:
        state = start
    for rotation in lowered.local_rotations:
        for (x, z), angle, *_ in rotation.without_controls():
            signs = 1j ** (x & z).bit_count() * (-1.0) ** np.bitwise_count(indices & z)
            half = angle.offset / 2
            state = np.cos(half) * state - 1j * np.sin(half) * (signs * state)[indices ^ x]
    return state

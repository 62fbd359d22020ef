"""Finds a small circuit's state or matrix in NumPy, where loading kernels would take longer."""

import numpy as np

from qassay_engine.arrays import Complexes
from qassay_engine.circuit import Circuit
from qassay_engine.lowering import LoweredCircuit, lower


def final_state(circuit: Circuit, start: Complexes | None = None) -> Complexes:
    """Returns the state of a circuit without parameters, up to a global phase.

    Args:
        start: The state to start from in place of |0…0⟩, unless the circuit prepares its own.
    """
    lowered = lower(circuit)
    if start is None or lowered.prepared:
        return _evolved(lowered, _starts(lowered, 1))[:, 0]
    return _evolved(lowered, start[:, None])[:, 0]


def first_columns(circuit: Circuit, count: int) -> Complexes:
    """Returns the first columns of a fixed circuit's unitary, up to its global phase."""
    lowered = lower(circuit)
    return _evolved(lowered, _starts(lowered, count))


def _starts(lowered: LoweredCircuit, count: int) -> Complexes:
    """Returns the first basis states as columns, with any prepared qubits in their own state."""
    indices = np.arange(2**lowered.circuit.qubit_count)[:, None]
    prepared = sum(1 << qubit for part in lowered.prepared for qubit in part.qubits)
    columns: Complexes = (indices & ~prepared == np.arange(count)).astype(complex)
    for qubits, amplitudes, _ in lowered.prepared:
        columns *= amplitudes[sum((indices >> q & 1) << j for j, q in enumerate(qubits))]
    return columns


def _evolved(lowered: LoweredCircuit, columns: Complexes) -> Complexes:
    indices = np.arange(len(columns))

    def signs(mask: int) -> Complexes:
        return np.where(np.bitwise_count(indices & mask) & 1, -1 + 0j, 1)[:, None]

    for (x, z), angle, _, controls in lowered.local_rotations:
        image = 1j ** (x & z).bit_count() * (signs(z) * columns)[indices ^ x]
        turned = np.cos(angle.offset / 2) * columns - 1j * np.sin(angle.offset / 2) * image
        for sign, string in controls:
            turned = np.where(signs(string.z) == sign, turned, columns)
        columns = turned
    return columns

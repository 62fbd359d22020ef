"""Reads a reference circuit's gates, and finds the state of one that OpenQASM cannot express."""

import numpy as np

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.arrays import Complexes
from qassay_engine.circuit import Circuit
from qassay_engine.lowering import lower
from qassay_wire.circuits import circuit_from_proto


def reference_circuit(message: pb.Circuit) -> tuple[Circuit, list[str]]:
    """Returns a circuit's gates, and a sentence if its final measurements were left out.

    Raises:
        QassayError: It has noise, or measures or resets a qubit that is still in use.
        ValueError: It has no qubits.
    """
    if not message.qubit_count:
        raise ValueError("its circuit has no qubits")
    circuit, notes = circuit_from_proto(message)
    is_measured = any("measure" in note for note in notes)
    return circuit, ["Its final measurements are left out."] if is_measured else []


def prepared_state(circuit: Circuit) -> Complexes:
    """Returns the state of a circuit without parameters, up to a global phase."""
    lowered, indices = lower(circuit), np.arange(2**circuit.qubit_count)
    prepared = sum(1 << qubit for part in lowered.prepared for qubit in part.qubits)
    state: Complexes = (indices & ~prepared == 0).astype(complex)
    for qubits, amplitudes, _ in lowered.prepared:
        state *= amplitudes[sum((indices >> q & 1) << j for j, q in enumerate(qubits))]
    for rotation in lowered.local_rotations:
        for (x, z), angle, *_ in rotation.without_controls():
            signs = 1j ** (x & z).bit_count() * (-1.0) ** np.bitwise_count(indices & z)
            half = angle.offset / 2
            state = np.cos(half) * state - 1j * np.sin(half) * (signs * state)[indices ^ x]
    return state

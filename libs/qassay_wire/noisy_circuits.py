"""Puts a program and its noise together as the engine's circuit."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL, Gate
from qassay_engine.pauli import Pauli, bits
from qassay_wire.measurements import Averaged, averaged, without_noise, without_readout
from qassay_wire.noise_models import ErrorModel
from qassay_wire.operations import Program


def union_of(strings: Iterable[Pauli]) -> Pauli:
    """Returns the string that has an X or a Z part wherever any of these has one."""
    x = z = 0
    for string in strings:
        x, z = x | string.x, z | string.z
    return Pauli(x, z)


def ideal_circuit(program: Program, measured: Pauli | None) -> Averaged:
    """Returns a program without its noise. Its resets and measurements are not noise, and stay."""
    return averaged(without_readout(without_noise(program)), measured)


def noisy_circuit(
    program: Program, errors: ErrorModel, measured: Pauli, flip_probability: float = 0.0
) -> Averaged:
    """Returns a program with a model's errors, and last the readout of each measured qubit.

    Args:
        measured: The union of the observable's strings.
        flip_probability: A further chance that each measured bit is wrong.
    """
    flip = np.diag([1.0, *[1 - 2 * flip_probability] * 3])
    shared: dict[bytes, Any] = {}

    def once(matrix: Any) -> Any:
        return shared.setdefault(matrix.tobytes(), matrix)

    def wrong_bit(qubit: int) -> Floats | None:
        own = errors.wrong_bit(qubit)
        if own is None:
            return once(flip @ np.diag([1.0, 0, 0, 1])) if flip_probability else None
        return None if own[3, 3] == 1 and not flip_probability else once(flip @ own)

    found = averaged(errors.applied_to(without_readout(program)), measured, wrong_bit)
    gates = _attributed(found.circuit.gates, program)
    last = max((gate.source_index for gate in gates), default=-1)
    for qubit in bits(measured.support):
        if not np.array_equal(matrix := flip @ errors.readout(qubit), np.eye(4)):
            error = Gate(CHANNEL, (qubit,), array=once(matrix), source_index=last + 1)
            gates.append(error._replace(is_readout=True))
    return found._replace(circuit=replace(found.circuit, gates=tuple(gates)))


def _attributed(gates: Iterable[Gate], program: Program) -> list[Gate]:
    """Gives each channel that a simulator added the place of the last gate on its first qubit."""
    added = {id(op.gate) for op in program.operations if op.is_added_noise}
    if not added:
        return list(gates)
    latest: dict[int, Gate] = {}
    placed = []
    for gate in gates:
        if id(gate) not in added:
            latest.update(dict.fromkeys(gate.all_qubits, gate))
        elif gate.qubits and (cause := latest.get(gate.qubits[0])):
            gate = gate._replace(source_index=cause.source_index, line=cause.line)
        placed.append(gate)
    return placed

"""Reads the reference circuit that defines a target, and simulates it. Only workers import this."""

import re
from typing import NamedTuple

import numpy as np

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.arrays import Complexes
from qassay_engine.circuit import Circuit
from qassay_engine.errors import QassayError
from qassay_engine.lowering import lower
from qassay_frontends.qasm.program import read_program
from qassay_wire.circuits import circuit_from_proto

_MAX_GATES = 100_000


class Reference(NamedTuple):
    """A reference circuit, as a message and as gates, with any doubts about the reading."""

    message: pb.Circuit
    circuit: Circuit
    warnings: list[str]


def read_reference(qasm: str, *, most_qubits: int, may_reset: bool) -> Reference:
    """Reads OpenQASM as data, and drops its final measurements.

    Args:
        may_reset: Whether it may reset fresh qubits, which changes no state but is no gate.

    Raises:
        QassayError: `invalid_config`, unless it is a unitary circuit with every angle bound.
    """
    try:
        program = read_program(qasm)
        circuit, _ = circuit_from_proto(program.circuit)
    except QassayError as error:
        raise _unusable(error.message) from None
    message = program.circuit
    blocks = message.instructions, *(block.instructions for block in message.definitions)
    directives = {instruction.directive for block in blocks for instruction in block}
    if not 1 <= circuit.qubit_count <= most_qubits:
        raise _unusable(f"It has {circuit.qubit_count} qubits. Declare 1 to {most_qubits}.")
    if circuit.parameters:
        raise _unusable(f"It has the free parameter {circuit.parameters[0]!r:.60}. Bind them all.")
    if len(circuit.gates) > _MAX_GATES:
        raise _unusable(f"It has over {_MAX_GATES:,} gates. Give its amplitudes or its matrix.")
    if pb.DIRECTIVE_RESET in directives and not may_reset:
        raise _unusable("It resets a qubit, so it is not unitary. Remove the reset.")
    # In a record, "Line 3" would be taken for a line of the candidate.
    warnings = [re.sub(r"^Line (\d+)", r"target.qasm:\1", text) for text in program.warnings]
    if pb.DIRECTIVE_MEASURE in directives:
        warnings.append("The target is the reference circuit without its final measurements.")
    return Reference(message, circuit, warnings)


def first_columns(circuit: Circuit, count: int) -> Complexes:
    """Returns the first columns of a fixed circuit's unitary, up to its global phase."""
    indices = np.arange(1 << circuit.qubit_count)
    columns: Complexes = np.eye(len(indices), count, dtype=complex)

    def signs(mask: int) -> Complexes:
        return np.where(np.bitwise_count(indices & mask) & 1, -1 + 0j, 1)[:, None]

    for (x, z), angle, _, controls in lower(circuit).local_rotations:
        image = 1j ** (x & z).bit_count() * (signs(z) * columns)[indices ^ x]
        turned = np.cos(angle.offset / 2) * columns - 1j * np.sin(angle.offset / 2) * image
        for sign, string in controls:
            turned = np.where(signs(string.z) == sign, turned, columns)
        columns = turned
    return columns


def _unusable(reason: str) -> QassayError:
    return QassayError("invalid_config", f"`config.target.qasm` cannot be a target. {reason}")

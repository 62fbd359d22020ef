"""Reads the reference circuit that defines a target. Only workers import this."""

import re
from typing import NamedTuple

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.circuit import Circuit
from qassay_engine.errors import QassayError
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


def _unusable(reason: str) -> QassayError:
    return QassayError("invalid_config", f"`config.target.qasm` cannot be a target. {reason}")

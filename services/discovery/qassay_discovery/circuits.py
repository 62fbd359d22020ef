"""Reads a candidate's circuit, under rules that keep every gate countable."""

from collections.abc import Iterator
from dataclasses import replace

from qassay.server.circuits import circuit_from_proto
from qassay.v1 import circuit_pb2 as pb
from qassay.v1.runner_pb2 import Artifact
from qassay_engine.circuit import PAULI_ROTATION, Circuit, Gate
from qassay_engine.errors import QassayError
from qassay_engine.gates import STANDARD_GATES

ROTATIONS = frozenset(
    {"rx", "ry", "rz", "p", "rxx", "ryy", "rzz", "rzx", "crx", "cry", "crz", "cp", PAULI_ROTATION}
)
"""The gates that turn by their one angle."""

_ALIASES = {"u1": "p", "cu1": "cp"}
_INVERSES = {"s": "sdg", "t": "tdg", "sx": "sxdg", "cs": "csdg"}
_INVERSES |= {inverse: name for name, inverse in _INVERSES.items()}
_INVERSES |= {
    name: name
    for name in ("id", "h", "x", "y", "z", "cx", "cy", "cz", "ch", "swap", "ccx", "ccz", "cswap")
}
# Qiskit's names for the blocks that it synthesizes from amplitudes.
_PREPARATIONS = ("initialize", "state_preparation", "state_preparation_dg", "isometry")


def read_circuit(artifact: Artifact) -> Circuit:
    """Returns an untrusted circuit with its blocks expanded and its final measurements dropped.

    Each gate has its plainest spelling: the inverse of S is SDG, a controlled X is CX, a Pauli
    rotation on one qubit is RX, RY or RZ, and an open control is a closed one between X gates.

    Raises:
        QassayError: It is not a circuit of gates, or holds a matrix, a prepared state or a reset.
    """
    if not artifact.HasField("circuit"):
        problem = artifact.refusal or "The candidate must return a Qiskit or Cirq circuit."
        raise QassayError("unsupported_gate", problem)
    for found, line in _operations(artifact.circuit):
        if found != "a measurement":
            raise QassayError(
                "unsupported_gate",
                f"{f'Line {line}' if line else 'The circuit'} uses {found}, which has no gate "
                "count. Build the circuit from elementary gates.",
                line,
            )
    circuit, _ = circuit_from_proto(artifact.circuit)
    return replace(circuit, gates=tuple(part for gate in circuit.gates for part in _plain(gate)))


def has_measurements(artifact: Artifact) -> bool:
    """Returns whether `read_circuit` dropped any measurement, inside blocks or not."""
    return any(found == "a measurement" for found, _ in _operations(artifact.circuit))


def _operations(message: pb.Circuit) -> Iterator[tuple[str, int | None]]:
    """Yields words and the line for each thing in an instruction that is not a gate."""
    inside: list[tuple[str, ...]] = []

    def contents(instruction: pb.Instruction) -> tuple[str, ...]:
        match instruction.WhichOneof("operation"):
            case "matrix":
                return ("a raw unitary",)
            case "state":
                return ("state preparation",)
            case "directive" if instruction.directive == pb.DIRECTIVE_RESET:
                return ("a reset or `initialize`",)
            case "directive" if instruction.directive == pb.DIRECTIVE_MEASURE:
                return ("a measurement",)
            case "definition" if 0 <= instruction.definition < len(inside):
                return inside[instruction.definition]
        return ()

    for definition in message.definitions:
        found = [f"`{definition.name}`"] if definition.name in _PREPARATIONS else []
        found += (words for item in definition.instructions for words in contents(item))
        inside.append(tuple(dict.fromkeys(found)))
    for instruction in message.instructions:
        for words in contents(instruction):
            yield words, instruction.line if instruction.line > 0 else None


def _plain(gate: Gate) -> list[Gate]:
    if not (gate.controls or gate.inverse or gate.name == PAULI_ROTATION or gate.name in _ALIASES):
        return [gate]
    gate = gate._replace(name=_ALIASES.get(gate.name, gate.name))
    if gate.name == PAULI_ROTATION:
        gate = _named_rotation(gate)
    if gate.inverse and gate.name in _INVERSES:
        gate = gate._replace(name=_INVERSES[gate.name], inverse=False)
    elif gate.inverse and (gate.name in ROTATIONS or gate.name == "global_phase"):
        gate = gate._replace(angles=(gate.angles[0].times(-1),), inverse=False)
    if gate.name == "global_phase" and not gate.controls:
        return []
    flips = [
        Gate("x", (qubit,), source_index=gate.source_index, line=gate.line)
        for qubit, value in gate.controls
        if not value
    ]
    name, qubits, controls = gate.name, gate.qubits, [qubit for qubit, _ in gate.controls]
    if name == "global_phase":
        name, qubits = "p", (controls.pop(),)
    elif name == "id":
        controls = []
    while controls and f"c{name}" in STANDARD_GATES and name != "u":  # CU has a fourth angle.
        name, qubits = f"c{name}", (controls.pop(), *qubits)
    closed = tuple((qubit, True) for qubit in controls)
    return [*flips, gate._replace(name=name, qubits=qubits, controls=closed), *flips]


def _named_rotation(gate: Gate) -> Gate:
    letters = gate.letters.replace("I", "")
    qubits = tuple(q for q, letter in zip(gate.qubits, gate.letters, strict=True) if letter != "I")
    if not letters:
        angles = (gate.angles[0].times(-0.5),)
        return gate._replace(name="global_phase", qubits=(), letters="", angles=angles)
    if letters == "XZ":
        letters, qubits = "ZX", qubits[::-1]
    if f"r{letters.lower()}" in ROTATIONS:
        return gate._replace(name=f"r{letters.lower()}", qubits=qubits, letters="")
    return gate._replace(qubits=qubits, letters=letters)

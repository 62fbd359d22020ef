"""Reads a candidate's circuit, and refuses any operation that has no gate count."""

from collections.abc import Iterator
from dataclasses import replace

from qassay.v1 import circuit_pb2 as pb
from qassay.v1.runner_pb2 import Artifact
from qassay_engine.circuit import Circuit
from qassay_engine.counting.spelling import plain_spelling
from qassay_engine.errors import QassayError
from qassay_wire.circuits import circuit_from_proto

# Qiskit's names for the blocks that it synthesizes from amplitudes.
_PREPARATIONS = ("initialize", "state_preparation", "state_preparation_dg", "isometry")


def read_circuit(artifact: Artifact) -> Circuit:
    """Returns an untrusted circuit with its blocks expanded and its final measurements dropped.

    Each gate has its plainest spelling, as `counting.spelling` defines it.

    Raises:
        QassayError: It is not a circuit of gates, or holds a matrix, a prepared state or a reset.
    """
    if not artifact.HasField("circuit"):
        problem = artifact.refusal or "The candidate must return a Qiskit or Cirq circuit."
        raise QassayError("unsupported_gate", problem)
    for found, line in _non_gates(artifact.circuit):
        if found == "noise":
            raise QassayError(
                "unsupported_gate",
                f"{f'Line {line}' if line else 'The circuit'} adds noise, which this evaluator "
                "cannot honour. Return the circuit without its channels.",
                line,
            )
        if found != "a measurement":
            raise QassayError(
                "unsupported_gate",
                f"{f'Line {line}' if line else 'The circuit'} uses {found}, which has no gate "
                "count. Build the circuit from elementary gates.",
                line,
            )
    circuit, _ = circuit_from_proto(artifact.circuit)
    return replace(
        circuit, gates=tuple(part for gate in circuit.gates for part in plain_spelling(gate))
    )


def has_measurements(artifact: Artifact) -> bool:
    """Returns whether `read_circuit` dropped any measurement, inside blocks or not."""
    return any(found == "a measurement" for found, _ in _non_gates(artifact.circuit))


def _non_gates(message: pb.Circuit) -> Iterator[tuple[str, int | None]]:
    """Yields a description and the line of each operation that is not a gate."""
    inside: list[tuple[str, ...]] = []

    def contents(instruction: pb.Instruction) -> tuple[str, ...]:
        match instruction.WhichOneof("operation"):
            case "matrix":
                return ("a raw unitary",)
            case "channel":
                return ("noise",)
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

"""The meaning of `circuit.proto`, straight from its comments, as dense matrices."""

import functools

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping

from qassay.v1 import circuit_pb2 as pb

PAULIS = {"I": np.eye(2), "X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": [[1, 0], [0, -1]]}
GATES = get_standard_gate_name_mapping()


def node_values(circuit, values):
    nodes = []
    for node in circuit.expressions:
        if node.HasField("function"):
            name = pb.Function.Name(node.function).removeprefix("FUNCTION_").lower()
            nodes.append(getattr(np, name)(*(nodes[index] for index in node.operands)))
        else:
            nodes.append(values[node.parameter] if node.HasField("parameter") else node.constant)
    return nodes


def angle_value(angle, nodes):
    return float(nodes[angle.expression] if angle.HasField("expression") else angle.constant)


def unitary(circuit, values=()):
    """Returns the circuit's matrix. With a `state` in it, only column 0 has a meaning."""
    return _product(circuit, circuit, node_values(circuit, values))


def _product(body, circuit, nodes):
    n = body.qubit_count
    total = np.eye(2**n, dtype=complex).reshape([2] * n + [-1])
    for instruction in body.instructions:
        if instruction.HasField("directive"):
            continue
        matrix = _matrix(instruction, circuit, nodes)
        if instruction.inverse:
            matrix = matrix.conj().T
        for state in reversed(instruction.control_states):
            on = np.diag([1 - state, state])
            matrix = np.kron(matrix, on) + np.kron(np.eye(len(matrix)), np.eye(2) - on)
        axes = [n - 1 - qubit for qubit in reversed(instruction.qubits)]
        front = np.moveaxis(total, axes, range(len(axes)))
        front = (matrix @ front.reshape(2 ** len(axes), -1)).reshape(front.shape)
        total = np.moveaxis(front, range(len(axes)), axes)
    return total.reshape(2**n, -1)


def _matrix(instruction, circuit, nodes):
    angles = [angle_value(angle, nodes) for angle in instruction.angles]
    kind = instruction.WhichOneof("operation")
    value = getattr(instruction, kind)
    if kind == "gate":
        return GATES[value].base_class(*angles).to_matrix()
    if kind == "definition":
        definition = circuit.definitions[value]
        phase = np.exp(1j * angle_value(definition.global_phase, nodes))
        return phase * _product(definition, circuit, nodes)
    if kind == "pauli_rotation":
        pauli = functools.reduce(np.kron, [np.array(PAULIS[c]) for c in reversed(value)])
        return np.cos(angles[0] / 2) * np.eye(len(pauli)) - 1j * np.sin(angles[0] / 2) * pauli
    assert kind in ("matrix", "state"), f"{kind} {value} has no matrix"
    entries = np.array(value.real) + 1j * np.array(value.imaginary)
    if kind == "state":
        return np.outer(entries, np.eye(len(entries))[0])
    return entries.reshape(round(len(entries) ** 0.5), -1)

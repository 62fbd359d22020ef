"""Rewrites resets and measurements as gates on extra qubits, so that sectors can be read."""

from dataclasses import replace

import numpy as np

from qassay_engine.arrays import Complexes
from qassay_engine.channels import superoperator_of
from qassay_engine.circuit import CHANNEL, MATRIX, Gate
from qassay_engine.cost import AnyCost, Cost
from qassay_engine.lowering import lower

_NEGLIGIBLE_WEIGHT = 1e-12


def purified(cost: AnyCost) -> Cost:
    """Returns a unitary cost whose state, on the circuit's own qubits, is the same."""
    if isinstance(cost, Cost):
        return cost
    gates: list[Gate] = []
    width = cost.circuit.qubit_count
    for gate in cost.circuit.gates:
        if gate.name == CHANNEL:
            unitary = _dilation(gate)
            extra = range(width, width + len(unitary).bit_length() - 1 - len(gate.qubits))
            gate = gate._replace(name=MATRIX, qubits=(*gate.qubits, *extra), array=unitary)
            width = extra.stop
        gates.append(gate)
    circuit = replace(cost.circuit, qubit_count=width, gates=tuple(gates))
    return Cost(lower(circuit), cost.observable)


def _dilation(channel: Gate) -> Complexes:
    """Returns a unitary that acts as the channel if its higher qubits start in |0⟩."""
    size = 1 << len(channel.qubits)
    # The eigenvectors of the Choi matrix are the Kraus operators.
    choi = superoperator_of(np.asarray(channel.array).real).transpose(0, 2, 1, 3)
    weights, vectors = np.linalg.eigh(choi.reshape(size**2, size**2))
    kept = weights > _NEGLIGIBLE_WEIGHT
    operators = (vectors[:, kept] * np.sqrt(weights[kept])).T.reshape(-1, size)
    isometry = np.zeros((size << (int(kept.sum()) - 1).bit_length(), size), complex)
    isometry[: len(operators)] = operators
    return np.hstack([isometry, np.linalg.qr(isometry, mode="complete")[0][:, size:]])

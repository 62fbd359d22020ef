"""Circuits laid out on a fake device, with the noise of Aer's model of it."""

import functools

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SuperOp
from qiskit_aer.noise.device import basic_device_gate_errors
from qiskit_ibm_runtime.fake_provider import FakeFez

from support.noisy_circuits import NoisyCircuit, readout


@functools.cache
def fez():
    return FakeFez()


def working_edges(qubits=None):
    """Returns fez's pairs with a usable CZ, each once. With `qubits`, only those among them."""
    return [
        pair
        for pair, properties in sorted(fez().target["cz"].items())
        if pair[0] < pair[1] and properties.error < 1 and (not qubits or set(pair) <= set(qubits))
    ]


def laid_out_ansatz(edges, layers):
    """Returns layers of RY and RZ on each qubit and a CZ on each edge, in RZ, SX and CZ gates."""
    qubits = sorted({qubit for pair in edges for qubit in pair})
    circuit = QuantumCircuit(qubits[-1] + 1)
    angles = iter(ParameterVector("t", 2 * len(qubits) * layers))
    for _ in range(layers):
        for qubit in qubits:
            circuit.ry(next(angles), qubit)
            circuit.rz(next(angles), qubit)
        for pair in edges:
            circuit.cz(*pair)
    return transpile(circuit, basis_gates=["rz", "sx", "x", "cz"], optimization_level=1)


def with_device_noise(circuit):
    """Follows each gate by its depolarizing and relaxation, and ends with the biased readout."""
    errors = _gate_errors()
    channel_of = functools.cache(lambda key: SuperOp(errors[key]))

    def noise(position, operation, qubits):
        key = operation.name, tuple(qubits)
        return [(channel_of(key), qubits)] if key in errors else []

    final = []
    for qubit in range(circuit.num_qubits):
        found = fez().properties().qubit_property(qubit)
        final.append((readout(found["prob_meas1_prep0"][0], found["prob_meas0_prep1"][0]), [qubit]))
    return NoisyCircuit(circuit, noise, final)


@functools.cache
def _gate_errors():
    found = basic_device_gate_errors(target=fez().target)
    return {(name, tuple(qubits)): error for name, qubits, error in found if error is not None}

"""Noisy circuits, each held for Qiskit's density matrices and for the engine.

The references use only Qiskit, and share no code with the engine.
"""

import itertools
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression
from qiskit.quantum_info import PTM, DensityMatrix, Kraus, Operator, Pauli, SuperOp

from qassay_engine.circuit import CHANNEL, Gate
from qassay_engine.cost import NoisyCost
from qassay_engine.observable import parse_observable
from qassay_frontends import observable_to_text
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_wire.circuits import circuit_from_proto

RESET = Kraus([np.array([[1, 0], [0, 0]]), np.array([[0, 1], [0, 0]])])
MEASURE = Kraus([np.diag([1, 0]), np.diag([0, 1])])


def pauli_channel(probabilities):
    """Applies each string with its probability. They are in the order of "IXYZ" products."""
    n = (len(probabilities).bit_length() - 1) // 2
    labels = map("".join, itertools.product("IXYZ", repeat=n))
    pairs = zip(probabilities, labels, strict=True)
    return Kraus([np.sqrt(p) * Pauli(label).to_matrix() for p, label in pairs])


def depolarizing(p, n=1):
    """Applies one of the other strings, chosen evenly, with probability p."""
    return pauli_channel([1 - p] + [p / (4**n - 1)] * (4**n - 1))


def damping(gamma):
    return Kraus([np.diag([1, np.sqrt(1 - gamma)]), np.array([[0, np.sqrt(gamma)], [0, 0]])])


def readout(one_for_zero, zero_for_one):
    """Misreads a bit in whichever basis it is measured. It is linear, but is not a channel."""
    matrix = np.diag([1.0, *[1 - one_for_zero - zero_for_one] * 3])
    matrix[1:, 0] = zero_for_one - one_for_zero
    return PTM(matrix)


def random_channel(rng, n):
    """A channel with two Kraus operators and no structure."""
    shape = (2 << n, 1 << n)
    isometry, _ = np.linalg.qr(rng.normal(size=shape) + 1j * rng.normal(size=shape))
    return Kraus(np.split(isometry, 2))


def random_pauli_channel(rng, n):
    weights = rng.random(4**n) * (rng.random(4**n) < 0.6)
    weights[0] += rng.choice([0.01, 4**n, 4**n])  # The first often makes eigenvalues negative.
    return pauli_channel(weights / weights.sum())


class NoisyCircuit:
    """A Qiskit circuit with channels after some of its instructions.

    Args:
        noise: Maps an instruction's position, operation and qubits to (channel, qubits) pairs.
        final: More such pairs, for the end.
    """

    def __init__(self, circuit: QuantumCircuit, noise, final=()):
        self.circuit = circuit
        self.qubits = [[circuit.find_bit(q).index for q in each.qubits] for each in circuit.data]
        self.channels = [
            list(noise(position, each.operation, self.qubits[position]))
            for position, each in enumerate(circuit.data)
        ]
        self.channels[-1] += final

    def cost(self, observable):
        plain = circuit_from_proto(circuit_to_proto(self.circuit))[0]
        gates = [[] for _ in self.channels]
        for gate in plain.gates:
            gates[min(gate.source_index, len(gates) - 1)].append(gate)
        arrays = {}
        for position, channels in enumerate(self.channels):
            for channel, qubits in channels:
                if id(channel) not in arrays:
                    arrays[id(channel)] = PTM(channel).data.real
                array = arrays[id(channel)]
                gates[position].append(
                    Gate(CHANNEL, tuple(qubits), array=array, source_index=position)
                )
        circuit = replace(plain, gates=tuple(itertools.chain(*gates)))
        text = observable_to_text(observable)
        return NoisyCost(circuit, parse_observable(text, circuit.qubit_count))

    def state(self, point, without=None):
        """Returns the density matrix, leaving out the channel numbered `without`."""
        state = DensityMatrix.from_label("0" * self.circuit.num_qubits)
        numbers = itertools.count()
        bound = self.circuit.assign_parameters(point).data
        for each, qubits, channels in zip(bound, self.qubits, self.channels, strict=True):
            state = state.evolve(_matrix(each.operation), qubits)
            for channel, own in channels:
                if next(numbers) != without:
                    state = state.evolve(channel, list(own))
        return state

    def value(self, observable, point, without=None):
        return self.state(point, without).expectation_value(observable).real

    def exact_moments(self, observable):
        """Returns E[C], Var[C] and each Var[∂C/∂θ], for uniform angles that one gate each uses.

        Two copies of the density matrix are averaged gate by gate over five angles, which is
        exact for trigonometric polynomials of degree up to 4.
        """
        n, grid = self.circuit.num_qubits, 2 * np.pi * np.arange(5) / 5
        frequencies = np.array([0, 1, 2, -2, -1])

        def embedded(channel, qubits):
            return SuperOp(np.eye(4**n)).compose(SuperOp(channel), list(qubits)).data

        steps = []
        for each, qubits, channels in zip(self.circuit, self.qubits, self.channels, strict=True):
            angles = [a for a in each.operation.params if isinstance(a, ParameterExpression)]
            parameter = next(iter(angles[0].parameters)) if angles else None
            gates = [each.operation]
            if angles:
                values = [float(angles[0].bind({parameter: t})) for t in grid]
                gates = [each.operation.base_class(value) for value in values]
            steps.append((parameter, np.array([embedded(Operator(g), qubits) for g in gates])))
            steps += [(None, embedded(*pair)[None]) for pair in channels]
        first = np.eye(4**n, dtype=complex)[0]
        pairs = [np.outer(first, first)]
        for _, maps in steps:
            first = maps.mean(axis=0) @ first
            pairs.append((maps @ pairs[-1] @ maps.mT).mean(axis=0))
        read = observable.to_matrix().ravel()
        both, variances = np.outer(read, read), {}
        mean, square = (read @ first).real, (both * pairs.pop()).sum().real
        for (parameter, maps), pair in zip(steps[::-1], pairs[::-1], strict=True):
            if parameter is not None:
                slopes = np.fft.ifft(1j * frequencies * np.fft.fft(maps.T)).T
                variances[parameter] = (both * (slopes @ pair @ slopes.mT).mean(axis=0)).sum().real
            both = (maps.mT @ both @ maps).mean(axis=0)
        return mean, square - mean**2, np.array([variances[p] for p in self.circuit.parameters])


def _matrix(operation):
    if operation.name == "initialize":  # Its qubits are still |0…0⟩.
        amplitudes = np.array(operation.params, complex)
        return Operator(np.outer(amplitudes, np.eye(len(amplitudes))[0]))
    return Operator(operation)


def once_a_layer(circuit, *channels):
    """Puts the channels on every qubit after each layer of `engine_inputs.hea`."""
    n = circuit.num_qubits

    def noise(position, operation, qubits):
        ends_layer = qubits == [n - 2, n - 1]
        return [(channel, [q]) for q in range(n) for channel in channels if ends_layer]

    return NoisyCircuit(circuit, noise)


def after_each_gate(circuit, one, two, final=None):
    """Puts `one` after each one-qubit gate but RZ, `two` after the others, and `final` last."""

    def noise(position, operation, qubits):
        channel = two if len(qubits) == 2 else one
        return [] if channel is None or operation.name == "rz" else [(channel, qubits)]

    last = [(final, [q]) for q in range(circuit.num_qubits)] if final else []
    return NoisyCircuit(circuit, noise, last)

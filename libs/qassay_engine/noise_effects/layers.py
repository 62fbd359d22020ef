"""Sorts a circuit's weights into layers, and finds each layer's variance and shots."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Flags, Floats, Integers
from qassay_engine.circuit import CHANNEL, Circuit
from qassay_engine.gradients.result import GradientStatistics


class Layer(NamedTuple):
    """The weights of one layer that move the cost, with or without noise.

    Attributes:
        number: Its place in the circuit, from 1.
        variance: Their mean variance. A variance that has only bounds counts at its lower one.
        shots: The shots for each derivative that resolve this layer's part of the gradient.
    """

    number: int
    weights: Integers
    variance: float
    shots: float


def weight_layers(circuit: Circuit) -> Integers:
    """Returns the layer in which each weight is first used, from 0.

    A qubit begins a layer when it is turned alone after a gate that entangles it, or when one of
    its gates comes again with another weight. A qubit that takes part in fewer layers, as the end
    of a brick wall does, is kept within one layer of those that it is entangled with.
    """
    layers = np.full(len(circuit.parameters), -1)
    current, is_entangled = [0] * circuit.qubit_count, [False] * circuit.qubit_count
    seen: defaultdict[int, dict[object, set[int]]] = defaultdict(dict)
    # The weights that each qubit has brought in since it was last entangled.
    recent: defaultdict[int, list[int]] = defaultdict(list)
    for gate in circuit.gates:
        if gate.name == CHANNEL:
            continue
        qubits = gate.all_qubits
        used = {k for angle in gate.angles for k in circuit.expressions.parameters_of(angle)}
        if qubits and (weights := {k for k in used if k < circuit.weight_count}):
            for qubit in qubits:
                # Euler angles repeat a gate on one qubit, and are no new layer.
                is_again = (
                    len(qubits) > 1 and seen[qubit].get((gate.label, qubits), weights) != weights
                )
                if seen[qubit] and (is_again or (len(qubits) == 1 and is_entangled[qubit])):
                    current[qubit] += 1
                    seen[qubit].clear()
                seen[qubit][gate.label, qubits] = weights
                is_entangled[qubit] = False
            for k in weights:
                if layers[k] < 0:
                    layers[k] = max(current[qubit] for qubit in qubits)
                    recent[qubits[0]].append(k)
        if len(qubits) > 1:
            latest = max(current[qubit] for qubit in qubits)
            for qubit in qubits:
                # A qubit that has had no weight yet joins its partner's layer.
                current[qubit] = max(current[qubit], latest - 1 if seen[qubit] else latest)
                for k in recent.pop(qubit, ()):
                    layers[k] = max(layers[k], current[qubit])
                is_entangled[qubit] = True
    return layers[: circuit.weight_count].clip(0)


def by_layer(
    statistics: GradientStatistics, rates: Floats, noise: float, numbers: Integers, counted: Flags
) -> list[Layer]:
    """Returns the layers that have any counted weight, with their shots at the average start.

    Args:
        rates: Each weight's summed rates.
        noise: σ², the variance of a cost from one shot.
        numbers: Each weight's layer, as `weight_layers` gives it.
    """
    variances = np.array([v.low if v.value is None else v.value for v in statistics.variances])
    squares = variances + statistics.means**2
    squares = squares * (squares > statistics.rounding_floor) / np.where(rates > 0, rates, 1) ** 2
    order = np.flatnonzero(counted)[np.argsort(numbers[counted], kind="stable")]
    layers = []
    for weights in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        signal = float(squares[weights].mean())
        shots = max(4 * noise / signal, 2) if signal else math.inf
        number = int(numbers[weights[0]]) + 1
        layers.append(Layer(number, weights, float(variances[weights].mean()), shots))
    return layers

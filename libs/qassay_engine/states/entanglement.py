"""The entanglement measure of Meyer and Wallach, J. Math. Phys. 43, 4273 (2002).

Q = 2 (1 - mean of Tr ρ_q²), which is 1 less the mean squared length of the Bloch vectors.
"""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.draws import draw_parameters
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import Pauli
from qassay_engine.reduction import LightCones, ReducedCircuit, light_cone
from qassay_engine.resources import Resources
from qassay_engine.states.width import counted_qubits
from qassay_engine.statevector.batches import Batches, predicted_seconds
from qassay_engine.statevector.limits import holds, require_width
from qassay_engine.statevector.simulator import AnyWorkspace, Simulator

_BIN_COUNT = 30
# Up to this width one statevector is so cheap that light cones are not worth tracing.
_NARROW_QUBITS = 12

_StringsOnCone = tuple[ReducedCircuit, list[Pauli]]


class Entanglement(NamedTuple):
    """Statistics of Q over random states, with a 95% interval for the mean."""

    mean: float
    standard_deviation: float
    interval: tuple[float, float]
    haar_mean: float
    edges: Floats
    counts: Integers
    qubit_count: int
    warnings: list[str]


def sample_entanglement(
    lowered: LoweredCircuit, qubits: list[int], sample_count: int, seed: int, resources: Resources
) -> Floats:
    """Returns Q over `qubits` for each draw."""
    circuit = lowered.circuit
    parts = _cheapest_parts(lowered, qubits, resources)
    table_bytes = 8 * sample_count * len(circuit.parameters)
    circuits = [reduced for reduced, _ in parts]
    batches = Batches(circuits, circuit.expressions.variable_count, table_bytes, resources)
    simulators = [(Simulator(circuit, reduced, {}), strings) for reduced, strings in parts]
    points = draw_parameters(circuit, sample_count, "uniform", seed)
    squared_lengths = np.zeros(sample_count)

    def measure(work: AnyWorkspace, rows: slice) -> None:
        values = circuit.expressions.evaluate(points[rows])
        for simulator, strings in simulators:
            components = simulator.expectations(work, values, strings)
            squared_lengths[rows] += (components**2).sum(axis=1)

    batches.run(measure, sample_count, "Measuring entanglement")
    return np.clip(1 - squared_lengths / len(qubits), 0, 1)


def analyze_entanglement(
    lowered: LoweredCircuit, sample_count: int, seed: int, resources: Resources
) -> Entanglement:
    """Returns the statistics of Q.

    Raises:
        QassayError: `too_many_qubits` or `out_of_memory`.
    """
    qubits, warnings = counted_qubits(lowered)
    measures = sample_entanglement(lowered, qubits, sample_count, seed, resources)
    mean, deviation = float(measures.mean()), float(measures.std(ddof=1))
    margin = 1.96 * deviation / sample_count**0.5
    counts, edges = np.histogram(measures, _BIN_COUNT, (0, 1))
    dimension = 2 ** len(qubits)
    return Entanglement(
        mean,
        deviation,
        (mean - margin, mean + margin),
        (dimension - 2) / (dimension + 1),
        edges,
        counts,
        len(qubits),
        warnings,
    )


def _cheapest_parts(
    lowered: LoweredCircuit, qubits: list[int], resources: Resources
) -> list[_StringsOnCone]:
    """Returns one circuit for all the qubits, or else each qubit's light cone."""
    strings = _bloch_strings(lowered, qubits)
    whole = _make_part(ReducedCircuit(*light_cone(lowered, strings)), strings)
    width = whole[0].qubit_count
    if width <= _NARROW_QUBITS:
        return [whole]
    seconds_left = (
        predicted_seconds(whole[0], 6 * len(qubits)) if holds(resources, width) else np.inf
    )
    light_cones, cones = LightCones(lowered), []
    for qubit in qubits:
        strings = _bloch_strings(lowered, [qubit])
        cone = ReducedCircuit(*light_cones.trace(strings))
        cones.append(_make_part(cone, strings))
        subject = f"The state of qubit {qubit} depends on"
        require_width(resources, cone.qubit_count, subject, "Use fewer qubits or layers.")
        seconds_left -= predicted_seconds(cone, 6)
        if seconds_left < 0:
            return [whole]
    return cones


def _bloch_strings(lowered: LoweredCircuit, qubits: list[int]) -> list[Pauli]:
    axes = [Pauli.from_letters(letter, [qubit]) for qubit in qubits for letter in "XYZ"]
    return [lowered.clifford.pull_back(axis)[1] for axis in axes]


def _make_part(reduced: ReducedCircuit, strings: list[Pauli]) -> _StringsOnCone:
    return reduced, [image for sign, image in map(reduced.restrict, strings) if sign]

"""The frontier audit's own gradients, computed on plain statevectors."""

from collections.abc import Mapping

import numpy as np

from qassay_discovery.evaluators.trainability_frontier import oracle
from qassay_engine.arrays import Complexes, Floats
from qassay_engine.circuit import Circuit

_BATCH_AMPLITUDES = 1 << 14


def mean_squared_gradients(
    circuit: Circuit, observable: Mapping[int, float], points: Floats
) -> Floats:
    """Returns the mean over parameters of (∂C/∂θ)², at each of points[point, parameter]."""
    rotations = [rotation for gate in circuit.gates for rotation in oracle.rotations_of(gate)]
    states = np.arange(1 << circuit.qubit_count)
    actions = {}
    for string in {rotation.string for rotation in rotations} | observable.keys():
        x, z = string & oracle.LOW, string >> oracle.SHIFT
        signs = (-1.0) ** np.bitwise_count((states ^ x) & z)
        actions[string] = states ^ x, 1j ** (x & z).bit_count() * signs[:, None]

    def times(string: int, vectors: Complexes) -> Complexes:
        sources, phases = actions[string]
        return np.asarray(phases * vectors[sources])

    def half_angle(rotation: oracle.OracleRotation, batch: Floats) -> Floats | float:
        free = 0.0 if rotation.parameter is None else rotation.scale * batch[:, rotation.parameter]
        return (rotation.offset + free) / 2

    def squares(batch: Floats) -> Floats:
        ket = np.zeros((len(states), len(batch)), complex)
        ket[0] = 1
        for rotation in rotations:
            half = half_angle(rotation, batch)
            ket = np.cos(half) * ket - 1j * np.sin(half) * times(rotation.string, ket)
        bra = np.zeros_like(ket)
        for string, coefficient in observable.items():
            bra += coefficient * times(string, ket)
        total = np.zeros(len(batch))
        for rotation in reversed(rotations):
            half, moved = half_angle(rotation, batch), times(rotation.string, ket)
            if rotation.scale:
                total += (rotation.scale * (bra.conj() * moved).imag.sum(axis=0)) ** 2
            ket = np.cos(half) * ket + 1j * np.sin(half) * moved
            bra = np.cos(half) * bra + 1j * np.sin(half) * times(rotation.string, bra)
        return total / len(circuit.parameters)

    step = max(_BATCH_AMPLITUDES >> circuit.qubit_count, 1)
    return np.concatenate([squares(points[i : i + step]) for i in range(0, len(points), step)])

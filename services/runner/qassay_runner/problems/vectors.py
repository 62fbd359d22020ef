"""Small NumPy simulators that check a reading without loading the engine's kernels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from qassay_engine.arrays import Complexes, Floats
from qassay_engine.channels import superoperator_of
from qassay_engine.circuit import CHANNEL, Gate
from qassay_engine.lowering import LoweredCircuit, Rotation
from qassay_engine.pauli import Pauli, PauliSum, bits

_PHASES = (1, 1j, -1, -1j)


def walsh(vector: Any) -> Any:
    """Returns, for each mask z, the sum over b of vector[b] times -1 to the power z·b.

    Examples:
        >>> walsh(np.array([1.0, 0.0, 0.0, 1.0])).tolist()
        [2.0, 0.0, 0.0, 2.0]
    """
    for _ in range(len(vector).bit_length() - 1):
        even, odd = vector[::2], vector[1::2]
        vector = np.concatenate([even + odd, even - odd])
    return vector


def expectation(terms: PauliSum, state: Complexes) -> float:
    groups: defaultdict[int, list[tuple[int, complex]]] = defaultdict(list)
    for (x, z), coefficient in terms.items():
        groups[x].append((z, coefficient * _PHASES[(x & z).bit_count() % 4]))
    indices, total = np.arange(len(state)), 0j
    for x, members in groups.items():
        masks, factors = zip(*members, strict=True)
        total += walsh(state[indices ^ x].conj() * state)[list(masks)] @ factors
    return float(total.real)


def matrix_terms(matrix: Complexes) -> PauliSum:
    """Returns a Hermitian matrix as Pauli strings, those with the coefficient 0 left out."""
    indices, terms = np.arange(len(matrix)), {}
    for x in indices.tolist():
        traces = walsh(matrix[indices, indices ^ x]) / len(matrix)
        for z in np.flatnonzero(traces).tolist():
            terms[Pauli(x, z)] = float((traces[z] * _PHASES[(x & z).bit_count() % 4]).real)
    return terms


class PlainSimulator:
    """One circuit, on the qubits that its rotations reach.

    Attributes:
        work: The amplitudes that one run updates.
        rotation_count: The rotations that it applies.
    """

    def __init__(self, lowered: LoweredCircuit) -> None:
        self._lowered = lowered
        active = 0
        for rotation in lowered.local_rotations:
            active |= rotation.axis.support | sum(p.support for _, p in rotation.controls)
        for state in lowered.prepared:
            active |= sum(1 << qubit for qubit in state.qubits)
        for gate in lowered.circuit.gates:
            if gate.name == CHANNEL:
                active |= sum(1 << qubit for qubit in gate.qubits)
        self._active, self._qubits = active, list(bits(active))
        self.rotation_count = len(lowered.local_rotations)
        self.work = max(self.rotation_count, len(self._qubits)) << len(self._qubits)

    def costs(self, observables: Sequence[PauliSum], values: Sequence[float]) -> list[float]:
        variables = self._lowered.circuit.expressions.evaluate(np.array([values], dtype=float))[0]
        state = self._state(variables)
        return [self._mean(self._on_active(terms), state) for terms in observables]

    def _on_active(self, terms: PauliSum) -> PauliSum:
        narrowed: defaultdict[Pauli, float] = defaultdict(float)
        for pauli, coefficient in terms.items():
            if not pauli.x & ~self._active:  # On an idle qubit X and Y give 0, and Z gives 1.
                narrowed[self._narrowed(pauli)] += coefficient
        return narrowed

    def _state(self, variables: Floats) -> Complexes:
        state = self._prepared()
        for rotation in self._lowered.local_rotations:
            state = self._turned(state, rotation, variables)
        return state

    def _mean(self, terms: PauliSum, state: Complexes) -> float:
        return expectation(terms, state)

    def _narrowed(self, pauli: Pauli) -> Pauli:
        if not self._active & (self._active + 1):
            return Pauli(pauli.x, pauli.z & self._active)
        x, z = (sum((mask >> q & 1) << j for j, q in enumerate(self._qubits)) for mask in pauli)
        return Pauli(x, z)

    def _prepared(self) -> Complexes:
        indices = np.arange(1 << len(self._qubits))
        state, unset = np.ones(len(indices), complex), indices
        for qubits, amplitudes, _ in self._lowered.prepared:
            places = [self._qubits.index(qubit) for qubit in qubits]
            state *= amplitudes[sum((indices >> p & 1) << j for j, p in enumerate(places))]
            unset = unset & ~sum(1 << place for place in places)
        state[unset != 0] = 0
        return state

    def _turned(self, state: Complexes, rotation: Rotation, variables: Floats) -> Complexes:
        """Applies a rotation along the last axis."""
        indices = np.arange(state.shape[-1])

        def signs(mask: int) -> Any:
            return 1 - 2.0 * (np.bitwise_count(indices & mask) & 1)

        axis, (offset, scale, variable), _, controls = rotation
        half = (offset + (0 if variable is None else scale * variables[variable])) / 2
        x, z = self._narrowed(axis)
        factor = -1j * np.sin(half) * _PHASES[(x & z).bit_count() % 4]
        turned: Complexes = np.cos(half) * state + factor * (signs(z) * state)[..., indices ^ x]
        for sign, string in controls:
            turned = np.where(signs(self._narrowed(string).z) == sign, turned, state)
        return turned


class DensitySimulator(PlainSimulator):
    """One circuit with channels, as a density matrix."""

    def __init__(self, lowered: LoweredCircuit) -> None:
        super().__init__(lowered)
        gates = enumerate(lowered.circuit.gates)
        steps: list[tuple[int, Gate | Rotation]] = [(k, g) for k, g in gates if g.name == CHANNEL]
        steps += [(rotation.gate_index, rotation) for rotation in lowered.local_rotations]
        self._steps = [step for _, step in sorted(steps, key=lambda pair: pair[0])]
        self.work = 2 * len(steps) << 2 * len(self._qubits)

    def _state(self, variables: Floats) -> Complexes:
        state = self._prepared()
        density = np.outer(state, state.conj())
        for step in self._steps:
            if isinstance(step, Rotation):
                right = self._turned(density.conj(), step, variables).conj()
                density = self._turned(right.T, step, variables).T
            else:
                density = self._through(density, step)
        return density

    def _mean(self, terms: PauliSum, state: Complexes) -> float:
        indices, total = np.arange(len(state)), 0j
        for (x, z), coefficient in terms.items():
            signs = 1 - 2.0 * (np.bitwise_count(indices & z) & 1)
            phase = _PHASES[(x & z).bit_count() % 4]
            total += coefficient * phase * (signs @ state[indices, indices ^ x])
        return float(total.real)

    def _through(self, density: Complexes, channel: Gate) -> Complexes:
        width, matrix = len(self._qubits), np.real(np.asarray(channel.array))
        rows = [width - 1 - self._qubits.index(qubit) for qubit in reversed(channel.qubits)]
        axes = [*rows, *(width + row for row in rows)]
        moved = np.moveaxis(density.reshape([2] * 2 * width), axes, range(len(axes)))
        mapped = superoperator_of(matrix).reshape(matrix.shape) @ moved.reshape(len(matrix), -1)
        return np.moveaxis(mapped.reshape(moved.shape), range(len(axes)), axes).reshape(
            density.shape
        )

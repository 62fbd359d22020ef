"""A circuit's states as amplitudes in the computational basis, on the qubits of a register."""

from collections.abc import Iterator
from math import pi

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.arrays import Complexes, Floats
from qassay_engine.draws import side_generator
from qassay_engine.lowering import LoweredCircuit, Rotation
from qassay_engine.pauli import Pauli
from qassay_engine.reduction import ReducedCircuit, light_cone
from qassay_engine.spans import Span
from qassay_engine.statevector.kernels import matrix_elements
from qassay_engine.statevector.plan import make_plan, needs_complex, state_entries
from qassay_engine.statevector.terms import make_terms
from qassay_engine.statevector.workspace import make_workspace
from qassay_engine.symmetry.sectors import Register

MAX_SYMMETRY_QUBITS = 24

_PROBE_COUNT = 2
_PROBE_PURPOSE = 11
# The simulator's state, the probes, and the copies that testing one string makes.
_BYTES_PER_AMPLITUDE = 16 * 12


class Amplitudes:
    """Makes states whose lowest bits are the register's, and whose others are what it entangles.

    Attributes:
        width: The number of bits in all.
        is_constant: Whether it is plain that no parameter changes the register's state.
    """

    def __init__(self, lowered: LoweredCircuit, register: Register) -> None:
        self._circuit = lowered.circuit
        axes = [axis for q in register.qubits for axis in (Pauli(z=1 << q), Pauli(x=1 << q))]
        images = [lowered.clifford.pull_back(axis) for axis in axes]
        prepared, rotations = light_cone(lowered, [image for _, image in images])
        self._reduced = ReducedCircuit(prepared, [*rotations, *_turns_onto(axes, images)])
        is_diagonal = not (prepared or any(rotation.axis.x for rotation in rotations))
        self.is_constant = is_diagonal or all(r.angle.variable is None for r in rotations)
        self._readings = [self._reading(qubit) for qubit in register.qubits]
        # A qubit outside the register needs no bit if the others outside it determine its value.
        outside = Span()
        for qubit in sorted(set(range(lowered.circuit.qubit_count)).difference(register.qubits)):
            outside.add(self._reading(qubit))
        self._readings += outside.basis
        self.width = len(self._readings)

    def obstacle(self, memory_bytes: int) -> str | None:
        """Returns why the states cannot be held, if they cannot."""
        if self.width > MAX_SYMMETRY_QUBITS:
            return f"that needs {self.width} qubits at once, and the limit is {MAX_SYMMETRY_QUBITS}"
        if _BYTES_PER_AMPLITUDE << self.width > memory_bytes:
            return "that would take more memory than is free"
        return None

    def probes(self, fallback: Floats | None = None) -> Complexes:
        """Returns states[state, index] at a few random points, the same for every seed.

        Amplitudes are analytic in the angles, so a value that is definite at a random point is
        definite at all. Points at which an angle is undefined give way to those of `fallback`.
        """
        shape = 64, len(self._circuit.parameters)
        points = side_generator(0, _PROBE_PURPOSE).uniform(0, 2 * pi, shape)
        if fallback is not None:
            points = np.vstack([points, fallback])
        variables = {rotation.angle.variable for rotation in self._reduced.rotations}
        used = [variable for variable in variables if variable is not None]
        is_defined = np.isfinite(self._circuit.expressions.evaluate(points)[:, used]).all(axis=1)
        batches = list(self.at(points[is_defined][:_PROBE_COUNT]))
        return np.vstack(batches) if batches else np.zeros((0, 1 << self.width), complex)

    def at(self, points: Floats) -> Iterator[Complexes]:
        """Yields states[state, index] for points[point, parameter], a few at a time."""
        reduced = self._reduced
        plan, _ = make_plan(reduced)
        work = make_workspace(state_entries(reduced), len(plan.angles))
        places = np.zeros(1, np.int64)
        for bit in range(reduced.qubit_count):
            flip = sum((reading >> bit & 1) << j for j, reading in enumerate(self._readings))
            places = np.concatenate([places, places ^ flip])
        for start in range(0, len(points), plan.batch):
            values = self._circuit.expressions.evaluate(points[start : start + plan.batch])
            # With no terms to measure, this only leaves the states in the workspace.
            matrix_elements(plan, work, make_terms([]), values[:0], values, np.empty((0, 0)))
            rows = work.state[: plan.size * plan.batch].reshape(-1, plan.batch).T[: len(values)]
            if needs_complex(reduced):
                rows = rows[:, ::2] + 1j * rows[:, 1::2]
            states = np.zeros((len(values), 1 << self.width), complex)
            states[:, places] = rows[:, : len(places)]
            yield states

    def _reading(self, qubit: int) -> int:
        """Returns the mask of the reduced circuit's bits whose parity is this qubit's value."""
        return self._reduced.restrict(Pauli(z=1 << qubit))[1].z


def _turns_onto(axes: list[Pauli], images: list[tuple[int, Pauli]]) -> list[Rotation]:
    """Returns a few Clifford rotations that take each signed image to its axis.

    They stand for all of a circuit's Cliffords, of which there may be many thousands. The axes
    are each qubit's Z and then its X.
    """
    turns: list[Rotation] = []
    images = list(images)

    def turn(about: Pauli) -> None:
        turns.append(Rotation(about, Angle(pi / 2), 0))
        for k, (sign, image) in enumerate(images):
            if about.anticommutes(image):
                power, product = about.times(image)
                images[k] = sign * (2 - power), product

    for k, axis in enumerate(axes):
        image, bit = images[k][1], axis.support
        if image != axis and not image.anticommutes(axis):
            # The way leads through a string that anticommutes with both.
            between = Pauli(x=bit, z=axis.x)
            if not between.anticommutes(image):
                other = image.support & -image.support
                between = Pauli(x=bit, z=other) if image.x & other else Pauli(x=bit | other)
            turn(image.times(between)[1])
        if images[k][1] != axis:
            turn(images[k][1].times(axis)[1])
    flip = Pauli()
    for (sign, _), axis in zip(images, axes, strict=True):
        if sign < 0:
            flip = Pauli(flip.x ^ axis.z, flip.z ^ axis.x)
    return [*turns, Rotation(flip, Angle(pi), 0)]

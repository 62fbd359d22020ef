"""Computes circuits' exact ("ideal") distributions, for many of one shape at once."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsolve._circuits.distributions import Distribution, outcome_type
from qsolve._circuits.portable import STANDARD_GATES
from qsolve._circuits.shapes import (
    ROTATIONS,
    Floats,
    Shape,
    ShapeStep,
    build,
    step_names,
    with_slices,
)
from qsolve._circuits.stabilizers import CLIFFORDS, possible_outcomes

MAX_SCORABLE_QUBITS = 20
# From this width, Aer's kernels repay the cost of calling it for each circuit.
WIDE_QUBITS = 12
_NEGLIGIBLE = 1e-14
_AMPLITUDES_AT_ONCE = 1 << 15


def measured_qubits(shape: Shape) -> tuple[int, ...] | None:
    """Returns the qubit that each classical bit reads, or None if there is no ideal to score."""
    if not 1 <= shape.qubit_count <= MAX_SCORABLE_QUBITS:
        return None
    read: dict[int, int] = {}
    for step in shape.steps:
        if step.name == "measure":
            read[step.clbits[0]] = step.qubits[0]
        elif step.name != "barrier" and (
            read
            or step.name in ("reset", "delay", "if_else")
            or (
                step.bodies
                and step_names(step.bodies[0]) & {"reset", "delay", "if_else", "measure"}
            )
        ):
            return None
    if not read or len(read) != shape.clbit_count:
        return None
    return tuple(read[clbit] for clbit in range(shape.clbit_count))


def from_probabilities(probabilities: Floats, clbit_count: int) -> Distribution:
    """Reads an array whose entry i is the probability of outcome i."""
    outcomes = np.flatnonzero(probabilities > _NEGLIGIBLE)
    weights = probabilities[outcomes]
    return Distribution(outcomes.astype(outcome_type(clbit_count)), weights, float(weights.sum()))


def ideals(shape: Shape, read: Sequence[int], rows: Sequence[Floats]) -> Iterator[Distribution]:
    """Yields the ideal distribution of a scorable shape for each row of numbers.

    Args:
        read: The result of `measured_qubits`.
    """
    gates = shape._replace(steps=tuple(step for step in shape.steps if step.name != "measure"))
    if shape.qubit_count >= WIDE_QUBITS and step_names(gates) <= {*CLIFFORDS, "barrier"}:
        possible = possible_outcomes(gates, read)
        even = Distribution(possible, np.full(len(possible), 1 / len(possible)), 1.0)
        yield from [even] * len(rows)
        return
    # With qubits ordered by their highest classical bit, outcomes rise with the index.
    qubits = list(dict.fromkeys(reversed(read)))[::-1]
    outcomes = np.zeros(1, outcome_type(len(read)))
    for qubit in qubits:
        mask = sum(1 << clbit for clbit, source in enumerate(read) if source == qubit)
        outcomes = np.concatenate([outcomes, outcomes + mask])
    for probabilities in _probabilities(gates, qubits, rows):
        likely = probabilities > _NEGLIGIBLE
        weights = probabilities[likely]
        yield Distribution(outcomes[likely], weights, float(weights.sum()))


def _probabilities(shape: Shape, qubits: list[int], rows: Sequence[Floats]) -> Iterator[Floats]:
    width = shape.qubit_count
    if width >= WIDE_QUBITS:
        # Imported here, so that scoring small circuits inside a sandbox does not load Aer.
        from qsolve._targets.aer import exact_probabilities

        yield from (exact_probabilities(build(shape, row), qubits) for row in rows)
        return
    at_once = _AMPLITUDES_AT_ONCE >> width
    for start in range(0, len(rows), at_once):
        numbers = np.array(rows[start : start + at_once])
        states = _StateBatch(width, len(numbers))
        states.run(shape, range(width), numbers)
        yield from states.probabilities(qubits)


class _StateBatch:
    """Statevectors side by side: an axis for the circuit, then one for each qubit in `_order`."""

    def __init__(self, width: int, count: int) -> None:
        self._order = list(range(width))
        self._axes = (count,) + (2,) * width
        self._amplitudes = np.zeros((count, 2**width), complex)
        self._amplitudes[:, 0] = 1

    def run(self, shape: Shape, wires: Sequence[int], numbers: Floats) -> None:
        for step, place in with_slices(shape):
            qubits = [wires[q] for q in step.qubits]
            if step.bodies:
                self.run(step.bodies[0], qubits, numbers[:, place])
            elif step.name == "mcx":
                flipped = [step.detail, step.detail + 2 ** (len(qubits) - 1)]
                amplitudes = self._leading(qubits)
                amplitudes[:, flipped] = amplitudes[:, flipped[::-1]]
                self._amplitudes = amplitudes
            elif step.name not in ("barrier", "global_phase"):
                self._amplitudes = _matrices(step, numbers[:, place]) @ self._leading(qubits)

    def probabilities(self, qubits: list[int]) -> Any:
        amplitudes = self._leading(qubits)
        return (amplitudes.real**2 + amplitudes.imag**2).sum(axis=2)

    def _leading(self, qubits: list[int]) -> NDArray[np.complex128]:
        """Reorders the axes, and returns amplitudes whose second index has `qubits[j]` as bit j."""
        order = qubits[::-1] + [qubit for qubit in self._order if qubit not in qubits]
        axes = [0] + [1 + self._order.index(qubit) for qubit in order]
        self._order = order
        moved = self._amplitudes.reshape(self._axes).transpose(axes)
        return moved.reshape(self._axes[0], 2 ** len(qubits), -1)


def _matrices(step: ShapeStep, numbers: Floats) -> Any:
    """Returns a step's matrix for each row of its numbers, or one for them all."""
    if not step.width:
        return _fixed_matrix(step.name)
    if step.name in ROTATIONS:
        frequencies, projectors = _spectrum(step.name)
        size = 2 ** len(step.qubits)
        return (np.exp(numbers * frequencies) @ projectors).reshape(-1, size, size)
    if step.name == "unitary":
        size = 2 ** len(step.qubits)
        return np.ascontiguousarray(numbers).view(complex).reshape(-1, size, size)
    return np.array([STANDARD_GATES[step.name](*row).to_matrix() for row in numbers.tolist()])


@functools.cache
def _fixed_matrix(name: str) -> Any:
    return STANDARD_GATES[name]().to_matrix()


@functools.cache
def _spectrum(name: str) -> tuple[Any, Any]:
    """Returns f and flattened P such that the rotation by t is the sum of exp(f t) P."""
    matrix = STANDARD_GATES[name](1.0).to_matrix()
    sines, vectors = np.linalg.eigh((matrix - matrix.conj().T) / 2j)
    halves = np.round(2 * np.arcsin(sines))
    return 0.5j * halves, np.array([np.outer(v, v.conj()).ravel() for v in vectors.T])

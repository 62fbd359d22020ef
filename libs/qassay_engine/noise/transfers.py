"""Sparse Pauli transfer matrices, whose entries may depend on angles.

Indices are those of `channels`. A set of letters is a mask, with bits 0 to 3 for I, X, Y and Z.
Every matrix preserves the trace, so its first row is (1, 0, …, 0) and every set holds I.
"""

from functools import lru_cache
from math import prod

import numpy as np

from qassay_engine.arrays import Complexes, Flags, Floats, Integers
from qassay_engine.channels import transfer_matrix
from qassay_engine.pauli import Pauli

Letters = tuple[int, ...]
"""A set of letters for each of some qubits."""

ONLY_IDENTITY = 1
# A fixed entry this small is taken for rounding error, so that the matrix stays sparse.
ROUNDING = 2e-15


class Transfer:
    """A matrix on a few qubits, as a list of entries that add up.

    Entry e lies at (rows[e], columns[e]). It is weights[e] times entry slots[e] of a 4×4 matrix
    that depends on the angles, read row by row. Slot 0 always holds 1.
    """

    def __init__(
        self, qubit_count: int, slots: Integers, rows: Integers, columns: Integers, weights: Floats
    ) -> None:
        self.qubit_count = qubit_count
        self.slots, self.rows, self.columns, self.weights = slots, rows, columns, weights
        self.varies = bool(slots.any())
        self._reached: dict[Letters, Letters] = {}
        self._restricted: dict[tuple[Letters, Letters], tuple[Letters, Transfer | None]] = {}

    @classmethod
    def from_dense(cls, matrices: Floats, slots: tuple[int, ...] = (0,)) -> "Transfer":
        """Returns the sum of matrices[k] times the number in slots[k]."""
        parts, rows, columns = np.nonzero(abs(matrices) > ROUNDING)
        qubit_count = (matrices.shape[1].bit_length() - 1) // 2
        weights = matrices[parts, rows, columns]
        return cls(qubit_count, np.array(slots)[parts], rows, columns, weights)

    @classmethod
    def from_state(cls, amplitudes: Complexes) -> "Transfer":
        """Returns the channel that prepares a pure state, whatever the qubits held."""
        qubit_count = len(amplitudes).bit_length() - 1
        # to_letters[letter, row, column] takes one qubit's density matrix to its coefficients.
        to_letters = np.array(
            [[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, 1j], [-1j, 0]], [[1, 0], [0, -1]]]
        )
        density = np.outer(amplitudes, amplitudes.conj())[None]
        for left in reversed(range(qubit_count)):
            blocks = density.reshape(-1, 2, 1 << left, 2, 1 << left)
            density = np.einsum("lab,saibj->slij", to_letters, blocks)
        return cls.from_dense(density.real.reshape(1, -1, 1))

    def __len__(self) -> int:
        return len(self.weights)

    def reach(self, inputs: Letters) -> Letters:
        """Returns the letters that a state can have afterwards, given those that it had."""
        if inputs not in self._reached:
            self._reached[inputs] = self._letters(self.rows[_within(self.columns, inputs)])
        return self._reached[inputs]

    def restrict(self, inputs: Letters, outputs: Letters) -> tuple[Letters, "Transfer | None"]:
        """Keeps the entries that lead from `inputs` to `outputs`.

        Returns:
            The inputs that are still needed, and the matrix without the qubits that have only I
            on both sides. It is None if it changes nothing.
        """
        if (inputs, outputs) not in self._restricted:
            self._restricted[inputs, outputs] = self._restrict(inputs, outputs)
        return self._restricted[inputs, outputs]

    def dense(self, positions: tuple[int, ...], qubit_count: int) -> tuple[Floats, tuple[int, ...]]:
        """Returns the arguments of `from_dense`, for its action on some of more qubits."""
        slots, parts = np.unique(self.slots, return_inverse=True)
        others = [k for k in range(qubit_count) if k not in positions]
        idle = _spread(np.arange(4 ** len(others)), others)[:, None]
        rows, columns = (_spread(indices, positions) for indices in (self.rows, self.columns))
        matrices = np.zeros((len(slots), 4**qubit_count, 4**qubit_count))
        matrices[parts, rows + idle, columns + idle] = self.weights
        return matrices, tuple(slots.tolist())

    def _restrict(self, inputs: Letters, outputs: Letters) -> tuple[Letters, "Transfer | None"]:
        kept = _within(self.columns, inputs) & _within(self.rows, outputs)
        slots, rows, columns = self.slots[kept], self.rows[kept], self.columns[kept]
        needed, weights = self._letters(columns), self.weights[kept]
        if (
            needed == outputs
            and len(rows) == prod(letters.bit_count() for letters in needed)
            and not (slots | rows ^ columns).any()
            and abs(weights - 1).max() <= ROUNDING
        ):
            return needed, None
        used = [k for k in range(self.qubit_count) if needed[k] | outputs[k] != ONLY_IDENTITY]
        return needed, Transfer(
            len(used), slots, _gather(rows, used), _gather(columns, used), weights
        )

    def _letters(self, indices: Integers) -> Letters:
        return tuple(
            int(np.bitwise_or.reduce(1 << (indices >> 2 * k & 3))) for k in range(self.qubit_count)
        )


RESET = transfer_matrix(np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]], complex))


def string_of(index: int, qubits: tuple[int, ...]) -> Pauli:
    """Returns the string that a row or column of a matrix on these qubits stands for."""
    letters = "".join("IXYZ"[index >> 2 * k & 3] for k in range(len(qubits)))
    return Pauli.from_letters(letters, qubits)


def index_of(pauli: Pauli, qubits: tuple[int, ...]) -> int:
    """Returns the row that stands for a string's letters on these qubits."""
    return sum(pauli.letter_at(qubit) << 2 * k for k, qubit in enumerate(qubits))


@lru_cache(maxsize=128)
def rotation_matrices(axis_index: int, qubit_count: int) -> Floats:
    """Returns A, B and C, where A + B cos θ + C sin θ is the rotation about a string by θ.

    Examples:
        >>> rotation_matrices(3, 1)[2, :, 1].tolist()  # About Z, X turns towards Y.
        [0.0, 0.0, 1.0, 0.0]
    """
    qubits = tuple(range(qubit_count))
    axis = string_of(axis_index, qubits)
    matrices = np.zeros((3, 4**qubit_count, 4**qubit_count))
    for column in range(4**qubit_count):
        power, product = axis.times(string_of(column, qubits))
        matrices[power % 2, column, column] = 1
        if power % 2:
            matrices[2, index_of(product, qubits), column] = 2 - power
    return matrices


def _within(indices: Integers, letters: Letters) -> Flags:
    kept = np.ones(len(indices), bool)
    for k, allowed in enumerate(letters):
        if allowed != 15:
            kept &= (allowed >> (indices >> 2 * k & 3) & 1).astype(bool)
    return kept


def _spread(indices: Integers, positions: tuple[int, ...] | list[int]) -> Integers:
    """Moves digit k of each index to positions[k]."""
    moved = np.zeros_like(indices)
    for k, position in enumerate(positions):
        moved |= (indices >> 2 * k & 3) << 2 * position
    return moved


def _gather(indices: Integers, positions: list[int]) -> Integers:
    """Undoes `_spread`."""
    moved = np.zeros_like(indices)
    for k, position in enumerate(positions):
        moved |= (indices >> 2 * position & 3) << 2 * k
    return moved

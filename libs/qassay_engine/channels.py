"""Noise channels, as Pauli transfer matrices.

Entry [i, j] of a channel's matrix is Tr(P_i Λ(P_j)) / 2^m on its m qubits. Digit k of an index,
in base 4, is the letter on the channel's k-th qubit: 0, 1, 2 and 3 stand for I, X, Y and Z.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from qassay_engine.arrays import Complexes, Floats

MAX_CHANNEL_QUBITS = 4

_LETTERS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def transfer_matrix(kraus: Complexes) -> Floats:
    """Returns the matrix of the channel ρ → Σ K ρ K†.

    Args:
        kraus: kraus[operator, row, column]. The channel's k-th qubit is bit k of an index.

    Examples:
        >>> reset = np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]], complex)
        >>> transfer_matrix(reset)[:, 0].tolist()
        [1.0, 0.0, 0.0, 1.0]
    """
    size = kraus.shape[1]
    strings = _strings(size.bit_length() - 1).reshape(size * size, -1)
    superoperator = np.einsum("kab,kcd->acbd", kraus, kraus.conj()).reshape(size * size, -1)
    return np.asarray((strings.conj() @ superoperator @ strings.T).real / size)


def channel_width(matrix: Floats) -> int:
    """Returns the number of qubits that a transfer matrix acts on."""
    return len(matrix).bit_length() // 2


def superoperator_of(matrix: Floats) -> Complexes:
    """Returns S[a, b, c, d], by which a channel takes entry [c, d] of a state to entry [a, b]."""
    width = channel_width(matrix)
    strings = _strings(width).reshape(len(matrix), -1)
    return np.asarray(strings.T @ matrix @ strings.conj() / 2**width).reshape([2**width] * 4)


def is_channel(matrix: Floats, tolerance: float) -> bool:
    """Returns whether a transfer matrix keeps the trace and is completely positive.

    Examples:
        >>> is_channel(np.diag([1.0, 1, -1, -1]), 0), is_channel(np.diag([1.0, 1, -1, 1]), 1e-9)
        (True, False)
    """
    if (
        not (np.abs(matrix) < 2).all()
        or np.abs(matrix[0] - np.eye(len(matrix))[0]).max() > tolerance
    ):
        return False
    size = 2 ** channel_width(matrix)
    choi = superoperator_of(matrix).transpose(0, 2, 1, 3).reshape(size * size, -1)
    return bool(np.linalg.eigvalsh(choi)[0] >= -tolerance - 1e-12)


def depolarizing(strength: float, qubit_count: int) -> Floats:
    """Returns ρ → (1 - strength) ρ + strength I / 2^m, which is Aer's convention."""
    return np.diag([1.0] + [1.0 - strength] * (4**qubit_count - 1))


def relaxation(seconds: float, t1: float, t2: float, excited: float = 0.0) -> Floats:
    """Returns one qubit's decay towards the population `excited`. T1 and T2 may be infinite."""
    energy, phase = math.exp(-seconds / t1), math.exp(-seconds / min(t2, 2 * t1))
    matrix = np.diag([1.0, phase, phase, energy])
    matrix[3, 0] = (1 - energy) * (1 - 2 * excited)
    return matrix


def bit_errors(false_one: float, false_zero: float) -> Floats:
    """Returns a measurement that leaves the wrong bit behind with these probabilities."""
    matrix = np.diag([1.0, 0.0, 0.0, 1 - false_one - false_zero])
    matrix[3, 0] = false_zero - false_one
    return matrix


def conditioned(matrix: Floats, values: Sequence[bool]) -> Floats:
    """Returns a channel that acts only if some further qubits, which come last, hold `values`."""
    projector = np.zeros((1, 2 ** len(values), 2 ** len(values)), complex)
    index = sum(value << place for place, value in enumerate(values))
    projector[0, index, index] = 1
    holds, fails = (
        transfer_matrix(projector),
        transfer_matrix(np.eye(2 ** len(values), dtype=complex) - projector),
    )
    return np.asarray(np.kron(holds, matrix) + np.kron(fails, np.eye(len(matrix))))


@cache
def _strings(qubit_count: int) -> Complexes:
    """Returns the matrix of every Pauli string, in the order of a transfer matrix's rows."""
    if not qubit_count:
        return np.ones((1, 1, 1), complex)
    return np.array([np.kron(top, rest) for top in _LETTERS for rest in _strings(qubit_count - 1)])

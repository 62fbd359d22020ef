"""Noise channels, as Pauli transfer matrices.

Entry [i, j] of a channel's matrix is Tr(P_i Λ(P_j)) / 2^m on its m qubits. Digit k of an index,
in base 4, is the letter on the channel's k-th qubit: 0, 1, 2 and 3 stand for I, X, Y and Z.
"""

from functools import cache

import numpy as np

from qassay_engine.arrays import Complexes, Floats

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


@cache
def _strings(qubit_count: int) -> Complexes:
    """Returns the matrix of every Pauli string, in the order of a transfer matrix's rows."""
    if not qubit_count:
        return np.ones((1, 1, 1), complex)
    return np.array([np.kron(top, rest) for top in _LETTERS for rest in _strings(qubit_count - 1)])

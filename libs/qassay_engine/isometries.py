"""Checks and reorders a target's array, which is a state's amplitudes or a gate's matrix."""

import numpy as np

from qassay_engine.arrays import Complexes

NORM_TOLERANCE = 5e-3
"""Entries that are cut to three decimals stay within this of a state or a unitary."""


def is_on_qubits(shape: tuple[int, ...]) -> bool:
    """Returns whether a shape is that of 2^n amplitudes, or of 2^n rows of as many."""
    return len(shape) in (1, 2) and len(set(shape)) == 1 and shape[0].bit_count() == 1 < shape[0]


def worst_scale(array: Complexes) -> float:
    """Returns the singular value that is furthest from 1. For a vector, that is its norm."""
    sizes = np.linalg.svd(array.reshape(len(array), -1), compute_uv=False)
    return float(max(sizes, key=lambda size: abs(size - 1)))


def is_isometry(array: Complexes) -> bool:
    """Returns whether an array is normalized or unitary, but for rounding."""
    return abs(worst_scale(array) - 1) <= NORM_TOLERANCE


def is_hermitian(array: Complexes) -> bool:
    return array.ndim == 2 and np.allclose(array, array.conj().T)


def reverse_qubits(array: Complexes) -> Complexes:
    """Returns an array with the bits of each index in the other order.

    Examples:
        >>> reverse_qubits(np.arange(4)).tolist()
        [0, 2, 1, 3]
    """
    orders = (np.arange(size).reshape([2] * (size.bit_length() - 1)).T for size in array.shape)
    return array[np.ix_(*map(np.ravel, orders))]

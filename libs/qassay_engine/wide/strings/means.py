"""The means of Pauli strings in a circuit's prepared states."""

from collections.abc import Sequence

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.lowering import PreparedState

_SECONDS_PER_STRING, _SECONDS_PER_AMPLITUDE = 1e-7, 1e-8
_BATCH_AMPLITUDES = 1 << 16


def seconds_of_means(prepared: Sequence[PreparedState], string_count: int) -> float:
    """Returns the predicted time of `means_in`."""
    sizes = [len(state.amplitudes) for state in prepared]
    amplitude_count = sum(min(string_count, size**2) * size for size in sizes)
    return (
        _SECONDS_PER_STRING * string_count * len(sizes) + _SECONDS_PER_AMPLITUDE * amplitude_count
    )


def means_in(prepared: Sequence[PreparedState], words: Integers) -> Floats:
    """Returns the mean of each of words[string], in states that fill the lowest qubits in turn."""
    means, first = np.ones(len(words)), 0
    for state in prepared:
        width, letters = len(state.qubits), np.zeros(len(words), np.int64)
        for j in range(width):
            k, bit = divmod(first + j, 64)
            letters |= (words[:, 2 * k] >> bit & 1) << j
            letters |= (words[:, 2 * k + 1] >> bit & 1) << width + j
        distinct, which = np.unique(letters, return_inverse=True)
        index, found = np.arange(1 << width), []
        for batch in np.array_split(distinct, 1 + (len(distinct) << width) // _BATCH_AMPLITUDES):
            z, x = np.divmod(batch[:, None], 1 << width)
            signs = 1.0 - 2 * (np.bitwise_count(index & z) & 1)
            products = state.amplitudes[index ^ x].conj() * signs * state.amplitudes
            found.append((1j ** np.bitwise_count(x & z)[:, 0] * products.sum(axis=1)).real)
        means *= np.concatenate(found)[which]
        first += width
    return means

"""Pauli strings as the kernels take them, and their action on a batch of states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inner
from qassay_engine.pauli import PauliSum
from qassay_engine.statevector.plan import real_string
from qassay_engine.statevector.vectors import LANES, add_to, load, parity_sign, splat, store

CHUNK = 64
"""An observable's coefficients are tabulated for this many entries at a time."""

_SIGNS = 1.0 - 2.0 * (np.bitwise_count(np.arange(CHUNK)[:, None] & np.arange(CHUNK)) & 1).ravel()


class Terms(NamedTuple):
    """The symmetric matrices coefficient · X^x Z^z, sorted by x if they are to be summed."""

    x: Integers
    z: Integers
    coefficients: Floats
    signs: Floats  # signs[z * CHUNK + u] = (-1)^(z & u)


def make_terms(rows: Sequence[tuple[int, int, float]]) -> Terms:
    """Returns the terms with these (x, z, coefficient)."""
    return Terms(
        np.array([x for x, _, _ in rows], np.int64),
        np.array([z for _, z, _ in rows], np.int64),
        np.array([coefficient for _, _, coefficient in rows], float),
        _SIGNS,
    )


def observable_terms(observable: PauliSum, complex_state: bool) -> Terms:
    """Returns an observable's terms, ready to be summed."""
    forms = ((real_string(p, complex_state), c) for p, c in observable.items())
    return make_terms(sorted((x, z, sign * c) for (x, z, sign), c in forms if sign))


@inner
def apply_terms(
    terms: Terms, size: int, batch: int, state: Floats, image: Floats, table: Floats
) -> None:
    """Sets `image` to the sum of the terms applied to the state."""
    xs, zs, coefficients, signs = terms
    chunk = min(CHUNK, size)
    for start in range(0, size, chunk):
        for i in range(start * batch, (start + chunk) * batch, LANES):
            store(image, i, splat(0.0))
        for k in range(len(xs)):
            x, z = xs[k], zs[k]
            weight = coefficients[k] * parity_sign(start & z)
            kept = 1.0 if k > 0 and xs[k - 1] == x else 0.0
            row = (z & (CHUNK - 1)) * CHUNK
            for i in range(0, chunk, LANES):
                store(table, i, load(table, i) * kept + load(signs, row + i) * weight)
            if k + 1 < len(xs) and xs[k + 1] == x:
                continue
            for i in range(chunk):
                u = start + i
                if batch == 1:
                    image[np.uint64(u)] += table[i] * state[np.uint64(u ^ x)]
                else:
                    add_to(image, u * LANES, load(state, (u ^ x) * LANES) * table[i])


@inner
def subtract_projections(
    targets: Floats, size: int, batch: int, state: Floats, image: Floats
) -> None:
    """Takes from `image` the state's projection on each row of `targets`."""
    for row in range(len(targets)):
        if batch == 1:
            total = 0.0
            for u in range(size):
                total += targets[row, u] * state[u]
            for u in range(size):
                image[u] -= targets[row, u] * total
            continue
        overlap = splat(0.0)
        for u in range(size):
            overlap = overlap - load(state, u * LANES) * targets[row, u]
        for u in range(size):
            add_to(image, u * LANES, overlap * targets[row, u])


@inner
def matrix_element(
    bra: Floats, x: int, z: int, ket: Floats, size: int, batch: int, out: Floats
) -> None:
    """Sets out[sample] to ⟨bra| X^x Z^z |ket⟩, for each sample of the batch."""
    if batch == 1:
        total = 0.0
        for u in range(size):
            total += bra[np.uint64(u ^ x)] * parity_sign(u & z) * ket[u]
        out[0] = total
        return
    even = odd = splat(0.0)
    for u in range(0, size, 2):
        sign = parity_sign(u & z)
        even = even + load(bra, (u ^ x) * LANES) * sign * load(ket, u * LANES)
        odd = odd + load(bra, (u ^ x ^ 1) * LANES) * sign * load(ket, (u + 1) * LANES)
    store(out, 0, even + odd * parity_sign(z & 1))

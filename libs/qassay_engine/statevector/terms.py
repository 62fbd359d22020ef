"""Pauli strings as the kernels take them, and their action on a batch of states."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inner
from qassay_engine.pauli import PauliSum
from qassay_engine.statevector.turns import real_string
from qassay_engine.statevector.vectors import (
    LANES,
    add_to,
    load,
    load_flipped,
    parity_sign,
    splat,
    store,
)

CHUNK = 64
"""An observable's coefficients are tabulated for this many entries at a time."""

# Many terms with one x, such as a projector's, are summed once and for all into a diagonal, if
# that takes no more than this many entries for each term.
_MIN_DIAGONAL_TERMS = 64
_DIAGONAL_ENTRIES_PER_TERM = 256

_SIGNS = 1.0 - 2.0 * (np.bitwise_count(np.arange(CHUNK)[:, None] & np.arange(CHUNK)) & 1).ravel()


class Terms(NamedTuple):
    """The symmetric matrices coefficient · X^x Z^z, sorted by x if they are to be summed.

    Attributes:
        signs: signs[z * CHUNK + u] is (-1)^(z & u).
        diagonals: The sums of coefficient · Z^z over some runs of terms with one x.
        runs: For the first term of such a run: the term after its last, where its diagonal
            starts, and the mask of that diagonal's index. For any other term, zeros.
    """

    x: Integers
    z: Integers
    coefficients: Floats
    signs: Floats
    diagonals: Floats
    runs: Integers


def make_terms(rows: Sequence[tuple[int, int, float]]) -> Terms:
    """Returns the terms with these (x, z, coefficient)."""
    return Terms(
        np.array([x for x, _, _ in rows], np.int64),
        np.array([z for _, z, _ in rows], np.int64),
        np.array([coefficient for _, _, coefficient in rows], float),
        _SIGNS,
        np.zeros(0),
        np.zeros((len(rows), 3), np.int64),
    )


def observable_terms(observable: PauliSum, complex_state: bool) -> Terms:
    """Returns an observable's terms, ready to be summed."""
    return terms_of_sums([observable], complex_state)[0]


def terms_of_sums(sums: Sequence[PauliSum], complex_state: bool) -> tuple[Terms, Integers]:
    """Returns the terms of each sum in turn, and where each sum's terms end."""
    rows: list[tuple[int, int, float]] = []
    ends, runs, diagonals, filled = [], {}, [np.zeros(0)], 0
    for observable in sums:
        forms = ((real_string(p, complex_state), c) for p, c in observable.items())
        ordered = sorted((x, z, sign * c) for (x, z, sign), c in forms if sign)
        for _, members in groupby(ordered, lambda row: row[0]):
            run = list(members)
            size = max(1 << run[-1][1].bit_length(), CHUNK)
            if _is_summed_ahead(len(run), size):
                runs[len(rows)] = len(rows) + len(run), filled, size - 1
                diagonals.append(_diagonal(run, size))
                filled += size
            rows += run
        ends.append(len(rows))
    terms = make_terms(rows)._replace(diagonals=np.concatenate(diagonals))
    for first, description in runs.items():
        terms.runs[first] = description
    return terms, np.array(ends, np.int64)


def applied_term_count(observable: PauliSum) -> int:
    """Returns how many terms applying it amounts to, since a diagonal counts as one."""
    runs = defaultdict(list)
    for x, z in observable:
        runs[x].append(z)
    sizes = ((len(run), 2 << max(run).bit_length()) for run in runs.values())
    return sum(1 if _is_summed_ahead(count, size) else count for count, size in sizes)


def _is_summed_ahead(term_count: int, size: int) -> bool:
    return term_count >= _MIN_DIAGONAL_TERMS and size <= _DIAGONAL_ENTRIES_PER_TERM * term_count


def _diagonal(run: Sequence[tuple[int, int, float]], size: int) -> Floats:
    """Returns the diagonal of the sum of coefficient · Z^z, by a Walsh-Hadamard transform."""
    entries = np.zeros(size)
    entries[[z for _, z, _ in run]] = [coefficient for _, _, coefficient in run]
    for bit in range(size.bit_length() - 1):
        low, high = entries.reshape(-1, 2, 1 << bit).transpose(1, 0, 2)
        low[:], high[:] = low + high, low - high
    return entries


@inner
def apply_terms(
    terms: Terms,
    first: int,
    end: int,
    size: int,
    batch: int,
    state: Floats,
    image: Floats,
    table: Floats,
) -> None:
    """Sets `image` to the sum of the terms from `first` up to `end`, applied to the state."""
    xs, zs, coefficients, signs, diagonals, runs = terms
    chunk = min(CHUNK, size)
    for start in range(0, size, chunk):
        for i in range(start * batch, (start + chunk) * batch, LANES):
            store(image, i, splat(0.0))
        k, kept = first, 0.0
        while k < end:
            x, z = xs[k], zs[k]
            if runs[k, 0]:
                row = runs[k, 1] + (start & runs[k, 2])
                for i in range(0, chunk, LANES):
                    store(table, i, load(diagonals, row + i))
                k = runs[k, 0]
            else:
                weight = coefficients[k] * parity_sign(start & z)
                row = (z & (CHUNK - 1)) * CHUNK
                for i in range(0, chunk, LANES):
                    store(table, i, load(table, i) * kept + load(signs, row + i) * weight)
                k += 1
            kept = 1.0 if k < end and xs[k] == x else 0.0
            if kept:
                continue
            if batch == 1:
                for i in range(0, chunk, LANES):
                    add_to(image, start + i, load_flipped(state, start + i, x) * load(table, i))
                continue
            for i in range(chunk):
                u = start + i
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
    even = odd = splat(0.0)
    if batch == 1:
        for u in range(0, size, LANES):
            even, odd = odd + load_flipped(bra, u, x) * parity_sign(u & z) * load(ket, u), even
        store(out, 0, even + odd)
        for lane in range(1, LANES):
            out[0] += out[lane] * parity_sign(lane & z)
        return
    for u in range(0, size, 2):
        sign = parity_sign(u & z)
        even = even + load(bra, (u ^ x) * LANES) * sign * load(ket, u * LANES)
        odd = odd + load(bra, (u ^ x ^ 1) * LANES) * sign * load(ket, (u + 1) * LANES)
    store(out, 0, even + odd * parity_sign(z & 1))

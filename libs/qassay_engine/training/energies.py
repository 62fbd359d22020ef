"""The lowest and the mean energy of a sector, computed within that sector."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Integers
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits, support_of
from qassay_engine.resources import Resources
from qassay_engine.symmetry.sectors import (
    Register,
    Sector,
    basis_of,
    flip_span,
    parity_signs,
    walsh_transform,
)
from qassay_engine.training.spectrum import MAX_SPECTRUM_QUBITS, ground_energy, lowest_eigenvalue

# Terms times amplitudes. Without a matrix, Lanczos makes a few hundred passes over that many.
_MAX_LANCZOS_WORK = 1 << 28
# A matrix takes one pass to build, and Lanczos then visits only its entries.
_MAX_MATRIX_WORK = 1 << 31
_MAX_ENTRIES = 1 << 26
_BYTES_PER_AMPLITUDE = 2 * 8 * 12
_BYTES_PER_ENTRY = 64
_MAX_DENSE_SIZE = 256


class Energies(NamedTuple):
    """A sector's lowest eigenvalue, or why it is not known, and its mean eigenvalue."""

    lowest: float | str
    mean: float


def sector_energies(
    terms: PauliSum, sector: Sector, width: int, resources: Resources, *, is_sparse: bool
) -> Energies:
    """Returns the energies of a sector, which may be the whole space but must hold a state.

    Args:
        terms: The observable, on the bits that the sector's quantities are on.
        is_sparse: Whether the observable conserves a count, so that most of its entries cancel.
    """
    has_counts = any(quantity.string is None for quantity, _ in sector)
    if has_counts or (is_sparse and not sector and width <= MAX_SPECTRUM_QUBITS):
        found = _by_matrix(terms, sector, width, resources)
        if has_counts or not isinstance(found.lowest, str):
            return found
    tapered = _taper(terms, [(q.string, value) for q, value in sector if q.string])
    return Energies(_without_matrix(tapered, resources), tapered.get(IDENTITY, 0.0))


def _taper(terms: PauliSum, strings: list[tuple[Pauli, float]]) -> PauliSum:
    """Returns the observable where each string has its value, on one qubit less for each.

    See Bravyi, Gambetta, Mezzacapo and Temme, arXiv:1701.08213.
    """
    while strings:
        (string, value), *rest = strings
        strings = [_without_qubit(*other, string, value) for other in rest]
        if string != IDENTITY:
            merged: defaultdict[Pauli, float] = defaultdict(float)
            for term in terms.items():
                pauli, coefficient = _without_qubit(*term, string, value)
                merged[pauli] += coefficient
            terms = dict(merged)
    return terms


def _without_qubit(pauli: Pauli, factor: float, string: Pauli, value: float) -> tuple[Pauli, float]:
    """Rewrites a multiple of a string that commutes with `string`, without its lowest qubit."""
    bit = string.support & -string.support
    if pauli.anticommutes(Pauli(z=bit) if string.x & bit else Pauli(x=bit)):
        power, pauli = pauli.times(string)
        factor *= value * (1 - power)
    return Pauli(pauli.x & ~bit, pauli.z & ~bit), factor


def _without_matrix(terms: PauliSum, resources: Resources) -> float | str:
    width = support_of(terms).bit_count()
    if width > MAX_SPECTRUM_QUBITS:
        return f"acts on {width} qubits, and the limit is {MAX_SPECTRUM_QUBITS}"
    if len(terms) << width > _MAX_LANCZOS_WORK:
        return f"has {len(terms):,} terms on {width} qubits, which would take too long"
    if _BYTES_PER_AMPLITUDE << width > resources.memory_bytes:
        return f"acts on {width} qubits, which would take more memory than is free"
    if any(pauli.x for pauli in terms):
        return ground_energy(terms)
    register, coefficients = Register(tuple(bits(support_of(terms)))), np.zeros(1 << width)
    coefficients[[register.pack(pauli).z for pauli in terms]] = list(terms.values())
    return float(walsh_transform(coefficients).real.min())


def _by_matrix(terms: PauliSum, sector: Sector, width: int, resources: Resources) -> Energies:
    basis = basis_of(sector, width)
    constant = terms.get(IDENTITY, 0.0)
    varying = {pauli: c for pauli, c in terms.items() if pauli != IDENTITY}
    size = f"has {len(terms):,} terms on {len(basis):,} states"
    if len(terms) * len(basis) > _MAX_MATRIX_WORK:
        return Energies(f"{size}, which would take too long", constant)
    room = (resources.memory_bytes - _BYTES_PER_AMPLITUDE * len(basis)) // _BYTES_PER_ENTRY
    matrix = _matrix(varying, basis, width, min(room, _MAX_ENTRIES), resources)
    if matrix is None:
        return Energies(f"{size}, which would take too much memory", constant)
    if (span := flip_span(sector)).basis:
        # Each string pairs up the basis states, and the sector has one combination of each pair.
        columns = _matrix({IDENTITY: 1.0}, basis, width)[
            :, np.flatnonzero(basis & span.pivots == 0)
        ]
        for quantity, value in sector:
            if quantity.flips:
                image = _matrix(quantity.terms, basis, width) @ columns
                columns = (columns + value * image) / 2**0.5
        matrix = columns.conj().T @ matrix @ columns
    mean = float(matrix.diagonal().real.mean())
    return Energies(constant + _lowest(matrix, sum(map(abs, varying.values()))), constant + mean)


def _matrix(
    terms: PauliSum,
    basis: Integers,
    width: int,
    max_entries: float = np.inf,
    resources: Resources | None = None,
) -> Any:
    """Returns the terms as a sparse matrix on these basis states, or None if it is too large."""
    from scipy.sparse import csr_array  # Slow to import.

    places = np.full(1 << width, -1, np.int32)
    places[basis] = np.arange(len(basis))
    by_flip: defaultdict[int, list[tuple[int, complex]]] = defaultdict(list)
    for (x, z), coefficient in terms.items():
        y_count = (x & z).bit_count()
        by_flip[x].append((z, coefficient * (1, 1j, -1, -1j)[y_count % 4]))
    parts, entry_count = [], 0
    for done, (x, group) in enumerate(by_flip.items()):
        rows = places[basis ^ x]
        columns = np.flatnonzero(rows >= 0).astype(np.int32)
        sources = basis[columns]
        values = np.asarray(sum(weight * parity_signs(sources, z) for z, weight in group))
        kept = np.abs(values) > 1e-15 * sum(abs(weight) for _, weight in group)
        parts.append((values[kept], rows[columns[kept]], columns[kept]))
        if (entry_count := entry_count + int(kept.sum())) > max_entries:
            return None
        if resources:
            resources.progress(done / len(by_flip) / 2, "Finding the ground energy")
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values, (rows, columns)), (len(basis), len(basis)))


def _lowest(matrix: Any, bound: float) -> float:
    size = matrix.shape[0]
    if size <= _MAX_DENSE_SIZE:
        return float(np.linalg.eigvalsh(matrix.toarray())[0])
    if matrix.count_nonzero() == np.count_nonzero(matrix.diagonal()):
        return float(matrix.diagonal().real.min())
    return bound * lowest_eigenvalue(lambda vector: matrix @ vector / bound, size)

"""An observable's lowest eigenvalue, exact to rounding."""

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.compiling import kernel
from qassay_engine.errors import QassayError
from qassay_engine.pauli import IDENTITY, PauliSum, bits, support_of
from qassay_engine.statevector.terms import CHUNK, Terms, apply_terms, observable_terms
from qassay_engine.statevector.vectors import LANES

MAX_SPECTRUM_QUBITS = 22

_MAX_DENSE_SIZE = 256


def ground_energy(observable: PauliSum) -> float:
    """Returns the lowest eigenvalue.

    Raises:
        QassayError: `too_many_qubits`.

    Examples:
        >>> from qassay_engine.observable import parse_observable
        >>> round(ground_energy(parse_observable("X0 X1 + Y0 Y1 + Z0 Z1", 2)), 12)
        -3.0
    """
    constant = observable.get(IDENTITY, 0.0)
    terms = _on_used_qubits({p: c for p, c in observable.items() if p != IDENTITY and c})
    if not terms:
        return constant
    width = support_of(terms).bit_length()
    if width > MAX_SPECTRUM_QUBITS:
        raise QassayError(
            "too_many_qubits",
            f"An exact ground energy is found for up to {MAX_SPECTRUM_QUBITS} qubits; the "
            f"observable acts on {width}.",
        )
    # A complex matrix has the eigenvalues of a real one twice its size.
    imaginary = any((pauli.x & pauli.z).bit_count() % 2 for pauli in terms)
    bound = sum(map(abs, terms.values()))
    scaled = observable_terms({pauli: c / bound for pauli, c in terms.items()}, imaginary)
    size = max(1 << (width + imaginary), LANES)  # Idle qubits only repeat the eigenvalues.
    if size <= _MAX_DENSE_SIZE:
        return constant + bound * float(np.linalg.eigvalsh(_apply(scaled, np.eye(size)))[0])
    from scipy.sparse.linalg import LinearOperator, eigsh  # Slow to import.

    def multiply(vector: Floats) -> Floats:
        image: Floats = _apply(scaled, vector.reshape(1, size).copy())[0]
        return image - 2 * vector

    # ARPACK misses an eigenvalue of zero, so `multiply` shifts them all below it.
    start = np.random.default_rng(0).standard_normal(size)
    _, vectors = eigsh(LinearOperator((size, size), multiply, dtype=float), 1, which="SA", v0=start)
    ground = np.ascontiguousarray(vectors.T)
    return constant + bound * float(np.vdot(ground, _apply(scaled, ground)))


def _on_used_qubits(terms: PauliSum) -> PauliSum:
    used = list(bits(support_of(terms)))

    def packed(mask: int) -> int:
        return sum((mask >> qubit & 1) << place for place, qubit in enumerate(used))

    return {p._replace(x=packed(p.x), z=packed(p.z)): c for p, c in terms.items()}


def _apply(terms: Terms, rows: Floats) -> Floats:
    """Returns the sum of the terms, applied to each row."""
    images = np.empty(rows.shape)
    _set_images(terms, 0, 1, rows, images, np.zeros(CHUNK))
    return images


@kernel
def _set_images(
    terms: Terms, first: int, batch: int, rows: Floats, images: Floats, table: Floats
) -> None:
    for k in range(len(rows)):
        apply_terms(terms, first, len(terms.x), rows.shape[1], batch, rows[k], images[k], table)

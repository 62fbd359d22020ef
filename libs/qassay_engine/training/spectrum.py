"""An observable's lowest eigenvalue, exact to rounding."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.compiling import kernel
from qassay_engine.errors import QassayError
from qassay_engine.pauli import IDENTITY, PauliSum, bits, support_of
from qassay_engine.statevector.terms import CHUNK, Terms, apply_terms, observable_terms
from qassay_engine.statevector.vectors import LANES

MAX_SPECTRUM_QUBITS = 22

_MAX_DENSE_SIZE = 256
_RESIDUAL = 1e-14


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
    return constant + bound * lowest_eigenvalue(lambda one: _apply(scaled, one[None])[0], size)


def lowest_eigenvalue(multiply: Callable[[Any], Any], size: int) -> float:
    """Returns that of a Hermitian matrix with a norm of at most 1, by Lanczos's recurrence.

    It holds three vectors. They lose their orthogonality, but that only repeats eigenvalues that
    have converged: see Paige, Linear Algebra Appl. 34, 235 (1980).

    Args:
        multiply: Returns the matrix times a vector, as a new array.
    """
    from scipy.linalg import eigh_tridiagonal  # Slow to import.

    vector = np.random.default_rng(0).standard_normal(size)
    vector /= np.linalg.norm(vector)
    previous, diagonal, lengths, next_check = np.zeros(size), [], [0.0], 0.0
    while True:
        image = multiply(vector)
        image -= lengths[-1] * previous
        diagonal.append(np.vdot(vector, image).real)
        image -= diagonal[-1] * vector
        length = float(np.linalg.norm(image))
        # Checks thin out, so that their time grows no faster than the steps do.
        if len(diagonal) >= next_check or length <= _RESIDUAL:
            [lowest], shares = eigh_tridiagonal(diagonal, lengths[1:], False, "i", (0, 0))
            # Some eigenvalue lies within this residual, and usually within about its square.
            if length * abs(shares[-1, 0]) <= _RESIDUAL:
                return float(lowest)
            next_check = 1.02 * len(diagonal)
        lengths.append(length)
        image /= length
        previous, vector = vector, image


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

"""An observable's lowest eigenvalue, exact to rounding."""

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import kernel
from qassay_engine.errors import QassayError
from qassay_engine.pauli import IDENTITY, PauliSum, bits, support_of
from qassay_engine.statevector.plan import real_string
from qassay_engine.statevector.vectors import parity_sign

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
    x, z, signs = np.array([real_string(pauli, imaginary) for pauli in terms]).T.copy()
    bound = sum(map(abs, terms.values()))
    weights, size = signs * list(terms.values()), 1 << (width + imaginary)
    if size <= _MAX_DENSE_SIZE:
        return constant + float(np.linalg.eigvalsh(_apply(x, z, weights, np.eye(size)))[0])
    from scipy.sparse.linalg import LinearOperator, eigsh  # Slow to import.

    def multiply(vector: Floats) -> Floats:
        image: Floats = _apply(x, z, weights / bound, vector.reshape(size, 1).copy())
        return image[:, 0] - 2 * vector

    # ARPACK misses an eigenvalue of zero, so `multiply` shifts them all below it.
    start = np.random.default_rng(0).standard_normal(size)
    _, vectors = eigsh(LinearOperator((size, size), multiply, dtype=float), 1, which="SA", v0=start)
    ground = np.ascontiguousarray(vectors)
    return constant + float(np.vdot(ground, _apply(x, z, weights, ground)))


def _on_used_qubits(terms: PauliSum) -> PauliSum:
    used = list(bits(support_of(terms)))

    def packed(mask: int) -> int:
        return sum((mask >> qubit & 1) << place for place, qubit in enumerate(used))

    return {p._replace(x=packed(p.x), z=packed(p.z)): c for p, c in terms.items()}


def _apply(x: Integers, z: Integers, weights: Floats, columns: Floats) -> Floats:
    """Returns the sum of weight · X^x Z^z, applied to each column."""
    out = np.zeros(columns.shape)
    _add_images(x, z, weights, columns, out)
    return out


@kernel
def _add_images(x: Integers, z: Integers, weights: Floats, columns: Floats, out: Floats) -> None:
    for k in range(len(x)):
        for u in range(len(columns)):
            weight = weights[k] * parity_sign(u & z[k])
            for column in range(columns.shape[1]):
                out[u ^ x[k], column] += weight * columns[u, column]

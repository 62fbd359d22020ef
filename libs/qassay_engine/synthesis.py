"""A dense unitary as Pauli rotations, by the quantum Shannon decomposition.

See Shende, Bullock and Markov, IEEE Trans. CAD 25, 1000 (2006).
"""

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.arrays import Complexes, Floats
from qassay_engine.gates import Factor
from qassay_engine.pauli import bits


def unitary_factors(matrix: Complexes) -> list[Factor]:
    """Returns about 1.5 · 4^k factors, in time order, for a unitary on k qubits."""
    factors: list[Factor] = []
    phase = _decompose(matrix, factors)
    return [*factors, Factor("", (), Angle(-2 * phase))]


def _decompose(matrix: Complexes, factors: list[Factor]) -> float:
    """Appends the rotations, and returns the global phase that they leave out."""
    from scipy.linalg import cossin  # Slow to import, and few circuits hold a matrix.

    if len(matrix) == 1:
        return float(np.angle(matrix[0, 0]))
    half = len(matrix) // 2
    after, angles, before = cossin(matrix, p=half, q=half, separate=True)
    phase = _demultiplex(before[0], before[1], factors)
    _multiplex("Y", 2 * angles, factors)
    return phase + _demultiplex(after[0], after[1], factors)


def _demultiplex(if_zero: Complexes, if_one: Complexes, factors: list[Factor]) -> float:
    """Decomposes a choice between two unitaries that the highest qubit makes."""
    from scipy.linalg import schur

    triangle, basis = schur(if_zero @ if_one.conj().T, output="complex")
    phases = np.angle(np.diag(triangle)) / 2
    phase = _decompose(np.exp(1j * phases)[:, None] * (basis.conj().T @ if_one), factors)
    _multiplex("Z", -2 * phases, factors)
    return phase + _decompose(basis, factors)


def _multiplex(letter: str, angles: Floats, factors: list[Factor]) -> None:
    """Rotates the highest qubit by `angles[j]` where the lower ones read j."""
    from scipy.linalg import hadamard

    target = len(angles).bit_length() - 1
    for subset, angle in enumerate(hadamard(len(angles)) @ angles / len(angles)):
        letters = "Z" * subset.bit_count() + letter
        factors.append(Factor(letters, (*bits(subset), target), Angle(float(angle))))

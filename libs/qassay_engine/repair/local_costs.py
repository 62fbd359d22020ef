"""Derives a cost of single-qubit terms from a global one, after Cerezo et al. (2021)."""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits, support_of
from qassay_engine.symmetry.sectors import walsh_transform
from qassay_engine.wide.references import best_product_state, energy_lower_bound

_MAX_LISTED_QUBITS = 22
_ROUNDING = 1e-9


class LocalCost(NamedTuple):
    """A cost that is least at one product state, where it equals the given cost.

    Its mean over all states is the given cost's too.

    Attributes:
        has_same_minimum: Whether that state is proved to be a minimum of the given cost.
    """

    observable: PauliSum
    has_same_minimum: bool


def local_cost(observable: PauliSum, seed: int) -> LocalCost | None:
    """Returns None if no product state is found below the mean.

    Examples:
        >>> projector = {Pauli(z=z): -0.25 for z in range(4)}
        >>> list(local_cost(projector, seed=0).observable.values())
        [-0.25, -0.375, -0.375]
    """
    mean = observable.get(IDENTITY, 0.0)
    terms = {pauli: weight for pauli, weight in observable.items() if pauli != IDENTITY and weight}
    if found := _least_eigenstate(terms):
        (energy, letters), is_least = found, True
    else:
        energy, letters = best_product_state(terms, seed)
        is_least = math.isclose(energy, energy_lower_bound(terms), rel_tol=_ROUNDING)
    if not energy < 0:
        return None
    rate = energy / math.fsum(value**2 for value in letters.values())
    local = {letter: float(f"{rate * value:.12g}") for letter, value in sorted(letters.items())}
    return LocalCost({IDENTITY: mean} | local if mean else local, is_least)


def _least_eigenstate(terms: PauliSum) -> tuple[float, PauliSum] | None:
    """Lists every eigenvalue, if each of a few qubits is read in only one letter."""
    x, z = (support_of(Pauli(pauli[k]) for pauli in terms) for k in (0, 1))
    qubits = list(bits(x | z))
    if len(qubits) > _MAX_LISTED_QUBITS or any(p != (x & p.support, z & p.support) for p in terms):
        return None
    weights = np.zeros(1 << len(qubits))
    for pauli, weight in terms.items():
        weights[sum(1 << k for k, q in enumerate(qubits) if pauli.support >> q & 1)] = weight
    values = walsh_transform(weights)
    least = int(values.argmin())
    signs = {
        Pauli(x & 1 << q, z & 1 << q): 1.0 - 2 * (least >> k & 1) for k, q in enumerate(qubits)
    }
    return float(values[least]), signs

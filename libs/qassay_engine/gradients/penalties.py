"""Takes from an observable the penalties that its circuit never pays.

A charge is a weighted sum of single Zs, such as the number of particles, that has the same
definite value in all of a circuit's states. Charges and their products are constants, though each
of their terms varies, so they need no shots and must not count as noise.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.draws import draw_parameters
from qassay_engine.errors import QassayError
from qassay_engine.gradients.covariances import covariance_matrix
from qassay_engine.pauli import Pauli, PauliSum, bits, support_of
from qassay_engine.resources import Resources

_Charge = dict[int, float]

_POINT_COUNT = 2
_MOST_SECONDS = 6.0
# A unit sum of Zs with less variance than this is definite. Other sizes are relative.
_DEFINITE_VARIANCE = 1e-12
_ROUNDING = 1e-6
_CANCELLED = 1e-12


def without_penalties(cost: Cost, resources: Resources) -> Cost:
    """Returns the cost less any multiples of its circuit's charges and of products of two."""
    diagonal = {p.z: c for p, c in cost.observable.items() if not p.x and 0 < p.z.bit_count() < 3}
    if not _may_hold_a_charge(diagonal):
        return cost
    qubits = list(bits(support_of(Pauli(z=mask) for mask in diagonal)))
    try:
        # A narrow start could make a sum look definite, so the weights take their whole range.
        points = draw_parameters(cost.circuit, _POINT_COUNT, "uniform", seed=0)
        strings, on_cpu = [Pauli(z=1 << qubit) for qubit in qubits], replace(resources, gpu=None)
        covariances = covariance_matrix(cost, strings, points, _MOST_SECONDS, on_cpu)
    except QassayError:
        return cost  # An angle may be undefined outside the range of the starts.
    if covariances is None:
        return cost
    observable = dict(cost.observable)
    for constant in _constants(_charges(covariances, qubits), diagonal):
        _subtract(observable, constant)
    return cost if observable == cost.observable else Cost(cost.lowered, observable)


def _may_hold_a_charge(diagonal: dict[int, float]) -> bool:
    """Returns whether there are two single Zs, or a loop of three or four ZZs.

    A product of charges joins each qubit of one to each of the other, which a chain never does.
    """
    partners: defaultdict[int, int] = defaultdict(int)
    for mask in diagonal:
        for qubit in bits(mask):
            partners[qubit] |= mask ^ 1 << qubit
    return sum(mask.bit_count() == 1 for mask in diagonal) > 1 or any(
        (first & second).bit_count() > 1 - (first >> qubit & 1)
        for (_, first), (qubit, second) in combinations(partners.items(), 2)
    )


def _charges(covariances: Floats, qubits: list[int]) -> list[_Charge]:
    """Returns the definite sums that share no qubit with another, as each qubit's weight."""
    sizes, vectors = np.linalg.eigh(covariances)
    definite = vectors[:, sizes < _DEFINITE_VARIANCE]
    projector = definite @ definite.T
    charges = []
    for k, row in enumerate(projector):
        members = np.flatnonzero(abs(row) > _ROUNDING)
        # The projector's trace over some qubits is the number of definite sums on them.
        if len(members) and members[0] == k and abs(projector[members, members].sum() - 1) < 1e-3:
            weights = row[members] / abs(row[members]).min()
            is_whole = abs(weights - weights.round()).max() < _ROUNDING
            weights = weights.round() if is_whole else weights
            charges.append(dict(zip((qubits[j] for j in members), weights.tolist(), strict=True)))
    return charges


def _constants(charges: list[_Charge], diagonal: dict[int, float]) -> list[PauliSum]:
    """Returns each charge, and each product of two that meets a term, less its identity."""
    owners = {qubit: k for k, charge in enumerate(charges) for qubit in charge}
    joined = {
        tuple(sorted(owners[qubit] for qubit in bits(mask)))
        for mask in diagonal
        if mask.bit_count() == 2 and all(qubit in owners for qubit in bits(mask))
    }
    constants = [{Pauli(z=1 << q): weight for q, weight in charge.items()} for charge in charges]
    for first, second in sorted(joined):
        pairs = product(charges[first].items(), charges[second].items())
        constants.append({Pauli(z=1 << p | 1 << q): v * w for (p, v), (q, w) in pairs if p != q})
    return constants


def _subtract(observable: PauliSum, constant: PauliSum) -> None:
    """Subtracts the median multiple, which leaves a sparse observable as it was before."""
    multiple = float(np.median([observable.get(p, 0.0) / c for p, c in constant.items()]))
    if not multiple:
        return
    for pauli, coefficient in constant.items():
        observable[pauli] = observable.get(pauli, 0.0) - multiple * coefficient
        if abs(observable[pauli]) <= _CANCELLED * abs(multiple * coefficient):
            del observable[pauli]

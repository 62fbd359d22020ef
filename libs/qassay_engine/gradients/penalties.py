"""Takes from an observable the penalties that its circuit never pays.

A charge is a weighted sum of single Zs, Xs or Ys, such as the number of particles, that has the
same definite value in all of a circuit's states. Charges and their products are constants, though
each of their terms varies, so they need no shots and must not count as noise.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, product
from typing import Literal

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.draws import draw_parameters
from qassay_engine.errors import QassayError
from qassay_engine.gradients.covariances import covariance_matrix
from qassay_engine.pauli import Pauli, PauliSum, bits
from qassay_engine.resources import Resources

Penalties = Literal["none", "removed", "unchecked"]

# The weight of each qubit.
_Charge = dict[int, float]
# A sum of strings of one letter, each given by the mask of its qubits.
_Masks = dict[int, float]

_LETTERS: tuple[Callable[[int], Pauli], ...] = (
    lambda mask: Pauli(z=mask),
    lambda mask: Pauli(x=mask),
    lambda mask: Pauli(mask, mask),
)
_POINT_COUNT = 2
# A unit sum with less variance than this is definite. Other sizes are relative.
_DEFINITE_VARIANCE = 1e-12
_ROUNDING = 1e-6
_CANCELLED = 1e-12


def without_penalties(cost: Cost, seconds: float, resources: Resources) -> tuple[Cost, Penalties]:
    """Returns the cost less any multiples of its circuit's charges and of products of two.

    They are `unchecked` if finding a letter's charges is predicted to take over `seconds`.
    """
    observable, is_checked = dict(cost.observable), True
    for string_on in _LETTERS:
        terms = {
            pauli.support: coefficient
            for pauli, coefficient in cost.observable.items()
            if 0 < pauli.support.bit_count() < 3 and pauli == string_on(pauli.support)
        }
        if not _may_hold_a_charge(terms):
            continue
        qubits = sorted({qubit for mask in terms for qubit in bits(mask)})
        strings = [string_on(1 << qubit) for qubit in qubits]
        if (covariances := _covariances(cost, strings, seconds, resources)) is None:
            free = _turned_alone(cost, strings)
            is_checked &= not _may_hold_a_charge({m: c for m, c in terms.items() if not m & free})
            continue
        for constant in _constants(_charges(covariances, qubits), terms):
            _subtract(observable, {string_on(mask): c for mask, c in constant.items()})
    is_changed = observable != cost.observable
    rest = Cost(cost.lowered, observable) if is_changed else cost
    if not is_checked:
        return rest, "unchecked"
    return rest, "removed" if is_changed else "none"


def _covariances(
    cost: Cost, strings: list[Pauli], seconds: float, resources: Resources
) -> Floats | None:
    try:
        # A narrow start could make a sum look definite, so the weights take their whole range.
        points = draw_parameters(cost.circuit, _POINT_COUNT, "uniform", seed=0)
        return covariance_matrix(cost, strings, points, seconds, replace(resources, gpu=None))
    except QassayError:
        return None  # An angle may be undefined outside the range of the starts.


def _turned_alone(cost: Cost, strings: list[Pauli]) -> int:
    """Returns the qubits whose letter a weight turns on its own, after all that could undo that.

    A mixer of single qubits is the usual case. Such a qubit is in no charge that costs any shots.
    """
    letters, free = {string.support: string for string in strings}, 0
    for rotation in reversed(cost.lowered.local_rotations):
        axis, turns = rotation.axis, rotation.quarter_turns
        for mask in (1 << qubit for qubit in bits(axis.support)):
            if mask not in letters or not axis.anticommutes(letters[mask]):
                continue
            letter, is_alone = letters.pop(mask), axis.support == mask and not rotation.controls
            if is_alone and turns is not None:
                letters[mask] = axis.times(letter)[1] if turns % 2 else letter
            elif is_alone and rotation.angle.variable is not None:
                free |= mask
    return free


def _may_hold_a_charge(terms: _Masks) -> bool:
    """Returns whether there are two terms on one qubit each, or a loop of three or four pairs.

    A product of charges joins each qubit of one to each of the other, which a chain never does.
    """
    partners: defaultdict[int, int] = defaultdict(int)
    for mask in terms:
        for qubit in bits(mask):
            partners[qubit] |= mask ^ 1 << qubit
    return sum(mask.bit_count() == 1 for mask in terms) > 1 or any(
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


def _constants(charges: list[_Charge], terms: _Masks) -> list[_Masks]:
    """Returns each charge, and each product of two that meets a term, less its identity."""
    owners = {qubit: k for k, charge in enumerate(charges) for qubit in charge}
    joined = {
        tuple(sorted(owners[qubit] for qubit in bits(mask)))
        for mask in terms
        if mask.bit_count() == 2 and all(qubit in owners for qubit in bits(mask))
    }
    constants = [{1 << q: weight for q, weight in charge.items()} for charge in charges]
    for first, second in sorted(joined):
        pairs = product(charges[first].items(), charges[second].items())
        constants.append({1 << p | 1 << q: v * w for (p, v), (q, w) in pairs if p != q})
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

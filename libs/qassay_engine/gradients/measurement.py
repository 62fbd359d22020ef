"""How an observable is measured, and the noise of one shot of it."""

import math
from collections import defaultdict

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost, NoisyCost
from qassay_engine.gradients.covariances import VariancePlan
from qassay_engine.noise.readouts import ReadoutPlan
from qassay_engine.noise.simulator import AnyNoisyWorkspace
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits
from qassay_engine.resources import Resources
from qassay_engine.statevector.plan import needs_complex
from qassay_engine.statevector.turns import real_string

# Trying only the latest settings keeps the time linear in the number of terms.
_RECENT_SETTINGS = 128


def varying_terms(cost: AnyCost) -> PauliSum:
    """Returns the terms that are worth measuring, one for each set that always reads alike.

    Noise can make any two differ, so with it every term is measured.
    """
    if isinstance(cost, NoisyCost):
        return {pauli: c for pauli, c in cost.observable.items() if pauli != IDENTITY}
    terms, reduced = cost.distinct_terms, cost.whole.reduced
    if needs_complex(reduced) or all(real_string(p, False)[2] for p in cost.whole.observable):
        return terms
    # On a real state, an imaginary string always reads 0.
    images = (reduced.restrict(cost.lowered.clifford.pull_back(pauli)[1])[1] for pauli in terms)
    pairs = zip(terms.items(), images, strict=True)
    return {pauli: c for (pauli, c), image in pairs if real_string(image, False)[2]}


def term_weight(observable: PauliSum) -> int:
    """Returns the most qubits that three quarters of the terms act on, by squared coefficient.

    Examples:
        >>> term_weight({Pauli(z=0b1): 0.1, Pauli(z=0b111): 1.0, Pauli(z=0b1111): 1.0})
        3
    """
    largest = max(map(abs, observable.values()))
    terms = sorted((p.support.bit_count(), (c / largest) ** 2) for p, c in observable.items())
    shares = np.cumsum([share for _, share in terms])
    return terms[int(np.searchsorted(shares, shares[-1] / 4, side="right"))][0]


def measurement_settings(observable: PauliSum) -> list[PauliSum]:
    """Groups terms that agree on every qubit that they share.

    The terms of only X, of only Y and of only Z make a setting each, so that a conserved sum of
    them, such as a penalty on the number of particles, stays whole and adds no noise. The others
    are grouped greedily, largest first.

    Examples:
        >>> from qassay_engine.observable import parse_observable
        >>> [len(terms) for terms in measurement_settings(parse_observable("preset:tfim", 4))]
        [3, 4]
    """
    by_letter: dict[tuple[bool, bool], PauliSum] = {}
    mixed = []
    for pauli, coefficient in observable.items():
        if pauli.x and pauli.z and pauli.x != pauli.z:
            mixed.append(pauli)
        elif pauli != IDENTITY:
            by_letter.setdefault((pauli.x > 0, pauli.z > 0), {})[pauli] = coefficient
    # Rounding keeps equal sizes tied, and so in their given order, in any units.
    largest = max((abs(observable[pauli]) for pauli in mixed), default=0) or 1
    mixed.sort(key=lambda pauli: -round(abs(observable[pauli]) / largest, 9))
    groups = ({pauli: observable[pauli] for pauli in group} for group in _first_fits(mixed))
    return [*by_letter.values(), *groups]


def _first_fits(strings: list[Pauli]) -> list[list[Pauli]]:
    """Puts each string in the earliest recent group that it agrees with."""
    groups: list[list[Pauli]] = []
    # For each qubit and letter, a bit for each group from `first` on that has another letter there.
    refusals: defaultdict[int, list[int]] = defaultdict(lambda: [0] * 4)
    first = 0
    for pauli in strings:
        oldest = max(len(groups) - _RECENT_SETTINGS, 0)
        if oldest - first > 8 * _RECENT_SETTINGS:
            for masks in refusals.values():
                masks[:] = (mask >> oldest - first for mask in masks)
            first = oldest
        letters = [(refusals[qubit], pauli.letter_at(qubit)) for qubit in bits(pauli.support)]
        refused = (1 << oldest - first) - 1
        for masks, letter in letters:
            refused |= masks[letter]
        chosen = ~refused & refused + 1
        for masks, letter in letters:
            masks[letter % 3 + 1] |= chosen
            masks[(letter + 1) % 3 + 1] |= chosen
        if (index := first + chosen.bit_length() - 1) == len(groups):
            groups.append([])
        groups[index].append(pauli)
    return groups


def random_state_noise(settings: list[PauliSum]) -> float:
    """Returns σ² if each term reads as an independent fair coin, as it does in a random state.

    σ²/S is the variance of a cost from S shots, shared among the settings in the best way: in
    proportion to their deviations.
    """
    return math.fsum(math.hypot(*terms.values()) for terms in settings) ** 2


def worst_noise(settings: list[PauliSum]) -> float:
    """Returns a σ² that no state can pass."""
    return math.fsum(abs(c) for terms in settings for c in terms.values()) ** 2


def state_noise(plan: VariancePlan, points: Floats, resources: Resources) -> Floats:
    """Returns σ² at each of points[point, parameter], given a plan for the settings' variances.

    Raises:
        QassayError: `out_of_memory` or `invalid_angle`.
    """
    return _best_shared(plan.variances(points, resources))


def noisy_state_noise(plan: ReadoutPlan, points: Floats, resources: Resources) -> Floats:
    """Returns what `state_noise` does, for a circuit with channels."""
    noise = np.empty(len(points))

    def measure(work: AnyNoisyWorkspace, rows: slice) -> None:
        noise[rows] = _best_shared(plan.moments(work, points[rows])[1])

    batches = plan.batches(points.nbytes, resources, derivatives=False)
    batches.run(measure, len(points), "Finding the shot noise")
    return noise


def _best_shared(variances: Floats) -> Floats:
    """Returns σ² for each point, given variances[point, setting]."""
    return np.asarray(np.sqrt(variances).sum(axis=1) ** 2)

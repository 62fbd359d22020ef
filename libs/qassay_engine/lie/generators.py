"""Finds a circuit's Lie generators, by moving its fixed rotations to the start or the end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qassay_engine.lie.budget import TimeBudget
from qassay_engine.lie.coefficients import ONE, Coefficient, Generator, Recognizer
from qassay_engine.lie.steps import FixedRotation, LieStep, TooLargeError, axis_graph, circuit_steps
from qassay_engine.lie.strings import string_algebra
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum

_MOST_TERMS = 200_000
# A coefficient below `_NEGLIGIBLE` of the largest is rounding, and up to `_DOUBTFUL` might be.
_NEGLIGIBLE = 1e-12
_DOUBTFUL = 1e-7


class _Conjugation(NamedTuple):
    """A fixed rotation, with the cosine and sine that conjugating by it needs."""

    axis: Pauli
    cosine: Coefficient
    sine: Coefficient


@dataclass(frozen=True)
class Generators:
    """A circuit's rotations as `prefix`, then an element of the generated group, then `suffix`.

    Attributes:
        sums: A generator for each free angle, in circuit order.
        exact: Whether every coefficient is a recognized number.
        upper_bound_reason: Why the group may be larger than the circuit needs, if it may.
        prefix: Fixed rotations that only change the initial state.
        suffix: Fixed rotations that change the observable, and have changed later generators.
    """

    sums: Sequence[Generator]
    exact: bool
    upper_bound_reason: str | None
    prefix: Sequence[FixedRotation]
    suffix: Sequence[_Conjugation]

    def pull_back(self, observable: PauliSum, budget: TimeBudget) -> PauliSum:
        """Returns the traceless part of an observable, carried back through `suffix`.

        Raises:
            TooLargeError: It has too many terms there.
        """
        traceless = {pauli: value for pauli, value in observable.items() if pauli != IDENTITY}
        if not self.suffix or not traceless:
            return traceless
        scale = max(map(abs, traceless.values()))
        terms = {pauli: Coefficient(value / scale, 1) for pauli, value in traceless.items()}
        terms = _conjugate(terms, self.suffix, budget, exact=False, most_terms=_MOST_TERMS)
        return {pauli: coefficient.value * scale for pauli, coefficient in terms.items()}


def circuit_generators(lowered: LoweredCircuit, budget: TimeBudget) -> Generators:
    """Returns the generators of a circuit's dynamical Lie algebra.

    Raises:
        TooLargeError: They cannot be written down.
        OutOfTimeError: The budget is spent.
    """
    steps, reason = circuit_steps(lowered, budget)
    prefix: list[FixedRotation] = []
    if any(isinstance(step, FixedRotation) for step in steps):
        prefix, steps = _remove_fixed(steps, budget, from_zero=not lowered.prepared)
    recognizer = Recognizer()
    suffix: list[_Conjugation] = []
    unmoved = []
    for step in steps:
        if isinstance(step, FixedRotation):
            suffix.append(_Conjugation(step.axis, *recognizer.cosine_and_sine(step.angle)))
        elif len(step) == 1:
            unmoved.append((dict.fromkeys(step, ONE), len(suffix)))
        else:
            budget.check("Reading the generators")
            largest = max(map(abs, step.values()))
            terms = {pauli: recognizer.ratio(value / largest) for pauli, value in step.items()}
            unmoved.append((terms, len(suffix)))
    sums, room = [], _MOST_TERMS
    for terms, count in unmoved:
        if count:
            terms = _conjugate(terms, suffix[:count], budget, recognizer.exact, room)
            room -= len(terms) - 1
        sums.append(terms)
    if not recognizer.exact and any(abs(c.value) < _DOUBTFUL for g in sums for c in g.values()):
        reason = reason or "Some terms of the generators are so small that they may be rounding."
    return Generators(sums, recognizer.exact, reason, prefix, suffix)


def _remove_fixed(
    steps: Sequence[LieStep], budget: TimeBudget, *, from_zero: bool
) -> tuple[list[FixedRotation], list[LieStep]]:
    """Returns the fixed rotations that can go first, and the steps that must stay.

    A fixed rotation inside the group of the earlier generators changes neither the algebra nor any
    purity, so it is dropped. So is one that can slide up to a later generator with its axis.
    """
    axes = [axis for s in steps for axis in ([s.axis] if isinstance(s, FixedRotation) else s)]
    rows = axis_graph(axes, budget)
    alone: dict[Pauli, int] = {}
    position = 0
    for step in steps:
        if not isinstance(step, FixedRotation) and len(step) == 1:
            alone[axes[position]] = alone.get(axes[position], 0) | 1 << position
        position += 1 if isinstance(step, FixedRotation) else len(step)

    prefix: list[FixedRotation] = []
    kept: list[LieStep] = []
    earlier = _EarlierStrings(budget)
    position = in_prefix = in_kept = in_fixed = 0
    for step in steps:
        budget.check("Reading the generators")
        row, flag = rows[position], 1 << position
        if not isinstance(step, FixedRotation):
            if len(step) == 1 and not row & in_fixed:
                earlier.add(axes[position])
            kept.append(step)
            in_kept |= (flag << len(step)) - flag
            position += len(step)
            continue
        later, matches = row >> position, alone.get(step.axis, 0) >> position
        position += 1
        if matches & (later & -later) - 1:
            continue
        if not row & in_kept:
            if step.axis.x or row & in_prefix or not from_zero:
                prefix.append(step)
                in_prefix |= flag
        elif row & in_fixed or not earlier.can_generate(step.axis):
            kept.append(step)
            in_kept |= flag
            in_fixed |= flag
    return prefix, kept


class _EarlierStrings:
    """A growing set of generators, whose algebra is brought up to date only when that may help."""

    def __init__(self, budget: TimeBudget) -> None:
        self._budget = budget
        self._strings: dict[Pauli, None] = {}
        self._algebra = string_algebra([])
        self._classified = 0

    def add(self, pauli: Pauli) -> None:
        self._strings[pauli] = None

    def can_generate(self, pauli: Pauli) -> bool:
        if pauli in self._strings or pauli in self._algebra:
            return True
        if self._classified < len(self._strings):
            self._classified = len(self._strings)
            self._algebra = string_algebra(self._strings, self._budget)
        return pauli in self._algebra


def _conjugate(
    terms: Generator,
    rotations: Sequence[_Conjugation],
    budget: TimeBudget,
    exact: bool,
    most_terms: int,
) -> Generator:
    """Returns V† · terms · V, where V applies the rotations in order."""
    terms = dict(terms)
    for axis, cosine, sine in reversed(rotations):
        budget.check("Moving the fixed gates")
        moved = [(pauli, c) for pauli, c in terms.items() if axis.anticommutes(pauli)]
        touched = {pauli: coefficient.times(cosine) for pauli, coefficient in moved}
        for pauli, coefficient in moved:
            power, product = axis.times(pauli)
            share = coefficient.times(sine if power == 3 else sine.negated())
            touched[product] = share.plus(touched[product]) if product in touched else share
        for pauli, coefficient in touched.items():
            if abs(coefficient.value) > _NEGLIGIBLE or (exact and coefficient.residue):
                terms[pauli] = coefficient
            else:
                terms.pop(pauli, None)
        if len(terms) > most_terms:
            raise TooLargeError(
                "Moving the fixed non-Clifford gates to the end makes sums of more than "
                f"{_MOST_TERMS:,} Pauli strings. Use fewer of them, or give them parameters."
            )
    return terms

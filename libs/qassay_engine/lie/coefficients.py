"""Real numbers, each paired with its image modulo a prime.

Whether commutators are independent is decided on the images, with no tolerance. That needs the map
to respect every relation among the numbers, so a float is first recognized as the exact number that
it was rounded from: 0.1 + 0.2 as 3/10, and cos(π/4) as a sum of roots of unity.
"""

import math
import random
from fractions import Fraction
from typing import NamedTuple

from qassay_engine.pauli import Pauli

PRIME = 2_146_959_361

# This divides PRIME - 1, so the field has roots of unity of this order.
_STEPS_PER_TURN = 2**12 * 3**2 * 5 * 7
_STEP = pow(19, (PRIME - 1) // _STEPS_PER_TURN, PRIME)
_HALF = pow(2, -1, PRIME)
_HALF_OVER_I = pow(2 * pow(_STEP, _STEPS_PER_TURN // 4, PRIME), -1, PRIME)
# exp(i / 10^6) is transcendental, so any unit of large order can stand for it.
_MICRORADIAN = 987_654_321
_LARGEST_DENOMINATOR = 100_000
_LARGEST_ANGLE = 1000
_RATIO_TOLERANCE = 1e-14
_ANGLE_TOLERANCE = 1e-13


class Coefficient(NamedTuple):
    """A real number and its image."""

    value: float
    residue: int

    def times(self, other: "Coefficient") -> "Coefficient":
        return Coefficient(self.value * other.value, self.residue * other.residue % PRIME)

    def plus(self, other: "Coefficient") -> "Coefficient":
        return Coefficient(self.value + other.value, (self.residue + other.residue) % PRIME)

    def negated(self) -> "Coefficient":
        return Coefficient(-self.value, -self.residue % PRIME)


ONE = Coefficient(1.0, 1)

Generator = dict[Pauli, Coefficient]
"""A sum of strings, scaled so that its coefficients are at most about 1."""


class Recognizer:
    """Maps floats to coefficients.

    Attributes:
        exact: Whether every number so far was recognized. The others get random images, equal for
            numbers that are equal up to rounding; that can only overstate a dimension.
    """

    def __init__(self) -> None:
        self.exact = True

    def ratio(self, value: float) -> Coefficient:
        """Returns a number from -1 to 1, recognized if it is a fraction with a small denominator.

        Examples:
            >>> Recognizer().ratio(0.1 + 0.2).residue * 10 % PRIME
            3
        """
        if abs(value) == 1:
            return Coefficient(value, int(value) % PRIME)
        fraction = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
        if abs(float(fraction) - value) <= _RATIO_TOLERANCE * abs(value):
            residue = fraction.numerator * pow(fraction.denominator, -1, PRIME)
            return Coefficient(float(fraction), residue % PRIME)
        residue = self._unknown(abs(value))
        return Coefficient(value, residue if value > 0 else PRIME - residue)

    def cosine_and_sine(self, angle: float) -> tuple[Coefficient, Coefficient]:
        """Recognizes a simple fraction of a turn, or a multiple of π/4 plus a short decimal."""
        unit = _phase(angle)
        if unit is None:
            quarters = round(angle / (math.pi / 2))
            rest = angle - quarters * math.pi / 2
            unit = pow(self._unknown(abs(rest)), 1 if rest > 0 else -1, PRIME)
            unit *= pow(_STEP, quarters * _STEPS_PER_TURN // 4, PRIME)
        inverse = pow(unit, -1, PRIME)
        return (
            Coefficient(math.cos(angle), (unit + inverse) * _HALF % PRIME),
            Coefficient(math.sin(angle), (unit - inverse) * _HALF_OVER_I % PRIME),
        )

    def _unknown(self, value: float) -> int:
        self.exact = False
        return random.Random(f"{value:.10e}").randrange(2, PRIME - 1)


def _phase(angle: float) -> int | None:
    """Returns the image of exp(i angle), if the angle is recognized."""
    if abs(angle) > _LARGEST_ANGLE:
        return None
    tolerance = _ANGLE_TOLERANCE * max(1.0, abs(angle) / 10)
    steps = round(angle / math.tau * _STEPS_PER_TURN)
    if abs(angle - steps * math.tau / _STEPS_PER_TURN) < tolerance:
        return pow(_STEP, steps, PRIME)
    for eighths in range(-16, 17):
        rest = angle - eighths * math.pi / 4
        if abs(rest - round(rest * 1e6) / 1e6) < tolerance:
            turn = pow(_STEP, eighths * _STEPS_PER_TURN // 8, PRIME)
            return turn * pow(_MICRORADIAN, round(rest * 1e6), PRIME) % PRIME
    return None

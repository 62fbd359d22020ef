"""The shots that a device needs to resolve a typical derivative, by parameter shifts.

A weight that turns rotations at rates a_j has the derivative Σ a_j (C⁺_j − C⁻_j) / 2. With N shots
shared out in proportion to |a_j|, that estimate has the variance σ² (Σ|a_j|)² / N, where σ²/S is
the variance of a cost from S shots. Its standard error is half of g = √E[(∂C/∂θ)²] when
N = 4 σ² (Σ|a_j|)² / g².
"""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.draws import Init, Spread, draw_parameters
from qassay_engine.gradients.result import Estimate, GradientStatistics
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum

DEFINITION = (
    "The shots, over all shifted circuits and measurement settings, that bring the standard error "
    "of one parameter-shift derivative down to half its root mean square, for the median weight "
    "of those that move the cost. It assumes no device noise, that terms which commute qubit by "
    "qubit are measured together, and that each term reads as an independent fair coin, as it "
    "nearly does in a random state. worst_case holds for any state."
)

_SIGNAL_TO_NOISE = 2
_RATE_DRAWS = 64
# Trying only the latest settings keeps the time linear in the number of terms.
_RECENT_SETTINGS = 128


class ShotCounts(NamedTuple):
    """The count with its interval, the count for the noisiest state, and the settings used."""

    per_derivative: Estimate
    worst_case: float | None
    setting_count: int


def estimate_shots(
    statistics: GradientStatistics, cost: Cost, init: Init | Spread, seed: int
) -> ShotCounts | None:
    """Returns the shots for the median live weight, or None if none is known to move the cost."""
    live = [k for k, v in enumerate(statistics.variances) if v.high > statistics.rounding_floor]
    if not live or not cost.scale or statistics.number_kind == "approximate":
        return None
    settings = measurement_settings(cost.observable)
    # Shots are best shared among the settings in proportion to their deviations.
    deviation = math.fsum(math.hypot(*terms.values()) for terms in settings)
    worst = math.fsum(abs(c) for terms in settings for c in terms.values())
    needs = (_SIGNAL_TO_NOISE * deviation * _summed_rates(cost, init, seed)[live]) ** 2
    found = [statistics.variances[k] for k in live]

    def median(variances: list[float]) -> float:
        with np.errstate(all="ignore"):
            return float(np.median(needs / (variances + statistics.means[live] ** 2)))

    fewest = median([v.high if v.value is None else v.value for v in found])
    most = median([v.low if v.value is None else v.value for v in found])
    value = most if most <= 2 * fewest < math.inf else None
    return ShotCounts(
        Estimate(value, median([v.high for v in found]), median([v.low for v in found])),
        value and value * (worst / deviation) ** 2,
        len(settings),
    )


def measurement_settings(observable: PauliSum) -> list[PauliSum]:
    """Groups terms that agree on every qubit that they share, largest first.

    Examples:
        >>> from qassay_engine.observable import parse_observable
        >>> [len(terms) for terms in measurement_settings(parse_observable("preset:tfim", 4))]
        [3, 4]
    """
    bases: list[Pauli] = []
    settings: list[PauliSum] = []
    for pauli in sorted(observable.keys() - {IDENTITY}, key=lambda p: (-abs(observable[p]), p)):
        for k in range(max(len(bases) - _RECENT_SETTINGS, 0), len(bases)):
            x, z = bases[k]
            if not ((x ^ pauli.x) | (z ^ pauli.z)) & (x | z) & pauli.support:
                bases[k] = Pauli(x | pauli.x, z | pauli.z)
                settings[k][pauli] = observable[pauli]
                break
        else:
            bases.append(pauli)
            settings.append({pauli: observable[pauli]})
    return settings


def _summed_rates(cost: Cost, init: Init | Spread, seed: int) -> Floats:
    """Returns Σ|a_j| for each parameter. Where rates vary, it is the root mean square of that."""
    circuit = cost.lowered.circuit
    expressions = circuit.expressions
    rates = np.zeros(expressions.variable_count)
    for rotation in cost.cone:
        if rotation.angle.variable is not None:
            rates[rotation.angle.variable] += abs(rotation.angle.scale)
    if not rates[expressions.parameter_count :].any():
        return rates
    values = expressions.evaluate(draw_parameters(circuit, _RATE_DRAWS, init, seed))
    summed = expressions.pull_back(values, np.tile(rates, (_RATE_DRAWS, 1)), magnitudes=True)
    return np.asarray(np.sqrt(np.nanmean(summed**2, axis=0)))

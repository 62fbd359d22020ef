"""How fast each weight turns the circuit's rotations."""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost, Cost
from qassay_engine.draws import Init, Spread, draw_parameters
from qassay_engine.lowering import Rotation
from qassay_engine.noise.cones import rotations_in_cone

_RATE_DRAWS = 64


class Rates(NamedTuple):
    """For each weight, over the rotations in the light cone that it turns at rates a_j.

    Attributes:
        summed: Σ|a_j|. Where rates vary, it is the root mean square of that.
        counts: The number of those rotations.
        multiples: The greatest whole number that divides every a_j, or else 1.
    """

    summed: Floats
    counts: Floats
    multiples: Floats


def cone_of(cost: AnyCost) -> list[Rotation]:
    """Returns the rotations that may affect the cost."""
    return cost.cone if isinstance(cost, Cost) else rotations_in_cone(cost)


def weight_rates(cost: AnyCost, init: Init | Spread, seed: int) -> Rates:
    circuit = cost.circuit
    expressions = circuit.expressions
    summed = np.zeros(expressions.variable_count)
    counts = np.zeros(expressions.parameter_count)
    multiples = np.zeros(expressions.parameter_count, np.int64)
    for rotation in cone_of(cost):
        _, scale, variable = rotation.angle
        if variable is None:
            continue
        summed[variable] += abs(scale)
        is_whole = variable < expressions.parameter_count and scale % 1 == 0 and abs(scale) < 2**31
        for parameter in expressions.parameters_of(rotation.angle):
            counts[parameter] += 1
            multiples[parameter] = math.gcd(multiples[parameter], int(scale) if is_whole else 1)
    if summed[expressions.parameter_count :].any():
        values = expressions.evaluate(draw_parameters(circuit, _RATE_DRAWS, init, seed))
        chained = expressions.pull_back(values, np.tile(summed, (_RATE_DRAWS, 1)), magnitudes=True)
        summed = np.sqrt(np.nanmean(chained**2, axis=0))
    weights = slice(circuit.weight_count)
    return Rates(summed[weights], counts[weights], multiples[weights].clip(1).astype(float))

"""Random parameter values. Draw k is the same however many are made, on any backend."""

import math
from typing import Literal, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit

Init = Literal["uniform", "small"]

_INPUT_PURPOSE = 4


class Spread(NamedTuple):
    """Each weight is its value in `center`, or 0, plus a draw of its own.

    That is uniform within `bounds` if there are any, and else normal about 0.
    """

    bounds: tuple[float, float] | None = None
    deviation: float = 0.1
    center: Floats | None = None

    def describe(self) -> str:
        """Returns the distribution in words.

        Examples:
            >>> Spread((-math.pi, math.pi / 2)).describe()
            'uniform in [-π, π/2)'
        """
        if self.bounds:
            words = "uniform in [{}, {})".format(*map(_format_angle, self.bounds))
            return words if self.center is None else f"{words} about the given point"
        mean = "with mean 0 and" if self.center is None else "about the given point, with"
        return f"normal {mean} standard deviation {self.deviation:g}"


def spread_of(init: Init | Spread) -> Spread:
    """Returns what the name of an initialization stands for."""
    if isinstance(init, Spread):
        return init
    return Spread((0.0, 2 * math.pi) if init == "uniform" else None)


def draw_points(count: int, parameter_count: int, init: Init | Spread, seed: int) -> Floats:
    """Returns points[draw, parameter]."""
    bounds, deviation, center = spread_of(init)
    generator, shape = np.random.default_rng(seed), (count, parameter_count)
    if bounds:  # The numbers of `Generator.uniform`, in less time.
        points = generator.random(shape)
        points *= bounds[1] - bounds[0]
        if bounds[0]:
            points += bounds[0]
    else:
        points = generator.normal(0, deviation, shape)
    if center is not None:
        points += center
    return points


def draw_inputs(count: int, ranges: tuple[tuple[float, float], ...], seed: int) -> Floats:
    """Returns values[draw, input], each uniform in its range."""
    lows, highs = np.reshape(ranges, (-1, 2)).T
    return side_generator(seed, _INPUT_PURPOSE).uniform(lows, highs, (count, len(ranges)))


def draw_parameters(circuit: Circuit, count: int, init: Init | Spread, seed: int) -> Floats:
    """Returns points[draw, parameter]: the weights by `init`, then any data inputs."""
    weights = draw_points(count, circuit.weight_count, init, seed)
    if not circuit.input_ranges:
        return weights
    return np.hstack([weights, draw_inputs(count, circuit.input_ranges, seed)])


def side_generator(seed: int, *purpose: int) -> np.random.Generator:
    """Returns a generator that is independent of the points and of other purposes."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=purpose))


def _format_angle(radians: float) -> str:
    for divisor in (1, 2, 3, 4, 8):
        multiple = round(radians * divisor / math.pi)
        if 0 < abs(multiple) < 100 and abs(multiple * math.pi / divisor - radians) < 1e-12:
            count = {1: "", -1: "-"}.get(multiple, str(multiple))
            return f"{count}π/{divisor}" if divisor > 1 else f"{count}π"
    return f"{radians:.10g}"

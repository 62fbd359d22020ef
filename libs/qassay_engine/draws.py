"""Random parameter values. Draw k is the same however many are made, on any backend."""

from typing import Literal

import numpy as np

from qassay_engine.arrays import Floats

Init = Literal["uniform", "small"]

RANGES: dict[Init, str] = {
    "uniform": "uniform in [0, 2π)",
    "small": "normal with mean 0 and standard deviation 0.1",
}


def draw_points(count: int, parameter_count: int, init: Init, seed: int) -> Floats:
    """Returns points[draw, parameter]."""
    generator = np.random.default_rng(seed)
    if init == "small":
        return generator.normal(0.0, 0.1, (count, parameter_count))
    return generator.uniform(0.0, 2 * np.pi, (count, parameter_count))


def side_generator(seed: int, *purpose: int) -> np.random.Generator:
    """Returns a generator that is independent of the points and of other purposes."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=purpose))

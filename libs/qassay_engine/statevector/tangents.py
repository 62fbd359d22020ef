"""Computes each rotation's tangent, and the growth in the state's norm that it causes.

`sweeps` applies a rotation by its tangent, without the cosine, so it stretches the state.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Flags, Floats
from qassay_engine.compiling import inline, inner
from qassay_engine.statevector.vectors import (
    LANES,
    Vector,
    any_greater,
    load,
    splat,
    square_root,
    store,
)

_MAX_STRETCH = 1e120

# Whole multiples of the first two parts are exact up to the largest angle; adding and
# subtracting the rounder rounds to a whole number.
_PI_PARTS = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_LARGEST_ANGLE = 1e6
_ROUNDER = 1.5 * 2**52
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, -1, -1))
_COSINE_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))


@inline
def tangent(angle: Vector) -> Vector:
    """Returns the tangent of an angle within about 2e-16 of this one, and below 1e19 in size."""
    turns = angle * (1 / math.pi) + _ROUNDER - _ROUNDER
    for part in _PI_PARTS:
        angle = angle - turns * part
    half = angle * 0.5
    sin = cos = splat(0.0)
    for k in range(len(_SINE_SERIES)):
        sin = sin * (half * half) + _SINE_SERIES[k]
        cos = cos * (half * half) + _COSINE_SERIES[k]
    sin = sin * half
    return (sin + sin) * cos / ((cos - sin) * (cos + sin) + 1e-18)


@inner
def load_tangents(
    angles: NDArray[Any],
    lane_signs: Floats,
    values: Floats,
    start: int,
    batch: int,
    tangents: Floats,
) -> None:
    """Fills in each rotation's vector of tangents, for the batch of samples from `start` on."""
    for r in range(len(angles)):
        variable, scale, offset = angles[r].variable, angles[r].scale, angles[r].offset
        for lane in range(LANES):
            sample = np.uint64(min(start + (lane & batch - 1), len(values) - 1))
            angle = (
                offset + scale * values[sample, np.uint64(variable)] if variable >= 0 else offset
            )
            tangents[np.uint64(r * LANES + lane)] = angle
    for i in range(0, len(angles) * LANES, LANES):
        if any_greater(load(tangents, i) * load(tangents, i), splat(_LARGEST_ANGLE**2)):
            for k in range(i, i + LANES):
                if abs(tangents[k]) > _LARGEST_ANGLE:
                    tangents[k] = math.atan(math.tan(tangents[k]))
        store(tangents, i, tangent(load(tangents, i)) * load(lane_signs, i))


@inner
def track_stretch(
    sweeps: NDArray[Any],
    tangents: Floats,
    stretches: Floats,
    rescaled: Flags,
    rescales: Floats,
    backward: bool,
) -> Vector:
    """Fills in the stretches and rescales of one pass, and returns the factor that ends it.

    The stretch is divided out of the results, and out of the state before it can overflow.
    """
    one = stretch = splat(1.0)
    for step in range(len(sweeps)):
        index = len(sweeps) - 1 - step if backward else step
        first, second = sweeps[index].first, sweeps[index].second
        if sweeps[index].end_control:
            rescaled[index] = False
            store(stretches, first * LANES, stretch)
            continue
        rescaled[index] = any_greater(stretch, splat(_MAX_STRETCH))
        if rescaled[index]:
            store(rescales, index * LANES, one / square_root(stretch))
            stretch = one
        for rotation in (second, first) if backward else (first, second):
            if rotation >= 0:
                store(stretches, rotation * LANES, stretch)
                t = load(tangents, rotation * LANES)
                stretch = stretch * (one + t * t)
    return one / square_root(stretch)

"""The innermost loops, which apply a `CpuPlan`'s rotations.

A rotation is applied as (a, b) -> (a - t·b, b + t·a) with t = tan(angle / 2), which takes one
fused multiply-add for each entry and stretches the state by a known factor. A controlled
rotation is given t = tan(angle / 4), and uses the true sine and cosine.
"""

from typing import Any

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inline
from qassay_engine.statevector.plan import Steps
from qassay_engine.statevector.vectors import (
    LANES,
    Vector,
    add_to,
    load,
    lowest_bit,
    parity,
    parity_sign,
    splat,
    store,
)


@inline
def _rotate(a: Vector, b: Vector, t: Vector) -> tuple[Vector, Vector]:
    return a - t * b, b + t * a


@inline
def _unrotate(a: Vector, b: Vector, t: Vector) -> tuple[Vector, Vector]:
    return a + t * b, b - t * a


@inline
def sweep_forward(sweep: Any, steps: Steps, tangents: Floats, base: int, block: Floats) -> None:
    """Applies one or two rotations to the block of the state at `base`."""
    x1, x2, count, row = sweep.first_x, sweep.second_x, sweep.count, sweep.first_step
    t1 = load(tangents, sweep.first * LANES) * parity_sign(base & sweep.first_z)
    u = 0
    if sweep.second < 0:
        for step in range(1, count + 1):
            a, b = _rotate(load(block, u), load(block, u ^ x1), t1)
            store(block, u, a)
            store(block, u ^ x1, b)
            u ^= steps[row + lowest_bit(step)]
        return
    t2 = load(tangents, sweep.second * LANES) * parity_sign(base & sweep.second_z)
    t1_far = t1 * sweep.first_flip
    for _ in range(2 if sweep.restart else 1):
        t2_far = t2 * sweep.second_flip
        for step in range(1, count + 1):
            a, b = _rotate(load(block, u), load(block, u ^ x1), t1)
            c, d = _rotate(load(block, u ^ x2), load(block, u ^ x1 ^ x2), t1_far)
            a, c = _rotate(a, c, t2)
            b, d = _rotate(b, d, t2_far)
            store(block, u, a)
            store(block, u ^ x1, b)
            store(block, u ^ x2, c)
            store(block, u ^ x1 ^ x2, d)
            u ^= steps[row + lowest_bit(step)]
        u, t2 = sweep.restart, t2 * -1.0


@inline
def sweep_backward(
    sweep: Any,
    steps: Steps,
    tangents: Floats,
    base: int,
    block: Floats,
    dual: Floats,
    derivatives: Floats,
) -> None:
    """Adds up each rotation's derivative, and undoes it on the state and on its adjoint."""
    x1, x2, count, row = sweep.first_x, sweep.second_x, sweep.count, sweep.first_step
    sign1 = parity_sign(base & sweep.first_z)
    t1 = load(tangents, sweep.first * LANES) * sign1
    u = 0
    near1 = far1 = splat(0.0)
    if sweep.second < 0:
        for step in range(1, count + 1):
            a, b, p, q = load(block, u), load(block, u ^ x1), load(dual, u), load(dual, u ^ x1)
            near1, far1 = near1 + q * a, far1 + p * b
            a, b = _unrotate(a, b, t1)
            p, q = _unrotate(p, q, t1)
            store(block, u, a)
            store(block, u ^ x1, b)
            store(dual, u, p)
            store(dual, u ^ x1, q)
            u ^= steps[row + lowest_bit(step)]
        add_to(derivatives, sweep.first * LANES, (near1 - far1) * sign1)
        return
    sign2 = parity_sign(base & sweep.second_z)
    t1_far = t1 * sweep.first_flip
    for _ in range(2 if sweep.restart else 1):
        t2 = load(tangents, sweep.second * LANES) * sign2
        t2_far = t2 * sweep.second_flip
        near2 = far2 = splat(0.0)
        for step in range(1, count + 1):
            a, c, p, r = load(block, u), load(block, u ^ x2), load(dual, u), load(dual, u ^ x2)
            near2 = near2 + r * a - p * c
            a, c = _unrotate(a, c, t2)
            p, r = _unrotate(p, r, t2)
            v = u ^ x1
            b, d, q, s = load(block, v), load(block, v ^ x2), load(dual, v), load(dual, v ^ x2)
            far2 = far2 + s * b - q * d
            b, d = _unrotate(b, d, t2_far)
            q, s = _unrotate(q, s, t2_far)
            near1 = near1 + q * a - p * b
            a, b = _unrotate(a, b, t1)
            p, q = _unrotate(p, q, t1)
            store(block, u, a)
            store(block, v, b)
            store(dual, u, p)
            store(dual, v, q)
            far1 = far1 + s * c - r * d
            c, d = _unrotate(c, d, t1_far)
            r, s = _unrotate(r, s, t1_far)
            store(block, u ^ x2, c)
            store(block, v ^ x2, d)
            store(dual, u ^ x2, r)
            store(dual, v ^ x2, s)
            u ^= steps[row + lowest_bit(step)]
        add_to(derivatives, sweep.second * LANES, (near2 + far2 * sweep.second_flip) * sign2)
        u, sign2 = sweep.restart, -sign2
    add_to(derivatives, sweep.first * LANES, (near1 + far1 * sweep.first_flip) * sign1)


@inline
def first_pair(sweep: Any, controls: Integers, base: int) -> int:
    """Returns a place in the block at which a sweep's controls hold, or -1 if there is none."""
    u = 0
    for k in range(sweep.first_control, sweep.end_control):
        if parity(base & controls[k, 0]) ^ parity(u & controls[k, 2]) != controls[k, 1]:
            if not controls[k, 3]:
                return -1
            u ^= controls[k, 3]
    return u


@inline
def sweep_controlled(
    sweep: Any,
    steps: Steps,
    controls: Integers,
    tangents: Floats,
    base: int,
    block: Floats,
    dual: Floats,
    derivatives: Floats,
    backward: bool,
) -> None:
    """Does as `sweep_forward` or `sweep_backward` does, for a controlled rotation."""
    u = first_pair(sweep, controls, base)
    if u < 0:
        return
    x, row, sign = sweep.first_x, sweep.first_step, parity_sign(base & sweep.first_z)
    t, one = load(tangents, sweep.first * LANES) * sign, splat(1.0)
    scale = one / (one + t * t)
    cos, sin = (one - t * t) * scale, (t + t) * scale
    if not backward:
        for step in range(1, sweep.count + 1):
            a, b = load(block, u), load(block, u ^ x)
            store(block, u, cos * a - sin * b)
            store(block, u ^ x, cos * b + sin * a)
            u ^= steps[row + lowest_bit(step)]
        return
    near = far = splat(0.0)
    for step in range(1, sweep.count + 1):
        a, b, p, q = load(block, u), load(block, u ^ x), load(dual, u), load(dual, u ^ x)
        near, far = near + q * a, far + p * b
        store(block, u, cos * a + sin * b)
        store(block, u ^ x, cos * b - sin * a)
        store(dual, u, cos * p + sin * q)
        store(dual, u ^ x, cos * q - sin * p)
        u ^= steps[row + lowest_bit(step)]
    add_to(derivatives, sweep.first * LANES, (near - far) * sign)

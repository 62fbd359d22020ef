"""The compiled loops that follow a `Plan`. They allocate nothing and release the GIL.

A rotation is applied as (a, b) -> (a - t·b, b + t·a) with t = tan(angle / 2), which takes one
fused multiply-add for each entry and stretches the state by a known factor. That factor is
divided out of the results, and out of the state before it can overflow. A controlled rotation
is given t = tan(angle / 4), and uses the true sine and cosine.

They share one file because numba's cache misses edits to callees elsewhere.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import njit

from qassay_engine.arrays import Flags, Floats, Integers
from qassay_engine.statevector.plan import Plan
from qassay_engine.statevector.vectors import (
    LANES,
    any_greater,
    load,
    lowest_bit,
    parity,
    splat,
    square_root,
    store,
)

CHUNK = 64
"""An observable's coefficients are tabulated for this many entries at a time."""

_MAX_STRETCH = 1e120

# Whole multiples of the first two parts are exact up to the largest angle; adding and
# subtracting the rounder rounds to a whole number.
_PI_PARTS = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_LARGEST_ANGLE = 1e6
_ROUNDER = 1.5 * 2**52
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, -1, -1))
_COSINE_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Vector = Any

# numba compiles a function again for each Python literal passed to it, but not for these.
_ZERO: Any = np.int64(0)
_FORWARD: Any = np.bool_(False)
_BACKWARD: Any = np.bool_(True)


def _compiler(**options: bool) -> Callable[[_Function], _Function]:
    common = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return njit(**common, **options)  # type: ignore[no-any-return]


_entry = _compiler(nogil=True, cache=True)
_inner = _compiler(no_cpython_wrapper=True)
_inline = _compiler(no_cpython_wrapper=True, forceinline=True)


class Workspace(NamedTuple):
    """One thread's memory. Arrays by rotation or by sweep hold a vector for each."""

    state: Floats
    adjoint: Floats
    state_block: Floats
    adjoint_block: Floats
    tangents: Floats
    derivatives: Floats
    stretches: Floats  # The state's squared norm on reaching each rotation.
    rescaled: Flags
    rescales: Floats
    table: Floats


class Terms(NamedTuple):
    """The symmetric matrices coefficient · X^x Z^z, sorted by x if they are to be summed."""

    x: Integers
    z: Integers
    coefficients: Floats
    signs: Floats  # signs[z * CHUNK + u] = (-1)^(z & u)


@_inline
def _sign(mask: int) -> float:
    return float(1 - 2 * parity(mask))


@_inline
def _batch(plan: Plan) -> int:
    """Returns how many samples a state holds. Entry u of each is at u * batch + sample."""
    return 1 if plan.wide else LANES


@_inline
def _tangent(angle: _Vector) -> _Vector:
    """Returns the tangent of an angle within about 2e-16 of this one, and below 1e19 in size."""
    turns = angle * splat(1 / math.pi) + splat(_ROUNDER) - splat(_ROUNDER)
    for part in _PI_PARTS:
        angle = angle - turns * splat(part)
    half = angle * splat(0.5)
    sin = cos = splat(0.0)
    for k in range(len(_SINE_SERIES)):
        sin = sin * (half * half) + splat(_SINE_SERIES[k])
        cos = cos * (half * half) + splat(_COSINE_SERIES[k])
    sin = sin * half
    return (sin + sin) * cos / ((cos - sin) * (cos + sin) + splat(1e-18))


@_inline
def _turn(a: _Vector, b: _Vector, t: _Vector) -> tuple[_Vector, _Vector]:
    return a - t * b, b + t * a


@_inline
def _unturn(a: _Vector, b: _Vector, t: _Vector) -> tuple[_Vector, _Vector]:
    return a + t * b, b - t * a


@_inline
def _add(array: Floats, index: int, value: _Vector) -> None:
    store(array, index * LANES, load(array, index * LANES) + value)


@_inline
def _sweep_forward(plan: Plan, work: Workspace, index: int, base: int) -> None:
    sweep, block = plan.sweeps[index], work.state_block
    x1, x2, count = sweep.first_x, sweep.second_x, sweep.count
    t1 = load(work.tangents, sweep.first * LANES) * splat(_sign(base & sweep.first_z))
    u = 0
    if sweep.second < 0:
        for step in range(1, count + 1):
            a, b = _turn(load(block, u), load(block, u ^ x1), t1)
            store(block, u, a)
            store(block, u ^ x1, b)
            u ^= plan.steps[index, lowest_bit(step)]
        return
    t2 = load(work.tangents, sweep.second * LANES) * splat(_sign(base & sweep.second_z))
    t1_far = t1 * splat(sweep.first_flip)
    for _ in range(2 if sweep.restart else 1):
        t2_far = t2 * splat(sweep.second_flip)
        for step in range(1, count + 1):
            a, b = _turn(load(block, u), load(block, u ^ x1), t1)
            c, d = _turn(load(block, u ^ x2), load(block, u ^ x1 ^ x2), t1_far)
            a, c = _turn(a, c, t2)
            b, d = _turn(b, d, t2_far)
            store(block, u, a)
            store(block, u ^ x1, b)
            store(block, u ^ x2, c)
            store(block, u ^ x1 ^ x2, d)
            u ^= plan.steps[index, lowest_bit(step)]
        u, t2 = sweep.restart, t2 * splat(-1.0)


@_inline
def _sweep_backward(plan: Plan, work: Workspace, index: int, base: int) -> None:
    """Adds up each rotation's derivative, and undoes it on the state and on its adjoint."""
    sweep, block, dual = plan.sweeps[index], work.state_block, work.adjoint_block
    x1, x2, count = sweep.first_x, sweep.second_x, sweep.count
    sign1 = splat(_sign(base & sweep.first_z))
    t1 = load(work.tangents, sweep.first * LANES) * sign1
    u = 0
    near1 = far1 = splat(0.0)
    if sweep.second < 0:
        for step in range(1, count + 1):
            a, b, p, q = load(block, u), load(block, u ^ x1), load(dual, u), load(dual, u ^ x1)
            near1, far1 = near1 + q * a, far1 + p * b
            a, b = _unturn(a, b, t1)
            p, q = _unturn(p, q, t1)
            store(block, u, a)
            store(block, u ^ x1, b)
            store(dual, u, p)
            store(dual, u ^ x1, q)
            u ^= plan.steps[index, lowest_bit(step)]
        _add(work.derivatives, sweep.first, (near1 - far1) * sign1)
        return
    sign2 = _sign(base & sweep.second_z)
    t1_far = t1 * splat(sweep.first_flip)
    for _ in range(2 if sweep.restart else 1):
        t2 = load(work.tangents, sweep.second * LANES) * splat(sign2)
        t2_far = t2 * splat(sweep.second_flip)
        near2 = far2 = splat(0.0)
        for step in range(1, count + 1):
            a, c, p, r = load(block, u), load(block, u ^ x2), load(dual, u), load(dual, u ^ x2)
            near2 = near2 + r * a - p * c
            a, c = _unturn(a, c, t2)
            p, r = _unturn(p, r, t2)
            v = u ^ x1
            b, d, q, s = load(block, v), load(block, v ^ x2), load(dual, v), load(dual, v ^ x2)
            far2 = far2 + s * b - q * d
            b, d = _unturn(b, d, t2_far)
            q, s = _unturn(q, s, t2_far)
            near1 = near1 + q * a - p * b
            a, b = _unturn(a, b, t1)
            p, q = _unturn(p, q, t1)
            store(block, u, a)
            store(block, v, b)
            store(dual, u, p)
            store(dual, v, q)
            far1 = far1 + s * c - r * d
            c, d = _unturn(c, d, t1_far)
            r, s = _unturn(r, s, t1_far)
            store(block, u ^ x2, c)
            store(block, v ^ x2, d)
            store(dual, u ^ x2, r)
            store(dual, v ^ x2, s)
            u ^= plan.steps[index, lowest_bit(step)]
        _add(
            work.derivatives, sweep.second, (near2 + far2 * splat(sweep.second_flip)) * splat(sign2)
        )
        u, sign2 = sweep.restart, -sign2
    _add(work.derivatives, sweep.first, (near1 + far1 * splat(sweep.first_flip)) * sign1)


@_inner
def _controlled(plan: Plan, work: Workspace, index: int, state: Floats, backward: bool) -> None:
    stage, batch, adjoint = plan.stages[index], _batch(plan), work.adjoint
    sweep = plan.sweeps[stage.first_sweep]
    for u in range(stage.block_size):
        idle = parity(u & sweep.first_z)
        control = stage.first_control
        while not idle and control < stage.end_control:
            idle = parity(u & plan.controls[control, 0]) ^ plan.controls[control, 1]
            control += 1
        for lane in range(0 if idle else batch):
            i, j, slot = u * batch + lane, (u ^ sweep.first_x) * batch + lane, sweep.first * LANES
            t, a, b = work.tangents[slot + lane], state[i], state[j]
            cos, sin = (1 - t * t) / (1 + t * t), (-2 if backward else 2) * t / (1 + t * t)
            state[i], state[j] = cos * a - sin * b, cos * b + sin * a
            if backward:
                p, q = adjoint[i], adjoint[j]
                work.derivatives[slot + lane] += q * a - p * b
                adjoint[i], adjoint[j] = cos * p - sin * q, cos * q + sin * p


@_inline
def _gather(plan: Plan, index: int, base: int, state: Floats, block: Floats) -> None:
    size = plan.stages[index].block_size
    if plan.wide:
        for i in range(size):
            u = base ^ plan.block_offsets[index, i]
            for lane in range(LANES):
                block[i * LANES + lane] = state[np.uint64(u ^ plan.lane_offsets[index, lane])]
    else:
        for i in range(size):
            store(block, i * LANES, load(state, (base ^ plan.block_offsets[index, i]) * LANES))


@_inline
def _scatter(plan: Plan, index: int, base: int, state: Floats, block: Floats) -> None:
    size = plan.stages[index].block_size
    if plan.wide:
        for i in range(size):
            u = base ^ plan.block_offsets[index, i]
            for lane in range(LANES):
                state[np.uint64(u ^ plan.lane_offsets[index, lane])] = block[i * LANES + lane]
    else:
        for i in range(size):
            store(state, (base ^ plan.block_offsets[index, i]) * LANES, load(block, i * LANES))


@_inline
def _multiply(array: Floats, length: int, factor: _Vector) -> None:
    for i in range(0, length, LANES):
        store(array, i, load(array, i) * factor)


@_inner
def _track_stretch(plan: Plan, work: Workspace, backward: bool) -> _Vector:
    """Fills in the stretches and rescales of one pass, and returns the factor that ends it."""
    one = stretch = splat(1.0)
    for step in range(len(plan.stages)):
        stage = plan.stages[len(plan.stages) - 1 - step if backward else step]
        for offset in range(stage.end_sweep - stage.first_sweep):
            index = stage.end_sweep - 1 - offset if backward else stage.first_sweep + offset
            first, second = plan.sweeps[index].first, plan.sweeps[index].second
            if stage.controlled:
                store(work.stretches, first * LANES, stretch)
                continue
            work.rescaled[index] = any_greater(stretch, splat(_MAX_STRETCH))
            if work.rescaled[index]:
                store(work.rescales, index * LANES, one / square_root(stretch))
                stretch = one
            for rotation in (second, first) if backward else (first, second):
                if rotation >= 0:
                    store(work.stretches, rotation * LANES, stretch)
                    t = load(work.tangents, rotation * LANES)
                    stretch = stretch * (one + t * t)
    return one / square_root(stretch)


@_inner
def _load_tangents(plan: Plan, work: Workspace, values: Floats, start: int) -> None:
    for lane in range(LANES):
        sample = min(start + lane % _batch(plan), len(values) - 1)
        for r in range(len(plan.variables)):
            angle = plan.offsets[r]
            if plan.variables[r] >= 0:
                angle += plan.scales[r] * values[sample, np.uint64(plan.variables[r])]
            if abs(angle) > _LARGEST_ANGLE:
                angle = np.arctan(np.tan(angle))
            work.tangents[r * LANES + lane] = angle
    for i in range(0, len(plan.variables) * LANES, LANES):
        store(work.tangents, i, _tangent(load(work.tangents, i)) * load(plan.lane_signs, i))


@_inner
def _forward(plan: Plan, work: Workspace, values: Floats, start: int, state: Floats) -> None:
    """Leaves in `state` the normalized states of the batch of samples from `start` on."""
    batch = _batch(plan)
    _load_tangents(plan, work, values, start)
    for i in range(0, plan.size * batch, LANES):
        store(state, i, splat(0.0))
    for u in range(len(plan.initial)):
        for lane in range(batch):
            state[u * batch + lane] = plan.initial[u]
    normalizer = _track_stretch(plan, work, _FORWARD)
    for index in range(len(plan.stages)):
        stage = plan.stages[index]
        if stage.controlled:
            _controlled(plan, work, index, state, _FORWARD)
            continue
        base = _ZERO
        while True:
            _gather(plan, index, base, state, work.state_block)
            for sweep in range(stage.first_sweep, stage.end_sweep):
                if work.rescaled[sweep]:
                    factor = load(work.rescales, sweep * LANES)
                    _multiply(work.state_block, stage.block_size * LANES, factor)
                _sweep_forward(plan, work, sweep, base)
            _scatter(plan, index, base, state, work.state_block)
            base = (base - stage.bases) & stage.bases
            if base == 0:
                break
    _multiply(state, plan.size * batch, normalizer)


@_inner
def _backward(plan: Plan, work: Workspace) -> None:
    _track_stretch(plan, work, _BACKWARD)
    for i in range(len(work.derivatives)):
        work.derivatives[i] = 0.0
    for index in range(len(plan.stages) - 1, -1, -1):
        stage = plan.stages[index]
        if stage.controlled:
            _controlled(plan, work, index, work.state, _BACKWARD)
            continue
        base = _ZERO
        while True:
            _gather(plan, index, base, work.state, work.state_block)
            _gather(plan, index, base, work.adjoint, work.adjoint_block)
            for sweep in range(stage.end_sweep - 1, stage.first_sweep - 1, -1):
                if work.rescaled[sweep]:
                    factor = load(work.rescales, sweep * LANES)
                    _multiply(work.state_block, stage.block_size * LANES, factor)
                    _multiply(work.adjoint_block, stage.block_size * LANES, factor)
                _sweep_backward(plan, work, sweep, base)
            _scatter(plan, index, base, work.state, work.state_block)
            _scatter(plan, index, base, work.adjoint, work.adjoint_block)
            base = (base - stage.bases) & stage.bases
            if base == 0:
                break


@_inner
def _apply_terms(plan: Plan, work: Workspace, terms: Terms) -> None:
    """Sets the adjoint to the sum of the terms applied to the state."""
    chunk, table, batch = min(CHUNK, plan.size), work.table, _batch(plan)
    for start in range(0, plan.size, chunk):
        for i in range(start * batch, (start + chunk) * batch, LANES):
            store(work.adjoint, i, splat(0.0))
        for k in range(len(terms.x)):
            x, z = terms.x[k], terms.z[k]
            weight = splat(terms.coefficients[k] * _sign(start & z))
            kept = splat(1.0 if k > 0 and terms.x[k - 1] == x else 0.0)
            row = (z & (CHUNK - 1)) * CHUNK
            for i in range(0, chunk, LANES):
                store(table, i, load(table, i) * kept + load(terms.signs, row + i) * weight)
            if k + 1 < len(terms.x) and terms.x[k + 1] == x:
                continue
            for i in range(chunk):
                u = start + i
                if plan.wide:
                    work.adjoint[np.uint64(u)] += table[i] * work.state[np.uint64(u ^ x)]
                else:
                    _add(work.adjoint, u, splat(table[i]) * load(work.state, (u ^ x) * LANES))


@_inner
def _product(
    plan: Plan, work: Workspace, bra: Floats, x: int, z: int, out: Floats, start: int, column: int
) -> None:
    """Sets out[sample, column] to ⟨bra| X^x Z^z |state⟩ for the batch from `start` on."""
    if plan.wide:
        total = 0.0
        for u in range(plan.size):
            total += bra[np.uint64(u ^ x)] * _sign(u & z) * work.state[u]
        out[start, column] = total
        return
    even = odd = splat(0.0)
    for u in range(0, plan.size, 2):
        sign = splat(_sign(u & z))
        even = even + load(bra, (u ^ x) * LANES) * sign * load(work.state, u * LANES)
        odd = odd + load(bra, (u ^ x ^ 1) * LANES) * sign * load(work.state, (u + 1) * LANES)
    store(work.table, 0, even + odd * splat(_sign(z & 1)))
    for lane in range(min(LANES, len(out) - start)):
        out[start + lane, column] = work.table[lane]


@_entry
def costs_and_derivatives(
    plan: Plan, work: Workspace, terms: Terms, values: Floats, costs: Floats, derivatives: Floats
) -> None:
    """Sets costs[sample, 0], and adds to derivatives[sample, variable] unless that is empty."""
    batch = _batch(plan)
    for start in range(0, len(values), batch):
        _forward(plan, work, values, start, work.state)
        _apply_terms(plan, work, terms)
        _product(plan, work, work.adjoint, _ZERO, _ZERO, costs, start, _ZERO)
        if derivatives.size == 0:
            continue
        _backward(plan, work)
        for r in range(len(plan.variables)):
            if plan.variables[r] < 0:
                continue
            weight = load(plan.lane_signs, r * LANES) * splat(plan.rates[r])
            found = load(work.derivatives, r * LANES) / load(work.stretches, r * LANES)
            store(work.table, 0, weight * found)
            for lane in range(LANES):
                sample = start + lane % batch
                if sample < len(values):
                    derivatives[sample, np.uint64(plan.variables[r])] += work.table[lane]


@_entry
def matrix_elements(
    plan: Plan, work: Workspace, terms: Terms, bras: Floats, kets: Floats, out: Floats
) -> None:
    """Sets out[sample, k] to ⟨bra| X^x Z^z |ket⟩ for term k. With no `bras`, they are the kets."""
    bra = work.adjoint if len(bras) else work.state
    for start in range(0, len(kets), _batch(plan)):
        if len(bras):
            _forward(plan, work, bras, start, bra)
        _forward(plan, work, kets, start, work.state)
        for k in range(len(terms.x)):
            _product(plan, work, bra, terms.x[k], terms.z[k], out, start, k)

"""The compiled entry points that evaluate a planned circuit at values[sample, variable]."""

from typing import Any

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import kernel
from qassay_engine.statevector.passes import backward, forward
from qassay_engine.statevector.plan import CpuPlan
from qassay_engine.statevector.terms import Terms, apply_terms, matrix_element, subtract_projections
from qassay_engine.statevector.vectors import LANES, load, splat, store
from qassay_engine.statevector.workspace import Workspace

NO_TARGETS = np.zeros((0, 0))

_ZERO: Any = np.int64(0)  # A literal would compile the callee a second time.


@kernel
def costs_and_derivatives(
    plan: CpuPlan,
    work: Workspace,
    terms: Terms,
    targets: Floats,
    values: Floats,
    costs: Floats,
    derivatives: Floats,
) -> None:
    """Sets costs[sample, 0], and adds to derivatives[sample, variable] unless that is empty.

    The cost is the terms' expectation, less the squared overlap with each row of `targets`.
    """
    size, batch, angles, lane_signs = plan.size, plan.batch, plan.angles, plan.lane_signs
    state, adjoint, _, _, _, slopes, stretches, _, _, table = work
    for start in range(0, len(values), batch):
        count = min(batch, len(values) - start)
        forward(plan, work, values, start, state)
        apply_terms(terms, _ZERO, len(terms.x), size, batch, state, adjoint, table)
        subtract_projections(targets, size, batch, state, adjoint)
        matrix_element(adjoint, _ZERO, _ZERO, state, size, batch, table)
        for lane in range(count):
            costs[start + lane, 0] = table[lane]
        if derivatives.size == 0:
            continue
        backward(plan, work)
        for r in range(len(angles)):
            variable = angles[r].variable
            if variable < 0:
                continue
            weight = load(lane_signs, r * LANES) * angles[r].rate
            store(table, 0, weight * (load(slopes, r * LANES) / load(stretches, r * LANES)))
            for lane in range(LANES if batch == 1 else count):
                sample = start + (lane & batch - 1)
                derivatives[np.uint64(sample), np.uint64(variable)] += table[lane]


@kernel
def matrix_elements(
    plan: CpuPlan, work: Workspace, terms: Terms, bras: Floats, kets: Floats, out: Floats
) -> None:
    """Sets out[sample, k] to ⟨bra| X^x Z^z |ket⟩ for term k. With no `bras`, they are the kets."""
    size, batch, ket, table = plan.size, plan.batch, work.state, work.table
    bra = work.adjoint if len(bras) else ket
    for start in range(0, len(kets), batch):
        if len(bras):
            forward(plan, work, bras, start, bra)
        forward(plan, work, kets, start, ket)
        for k in range(len(terms.x)):
            matrix_element(bra, terms.x[k], terms.z[k], ket, size, batch, table)
            for lane in range(min(batch, len(kets) - start)):
                out[start + lane, k] = table[lane]


@kernel
def variances(
    terms: Terms, ends: Integers, size: int, batch: int, work: Workspace, out: Floats
) -> None:
    """Sets out[sample, k] to the variance of sum k, in the states that `work` was left with."""
    state, image, table = work.state, work.adjoint, work.table
    first = _ZERO
    for k in range(len(ends)):
        apply_terms(terms, first, ends[k], size, batch, state, image, table)
        matrix_element(image, _ZERO, _ZERO, state, size, batch, table)
        # Taking the mean out first keeps a large constant part from swamping the variance.
        means = splat(table[0]) if batch == 1 else load(table, 0)
        for i in range(0, size * batch, LANES):
            store(image, i, load(image, i) - load(state, i) * means)
        matrix_element(image, _ZERO, _ZERO, image, size, batch, table)
        for lane in range(len(out)):
            out[lane, k] = table[lane]
        first = ends[k]

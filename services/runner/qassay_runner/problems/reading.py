"""Reads an objective as a problem, and checks that against the script's own function."""

import contextlib
import functools
import math
import time
from dataclasses import replace
from typing import Any

from qassay_engine.arrays import Floats
from qassay_engine.errors import QassayError
from qassay_engine.observable import format_observable, merge_terms
from qassay_engine.pauli import IDENTITY
from qassay_runner.problems.angles import WeightedCircuit, in_weights
from qassay_runner.problems.checks import (
    CHECKED_APART,
    EQUALS_OWN,
    SIGMAS,
    add_premises,
    simulator_for,
)
from qassay_runner.problems.costs import CostSearch, LinearCost
from qassay_runner.problems.losses.reading import LossReading
from qassay_runner.problems.probing import Prober
from qassay_runner.problems.problem import NotAMean, ScriptProblem, unreadable

_SECOND_CHECK_SECONDS = 0.2
_LOSS = "minimizes a loss"


def read_objective(prober: Prober) -> tuple[ScriptProblem, str]:
    """Returns the problem, and why its cost is not the mean of one observable if it is not.

    Its circuit is then the last one that it evaluates, and it may have a reading `as_loss`.

    Raises:
        QassayError: The circuit cannot be read either.
    """
    try:
        cost = CostSearch(prober).run()
    except Exception as error:
        return _read_other(prober, error)
    weighted = _weighted(prober, cost.main, keep_unused=True)
    problem = _problem(prober, weighted, cost.main)
    try:
        text = format_observable(merge_terms(cost.terms.items()))
        problem.check = _check(prober, weighted, cost)
    except QassayError as error:
        return problem, reason_for(error)
    problem.cost = text
    if cost.caveat:
        problem.premises.append(cost.caveat)
    return problem, ""


def _read_other(prober: Prober, error: Exception) -> tuple[ScriptProblem, str]:
    """Returns what `read_objective` does, for a cost that is not the mean of one observable."""
    reason, loss = reason_for(error), None
    if isinstance(error, NotAMean):
        try:
            reason, loss = _LOSS, LossReading(prober)
        except Exception as failure:
            reason = reason_for(failure)
    try:
        weighted = _weighted(prober, len(prober.evaluations) - 1, keep_unused=False)
    except Exception:
        if not loss:
            raise unreadable(reason) from None
        return replace(loss.problem(), loss=None, data=None, premises=[], as_loss=loss), reason
    return replace(_problem(prober, weighted, -1), as_loss=loss), reason


def reason_for(error: Exception) -> str:
    """Returns why a cost cannot be read, as words to follow `The script`."""
    if isinstance(error, MemoryError):
        raise error
    if isinstance(error, QassayError) and error.code == "unsupported_cost":
        return error.message
    detail = error.message if isinstance(error, QassayError) else f"{type(error).__name__}: {error}"
    return f"has a cost that cannot be followed ({detail.removesuffix('.'):.300})"


def _problem(prober: Prober, weighted: WeightedCircuit, index: int) -> ScriptProblem:
    evaluation = prober.evaluations[index]
    names = weighted.reading.circuit.parameters
    problem = ScriptProblem(
        evaluation.framework,
        weighted.reading,
        inputs=dict(weighted.data),
        start=[prober.objective.start[weighted.places[n]] for n in names if n in weighted.places],
    )
    add_premises(prober, evaluation, problem)
    return problem


def _weighted(prober: Prober, index: int, *, keep_unused: bool) -> WeightedCircuit:
    """Reads one evaluation's circuit from its numbers or, for a function, by tracing it."""
    first = prober.evaluations[index]
    named = first.named_values()
    fit = functools.partial(in_weights, prober, named=named, keep_unused=keep_unused)

    def evaluation_at(point: Floats) -> Any:
        return first if point is prober.point else prober.evaluation_at(index, point)

    def bound_at(point: Floats) -> Any:
        return evaluation_at(point).bound()

    if not first.traced:
        return fit(bound_at)
    elsewhere = prober.evaluation_at(index, prober.wide_point()).named_values()
    moving = {name for name, value in named.items() if elsewhere.get(name) != value}

    def traced_at(point: Floats) -> Any:
        return evaluation_at(point).traced(moving)

    # Data that is marked as trainable stays a parameter, so that a request can still name it.
    if first.marked_values() - moving:
        with contextlib.suppress(QassayError):
            return fit(traced_at)
    try:
        return fit(bound_at)
    except QassayError as error:
        if error.code != "unsupported_cost" or not moving:
            raise
    return fit(traced_at)


def _check(prober: Prober, weighted: WeightedCircuit, cost: LinearCost) -> str:
    """Says how the reading was checked.

    Raises:
        QassayError: `unsupported_cost` if it is not the script's function.
    """
    if cost.caveat or not (found := simulator_for(prober, weighted.reading, cost.terms)):
        return CHECKED_APART
    simulator, is_mixed = found
    spread = cost.spread + (cost.mixed_spread if is_mixed else 0.0)
    size = math.fsum(map(abs, cost.terms.values()))
    tolerance = SIGMAS * spread + max(1e-8, 200 * prober.precision) * size
    began, is_close = time.monotonic(), True
    for _ in range(2):
        point = prober.wide_point()
        ours = simulator.costs([cost.terms], weighted.values(point))[0]
        try:
            theirs = prober.real_value(point)
        except Exception:  # The script meets the same fault when it next calls its function.
            return CHECKED_APART
        # Scripts round their probabilities, or leave out the smallest.
        slack = min(1e-3 * size, 0.01 * abs(ours - cost.terms.get(IDENTITY, 0)))
        is_close = is_close and abs(ours - theirs) <= tolerance
        if abs(ours - theirs) > tolerance + slack:
            raise unreadable(
                f"has a cost that gives {theirs:.6g} at random weights, where the circuit and the "
                f"readouts that it was seen to use give {ours:.6g}; its simulator may add noise, "
                "or read a gate otherwise"
            )
        if time.monotonic() - began > _SECOND_CHECK_SECONDS:
            break
    if spread > 1e-3 * size:
        return f"{EQUALS_OWN} within its shot noise"
    return EQUALS_OWN if is_close else f"{EQUALS_OWN} within 1%"

"""Reads an objective as a problem, and checks that against the script's own function."""

import contextlib
import functools
import math
import time
from typing import Any

from qassay_engine.arrays import Floats
from qassay_engine.errors import QassayError
from qassay_engine.lowering import lower
from qassay_engine.observable import format_observable, merge_terms
from qassay_engine.pauli import IDENTITY
from qassay_runner.problems.angles import WeightedCircuit, in_weights
from qassay_runner.problems.costs import CostSearch, LinearCost
from qassay_runner.problems.probing import Prober
from qassay_runner.problems.problem import ScriptProblem, unreadable
from qassay_runner.problems.vectors import PlainSimulator
from qassay_wire.circuits import circuit_from_proto

_MAX_CHECK_WORK = 1 << 25
_MAX_CHECK_QUBITS = 20
_SECOND_CHECK_SECONDS = 0.2
_SIGMAS = 6


def read_objective(prober: Prober) -> tuple[ScriptProblem, str]:
    """Returns the problem, and why its cost cannot be taken if it cannot.

    The circuit of a cost that cannot be taken is the last one that it evaluates.

    Raises:
        QassayError: The circuit cannot be read either.
    """
    try:
        cost = CostSearch(prober).run()
    except Exception as error:
        reason = reason_for(error)
        try:
            weighted = _weighted(prober, len(prober.evaluations) - 1, keep_unused=False)
        except Exception:
            raise unreadable(reason) from None
        return _problem(prober, weighted, -1), reason
    weighted = _weighted(prober, cost.main, keep_unused=True)
    problem = _problem(prober, weighted, cost.main)
    try:
        text = format_observable(merge_terms(cost.terms.items()))
        problem.check = _check(prober, weighted, cost) if not problem.reading.noise else ""
    except QassayError as error:
        return problem, reason_for(error)
    problem.cost = text
    return problem, ""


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
    noise = next(filter(None, (one.noise for one in prober.evaluations)), "")
    names = weighted.reading.circuit.parameters
    problem = ScriptProblem(
        evaluation.framework,
        weighted.reading._replace(noise=noise),
        inputs=dict(weighted.data),
        start=[prober.objective.start[weighted.places[n]] for n in names if n in weighted.places],
    )
    if evaluation.is_random:
        problem.premises.append("for one draw of the circuit's random gates")
    low, high = prober.objective.bounds
    # Bounds of about a turn, as [-π, π] and [0, π] are, leave the usual draws a fair picture.
    if math.isfinite(high - low) and not 3 <= high - low <= 13:
        problem.premises.append(f"for weights that the script keeps from {low:.4g} to {high:.4g}")
        problem.assumptions.append(
            "The script's bounds do not set where its weights are drawn. To draw them there, give "
            f"--init={low:.4g}..{high:.4g}."
        )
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
    unsimulated = "its gates and its readouts were checked apart, at random values"
    if any(one.is_costly or one.qubit_count > _MAX_CHECK_QUBITS for one in prober.evaluations):
        return unsimulated
    try:
        simulator = PlainSimulator(lower(circuit_from_proto(weighted.reading.circuit)[0]))
    except QassayError:  # Every analysis refuses this circuit, and names the gate.
        return unsimulated
    if simulator.work > _MAX_CHECK_WORK:
        return unsimulated
    size = math.fsum(map(abs, cost.terms.values()))
    tolerance = _SIGMAS * cost.spread + max(1e-8, 200 * prober.precision) * size
    began, is_close = time.monotonic(), True
    for _ in range(2):
        point = prober.wide_point()
        ours = simulator.cost(cost.terms, weighted.values(point))
        try:
            theirs = prober.real_value(point)
        except Exception:  # The script meets the same fault when it next calls its function.
            return unsimulated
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
    checked = "it equals the script's own function at random weights"
    if cost.spread > 1e-3 * size:
        return f"{checked} within its shot noise"
    return checked if is_close else f"{checked} within 1%"

"""Reads an objective as a problem, and checks that against the script's own function."""

import contextlib
import functools
import math
import time
from typing import Any

from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL
from qassay_engine.errors import QassayError
from qassay_engine.lowering import lower
from qassay_engine.observable import format_observable, merge_terms
from qassay_engine.pauli import IDENTITY
from qassay_runner.problems.angles import WeightedCircuit, in_weights
from qassay_runner.problems.costs import CostSearch, LinearCost
from qassay_runner.problems.probing import Prober
from qassay_runner.problems.problem import ScriptProblem, unreadable
from qassay_runner.problems.vectors import DensitySimulator, PlainSimulator
from qassay_wire.noise_models import ErrorModel
from qassay_wire.noisy_circuits import noisy_circuit, union_of
from qassay_wire.operations import read_operations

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
        problem.check = _check(prober, weighted, cost)
    except QassayError as error:
        return problem, reason_for(error)
    problem.cost = text
    if cost.caveat:
        problem.premises.append(cost.caveat)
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
    names = weighted.reading.circuit.parameters
    problem = ScriptProblem(
        evaluation.framework,
        weighted.reading,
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
    runs = prober.evaluations
    if any((r.is_costly and not r.noise) or r.qubit_count > _MAX_CHECK_QUBITS for r in runs):
        return unsimulated
    if weighted.reading.noise or cost.caveat:
        return unsimulated
    try:
        message, measured = weighted.reading.circuit, union_of(cost.terms)
        found = noisy_circuit(read_operations(message), ErrorModel(message.noise_model), measured)
        lowered = lower(found.circuit, [CHANNEL])
    except QassayError:  # Every analysis refuses this circuit, and names the gate.
        return unsimulated
    has_channels = any(gate.name == CHANNEL for gate in found.circuit.gates)
    simulator = (DensitySimulator if has_channels else PlainSimulator)(lowered)
    is_mixed = has_channels or found.measurement or any(run.noise for run in runs)
    if simulator.work > _MAX_CHECK_WORK or (is_mixed and any(r.mixed_spread == 1 for r in runs)):
        return unsimulated
    spread = cost.spread + (cost.mixed_spread if is_mixed else 0.0)
    size = math.fsum(map(abs, cost.terms.values()))
    tolerance = _SIGMAS * spread + max(1e-8, 200 * prober.precision) * size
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
    if spread > 1e-3 * size:
        return f"{checked} within its shot noise"
    return checked if is_close else f"{checked} within 1%"

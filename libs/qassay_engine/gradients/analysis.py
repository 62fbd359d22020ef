"""The gradients analysis: tries the engines that can take a problem, and says which and why."""

from collections.abc import Iterator

from qassay_engine.cost import Cost
from qassay_engine.errors import QassayError
from qassay_engine.gradients.engines import all_engines
from qassay_engine.gradients.interface import (
    GaveUpError,
    GradientEngine,
    GradientProblem,
    GradientSettings,
)
from qassay_engine.gradients.offsets import without_idle_offsets
from qassay_engine.gradients.result import GradientStatistics
from qassay_engine.lowering import unknown_operation
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.simulator import MAX_QUBITS

OVER_BUDGET = "over_budget"

ENGINES = all_engines()  # Loaded now, so that forked workers inherit them.

# With the method auto, an engine that is predicted to take longer than the first waits until the
# others have been tried. One that takes under the second is also run to better a poor result.
_QUICK_SECONDS = 10.0
_AFFORDABLE_SECONDS = 600.0
# A term on this many qubits tends to give heavy tails, which take many draws to sample.
_GLOBAL_WEIGHT = 8


def analyze_gradients(
    cost: Cost, settings: GradientSettings, resources: Resources
) -> GradientStatistics:
    """Returns the statistics of the cost's derivatives.

    Raises:
        QassayError: No engine that the settings allow can take the circuit.
    """
    cost.lowered.circuit.require_parameters()
    problem = GradientProblem(cost, settings)
    engines = [engine for engine in ENGINES if settings.method in ("auto", engine.method)]
    if _should_stretch(engines, problem):
        simpler = without_idle_offsets(cost)
        if simpler and not (stretched := GradientProblem(simpler, settings)).pauli_class_obstacle:
            result = _try_engines(engines, stretched, resources)
            result.engine_reason += " Its fixed rotations change no variance, and were left out."
            return result
    return _try_engines(engines, problem, resources)


def _should_stretch(engines: list[GradientEngine], problem: GradientProblem) -> bool:
    """The Pauli class is kept narrow where sampling answers well, and stretched elsewhere."""
    method = problem.settings.method
    if method == "ppe" or not problem.pauli_class_obstacle:
        return False
    is_global = any(p.support.bit_count() >= _GLOBAL_WEIGHT for p in problem.cost.observable)
    return (is_global and method == "auto") or not _any_affordable(engines, problem)


def _try_engines(
    engines: list[GradientEngine], problem: GradientProblem, resources: Resources
) -> GradientStatistics:
    """Returns the first result that is good enough, or that no affordable engine could better."""
    reasons = ["Sampling was asked for."] if problem.settings.method == "sampling" else []
    fallback_reason = None
    untried = list(engines)
    for engine in _quick_ones_first(engines, problem):
        untried.remove(engine)
        if obstacle := _obstacle(engine, problem):
            if "exact" in engine.number_kinds:
                reasons.append(f"{engine.title} does not apply: {obstacle}.")
            continue
        share = engine.progress_share if len(engines) > 1 else 1
        try:
            result = engine.run(problem, resources.between(0, share))
        except GaveUpError as error:
            fallback_reason = f"{engine.title} was given up: {error}."
            reasons.append(fallback_reason)
        else:
            assert result.number_kind in engine.number_kinds
            shortfall = engine.shortfall(result)
            if not (shortfall and _any_affordable(untried, problem)):
                result.method, result.fallback_reason = engine.method, fallback_reason
                result.engine_reason = " ".join([*reasons, engine.reason(problem)])
                return result
            reasons.append(shortfall)
        resources = resources.between(share, 1)
    raise _refusal(problem)


def _quick_ones_first(
    engines: list[GradientEngine], problem: GradientProblem
) -> Iterator[GradientEngine]:
    """Yields the engines one at a time, so that none is planned before its turn."""
    limit = _QUICK_SECONDS if problem.settings.method == "auto" else _AFFORDABLE_SECONDS
    slow = []
    for engine in engines:
        if engine.slow_to_plan(problem) or _exceeds(engine, problem, limit):
            slow.append(engine)
        else:
            yield engine
    yield from slow


def _any_affordable(engines: list[GradientEngine], problem: GradientProblem) -> bool:
    return any(
        not _obstacle(engine, problem) and not _exceeds(engine, problem, _AFFORDABLE_SECONDS)
        for engine in engines
    )


def _exceeds(engine: GradientEngine, problem: GradientProblem, seconds: float) -> bool:
    """Returns whether an engine can take the problem, and is predicted to need this long."""
    if not engine.predicted_seconds or _obstacle(engine, problem):
        return False
    return engine.predicted_seconds(problem) >= seconds


def _obstacle(engine: GradientEngine, problem: GradientProblem) -> str | None:
    if unknown := unknown_operation(problem.cost.lowered.circuit, engine.extra_operations):
        return f"it cannot take {unknown.describe()}"
    return engine.obstacle(problem)


def _refusal(problem: GradientProblem) -> QassayError:
    """Returns the error for a problem that no engine can take."""
    method, obstacle = problem.settings.method, problem.pauli_class_obstacle
    if unknown := unknown_operation(problem.cost.lowered.circuit):
        message = f"No engine of the method {method} can take {unknown.describe()} in this circuit."
        return QassayError("unsupported_gate", message, line=unknown.line)
    if method == "ppe":
        return QassayError(
            "ppe_not_applicable",
            f"Pauli propagation does not apply: {obstacle}. Use the method auto or sampling.",
        )
    plan = problem.plan(CostPlan)
    if plan.width <= MAX_QUBITS:
        return QassayError(OVER_BUDGET, "This size would take too long.")
    if method == "sampling":
        return plan.too_wide_error()
    return QassayError(
        "ppe_required",
        f"The observable depends on {plan.width} qubits at once, past the statevector's "
        f"{MAX_QUBITS}, and Pauli propagation does not apply: {obstacle}. Change that, "
        "or use fewer qubits or layers, or a more local observable.",
    )

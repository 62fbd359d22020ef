"""The gradients analysis: tries the engines that can take a problem, and says which and why."""

import math
from collections.abc import Iterator

from qassay_engine.cost import AnyCost, Cost, NoisyCost
from qassay_engine.errors import QassayError
from qassay_engine.gradients.damping import DampedCost
from qassay_engine.gradients.engines import all_engines
from qassay_engine.gradients.interface import (
    GaveUpError,
    GradientEngine,
    GradientProblem,
    GradientSettings,
)
from qassay_engine.gradients.offsets import without_idle_offsets
from qassay_engine.gradients.pauli_class import outside_pauli_class
from qassay_engine.gradients.result import Approximation, GradientStatistics
from qassay_engine.lowering import unknown_operation
from qassay_engine.nearest_size import SMALL_ANGLES, refusal_text
from qassay_engine.plans import Demand, is_wide
from qassay_engine.resources import Resources

_ONE_POINT = "At one point, as with --init normal:1e-6, so may a budget_s of thousands."

ENGINES = all_engines()  # Loaded now, so that forked workers inherit them.

# With the method auto, an engine that is predicted to take longer than the first waits until the
# others have been tried. One that takes under the second is also run to better a poor result.
_QUICK_SECONDS = 10.0
_AFFORDABLE_SECONDS = 600.0
# A term on this many qubits tends to give heavy tails, which take many draws to sample.
_GLOBAL_WEIGHT = 8


def analyze_gradients(
    cost: AnyCost, settings: GradientSettings, resources: Resources
) -> GradientStatistics:
    """Returns the statistics of the cost's derivatives.

    Raises:
        QassayError: No engine that the settings allow can take the circuit.
    """
    cost.circuit.require_parameters()
    problem = GradientProblem(cost, settings, resources=resources)
    engines = [engine for engine in ENGINES if settings.method in ("auto", engine.method)]
    noise = problem.pauli_noise
    if isinstance(noise, str) or not _should_stretch(engines, problem, noise.approximation):
        return _try_engines(engines, problem, resources)
    if not (stand_in := _into_pauli_class(noise.cost, settings)):
        return _try_engines(engines, problem, resources)
    if isinstance(cost, NoisyCost):
        # The other engines would ignore the stand-in, and have been passed over already.
        engines = [engine for engine in engines if engine.in_pauli_class]
    else:
        cost = stand_in.gates_alone
    result = _try_engines(engines, GradientProblem(cost, settings, stand_in, resources), resources)
    if stand_in is not noise.cost:
        result.engine_reason += " Its fixed rotations change no variance, and were left out."
    if noise.approximation:
        _mark_approximate(result, noise.approximation)
    return result


def _should_stretch(
    engines: list[GradientEngine], problem: GradientProblem, approximation: Approximation | None
) -> bool:
    """The Pauli class is kept narrow where sampling answers well, and stretched elsewhere."""
    method = problem.settings.method
    if method == "ppe" or not problem.pauli_class_obstacle:
        return False
    is_global = any(p.support.bit_count() >= _GLOBAL_WEIGHT for p in problem.cost.observable)
    if (is_global or is_wide(problem.cost)) and method == "auto" and not approximation:
        return True
    return not _any_affordable(engines, problem)


def _into_pauli_class(cost: DampedCost, settings: GradientSettings) -> DampedCost | None:
    """Returns a cost in the class with the same moments, if one is found."""
    if not outside_pauli_class(cost.gates_alone.lowered, settings.init):
        return cost
    simpler = without_idle_offsets(cost.gates_alone, cost.channels)
    if simpler and not outside_pauli_class(simpler.lowered, settings.init):
        return DampedCost(simpler, cost.channels)
    return None


def _mark_approximate(result: GradientStatistics, approximation: Approximation) -> None:
    """Says that the noise was approximated, and withdraws all that would read as a proof."""
    result.number_kind, result.approximation = "approximate", approximation
    result.variances = list(map(approximation.widen, result.variances))
    result.variance_mean = approximation.widen(result.variance_mean)
    result.cost_variance = approximation.widen(result.cost_variance)
    result.dead = result.truncation = result.confidence = None
    result.engine_reason += " The exact noisy state is too costly, so the noise was approximated."
    result.warnings.insert(0, approximation.sentence)


def _try_engines(
    engines: list[GradientEngine], problem: GradientProblem, resources: Resources
) -> GradientStatistics:
    """Returns the first result that is good enough, or that no affordable engine could better."""
    reasons = ["Sampling was asked for."] if problem.settings.method == "sampling" else []
    fallback_reason = given_up = poor = lack = None
    untried = list(engines)
    for engine in _quick_ones_first(engines, problem):
        untried.remove(engine)
        if obstacle := _obstacle(engine, problem):
            if engine.is_expected and "exact" in engine.number_kinds:
                reasons.append(f"{engine.title} does not apply: {obstacle}.")
            continue
        share = engine.progress_share if len(engines) > 1 else 1
        try:
            result = engine.run(problem, resources.between(0, share))
        except GaveUpError as error:
            given_up = str(error)
            fallback_reason = f"{engine.title} was given up: {given_up}."
            reasons.append(fallback_reason)
        except QassayError as error:
            if error.code != "out_of_memory":
                raise
            lack = error
            reasons.append(f"{engine.title} needs more memory than is free.")
        else:
            assert result.number_kind in engine.number_kinds
            result.method, result.fallback_reason = engine.method, fallback_reason
            result.engine_reason = " ".join([*reasons, engine.reason(problem)])
            shortfall, poor = engine.shortfall(result), result
            if not (shortfall and _any_affordable(untried, problem)):
                return result
            reasons.append(shortfall)
        resources = resources.between(share, 1)
    if poor:
        return poor
    raise lack or _refusal(problem, given_up)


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
    if unknown := unknown_operation(problem.cost.circuit, engine.extra_operations):
        return f"it cannot take {unknown.describe()}"
    return engine.obstacle(problem)


def _refusal(problem: GradientProblem, given_up: str | None) -> QassayError:
    """Returns the error for a problem that no engine can take."""
    method, obstacle = problem.settings.method, problem.pauli_class_obstacle or given_up
    if method == "ppe":
        return QassayError(
            "ppe_not_applicable",
            f"Pauli propagation does not apply: {obstacle}. Use the method auto or sampling.",
        )
    plan, cost = problem.plan, problem.cost
    if not plan.obstacle:
        return QassayError(
            "over_budget",
            f"One gradient is predicted to take {plan.seconds:.2g} s, so too few fit in the budget "
            f"of {problem.settings.budget_seconds:g} s. Raise the setting budget_s.",
        )
    code = "too_many_qubits" if method == "sampling" else "ppe_required"
    paths = f"Pauli propagation does not apply: {obstacle}."
    if isinstance(cost, Cost) and problem.settings.budget_seconds == math.inf:
        most_seconds = Demand().most_seconds
        text = refusal_text(cost, plan.obstacle, problem.resources, most_seconds)
        return QassayError(code, f"{text} {SMALL_ANGLES} {_ONE_POINT} {paths}")
    state = "The circuit" if isinstance(cost, Cost) else "The noisy state"
    within = " within budget_s" if isinstance(cost, Cost) else ""
    return QassayError(
        code,
        f"{state} cannot be simulated{within}: {plan.obstacle}. {paths} Change that, or use fewer "
        "qubits or layers, or a more local observable.",
    )

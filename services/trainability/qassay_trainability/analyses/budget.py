"""The budget analysis: the shots and device time that training takes to reach a target error."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from qassay.v1 import budget_pb2 as pb
from qassay.v1.common_pb2 import Interval
from qassay.v1.trainability_pb2 import Settings
from qassay_engine.errors import QassayError
from qassay_trainability.analysis_record import (
    NOISE,
    AnalysisInput,
    NumberSetting,
    ServedAnalysis,
    clamped,
)
from qassay_trainability.training_inputs import (
    costs_of,
    optional,
    sector_message,
    training_schedule,
)
from qassay_wire.scalars import enum_value

if TYPE_CHECKING:
    from qassay_engine.budget.confirmation import Check, Confirmation
    from qassay_engine.budget.outcome import BudgetOutcome, OptimizerBudget
    from qassay_engine.budget.schedule import Schedule
    from qassay_trainability.noisy_problem import NoisyProblem

# The wait between two shots on IBM's devices, which is most of a short circuit's time.
_ASSUMED_SHOT_SECONDS = 250e-6
_LARGEST = 1e60


def _settings(given: Settings) -> Settings:
    """Returns the settings that have no default number. `numbers` has the others."""
    own = given.budget
    for name, value in [
        ("target_error", optional(own, "target_error")),
        ("shot_s", optional(own, "shot_seconds")),
    ]:
        if value is not None and not 1 / _LARGEST < value < _LARGEST:
            fault = f"budget.{name} must be above 0 and below 1e60, and is {value:g}"
            raise QassayError("invalid_request", f"The setting {fault}.")
    resolved = pb.BudgetSettings(
        target_error=optional(own, "target_error"),
        shot_seconds=optional(own, "shot_seconds"),
        use_reported_energy=own.use_reported_energy,
    )
    if own.HasField("work_seconds"):
        resolved.MergeFrom(clamped(own, work_seconds=NumberSetting(0, 0.1, 1200)))
    return Settings(budget=resolved)


def _run(given: AnalysisInput, problem: "NoisyProblem") -> pb.BudgetResult:
    from qassay_engine.budget.analysis import BudgetSettings, find_budget

    settings, own = given.settings, given.settings.budget
    shot_seconds, shot_source = _shot_time(own, problem)
    asked = BudgetSettings(
        optional(own, "target_error"),
        own.use_reported_energy,
        shot_seconds,
        own.circuit_seconds,
        optional(own, "work_seconds"),
    )
    training = training_schedule(settings.training)
    ideal, device = costs_of(given, problem)
    found = find_budget(ideal, device, asked, training, given.init, settings.seed, given.resources)
    noiseless, prices, floors = found.problem.noiseless, found.problem.prices, found.floors
    budgets = [_budget_message(one, found) for one in found.budgets]
    result = pb.BudgetResult(
        finding=found.finding,
        verdict=enum_value(pb.BudgetVerdict, found.verdict),
        target_error=found.target,
        target_source=found.target_source,
        aim=noiseless.aim or 0.0,
        sector=sector_message(noiseless.target),
        use_reported_energy=own.use_reported_energy,
        optimizers=budgets if found.is_in_reach else (),
        fallback_error=None if found.is_in_reach else _finite(found.goal),
        fallback_optimizers=() if found.is_in_reach else budgets,
        noiseless_error=_finite(floors.noiseless),
        reported_error=_finite(floors.reported),
        true_error=_finite(floors.true),
        has_noise=problem.has_noise,
        setting_count=prices.setting_count,
        rotation_count=prices.rotation_count,
        shot_seconds=shot_seconds,
        circuit_seconds=own.circuit_seconds,
        reading_shots=found.reading_shots,
        assumptions=_assumptions(found, shot_source),
        parameter_range=given.init.describe(),
        seed=settings.seed,
        warnings=noiseless.warnings,
    )
    if problem.shots:
        result.warnings.append(
            "A budget chooses its own shots, so noise.shots has no effect on it."
        )
    if found.is_in_reach and found.cheapest:
        best = budgets[found.budgets.index(found.cheapest)]
        result.optimizer, result.total_shots = best.optimizer, best.schedule.total_shots
        result.device_seconds = best.schedule.device_seconds
        result.total_shots_ci95.CopyFrom(best.total_shots_ci95)
        result.device_seconds_ci95.CopyFrom(best.device_seconds_ci95)
    return result


def _shot_time(own: pb.BudgetSettings, problem: "NoisyProblem") -> tuple[float, str]:
    """Returns the time of one shot, and words for where it came from."""
    if own.HasField("shot_seconds"):
        return own.shot_seconds, "as given"
    if seconds := problem.noisy.description.shot_seconds:
        return seconds, "by the device's gates, its readout and its wait between shots"
    return _ASSUMED_SHOT_SECONDS, "which is assumed: set budget.shot_s, or name a device"


def _assumptions(found: "BudgetOutcome", shot_source: str) -> Iterator[str]:
    prices, target = found.problem.prices, found.problem.noiseless.target
    yield f"One shot takes {1e6 * prices.shot_seconds:,.4g} µs, {shot_source}."
    if prices.circuit_seconds:
        yield f"Each circuit adds {prices.circuit_seconds:g} s. Queues are left out."
    else:
        yield "Queues and the loading of circuits are left out. budget.circuit_s adds the latter."
    yield (
        "Terms that commute qubit by qubit are measured together, every circuit gets the same "
        "shots, and the mean of those is taken to be normal."
    )
    if found.problem.reported is not found.problem.true:
        yield "The noise does not drift, and no error is mitigated."
    if found.floors.is_shortcut:
        yield "The least errors under noise were sought only near the best noiseless angles."
    if not target.values.keys() <= target.kept.keys():
        yield "A run that ends outside the sector is recognised and discarded, at no cost."


def _budget_message(budget: "OptimizerBudget", found: "BudgetOutcome") -> pb.OptimizerBudget:
    message = pb.OptimizerBudget(optimizer=budget.optimizer, reason=budget.failure)
    confirmation, prices = budget.confirmation, found.problem.prices
    if confirmation:
        checks = (_schedule_message(check, found) for check in confirmation.checks)
        message.checks.extend(sorted(checks, key=lambda check: check.total_shots))
    if confirmation and confirmation.passed:
        message.schedule.CopyFrom(_schedule_message(confirmation.passed, found))
        message.total_shots_ci95.CopyFrom(_interval(confirmation, prices.total_shots))
        message.device_seconds_ci95.CopyFrom(_interval(confirmation, prices.seconds))
    return message


def _interval(confirmation: "Confirmation", price: "Callable[[Schedule], float]") -> Interval:
    low, high = confirmation.interval(price)
    return Interval(low=low, high=high)


def _schedule_message(check: "Check", found: "BudgetOutcome") -> pb.CheckedSchedule:
    schedule, prices = check.schedule, found.problem.prices
    low, high = check.success_interval
    return pb.CheckedSchedule(
        restart_count=schedule.restarts,
        step_count=schedule.steps,
        circuits_per_step=prices.step_circuits(schedule),
        shots_per_circuit=schedule.shots,
        learning_rate=schedule.learning_rate,
        perturbation=schedule.perturbation or None,
        selection_shots=prices.selection_shots(schedule),
        total_circuits=prices.total_circuits(schedule),
        total_shots=prices.total_shots(schedule),
        device_seconds=prices.seconds(schedule),
        run_count=len(check.runs.errors),
        success_rate=check.success,
        success_rate_ci95=Interval(low=low, high=high),
        median_error=_finite(check.runs.quantile(0.5, schedule.restarts)),
    )


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


ANALYSIS = ServedAnalysis(
    name="budget",
    numbers={
        "circuit_seconds": NumberSetting(0, 0, 86_400),
    },
    settings=_settings,
    run=_run,
    preloads=("qassay_engine.budget.analysis",),
    premise_fields=("finding",),
    holds_inputs=True,
    extra_operations=NOISE,
    unused_gpu_warning="A budget is found on the CPU, and no other analysis needed the GPU.",
)

"""The training analysis: a short run of Adam, compared with the exact ground energy."""

import math
from typing import TYPE_CHECKING

from qassay.v1.common_pb2 import Interval, Row
from qassay.v1.symmetry_pb2 import EndSector, Symmetry
from qassay.v1.trainability_pb2 import Settings
from qassay.v1.training_pb2 import (
    TRAINING_OPTIMIZER_ADAM,
    TRAINING_OPTIMIZER_NATURAL_GRADIENT,
    ClassicalReference,
    NoisyTraining,
    TrainingOptimizer,
    TrainingResult,
    TrainingSettings,
)
from qassay_engine.errors import QassayError
from qassay_engine.symmetry.wording import ending_text
from qassay_trainability.analysis_record import NOISE, AnalysisInput, NumberSetting, ServedAnalysis
from qassay_trainability.simulations import simulation_message
from qassay_trainability.training_inputs import (
    costs_of,
    curve_steps,
    optional,
    sector_message,
    training_schedule,
)

if TYPE_CHECKING:
    from qassay_engine.training.analysis import TrainingSchedule
    from qassay_engine.training.noisy import NoisyOutcome
    from qassay_engine.training.outcome import TrainingOutcome
    from qassay_trainability.noisy_problem import NoisyProblem

_MAX_SECTOR_LENGTH = 2000
# As large as an observable's coefficient may be.
_MAX_ENERGY = 1e60


def _settings(given: Settings) -> Settings:
    """Returns the settings that have no default number. `numbers` has the others."""
    own = given.training
    resolved = TrainingSettings(
        absolute_tolerance=optional(own, "absolute_tolerance"),
        reference_energy=optional(own, "reference_energy"),
        sector=own.sector if own.HasField("sector") else None,
        keeps_end_points=own.keeps_end_points or None,
        optimizer=own.optimizer if own.HasField("optimizer") else None,
        ties_within_tolerance=own.HasField("tolerance") or own.HasField("absolute_tolerance"),
    )
    if own.HasField("ties_within_tolerance"):
        resolved.ties_within_tolerance = own.ties_within_tolerance
    if own.HasField("absolute_tolerance") and not 0 < own.absolute_tolerance < math.inf:
        fault = f"absolute_tolerance must be above 0, and is {own.absolute_tolerance:g}"
    elif not abs(own.reference_energy) < _MAX_ENERGY:
        fault = f"reference_energy must be within ±1e60, and is {own.reference_energy:g}"
    elif len(own.sector) > _MAX_SECTOR_LENGTH:
        fault = f"sector may have {_MAX_SECTOR_LENGTH:,} characters, and has {len(own.sector):,}"
    elif own.optimizer not in TrainingOptimizer.values():
        fault = f"optimizer has no choice number {own.optimizer}"
    else:
        return Settings(training=resolved)
    raise QassayError("invalid_request", f"The setting training.{fault}.")


def _warm_up(tiny: AnalysisInput) -> None:
    from qassay_engine.cost import Cost
    from qassay_engine.learning.baselines import load_baselines
    from qassay_engine.training.analysis import TrainingSchedule, train

    load_baselines()
    train(Cost(tiny.lowered, tiny.observable), TrainingSchedule(1, 1), tiny.init, 0, tiny.resources)


def _schedule(own: TrainingSettings, problem: "NoisyProblem") -> "TrainingSchedule":
    is_natural = own.optimizer == TRAINING_OPTIMIZER_NATURAL_GRADIENT
    if is_natural and (problem.has_noise or problem.shots):
        raise QassayError(
            "unsupported_noise",
            "The natural gradient needs the exact metric of a pure state, so it takes no noise or "
            "shots. Give --noise none, or leave training.optimizer out to train by Adam.",
        )
    return training_schedule(own)._replace(is_natural=is_natural)


def _run(given: AnalysisInput, problem: "NoisyProblem") -> TrainingResult:
    import numpy as np

    from qassay_engine.training.analysis import train
    from qassay_engine.training.noisy import train_under_noise

    lowered, _, init, settings, resources, _ = given
    own, seed = settings.training, settings.seed
    schedule = _schedule(own, problem)
    ideal, device = costs_of(given, problem)
    found: TrainingOutcome
    if problem.has_noise or problem.shots:
        found = train_under_noise(ideal, device, problem.shots, schedule, init, seed, resources)
        noise = _noise_message(found)
    else:
        found, noise = train(ideal, schedule, init, seed, resources), None
    step_count = found.curves.shape[1] - 1
    steps = curve_steps(step_count)
    interval, target = found.median_interval, found.target
    return TrainingResult(
        finding=found.finding,
        best_energy=found.energies.min(),
        median_energy=float(np.median(found.energies)),
        median_energy_ci95=Interval(low=interval[0], high=interval[1]) if interval else None,
        energies=found.energies,
        ground_energy=None if isinstance(found.ground, str) else found.ground,
        ground_energy_reason=found.ground if isinstance(found.ground, str) else None,
        energy_scale=found.scale,
        relative_error=found.relative_error,
        absolute_error=found.error,
        allowed_error=found.allowed_error,
        reached_count=found.reached_count,
        still_improving=found.still_improving,
        curves=(Row(values=curve) for curve in found.curves[:, steps]),
        curve_steps=steps,
        best_point=dict(zip(lowered.circuit.parameters, found.best_point.tolist(), strict=True)),
        best_point_order=lowered.circuit.parameters,
        end_points=(Row(values=point) for point in found.points if own.keeps_end_points),
        parameter_range=init.describe(),
        seed=seed,
        warnings=found.warnings,
        sector=sector_message(target),
        sector_is_named=target.is_named,
        global_ground_energy=found.global_ground,
        symmetries=(
            Symmetry(name=name, meaning=meaning, kept_value=target.kept.get(name))
            for name, meaning, _ in target.quantities
        ),
        end_sectors=_end_sectors(found),
        has_fermions=target.has_fermions,
        step_count=step_count,
        restart_count=len(found.curves),
        learning_rate=own.learning_rate,
        optimizer=own.optimizer or TRAINING_OPTIMIZER_ADAM,
        tolerance=own.tolerance,
        absolute_tolerance=schedule.absolute_tolerance,
        reference_energy=schedule.reference_energy,
        ties_within_tolerance=own.ties_within_tolerance,
        noise=noise,
        simulation=simulation_message(found.simulation),
        classical_reference=ClassicalReference(**found.classical._asdict())
        if found.classical
        else None,
    )


def _run_on_loss(given: AnalysisInput, problem: "NoisyProblem") -> TrainingResult:
    from qassay_trainability.loss_training import train_on_loss

    return train_on_loss(given, problem, _schedule(given.settings.training, problem))


def _noise_message(found: "NoisyOutcome") -> NoisyTraining:
    return NoisyTraining(
        reported_energy=found.energies.min(),
        true_energy=found.true_energy,
        true_energies=found.true_energies,
        true_error=found.true_error,
        true_reached_count=found.true_reached_count,
        noiseless_energy=found.noiseless.energies.min(),
        noiseless_energies=found.noiseless.energies,
        noiseless_error=found.noiseless.error,
        noiseless_reached_count=found.noiseless.reached_count,
        noiseless_end_sectors=_end_sectors(found.noiseless),
        shot_count=found.shot_count,
        reading_deviation=found.reading_deviation,
    )


def _end_sectors(found: "TrainingOutcome") -> list[EndSector]:
    return [
        EndSector(text=ending_text(values, shares), values=values, shares=shares)
        for values, shares in found.endings
    ]


ANALYSIS = ServedAnalysis(
    name="training",
    numbers={
        "step_count": NumberSetting(300, 1, 10_000),
        "restart_count": NumberSetting(16, 1, 256),
        "learning_rate": NumberSetting(0.05, 1e-4, 1),
        "tolerance": NumberSetting(0.01, 1e-9, 0.5),
        "held_out": NumberSetting(0.3, 0, 0.9),
    },
    settings=_settings,
    run=_run,
    run_on_loss=_run_on_loss,
    preloads=(
        "qassay_engine.training.noisy",
        "qassay_trainability.loss_training",
    ),
    warm_up=_warm_up,
    premise_fields=("finding",),
    holds_inputs=True,
    extra_operations=NOISE,
    uses_gpu=True,
)

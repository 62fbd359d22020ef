"""The training analysis: a short run of Adam, compared with the exact ground energy."""

import math
from typing import Any

from qassay.v1.common_pb2 import Interval, Row
from qassay.v1.symmetry_pb2 import EndSector, Sector, Symmetry
from qassay.v1.trainability_pb2 import Settings
from qassay.v1.training_pb2 import TrainingResult, TrainingSettings
from qassay_engine.errors import QassayError
from qassay_engine.symmetry.wording import ending_text, sector_text
from qassay_trainability.analysis_record import AnalysisInput, NumberSetting, ServedAnalysis

_MAX_CURVE_POINTS = 301
_MAX_SECTOR_LENGTH = 2000
# As large as an observable's coefficient may be.
_MAX_ENERGY = 1e60


def _settings(given: Settings) -> Settings:
    """Returns the settings that have no default number. `numbers` has the others."""
    own = given.training
    resolved = TrainingSettings(
        absolute_tolerance=_optional(own, "absolute_tolerance"),
        reference_energy=_optional(own, "reference_energy"),
        sector=own.sector if own.HasField("sector") else None,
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
    else:
        return Settings(training=resolved)
    raise QassayError("invalid_request", f"The setting training.{fault}.")


def _optional(own: TrainingSettings, field: Any) -> float | None:
    return getattr(own, field) if own.HasField(field) else None


def _warm_up(tiny: AnalysisInput) -> None:
    from qassay_engine.cost import Cost
    from qassay_engine.training.analysis import TrainingSchedule, train

    train(Cost(tiny.lowered, tiny.observable), TrainingSchedule(1, 1), tiny.init, 0, tiny.resources)


def _run(given: AnalysisInput) -> TrainingResult:
    import numpy as np

    from qassay_engine.cost import Cost
    from qassay_engine.training.analysis import TrainingSchedule, train

    lowered, observable, init, settings, resources = given
    own = settings.training
    schedule = TrainingSchedule(
        own.step_count,
        own.restart_count,
        own.learning_rate,
        own.tolerance,
        _optional(own, "absolute_tolerance"),
        _optional(own, "reference_energy"),
        own.sector,
    )
    found = train(Cost(lowered, observable), schedule, init, settings.seed, resources)
    steps = np.unique(np.linspace(0, own.step_count, _MAX_CURVE_POINTS).round().astype(int))
    interval, target = found.median_interval, found.target
    sector = Sector(
        text=sector_text(target.values), values=target.values, dimension=target.dimension
    )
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
        curve_steps=steps.tolist(),
        best_point=dict(zip(lowered.circuit.parameters, found.best_point.tolist(), strict=True)),
        best_point_order=lowered.circuit.parameters,
        parameter_range=init.describe(),
        seed=settings.seed,
        warnings=found.warnings,
        sector=sector if target.values else None,
        sector_is_named=target.is_named,
        global_ground_energy=found.global_ground,
        symmetries=(
            Symmetry(name=name, meaning=meaning, kept_value=target.kept.get(name))
            for name, meaning, _ in target.quantities
        ),
        end_sectors=(
            EndSector(text=ending_text(values, shares), values=values, shares=shares)
            for values, shares in found.endings
        ),
        has_fermions=target.has_fermions,
        step_count=own.step_count,
        restart_count=own.restart_count,
        learning_rate=own.learning_rate,
        tolerance=own.tolerance,
        absolute_tolerance=schedule.absolute_tolerance,
        reference_energy=schedule.reference_energy,
        ties_within_tolerance=own.ties_within_tolerance,
    )


ANALYSIS = ServedAnalysis(
    name="training",
    numbers={
        "step_count": NumberSetting(300, 1, 10_000),
        "restart_count": NumberSetting(16, 1, 256),
        "learning_rate": NumberSetting(0.05, 1e-4, 1),
        "tolerance": NumberSetting(0.01, 1e-9, 0.5),
    },
    settings=_settings,
    run=_run,
    preloads=("qassay_engine.training.analysis",),
    warm_up=_warm_up,
    premise_fields=("finding",),
    holds_inputs=True,
    unused_gpu_warning="Training runs on the CPU, and no other analysis needed the GPU.",
)

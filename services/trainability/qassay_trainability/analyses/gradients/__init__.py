"""The gradients analysis: the variance of each cost derivative over random parameters."""

from typing import Any

from qassay.v1.trainability_pb2 import Settings
from qassay_trainability.analysis_record import (
    NOISE,
    AnalysisInput,
    NumberSetting,
    ServedAnalysis,
    clamped,
)

_MAX_SAMPLES = 1 << 20


def _settings(given: Settings) -> Settings:
    limits = {
        "budget_seconds": NumberSetting(0, 0.1, 1e6),
        "max_sample_count": NumberSetting(0, 16, _MAX_SAMPLES),
    }
    chosen = {f.name: limits[f.name] for f, _ in given.ListFields() if f.name in limits}
    return clamped(given, sample_count=NumberSetting(200, 16, 4096), **chosen)


def _run(given: AnalysisInput, problem: Any) -> Any:
    from qassay_trainability.analyses.gradients.running import run_gradients

    return run_gradients(given, problem)


def _run_on_loss(given: AnalysisInput, problem: Any) -> Any:
    from qassay_trainability.analyses.gradients.running import run_loss_gradients

    return run_loss_gradients(given, problem)


def _warm_up(tiny: AnalysisInput) -> None:
    from qassay_trainability.analyses.gradients.running import warm_up_gradients

    warm_up_gradients(tiny)


ANALYSIS = ServedAnalysis(
    name="gradients",
    settings=_settings,
    run=_run,
    run_on_loss=_run_on_loss,
    preloads=("qassay_trainability.analyses.gradients.running",),
    warm_up=_warm_up,
    by_default=True,
    premise_fields=("finding",),
    extra_operations=NOISE,
    uses_gpu=True,
)

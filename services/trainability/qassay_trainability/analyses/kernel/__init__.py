"""The kernel analysis: whether a feature map's kernel concentrates, and whether it learns."""

from typing import Any

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.kernel_pb2 import KernelResult, KernelSettings
from qassay_trainability.analysis_record import (
    AnalysisInput,
    NumberSetting,
    ServedAnalysis,
    clamped,
)
from qassay_wire.sizes import MAX_STUDY_WIDTH

_MAX_WIDTHS = 12


def _settings(given: pb.Settings) -> pb.Settings:
    own, resolved = given.kernel, KernelSettings()
    if own.HasField("row_count"):
        resolved = clamped(own, row_count=NumberSetting(0, 4, 4000))
    widths = {min(max(width, 1), MAX_STUDY_WIDTH) for width in own.qubit_counts}
    resolved.qubit_counts.extend(sorted(widths)[:_MAX_WIDTHS])
    resolved.is_quick = own.is_quick
    return pb.Settings(kernel=resolved)


def _warm_up(tiny: AnalysisInput) -> None:
    import numpy as np

    from qassay_engine.feature_maps.feature_map import FeatureMap

    FeatureMap(tiny.lowered.circuit, [0], np.zeros(1)).kernel(np.zeros((2, 1)), tiny.resources)


def _run(given: AnalysisInput, request: pb.AnalyzeRequest) -> KernelResult:
    from qassay_trainability.analyses.kernel.running import run_kernel

    return run_kernel(given, request)


async def _study(context: Any, reading: Any) -> Any:
    # Workers load this record, and must not import gRPC as the study does.
    from qassay_trainability.analyses.kernel.widths import study_widths

    return await study_widths(context, reading)


ANALYSIS = ServedAnalysis(
    name="kernel",
    settings=_settings,
    run=_run,
    study=_study,
    preloads=("qassay_trainability.analyses.kernel.running",),
    warm_up=_warm_up,
    premise_fields=("finding",),
    uses_data=True,
    reads_request=True,
    needs_cost=False,
    needs_weights=False,
    runs_without_noise=True,
)

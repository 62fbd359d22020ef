"""The gradients analysis: the variance of each cost derivative over random parameters."""

from qassay_trainability.analysis_record import NumberSetting, ServedAnalysis, clamped

ANALYSIS = ServedAnalysis(
    name="gradients",
    settings=lambda given: clamped(given, sample_count=NumberSetting(200, 16, 4096)),
    by_default=True,
    premise_fields=("finding",),
    uses_gpu=True,
)

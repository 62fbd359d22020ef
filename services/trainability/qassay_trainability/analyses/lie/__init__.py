"""The Lie analysis: the circuit's dynamical Lie algebra, and the variance that it predicts."""

from qassay.v1.trainability_pb2 import Settings
from qassay_trainability.analysis_record import NumberSetting, ServedAnalysis, clamped

ANALYSIS = ServedAnalysis(
    name="lie",
    settings=lambda given: Settings(
        lie=clamped(
            given.lie,
            max_dimension=NumberSetting(4096, 1, 16_384),
            time_budget_seconds=NumberSetting(10, 0.5, 120),
        )
    ),
    by_default=True,
    premise_fields=("prediction_note",),
    holds_inputs=True,
)

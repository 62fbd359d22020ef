"""The expressibility analysis: how evenly the circuit's states cover the state space."""

from qassay.v1.trainability_pb2 import Settings
from qassay_trainability.analysis_record import NumberSetting, ServedAnalysis, clamped

ANALYSIS = ServedAnalysis(
    name="expressibility",
    settings=lambda given: Settings(
        expressibility=clamped(
            given.expressibility,
            pair_count=NumberSetting(2000, 100, 20_000),
            bin_count=NumberSetting(75, 10, 200),
        )
    ),
    by_default=True,
    uses_gpu=True,
)

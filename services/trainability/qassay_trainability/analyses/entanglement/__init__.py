"""The entanglement analysis: how entangled the circuit's states are at random parameters."""

from qassay.v1.trainability_pb2 import Settings
from qassay_trainability.analysis_record import NumberSetting, ServedAnalysis, clamped

ANALYSIS = ServedAnalysis(
    name="entanglement",
    settings=lambda given: Settings(
        entanglement=clamped(given.entanglement, sample_count=NumberSetting(1000, 16, 20_000))
    ),
    by_default=True,
    uses_gpu=True,
)

"""The landscape analysis: the cost on a random plane in parameter space."""

from math import pi

from qassay.v1.trainability_pb2 import Settings
from qassay_trainability.analysis_record import NumberSetting, ServedAnalysis, clamped

ANALYSIS = ServedAnalysis(
    name="landscape",
    settings=lambda given: Settings(
        landscape=clamped(
            given.landscape,
            resolution=NumberSetting(41, 11, 81),
            span=NumberSetting(pi, 0.1, 4 * pi),
        )
    ),
    by_default=True,
    holds_inputs=True,
    uses_gpu=True,
)

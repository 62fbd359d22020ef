"""The training analysis: a short run of Adam, compared with the exact ground energy."""

from qassay.v1.trainability_pb2 import Settings
from qassay_trainability.analysis_record import NumberSetting, ServedAnalysis, clamped

ANALYSIS = ServedAnalysis(
    name="training",
    settings=lambda given: Settings(
        training=clamped(
            given.training,
            step_count=NumberSetting(300, 1, 10_000),
            restart_count=NumberSetting(16, 1, 256),
            learning_rate=NumberSetting(0.05, 1e-4, 1),
            tolerance=NumberSetting(0.01, 1e-9, 0.5),
        )
    ),
    premise_fields=("finding",),
    holds_inputs=True,
    unused_gpu_warning="Training runs on the CPU, and no other analysis needed the GPU.",
)

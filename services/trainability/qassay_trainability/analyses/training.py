"""The training analysis: a short run of Adam, compared with the exact ground energy."""

from qassay.v1.common_pb2 import Interval, Row
from qassay.v1.training_pb2 import TrainingResult
from qassay_trainability.analysis_record import AnalysisInput, NumberSetting, ServedAnalysis

_MAX_CURVE_POINTS = 301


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
    schedule = TrainingSchedule(own.step_count, own.restart_count, own.learning_rate, own.tolerance)
    found = train(Cost(lowered, observable), schedule, init, settings.seed, resources)
    steps = np.unique(np.linspace(0, own.step_count, _MAX_CURVE_POINTS).round().astype(int))
    interval, errors = found.median_interval, found.errors
    return TrainingResult(
        finding=found.finding,
        best_energy=found.energies.min(),
        median_energy=float(np.median(found.energies)),
        median_energy_ci95=Interval(low=interval[0], high=interval[1]) if interval else None,
        energies=found.energies,
        ground_energy=None if isinstance(found.ground, str) else found.ground,
        ground_energy_reason=found.ground if isinstance(found.ground, str) else None,
        energy_scale=found.scale,
        relative_error=None if errors is None else errors.min(),
        reached_count=found.reached_count,
        still_improving=found.still_improving,
        curves=(Row(values=curve) for curve in found.curves[:, steps]),
        curve_steps=steps.tolist(),
        best_point=dict(zip(lowered.circuit.parameters, found.best_point.tolist(), strict=True)),
        best_point_order=lowered.circuit.parameters,
        parameter_range=init.describe(),
        seed=settings.seed,
        warnings=found.warnings,
        **schedule._asdict(),
    )


ANALYSIS = ServedAnalysis(
    name="training",
    numbers={
        "step_count": NumberSetting(300, 1, 10_000),
        "restart_count": NumberSetting(16, 1, 256),
        "learning_rate": NumberSetting(0.05, 1e-4, 1),
        "tolerance": NumberSetting(0.01, 1e-9, 0.5),
    },
    run=_run,
    preloads=("qassay_engine.training.analysis",),
    warm_up=_warm_up,
    premise_fields=("finding",),
    holds_inputs=True,
    unused_gpu_warning="Training runs on the CPU, and no other analysis needed the GPU.",
)

"""Trains a circuit in a worker, and returns the result as a message."""

import numpy as np

from qassay.v1.common_pb2 import Interval, Row
from qassay.v1.trainability_pb2 import Settings
from qassay.v1.training_pb2 import TrainingResult
from qassay_engine.cost import Cost
from qassay_engine.draws import spread_of
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_engine.training.analysis import TrainingSchedule, train
from qassay_trainability.parameters import read_init

_MAX_CURVE_POINTS = 301


def warm_up(cost: Cost) -> None:
    train(cost, TrainingSchedule(1, 1), "uniform", 0, Resources())


def run(
    lowered: LoweredCircuit, observable: PauliSum, settings: Settings, resources: Resources
) -> TrainingResult:
    given, init = settings.training, read_init(lowered.circuit, settings)
    schedule = TrainingSchedule(
        given.step_count, given.restart_count, given.learning_rate, given.tolerance
    )
    found = train(Cost(lowered, observable), schedule, init, settings.seed, resources)
    steps = np.unique(np.linspace(0, given.step_count, _MAX_CURVE_POINTS).round().astype(int))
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
        parameter_range=spread_of(init).describe(),
        seed=settings.seed,
        warnings=found.warnings,
        **schedule._asdict(),
    )

"""What a user would run, and what it costs."""

import math
from typing import Literal, NamedTuple

from qassay_engine.wording import rounded_shots

Optimizer = Literal["adam", "spsa"]

# With several restarts, each ends with a reading that takes this share of its training's shots.
_READING_SHARE = 0.25


class Schedule(NamedTuple):
    """One attempt: some runs from random starts, of which the one that reads lowest is kept.

    Attributes:
        shots: For each circuit. Infinity stands for exact values.
        learning_rate: That of the first step. It falls in a straight line towards 0.
        perturbation: How far SPSA moves each weight to either side.
    """

    optimizer: Optimizer
    steps: int
    shots: float
    learning_rate: float
    perturbation: float = 0.0
    restarts: int = 1

    @property
    def rates(self) -> list[float]:
        return [self.learning_rate * (1 - step / self.steps) for step in range(self.steps)]

    def with_shots(self, shots: float) -> "Schedule":
        """Returns it with a round number of shots near this one."""
        return self._replace(shots=max(round(rounded_shots(shots)), 1))

    def scaled(self, factor: float) -> "Schedule":
        """Returns it with that many times the shots or, where they are too few, the steps."""
        if (changed := self.with_shots(self.shots * factor)) != self:
            return changed
        return self._replace(steps=max(round(self.steps * factor), 1))


class Prices(NamedTuple):
    """What one cost takes on a device.

    Attributes:
        rotation_count: The rotations that a parameter-shift gradient shifts.
        setting_count: The circuits that one value of the cost needs.
        shot_seconds, circuit_seconds: The time of each shot, and that added for each circuit.
    """

    rotation_count: int
    setting_count: int
    shot_seconds: float
    circuit_seconds: float

    def step_circuits(self, schedule: Schedule) -> int:
        shifted = self.rotation_count if schedule.optimizer == "adam" else 1
        return 2 * shifted * self.setting_count

    def selection_shots(self, schedule: Schedule) -> float:
        """Returns the shots in each setting of the reading that ends a run, if runs compete."""
        if schedule.restarts == 1:
            return 0
        shots = _READING_SHARE * self._training_shots(schedule) / max(self.setting_count, 1)
        return shots if math.isinf(shots) else max(round(rounded_shots(shots)), 1)

    def total_circuits(self, schedule: Schedule) -> int:
        readings = self.setting_count if schedule.restarts > 1 else 0
        return schedule.restarts * (schedule.steps * self.step_circuits(schedule) + readings)

    def total_shots(self, schedule: Schedule) -> float:
        reading = self.setting_count * self.selection_shots(schedule)
        return schedule.restarts * (self._training_shots(schedule) + reading)

    def seconds(self, schedule: Schedule) -> float:
        overhead = self.total_circuits(schedule) * self.circuit_seconds
        return self.total_shots(schedule) * self.shot_seconds + overhead

    def _training_shots(self, schedule: Schedule) -> float:
        return schedule.steps * self.step_circuits(schedule) * schedule.shots

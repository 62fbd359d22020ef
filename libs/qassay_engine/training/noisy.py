"""Training under noise: the energy that a device would report, and the true one of its angles."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost
from qassay_engine.draws import Init, Spread, draw_points
from qassay_engine.gradients.intervals import median_interval
from qassay_engine.plans import gain_of, gpu_for
from qassay_engine.resources import Resources
from qassay_engine.training.analysis import TrainingSchedule, require_time, train
from qassay_engine.training.objective import Objective, state_plan
from qassay_engine.training.optimizers import adam_seconds, train_restarts
from qassay_engine.training.outcome import TrainingOutcome
from qassay_engine.training.shot_noise import DeviceCost, ShotNoise


@dataclass(frozen=True)
class NoisyOutcome(TrainingOutcome):
    """Its own energies are those that the device reports, as means over unlimited shots.

    A restart ends in a sector if the ideal state of its angles does.

    Attributes:
        true_energies: The cost without noise, at the angles of each restart.
        noiseless: Training from the same starts, without noise or shots.
        shot_count: The shots of each circuit, or 0 for exact gradients.
        reading_deviation: With shots, the standard deviation of one reading at `best_point`.
    """

    true_energies: Floats
    noiseless: TrainingOutcome
    shot_count: int
    reading_deviation: float | None

    @cached_property
    def true_errors(self) -> Floats:
        return self.errors_of(self.true_energies, self.endings)

    @cached_property
    def errors(self) -> list[float]:
        """Noise can leave the sector, and so take a reported energy below the aim."""
        if self.aim is None:
            return []
        heights: list[float] = (self.energies[self.true_errors < math.inf] - self.aim).tolist()
        return heights

    @property
    def true_energy(self) -> float:
        return float(self.true_energies[self.energies.argmin()])

    @property
    def true_error(self) -> float | None:
        """That of the restart which has `error`, since a user can choose only by what is read."""
        return float(self.true_errors[self._chosen]) if self.errors else None

    @property
    def true_reached_count(self) -> int | None:
        return self.count_reached(self.true_errors.tolist())

    @property
    def still_improving(self) -> bool:
        """With shots the cost wanders, so a fall must stand out from that."""
        if not self.shot_count:
            return super().still_improving
        curve = self.curves[self.energies.argmin()]
        length = max(len(curve) // 10, 1)
        earlier, last = curve[-2 * length : -length], curve[-length:]
        return bool(earlier.mean() - last.mean() > self.allowed_error / 10 + 2 * last.std())

    @property
    def _chosen(self) -> int:
        return int(np.where(self.true_errors < math.inf, self.energies, math.inf).argmin())

    def _result(self) -> str:
        more = " It was still improving, so try more steps." if self.still_improving else ""
        noiseless, chosen = self.noiseless, self._chosen
        without = f"noiseless training gets {noiseless.energies.min():.6g}"
        shots = f" with {self.shot_count:,} shots for each circuit" if self.shot_count else ""
        opening = f"Training{shots} would report an energy of"
        if self.aim is None or self.error is None or self.true_error is None:
            unjudged = self.ground if self.aim is None else super()._result()
            return (
                f"{opening} {self.energies.min():.6g} at best: the true "
                f"energy of those angles is {self.true_energy:.6g}, and {without}. {unjudged}{more}"
            )
        if noiseless.error is not None:
            size = self.size_text(noiseless.error)
            without = (
                f"noiseless training gets {self.aim + noiseless.error:.6g}, an error of {size}"
            )
        side = "below" if self.error < 0 else "above"
        return (
            f"{opening} {self.energies[chosen]:.6g} at best: "
            f"{self.size_text(self.error)} {side} {self.aim_name}, which is {self.aim:.6g}. The "
            f"true energy of those angles is {self.true_energies[chosen]:.6g}, an error of "
            f"{self.size_text(self.true_error)}, and {without}. Of {len(self.energies)} restarts, "
            f"{self.reached_count} get within {self.tolerance_text} by the reported energy, "
            f"{self.true_reached_count} by the true energy, and {noiseless.reached_count} without "
            f"noise.{more}"
        )


def train_under_noise(
    ideal: AnyCost,
    device: DeviceCost,
    shot_count: int,
    schedule: TrainingSchedule,
    init: Init | Spread,
    seed: int,
    resources: Resources,
) -> NoisyOutcome:
    """Minimizes the noisy cost and the ideal one, from the same random starts.

    Args:
        shot_count: The shots of each shifted circuit in each setting, or 0 for exact gradients.

    Raises:
        QassayError: As `train` does.
    """
    weight_count = ideal.circuit.require_parameters()
    plan = state_plan(device.cost, resources)
    # With shots, most of the time goes on their variances, which the CPU's threads share.
    gpu = None if shot_count else gpu_for([plan], schedule.gradient_count, resources)
    objective = Objective(device.cost, resources, plan, gpu)
    noise = ShotNoise(device, objective.share) if shot_count else None
    seconds = adam_seconds(objective, schedule.step_count, noise) / gain_of(gpu)
    require_time(seconds, schedule, resources)
    noiseless = train(ideal, schedule, init, seed, resources.between(0, 0.15))
    found = train_restarts(
        objective,
        draw_points(schedule.restart_count, weight_count, init, seed),
        schedule.step_count,
        schedule.learning_rate,
        resources.between(0.15, 1),
        noise=noise,
        shot_count=shot_count,
        seed=seed,
    )
    best = found.points[found.winner]
    reported = replace(
        noiseless,
        curves=found.curves,
        points=found.points,
        median_interval=median_interval(found.curves[:, -1]),
        endings=noiseless.target.endings(found.points),
        simulation=None,
    )
    return NoisyOutcome(
        **{field.name: getattr(reported, field.name) for field in fields(reported)},
        true_energies=Objective(ideal, resources).values(found.points),
        noiseless=noiseless,
        shot_count=shot_count,
        reading_deviation=math.sqrt(noise.variances(best[None])[0] / shot_count) if noise else None,
    )

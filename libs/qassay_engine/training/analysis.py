"""The training analysis: how low a short run of Adam gets, against the exact ground energy."""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.draws import Init, Spread, draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gradients.result import LEVEL
from qassay_engine.pauli import IDENTITY, PauliSum, support_of
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import gradient_seconds
from qassay_engine.training.loss import Loss
from qassay_engine.training.spectrum import MAX_SPECTRUM_QUBITS, ground_energy

_MAX_SECONDS = 1200
# Terms times amplitudes. Lanczos makes a few hundred passes over that many.
_MAX_GROUND_WORK = 1 << 28
_GROUND_BYTES_PER_AMPLITUDE = 2 * 8 * 48


class TrainingSchedule(NamedTuple):
    """The length of the run, and the relative error that counts as reaching the ground."""

    step_count: int = 300
    restart_count: int = 16
    learning_rate: float = 0.05
    tolerance: float = 0.01


class TrainingOutcome(NamedTuple):
    """What the restarts found, and how that compares with the ground energy.

    Attributes:
        curves: curves[restart, step] is the least energy so far.
        best_point: The weights with the least of all.
        median_interval: For the median of the restarts' least energies, if there are enough.
        ground: The lowest eigenvalue, or why it is not known.
        scale: The mean eigenvalue, less `ground` or else the least energy met.
        tolerance: The relative error that counts as reaching the ground.
    """

    curves: Floats
    best_point: Floats
    median_interval: tuple[float, float] | None
    ground: float | str
    scale: float
    tolerance: float
    warnings: list[str]

    @property
    def energies(self) -> Floats:
        return self.curves[:, -1]

    @property
    def errors(self) -> Floats | None:
        """Each restart's height above the ground, as a share of the scale."""
        if isinstance(self.ground, str):
            return None
        return np.maximum(self.energies - self.ground, 0) / (self.scale or math.inf)

    @property
    def reached_count(self) -> int | None:
        return None if self.errors is None else int((self.errors <= self.tolerance).sum())

    @property
    def still_improving(self) -> bool:
        curve = self.curves[self.energies.argmin()]
        gain = curve[9 * (len(curve) - 1) // 10] - curve[-1]
        return bool(gain > self.tolerance * self.scale / 10)

    @property
    def finding(self) -> str:
        best, count = self.energies.min(), len(self.energies)
        more = " It was still improving, so try more steps." if self.still_improving else ""
        if self.errors is None:
            return f"Training gets down to {best:.6g}. {self.ground}{more}"
        against = f"the best energy is {best:.6g}, against the exact {self.ground:.6g}"
        if self.reached_count:
            return (
                f"Training gets within {100 * self.tolerance:g}% of the ground energy in "
                f"{self.reached_count} of {count} restarts: {against}."
            )
        return (
            f"Training stops {100 * self.errors.min():.3g}% short of the ground energy: "
            f"{against}.{more}"
        )


def train(
    cost: Cost, schedule: TrainingSchedule, init: Init | Spread, seed: int, resources: Resources
) -> TrainingOutcome:
    """Minimizes the cost from random starts.

    Raises:
        QassayError: `no_parameters`, `too_many_qubits`, `training_too_long`, `out_of_memory` or
            `invalid_angle`.
    """
    steps, restarts, learning_rate, tolerance = schedule
    weight_count = cost.lowered.circuit.require_parameters()
    loss = Loss.energy(cost)
    seconds = (steps + 1) * gradient_seconds(cost.whole) * max(restarts / resources.thread_count, 1)
    if seconds > _MAX_SECONDS:
        raise QassayError(
            "training_too_long",
            f"Training may take up to {_MAX_SECONDS:,} s, and {restarts} restarts of "
            f"{steps} steps would take about {seconds:,.0f}. Lower training.steps or "
            "training.restarts, or use fewer qubits.",
        )
    starts = draw_points(restarts, weight_count, init, seed)
    found = loss.train(starts, steps, learning_rate, resources.between(0, 0.9))
    if not np.isfinite(found.curves).all():
        raise QassayError(
            "invalid_angle",
            "An angle is undefined at some of the starting points. Rewrite it, or start the "
            "weights in a range where it is defined.",
        )
    resources.progress(0.9, "Finding the ground energy")
    ground = _ground(cost.observable, resources)
    bottom = found.loss if isinstance(ground, str) else ground
    scale = abs(cost.observable.get(IDENTITY, 0.0) - bottom)
    warnings = []
    if np.ptp(found.curves, axis=1).max() <= 1e-12 * scale:
        warnings.append(
            "No step lowered the energy. Check that the weights can move this observable."
        )
    best_point, interval = found.points[found.winner], median_interval(found.curves[:, -1])
    return TrainingOutcome(found.curves, best_point, interval, ground, scale, tolerance, warnings)


def median_interval(values: Floats) -> tuple[float, float] | None:
    """Returns the narrowest pair of order statistics that covers the median at 95%, if any.

    Examples:
        >>> median_interval(np.arange(1.0, 17.0)), median_interval(np.arange(5.0))
        ((4.0, 13.0), None)
    """
    count = len(values)
    tails = np.cumsum([math.comb(count, k) / 2**count for k in range(count)])
    rank = int((tails <= (1 - LEVEL) / 2).sum())
    ordered = np.sort(values).tolist()
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def _ground(observable: PauliSum, resources: Resources) -> float | str:
    width = support_of(observable).bit_count()
    if width > MAX_SPECTRUM_QUBITS:
        reason = f"acts on {width} qubits, and the limit is {MAX_SPECTRUM_QUBITS}"
    elif len(observable) << width > _MAX_GROUND_WORK:
        reason = f"has {len(observable):,} terms on {width} qubits, which would take too long"
    elif _GROUND_BYTES_PER_AMPLITUDE << width > resources.memory_bytes:
        reason = f"acts on {width} qubits, which would take more memory than is free"
    else:
        return ground_energy(observable)
    return f"The exact ground energy was not computed: the observable {reason}."

"""Raises a truncation's accuracy at one point, and estimates its error from the last steps."""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.wide.interface import Limits, TooCostlyError, Truncated, TruncatingSimulator
from qassay_engine.wide.plan import Variables
from qassay_engine.wide.summary import CONVERGED_SHARE

HOPELESS_SHARE = 0.25
"""A result whose estimated error is this share of its gradient is of no use."""

ESTIMATE_LEVELS = 3
"""How many levels an estimate of the error needs."""

# Two levels may agree by chance, so the step before theirs counts too, at this share.
_EARLIER_STEP_SHARE = 0.5
# A level is expected to take at least this many times the work of the one before.
_LEAST_GROWTH = 1.5
# At best, it is expected to leave this share of the error, unless the last level did better.
_HOPED_SHARE = 0.3
# A method has this long to show a prospect of converging, or longer on a large circuit.
_TRIAL_SECONDS, _LONGEST_TRIAL_SECONDS, _TRIAL_SECONDS_PER_ROTATION = 1.0, 8.0, 5e-4
# With patience, the trial is this share of the limit or more. A method that has dropped less than
# this share then has the last share of the limit, to give at least a rough result.
_PATIENT_TRIAL_SHARE, _NEAR_DISCARDED, _ROUGH_SHARE = 0.07, 0.7, 0.7


class _Rung(NamedTuple):
    found: Truncated
    gradient: Floats


class Ladder:
    """One method's results at one point, at rising levels of accuracy.

    Args:
        limits: For all the levels together.
        is_patient: Whether a result that cannot converge is still worth some time.

    Attributes:
        level: The last level that gave a result.
        seconds: The predicted time of the work so far.
        is_stuck: Whether there is no higher level that is within the limits and worth running.
    """

    def __init__(
        self,
        cost: Cost,
        simulator: TruncatingSimulator,
        point: Floats,
        limits: Limits,
        *,
        first_level: int = 0,
        is_patient: bool = False,
    ) -> None:
        self.simulator, self.point, self.level = simulator, point, first_level - 1
        self.seconds, self.is_stuck = 0.0, False
        self._variables, self._limits = Variables(cost), limits
        self._values, self._size = self._variables.at(point[None]), cost.size
        self._weight_count = cost.circuit.weight_count
        self._rungs: list[_Rung] = []
        self._growth, self._share_left = _LEAST_GROWTH, _HOPED_SHARE
        trial = _TRIAL_SECONDS_PER_ROTATION * len(cost.cone)
        shortest = max(_PATIENT_TRIAL_SHARE * limits.seconds * is_patient, _TRIAL_SECONDS)
        self._trial_seconds = max(min(trial, _LONGEST_TRIAL_SECONDS), shortest)
        self.is_patient = is_patient

    def climb(self, least_length: float = 0.0) -> None:
        """Runs the next level, or finds that there is none.

        Args:
            least_length: As for `relative_error`.
        """
        allowed = min(self._limits.seconds, self._deserved_seconds(least_length))
        left = self._limits._replace(seconds=allowed - self.seconds)
        if self._rungs and self._growth * self._rungs[-1].found.seconds > left.seconds:
            self.is_stuck = True
            return
        try:
            found = self.simulator.gradient(self._values[0], self.level + 1, left)
        except TooCostlyError:
            self.is_stuck = True
            return
        [gradient] = self._variables.by_parameter(self._values, found.derivatives[None].copy())
        earlier_error = max(self.errors) if len(self._rungs) == ESTIMATE_LEVELS else 0
        if self._rungs:
            self._growth = max(found.seconds / self._rungs[-1].found.seconds, _LEAST_GROWTH)
        self._rungs = [*self._rungs[1 - ESTIMATE_LEVELS :], _Rung(found, gradient)]
        if earlier_error:
            self._share_left = float(np.clip(max(self.errors) / earlier_error, 1e-3, _HOPED_SHARE))
        self.level += 1
        self.seconds += found.seconds
        self.is_stuck = self.level + 1 == self.simulator.level_count or not found.discarded

    def _deserved_seconds(self, least_length: float) -> float:
        """Returns the time that it is worth, which is unlimited if it could converge, at best."""
        if not self._rungs:  # Given a length, it has converged at other points.
            return math.inf if least_length else self._trial_seconds
        last = self._rungs[-1].found
        # What was dropped tells of the error sooner than the steps between levels do.
        early = (math.sqrt(last.discarded) + last.other_error) * self._size
        error = min(max(self.errors), early) / max(self.length, least_length, 1e-300)
        levels = math.log(max(error / CONVERGED_SHARE, 1)) / -math.log(self._share_left)
        seconds = last.seconds * self._growth ** min(levels, 50)
        if error < HOPELESS_SHARE and self.seconds + seconds <= self._limits.seconds:
            return math.inf
        is_near = self.is_patient and last.discarded < _NEAR_DISCARDED
        return _ROUGH_SHARE * self._limits.seconds if is_near else self._trial_seconds

    def is_usable(self, least_length: float = 0.0) -> bool:
        """Returns whether the gradient says something, or with patience at least the cost."""
        says_cost = self.is_patient and self.errors[0] < HOPELESS_SHARE * self._size
        return self.has_result and (says_cost or self.relative_error(least_length) < HOPELESS_SHARE)

    @property
    def has_result(self) -> bool:
        return bool(self._rungs)

    @property
    def has_estimate(self) -> bool:
        """Whether the levels so far say anything of the error."""
        return len(self._rungs) == ESTIMATE_LEVELS or any(
            not rung.found.discarded for rung in self._rungs
        )

    @property
    def cost(self) -> float:
        return self._rungs[-1].found.cost

    @property
    def gradient(self) -> Floats:
        """By every parameter, data inputs included."""
        return self._rungs[-1].gradient

    @property
    def length(self) -> float:
        """That of the gradient by the weights."""
        return self.length_of(self.gradient) if self._rungs else 0.0

    @property
    def errors(self) -> tuple[float, float]:
        """The estimated errors of the cost and of the gradient. They are 0 if both are exact."""
        if not self._rungs:
            return math.inf, math.inf
        last = self._rungs[-1].found
        lasting, least = last.other_error * self._size, last.least_error * self._size
        if not last.discarded:
            return (max(lasting, least),) * 2 if lasting else (0.0, 0.0)
        if len(self._rungs) < ESTIMATE_LEVELS:
            return 2 * self._size, 2 * max(self._size, self.length)  # Nothing is known yet.
        first, second, third = self._rungs
        steps = np.array([self._step(third, second), self._step(second, first)])
        cost, gradient = np.maximum(steps[0], _EARLIER_STEP_SHARE * steps[1]).clip(least).tolist()
        # Levels can agree with one another while all of them miss what was dropped.
        dropped = last.discarded * self._size
        return cost + dropped + lasting, gradient + dropped + lasting

    def relative_error(self, least_length: float = 0.0) -> float:
        """Returns the larger error, over the greater of the gradient's length and this one."""
        error, length = max(self.errors), max(self.length, least_length)
        if not length:
            # A truncation that has dropped everything gives 0 at every level.
            return math.inf if error or self._rungs[-1].found.discarded else 0.0
        return error / length

    def length_of(self, gradient: Floats) -> float:
        return float(np.linalg.norm(gradient[: self._weight_count]))

    def _step(self, later: _Rung, earlier: _Rung) -> tuple[float, float]:
        change = self.length_of(later.gradient - earlier.gradient)
        return abs(later.found.cost - earlier.found.cost), change

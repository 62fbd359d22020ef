"""The problem that a budget is for, and how the angles that a run ends at are judged."""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.budget.attempts import Runs
from qassay_engine.budget.schedule import Prices
from qassay_engine.draws import Init, Spread
from qassay_engine.training.objective import Objective
from qassay_engine.training.outcome import TrainingOutcome
from qassay_engine.training.shot_noise import ShotNoise


class BudgetProblem(NamedTuple):
    """What every simulated run shares.

    Attributes:
        reported, true: The cost with its noise and without. They are one object if there is none.
        noiseless: A training that knows the sector and the energy to reach.
        judges_reported: Whether the reported energy must reach the target, and not the true one.
    """

    reported: Objective
    true: Objective
    noise: ShotNoise
    prices: Prices
    noiseless: TrainingOutcome
    judges_reported: bool
    init: Init | Spread
    seed: int

    def true_errors(self, points: Floats) -> Floats:
        """Returns each point's height above the aim without noise, or infinity off the sector."""
        target = self.noiseless.target
        endings = target.endings(points) if target.values else []
        return self.noiseless.errors_of(self.true.values(points), endings)

    def judge(self, points: Floats, reading_errors: Floats | float = 0.0) -> Runs:
        """Returns how runs fare that end at these points, with such errors in their readings."""
        errors = self.true_errors(points)
        reported = np.where(errors < math.inf, self.reported.values(points), math.inf)
        if self.judges_reported:
            errors = reported - (self.noiseless.aim or 0.0)
        return Runs(np.abs(errors), reported + reading_errors)

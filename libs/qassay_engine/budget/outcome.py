"""What a budget found, in numbers and in words."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from qassay_engine.budget.attempts import MAX_RESTARTS, Runs
from qassay_engine.budget.confirmation import Check, Confirmation
from qassay_engine.budget.floors import Floors
from qassay_engine.budget.problem import BudgetProblem
from qassay_engine.budget.schedule import Optimizer, Schedule
from qassay_engine.budget.wording import (
    OPTIMIZER_NAMES,
    SUCCESS_RATE,
    device_time_text,
    interval_text,
)
from qassay_engine.draws import spread_of
from qassay_engine.wording import shots_text

Verdict = Literal["reached", "noise_forbids", "ansatz_falls_short", "not_found"]

_NORMAL_95 = 1.96


class OptimizerBudget(NamedTuple):
    """One optimizer's search.

    Attributes:
        confirmation: The tests of its schedule, if it found one.
        longest: Its longest schedule on exact values and those runs, if it could afford any.
    """

    optimizer: Optimizer
    confirmation: Confirmation | None
    longest: tuple[Schedule, Runs] | None

    @property
    def passed(self) -> Check | None:
        return self.confirmation.passed if self.confirmation else None

    @property
    def failure(self) -> str | None:
        """A sentence on why it has no schedule, if it has none."""
        if self.passed:
            return None
        advice = "A larger budget.work_s may find one."
        if self.confirmation and self.confirmation.checks:
            success = max(check.success for check in self.confirmation.checks)
            return f"The best schedule succeeded in only {success:.0%} of fresh attempts. {advice}"
        if self.confirmation or not self.longest:
            return f"The work allowed does not pay for testing a schedule. {advice}"
        schedule, runs = self.longest
        median = float(np.median(runs.errors))
        end = f"has an error of {median:.3g}" if median < math.inf else "ends outside the sector"
        return f"After {schedule.steps:,} steps on exact values, the median run {end}. {advice}"


@dataclass(frozen=True)
class BudgetOutcome:
    """The floors, and each optimizer's budget.

    Attributes:
        target, target_source: The error that was asked for, and where that number came from.
        goal: The error that the budgets reach. It is the target, unless that is out of reach.
        reading_variance: That of the trained cost, from one shot in each setting.
    """

    problem: BudgetProblem
    target: float
    target_source: str
    floors: Floors
    goal: float
    budgets: list[OptimizerBudget]
    reading_variance: float

    @property
    def is_in_reach(self) -> bool:
        return self.goal == self.target

    @property
    def verdict(self) -> Verdict:
        if self.is_in_reach:
            return "reached" if self.cheapest else "not_found"
        if self._is_reached_rarely:
            return "not_found"
        is_noise = self._has_noise and abs(self.floors.noiseless) < self.target
        return "noise_forbids" if is_noise else "ansatz_falls_short"

    @property
    def cheapest(self) -> OptimizerBudget | None:
        """The budget that takes the least device time, if any was confirmed."""
        seconds = self.problem.prices.seconds
        found = [(seconds(one.passed.schedule), one) for one in self.budgets if one.passed]
        return min(found, key=lambda pair: pair[0])[1] if found else None

    @property
    def reading_shots(self) -> float:
        """The shots that read the trained cost to within the target, at 95%."""
        each = math.ceil(self.reading_variance * (_NORMAL_95 / self.target) ** 2)
        return float(max(each, 1) * self.problem.prices.setting_count)

    @property
    def finding(self) -> str:
        noiseless = self.problem.noiseless
        aim = f"{self.target:g} of {noiseless.aim_name}"
        sentences = self._reached(aim) if self.is_in_reach else self._out_of_reach(aim)
        is_cold = spread_of(self.problem.init).center is None
        if is_cold and self.is_in_reach and noiseless.target.has_fermions:
            sentences.append("A start near a known point, as with --around, may take far fewer.")
        return " ".join([*sentences, *noiseless.sector_remarks])

    @property
    def _is_reached_rarely(self) -> bool:
        """Whether the best run on exact gradients gets there, although most attempts do not."""
        least = self.floors.reported if self.problem.judges_reported else self.floors.true
        return abs(least) < self.target and not self.is_in_reach

    @property
    def _has_noise(self) -> bool:
        return self.problem.reported is not self.problem.true

    @property
    def _training(self) -> str:
        """The start can change a budget by many powers of ten, so the first sentence names it."""
        if spread_of(self.problem.init).center is None:
            return "Training from random starts"
        return "Training from near the given point"

    @property
    def _energy(self) -> str:
        if not self._has_noise:
            return "the energy"
        return "the reported energy" if self.problem.judges_reported else "the true energy"

    def _reached(self, aim: str) -> list[str]:
        floors, size = self.floors, self.problem.noiseless.size_text
        if self.cheapest:
            sentences = self._costs(f"{self._training} brings {self._energy} within {aim}")
        else:
            sentences = [
                f"No schedule was found that brings {self._energy} within {aim}: exact gradients "
                "get there, but simulating the shots takes too long. Raise budget.work_s or "
                "budget.target_error, or use fewer qubits or layers."
            ]
        if self._has_noise and abs(floors.reported) > self.target:
            sentences.insert(
                1,
                "The noise forbids the reported energy from getting there: with any number of "
                f"shots it is off by {size(floors.reported)}, where the true energy of the same "
                f"angles is off by {size(floors.true)}.",
            )
        elif self._has_noise:
            sentences.append(
                f"With unlimited shots the reported energy is off by {size(floors.reported)}, and "
                f"the true energy by {size(floors.true)}."
            )
        return sentences

    def _out_of_reach(self, aim: str) -> list[str]:
        floors, size = self.floors, self.problem.noiseless.size_text
        restarts = len(self.problem.noiseless.energies)
        noisy = "no restart ends in the sector"
        if floors.reported < math.inf:
            noisy = (
                f"the reported energy is off by {size(floors.reported)}, and the true energy of "
                f"the same angles by {size(floors.true)}"
            )
        if self._is_reached_rarely:
            sentences = [
                f"{self._training} seldom brings {self._energy} within {aim}: the best of "
                f"{restarts} restarts on exact gradients gets there, but so few do that an attempt "
                f"with {MAX_RESTARTS} restarts may well fail. Another start may do better."
            ]
        elif self.verdict == "noise_forbids":
            sentences = [
                f"The noise forbids bringing {self._energy} within {aim}: with unlimited shots "
                f"{noisy}. Without noise the error is {size(floors.noiseless)}."
            ]
        else:
            best = f"the best of {restarts} restarts is off by {size(floors.noiseless)}"
            if floors.noiseless == math.inf:
                best = f"none of {restarts} restarts ends in the sector"
            sentences = [
                f"The ansatz itself does not get within {aim}: even with exact gradients and no "
                f"noise, {best}. More training.restarts or another start may do better."
            ]
            if self._has_noise:
                sentences.append(f"With the noise, {noisy}.")
        if self.cheapest:
            sentences += self._costs(
                f"{self._training} can bring {self._energy} within {self.goal:.3g}"
            )
        return sentences

    def _costs(self, claim: str) -> list[str]:
        """Returns a sentence that ends the claim with the cheapest budget, and one on the other."""
        cheapest, prices = self.cheapest, self.problem.prices
        assert cheapest and cheapest.passed and cheapest.confirmation

        def price(schedule: Schedule) -> str:
            time = device_time_text(prices.seconds(schedule))
            return f"{shots_text(prices.total_shots(schedule))} shots and {time}"

        low, high = cheapest.confirmation.interval(prices.total_shots)
        sentences = [
            f"{claim}: that takes about {price(cheapest.passed.schedule)} of device time, by "
            f"{OPTIMIZER_NAMES[cheapest.optimizer]}. The fewest shots that succeed in "
            f"{SUCCESS_RATE:.0%} of attempts are {interval_text(low, high, shots_text)}."
        ]
        for other in self.budgets:
            name = OPTIMIZER_NAMES[other.optimizer]
            if not other.passed:
                sentences.append(f"No schedule was found for {name}.")
            elif other is not cheapest:
                sentences.append(f"By {name} it takes {price(other.passed.schedule)}.")
        return sentences

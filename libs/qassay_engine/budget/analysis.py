"""The budget analysis: finds what unlimited shots could reach, and then what is enough."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from qassay_engine.budget.confirmation import confirm
from qassay_engine.budget.floors import Floors, find_floors, least_floor_seconds
from qassay_engine.budget.outcome import BudgetOutcome, OptimizerBudget
from qassay_engine.budget.problem import BudgetProblem
from qassay_engine.budget.schedule import Optimizer, Prices, Schedule
from qassay_engine.budget.search import RESERVED_TRIALS, Goal, ScheduleSearch
from qassay_engine.budget.trials import Trials
from qassay_engine.cost import AnyCost
from qassay_engine.draws import Init, Spread, side_generator
from qassay_engine.errors import QassayError
from qassay_engine.resources import Resources
from qassay_engine.training.analysis import TrainingSchedule, train
from qassay_engine.training.objective import Objective
from qassay_engine.training.outcome import TrainingOutcome
from qassay_engine.training.shot_noise import DeviceCost, ShotNoise

CHEMICAL_ACCURACY = 0.0016

_OPTIMIZERS: tuple[Optimizer, ...] = ("adam", "spsa")
_FIRST_ADAM = Schedule("adam", 25, math.inf, 0.2)
_FIRST_SPSA = Schedule("spsa", 100, math.inf, 0.0, 0.1)
_FIRST_SCHEDULES = {"adam": _FIRST_ADAM, "spsa": _FIRST_SPSA}
# By default, each of these allowances of work is given only if the last one found no schedule.
_WORK_SECONDS = (40.0, 160.0, 640.0)
# One that does not pay for a search up to this schedule is passed over.
_LEAST_USEFUL = _FIRST_ADAM._replace(steps=100)
_MAX_FLOOR_SECONDS = 1200
_FEW_RUNS, _MANY_RUNS = 16, 32
_QUICK_GRADIENT_SECONDS = 2e-5
_CURVATURE_PURPOSE, _CURVATURE_DRAWS = 23, 32
_FLOORS_PROGRESS = 0.15
# A fallback with more than this share of an untrained circuit's error is not worth a budget.
_USEFUL_SHARE = 0.5


class BudgetSettings(NamedTuple):
    """What a budget is asked for.

    Attributes:
        target_error: In the observable's units, or None for the default.
        judges_reported: Whether the reported energy must reach it, and not the true one.
        shot_seconds, circuit_seconds: The device's time for each shot, and for each circuit.
        work_seconds: The predicted time on one core that each optimizer's search may take, or
            None for as much as it takes to find a schedule, within a limit.
    """

    target_error: float | None
    judges_reported: bool
    shot_seconds: float
    circuit_seconds: float
    work_seconds: float | None


def find_budget(
    ideal: AnyCost,
    device: DeviceCost,
    settings: BudgetSettings,
    training: TrainingSchedule,
    init: Init | Spread,
    seed: int,
    resources: Resources,
) -> BudgetOutcome:
    """Returns what training by each optimizer takes, or why the target is out of reach.

    Args:
        device: Its cost is `ideal` itself if there is no noise.
        training: Gives the sector, the energy to reach, and the runs on exact gradients.

    Raises:
        QassayError: As `train` does, or `invalid_request` if the energy to reach is unknown.
    """
    ideal.circuit.require_parameters()
    reported = Objective(device.cost, resources)
    if (needed := least_floor_seconds(reported)) > _MAX_FLOOR_SECONDS:
        raise QassayError(
            "training_too_long",
            f"A budget may take up to {_MAX_FLOOR_SECONDS:,} s to find the least error, and here "
            f"that would take about {needed:,.0f}. Use fewer qubits or layers.",
        )
    noise = ShotNoise(device, reported.share)
    if not (noise.settings and noise.rotation_count):
        raise QassayError(
            "invalid_request",
            "No weight can move this cost, so there is no training to budget for. Check the "
            "observable.",
        )
    noiseless = train(ideal, training, init, seed, resources.between(0, 0.02))
    if noiseless.aim is None:
        raise QassayError(
            "invalid_request",
            f"A budget needs an energy to reach. {noiseless.ground} Give "
            "training.reference_energy.",
        )
    prices = Prices(
        noise.rotation_count, len(noise.settings), settings.shot_seconds, settings.circuit_seconds
    )
    true = reported if device.cost is ideal else Objective(ideal, resources)
    problem = BudgetProblem(
        reported, true, noise, prices, noiseless, settings.judges_reported, init, seed
    )
    floors = find_floors(problem, training, resources.between(0.02, _FLOORS_PROGRESS))
    target, source = _target_error(settings, noiseless)
    # If the target is out of reach, the question left is what coming near the floor would take.
    error = target if floors.attainable < target else floors.attainable + target
    if error != target and error > _USEFUL_SHARE * noiseless.scale:
        error = math.inf
    goal, budgets = Goal(error, floors.attainable), []
    if goal.error < math.inf:
        usual = _WORK_SECONDS if error == target else _WORK_SECONDS[:1]
        allowances = (settings.work_seconds,) if settings.work_seconds else usual
        share = resources.between(_FLOORS_PROGRESS, 1)
        budgets = _search_each(problem, floors, goal, allowances, share)
    variance = float(noise.variances(floors.point[None])[0])
    return BudgetOutcome(problem, target, source, floors, goal.error, budgets, variance)


def _target_error(settings: BudgetSettings, noiseless: TrainingOutcome) -> tuple[float, str]:
    """Returns the target, and words for where it came from."""
    if settings.target_error is not None:
        return settings.target_error, "as given"
    if noiseless.absolute_tolerance is not None:
        return noiseless.absolute_tolerance, "from training.absolute_tolerance"
    if noiseless.target.has_fermions:
        return CHEMICAL_ACCURACY, "chemical accuracy, if the observable is in hartree"
    words = f"{noiseless.tolerance_text} of the gap from the mean energy to the one to reach"
    return float(f"{noiseless.allowed_error:.2g}") or noiseless.tolerance, words


def _run_count(objective: Objective) -> int:
    return _MANY_RUNS if objective.gradient_seconds < _QUICK_GRADIENT_SECONDS else _FEW_RUNS


def _search_each(
    problem: BudgetProblem,
    floors: Floors,
    goal: Goal,
    allowances: Sequence[float],
    resources: Resources,
) -> list[OptimizerBudget]:
    """Returns the budgets from the first allowance of work that gives either a schedule."""
    done = dict.fromkeys(_OPTIMIZERS, 0.0)
    run_count = _run_count(problem.reported)

    def progress(optimizer: Optimizer, share: float) -> None:
        done[optimizer] = share
        stage.progress(sum(done.values()) / len(done), "Searching for the fewest shots")

    # A later search begins as the last one did, and finds those trials already simulated.
    trials = {name: Trials(problem, partial(progress, name)) for name in _OPTIMIZERS}
    guess = cache(partial(_first_guess, problem=problem, floors=floors, goal=goal))

    def search(optimizer: Optimizer) -> OptimizerBudget:
        own, first = trials[optimizer], _FIRST_SCHEDULES[optimizer]
        searcher, schedule = ScheduleSearch(own, problem.prices, goal, run_count), None
        if own.can_afford(first, run_count, RESERVED_TRIALS):
            schedule = searcher.cheapest(*guess(optimizer))
        confirmation = confirm(own, schedule, goal, run_count) if schedule else None
        progress(optimizer, 1.0)
        return OptimizerBudget(optimizer, confirmation, searcher.longest)

    threads = Resources(thread_count=problem.reported.thread_count)
    for allowance in allowances:
        for own in trials.values():
            own.allowance = allowance
        is_useful = trials["adam"].can_afford(_LEAST_USEFUL, run_count, RESERVED_TRIALS)
        if not is_useful and allowance != allowances[-1]:
            continue
        # Most searches end in their first round, so each takes most of the progress that is left.
        stage, resources = resources.between(0, 0.8), resources.between(0.8, 1)
        done.update(dict.fromkeys(done, 0.0))
        budgets = list(threads.map(search, _OPTIMIZERS, "Searching"))
        if any(budget.passed for budget in budgets):
            break
    return budgets


def _first_guess(
    optimizer: Optimizer, problem: BudgetProblem, floors: Floors, goal: Goal
) -> tuple[Schedule, float]:
    """Returns a short schedule, and a guess at the shots of each circuit times the steps."""
    point, size = floors.point, _FIRST_SPSA.perturbation
    generator = side_generator(problem.seed, _CURVATURE_PURPOSE)
    moves = size * generator.choice([-1.0, 1.0], (_CURVATURE_DRAWS, len(point)))
    nearby = problem.reported.values(np.vstack([point, point + moves, point - moves]))
    # This is the trace of the Hessian. SPSA is stable at rates below 2 over it.
    curvature = max(2 * (nearby[1:].mean() - nearby[0]) / size**2, 1e-3 * problem.noiseless.scale)
    curvature = float(curvature) or 1.0
    variance = float(problem.noise.shift_deviations(point[None]).mean() ** 2)
    run_shots = 20 * len(point) ** 2 * variance / curvature / max(goal.error - goal.floor, 1e-100)
    run_shots = min(run_shots, 1e12)
    if optimizer == "adam":
        return _FIRST_ADAM, run_shots
    return _FIRST_SPSA._replace(learning_rate=float(f"{1 / curvature:.1g}")), run_shots / size**2

"""The budget analysis on the client: the shots and device time that training takes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from qassay._display import drawing
from qassay._display.quantities import Quantity, quantities_of
from qassay._display.wording import counted, error_text
from qassay._views.base import Interval, View
from qassay._views.symmetry import Sector
from qassay.analyses.record import Remark, ResultRecord, Tone, VerificationRules
from qassay_engine.budget.wording import (
    OPTIMIZER_NAMES,
    SUCCESS_RATE,
    device_time_text,
    interval_text,
)
from qassay_engine.wording import shots_text
from qassay_wire.text import labelled, prose, table, warning_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHORT_NAMES = {"adam": "Adam", "spsa": "SPSA"}


class CheckedSchedule(View):
    """One attempt at training, and how it fares on seeds that had no part in choosing it.

    Attributes:
        restarts, steps: Runs from random starts, and their length. The lowest reading is kept.
        circuits_per_step, shots_per_circuit: What each step sends to the device.
        learning_rate: Step k, from 0, has the rate learning_rate * (1 - k / steps).
        perturbation: How far SPSA moves each weight to either side. None for Adam.
        selection_shots: The shots in each setting of the reading that ends a run, if runs compete.
        total_circuits, total_shots, device_s: What the whole attempt takes.
        runs: The simulated runs that checked it.
        success_rate, success_rate_ci95: The share of attempts that reach the error.
        median_error: That of an attempt, or None if it ends outside the sector.
    """

    restarts: int
    steps: int
    circuits_per_step: int
    shots_per_circuit: float
    learning_rate: float
    perturbation: float | None
    selection_shots: float
    total_circuits: int
    total_shots: float
    device_s: float
    runs: int
    success_rate: float
    success_rate_ci95: Interval
    median_error: float | None


class OptimizerBudget(View):
    """What training by one optimizer takes.

    Attributes:
        optimizer: `adam`, which takes its gradients by parameter shifts, or `spsa`.
        schedule, reason: What reaches the error in 90% of attempts, or why nothing was found.
        total_shots_ci95, device_s_ci95: Around the least that would do. An end that was not found
            is 0 or None.
        checks: Every schedule that was tried on fresh seeds, from the fewest shots.
    """

    optimizer: str
    schedule: CheckedSchedule | None
    reason: str | None
    total_shots_ci95: tuple[float, float | None] | None
    device_s_ci95: tuple[float, float | None] | None
    checks: list[CheckedSchedule]


class Budget(View):
    """The shots and device time that training takes to reach a target error.

    Attributes:
        finding, verdict: What the numbers say, in words and as a code.
        target_error, target_source: The error to get within, and where that number came from.
        aim, sector: The energy that errors are measured from, and its sector if it has one.
        use_reported_energy: Whether the reported energy must get there, and not the true one.
        optimizer, total_shots, total_shots_ci95, device_s, device_s_ci95: Those of the cheapest
            budget. They are None unless the target is reached.
        optimizers: Each optimizer's budget. It is empty if the target is out of reach.
        fallback_error, fallback_optimizers: Then, an error that is within reach, and its budgets.
        noiseless_error: The least error of training on exact gradients without noise.
        reported_error, true_error: With unlimited shots, that of the least energy that the device
            reports, and that of the same angles without noise.
        has_noise: Whether noise changes the mean of the cost.
        setting_count, rotation_count: The circuits of one value, and the rotations to shift.
        shot_s, circuit_s: The time of one shot, and what each circuit adds.
        reading_shots: Those that read the trained energy to within the target. No total has them.
        assumptions, warnings: What the figures rest on, and reasons to treat them with care.
        parameter_range, seed: The distribution of each weight at the start, and the seed.
    """

    finding: str
    verdict: Literal["reached", "noise_forbids", "ansatz_falls_short", "not_found"]
    target_error: float
    target_source: str
    aim: float
    sector: Sector | None
    use_reported_energy: bool
    optimizer: str | None
    total_shots: float | None
    total_shots_ci95: tuple[float, float | None] | None
    device_s: float | None
    device_s_ci95: tuple[float, float | None] | None
    optimizers: list[OptimizerBudget]
    fallback_error: float | None
    fallback_optimizers: list[OptimizerBudget]
    noiseless_error: float | None
    reported_error: float | None
    true_error: float | None
    has_noise: bool
    setting_count: int
    rotation_count: int
    shot_s: float
    circuit_s: float
    reading_shots: float
    assumptions: list[str]
    parameter_range: str
    seed: int
    warnings: list[str]


def _budgets(result: Budget) -> list[OptimizerBudget]:
    return result.optimizers or result.fallback_optimizers


def _schedule_rows(result: Budget) -> list[list[str]]:
    """Returns a row of headings and a row for each fact, with a column for each schedule."""
    goal = result.fallback_error or result.target_error
    columns = [_schedule_cells(one, one.schedule) for one in _budgets(result) if one.schedule]
    rows = [[key, *(column[key] for column in columns)] for key in columns[0]] if columns else []
    if rows:
        rows[0][0] = f"To get within {goal:.3g}"
    return rows


def _schedule_cells(budget: OptimizerBudget, schedule: CheckedSchedule) -> dict[str, str]:
    low, high = schedule.success_rate_ci95
    unknown = (0.0, None)
    return {
        "": _SHORT_NAMES[budget.optimizer],
        "Total shots": shots_text(schedule.total_shots),
        "Fewest shots needed": interval_text(*(budget.total_shots_ci95 or unknown), shots_text),
        "Device time": device_time_text(schedule.device_s),
        "Least time needed": interval_text(*(budget.device_s_ci95 or unknown), device_time_text),
        "Attempts that succeed": f"{schedule.success_rate:.0%} ({low:.0%} to {high:.0%})",
        "Restarts": f"{schedule.restarts:,}",
        "Steps": f"{schedule.steps:,}",
        "Circuits per step": f"{schedule.circuits_per_step:,}",
        "Shots per circuit": shots_text(schedule.shots_per_circuit),
        "Initial learning rate": f"{schedule.learning_rate:.3g}",
        "SPSA's perturbation": f"{schedule.perturbation:.3g}" if schedule.perturbation else "–",
    }


def _facts(result: Budget) -> Iterator[tuple[str, str]]:
    aim = f"{result.aim:.6g}" + (f" in the sector {result.sector.text}" if result.sector else "")
    yield "Target", f"within {result.target_error:g} of {aim} ({result.target_source})"
    floors = {"without noise": result.noiseless_error}
    if result.has_noise:
        floors["in the reported energy"] = result.reported_error
        floors["in the true energy"] = result.true_error
    scale = max(abs(result.aim), result.target_error)
    known = [f"{error_text(e, scale)} {name}" for name, e in floors.items() if e is not None]
    if known:
        yield "Least errors", f"with unlimited shots, {', '.join(known)}"
    yield (
        "Final reading",
        f"reading the trained energy to within the target takes {shots_text(result.reading_shots)} "
        f"more shots, in {counted(result.setting_count, 'measurement setting')}",
    )
    for budget in _budgets(result):
        if budget.reason:
            yield _SHORT_NAMES[budget.optimizer], budget.reason.removesuffix(".")


def _text(result: Budget, code: str) -> Iterator[str]:
    yield from prose(result.finding)
    if rows := _schedule_rows(result):
        yield from ("", *table(rows))
    yield ""
    for label, text in _facts(result):
        yield from labelled(label, text)
    yield from labelled("Assumptions", " ".join(result.assumptions))
    yield from warning_lines(result.warnings)


def _conclusion(result: Budget) -> Remark:
    energy = "the reported energy" if result.use_reported_energy else "the true energy"
    goal = f"an error of {result.target_error:g}" + (f" in {energy}" if result.has_noise else "")
    if result.device_s is not None and result.optimizer:
        text = (
            f"Training to {goal} takes about {shots_text(result.total_shots)} shots and "
            f"{device_time_text(result.device_s)}, by {OPTIMIZER_NAMES[result.optimizer]}."
        )
        if result.has_noise and abs(result.reported_error or 0) > result.target_error:
            return Remark(f"{text} The noise forbids that in the reported energy.", "caution")
        return Remark(text, "good")
    outcomes: dict[str, tuple[str, Tone]] = {
        "noise_forbids": (f"The noise forbids {goal}.", "bad"),
        "ansatz_falls_short": (f"The ansatz itself does not reach {goal}.", "bad"),
        "not_found": (f"No schedule was found that reaches {goal}.", "caution"),
    }
    return Remark(*outcomes[result.verdict])


def _figure(result: Budget) -> "Figure | None":
    budgets = [budget for budget in _budgets(result) if budget.checks]
    if not budgets:
        return None
    figure, axes = drawing.new_axes(
        "Total shots", "Attempts that succeed (%)", "How often each schedule reaches the error"
    )
    legend: drawing.LegendEntries = []
    for place, budget in enumerate(budgets):
        shots, color = [check.total_shots for check in budget.checks], drawing.color(place)
        lows, highs = ([100 * c.success_rate_ci95[end] for c in budget.checks] for end in (0, 1))
        axes.vlines(shots, lows, highs, color=color, linewidth=0.9)
        rates = [100 * check.success_rate for check in budget.checks]
        [line] = axes.plot(shots, rates, color=color, marker=drawing.marker(place), markersize=4)
        legend.append((_SHORT_NAMES[budget.optimizer], line))
    needed = axes.axhline(100 * SUCCESS_RATE, color=drawing.GREY, linestyle=":", linewidth=1)
    axes.set_ylim(-3, 103)
    totals = [check.total_shots for budget in budgets for check in budget.checks]
    drawing.log_x_scale(axes, totals)
    drawing.add_legend(figure, [*legend, ("Needed", needed)])
    return figure


def _quantities(result: Budget) -> Iterator[Quantity]:
    yield from quantities_of(result, "exact", "target_error")
    errors = "noiseless_error", "reported_error", "true_error", "fallback_error"
    yield from quantities_of(result, "sampled", *errors)
    for prefix, budgets in (("", result.optimizers), ("fallback_", result.fallback_optimizers)):
        for one in budgets:
            if not (schedule := one.schedule):
                yield Quantity("warning", name=one.optimizer, note=one.reason or "")
                continue
            for quantity, value, ends in (
                ("total_shots", schedule.total_shots, one.total_shots_ci95),
                ("device_seconds", schedule.device_s, one.device_s_ci95),
                ("success_rate", schedule.success_rate, schedule.success_rate_ci95),
            ):
                yield Quantity(prefix + quantity, value, "sampled", ends, one.optimizer)
    yield Quantity("assumptions", note=" ".join(result.assumptions))


RECORD = ResultRecord(
    view=Budget,
    text=_text,
    quantities=_quantities,
    starts_with_finding=lambda _: True,
    headline=lambda result, _: _conclusion(result),
    findings=lambda result: [Remark(result.finding, _conclusion(result).tone)],
    template="budget.html",
    template_values=lambda result: {"rows": _schedule_rows(result), "facts": list(_facts(result))},
    figures={"budget": _figure},
    verification=VerificationRules(
        rounding=lambda number: number.cost_rounding,
        conclusions=("finding", "verdict"),
        chaotic_fields=("optimizers", "fallback_optimizers"),
    ),
)

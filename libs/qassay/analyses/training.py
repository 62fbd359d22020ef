"""The training analysis on the client: how low the cost gets in short runs of Adam."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import Field

from qassay._display import drawing
from qassay._display.drawing import GREY
from qassay._display.wording import counted, error_text, listed, percent
from qassay._views.base import Interval, View
from qassay._views.held_out_scores import metric_name, score_rows, scores_figure, standing_text
from qassay._views.learning import Learning
from qassay._views.simulation import Simulation, statement_lines
from qassay._views.symmetry import EndSector, Sector, Symmetry
from qassay.analyses.record import (
    UNIT_ROUNDING,
    ComparedNumber,
    Remark,
    ResultRecord,
    Tone,
    VerificationRules,
)
from qassay_engine.learning.finding import BASELINES, score_text
from qassay_engine.symmetry.wording import DEFINITE_SHARE, sector_text, share_in, short_name
from qassay_wire.text import cut, labelled, prose, table, warning_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SMALLEST_ERROR = 1e-10
_MAX_ENDINGS = 4
_MAX_ANGLES = 12
_STEP_NAMES = {"adam": "Adam step", "natural_gradient": "natural-gradient step"}


class NoisyTraining(View):
    """What noise and shots do to training. Errors are None without an energy to reach.

    Attributes:
        reported_energy: The mean of what the device would report at `best_point`.
        true_energy, true_energies: The energy of those angles without noise, and each restart's.
        true_error, true_reached: As `absolute_error` and `reached`, by the true energies.
        noiseless_energy, noiseless_energies, noiseless_error, noiseless_reached,
            noiseless_end_sectors: The results of the same starts without noise or shots.
        shots: Those of each shifted circuit in each measurement setting, or 0 for exact gradients.
        reading_deviation: With shots, the standard deviation of one reading of the energy.
    """

    reported_energy: float
    true_energy: float
    true_energies: list[float]
    true_error: float | None
    true_reached: int | None
    noiseless_energy: float
    noiseless_energies: list[float]
    noiseless_error: float | None
    noiseless_reached: int | None
    noiseless_end_sectors: list[EndSector]
    shots: int
    reading_deviation: float | None


class ClassicalReference(View):
    """Two energies that the ground energy of the whole space lies between.

    Attributes:
        energy, name: The lowest that a classical search found, and words for what has it.
        lower_bound: An energy that no state lies below.
    """

    energy: float
    name: str
    lower_bound: float


class Training(View):
    """How low short runs of Adam get. Under noise, an energy is what the device would report.

    If the cost is a loss, the energies are its values over the training rows.

    Attributes:
        finding: What the numbers say, in words.
        energies: The least energy of each restart.
        best_energy, best_point: The least of those, and its weights by name, in the
            circuit's order.
        median_energy, median_energy_ci95: Their median. Its interval needs 6 restarts.
        sector, sector_is_named: Where training is measured, or None for the whole space, and
            whether the request chose that.
        ground_energy, ground_energy_reason: The observable's lowest eigenvalue in that sector, or
            why it is unknown.
        global_ground_energy: Its lowest eigenvalue over all states, if that is known.
        absolute_error: The least energy that ends in the sector, less `reference_energy` or else
            `ground_energy`. None if neither is known, or if no restart ends in the sector.
        energy_scale: The sector's mean eigenvalue less that energy, or else less the best energy.
        relative_error: absolute_error / energy_scale.
        allowed_error, reached: The error that counts as reaching it, and the restarts that do.
        symmetries, end_sectors: What the observable conserves, and where each restart ends.
        has_fermions: Whether the observable looks like the energy of a fixed number of fermions.
        absolute_tolerance, reference_energy, ties_within_tolerance: The settings of those names.
        still_improving: Whether the best restart was still gaining when it stopped.
        curves, curve_steps: Each restart's least energy so far, after each of those step counts.
        steps, restarts, learning_rate, tolerance, seed: The settings.
        optimizer: `adam` or `natural_gradient`.
        parameter_range: The distribution of each weight at the start, in words.
        warnings: Reasons to treat the numbers with care.
        noise: The true and the noiseless energies. None without noise or shots.
        learning: For a loss, the held-out scores beside those of classical models.
        classical_reference: What stands in for the ground energy, if that is unknown.
        simulation: For a wide circuit, the method, its time and its error.
    """

    finding: str
    best_energy: float
    median_energy: float
    median_energy_ci95: Interval | None
    energies: list[float]
    ground_energy: float | None
    ground_energy_reason: str | None
    energy_scale: float
    relative_error: float | None
    reached: int | None
    tolerance: float
    still_improving: bool
    curves: list[list[float]]
    curve_steps: list[int]
    best_point: dict[str, float]
    steps: int
    restarts: int
    learning_rate: float
    parameter_range: str
    seed: int
    warnings: list[str]
    absolute_error: float | None = None
    allowed_error: float | None = None
    absolute_tolerance: float | None = None
    reference_energy: float | None = None
    ties_within_tolerance: bool = False
    sector: Sector | None = None
    sector_is_named: bool = False
    global_ground_energy: float | None = None
    symmetries: list[Symmetry] = Field(default_factory=list)
    end_sectors: list[EndSector] = Field(default_factory=list)
    has_fermions: bool = False
    noise: NoisyTraining | None = None
    learning: Learning | None = None
    classical_reference: ClassicalReference | None = None
    simulation: Simulation | None = None
    optimizer: Literal["adam", "natural_gradient"] = "adam"

    @property
    def has_converged(self) -> bool:
        """Whether the energies are exact, or from a truncation whose estimated error is small."""
        return self.simulation is None or self.simulation.converged

    @property
    def aim(self) -> float | None:
        """The energy that errors are measured from: `reference_energy`, or else the ground."""
        return self.ground_energy if self.reference_energy is None else self.reference_energy

    @property
    def error_allowance(self) -> float:
        """As `allowed_error`, which older saved results lack."""
        return (
            self.tolerance * self.energy_scale if self.allowed_error is None else self.allowed_error
        )

    @property
    def best_ending(self) -> EndSector | None:
        """Where the restart of least energy ends, if the observable conserves anything."""
        best = self.energies.index(min(self.energies))
        return self.end_sectors[best] if self.end_sectors else None

    @property
    def may_have_lower_outside(self) -> bool:
        """Whether an energy below `ground_energy` lies outside `sector`, or is not ruled out."""
        if not self.sector or self.ground_energy is None or self.global_ground_energy is None:
            return self.sector is not None
        gap = self.ground_energy - self.global_ground_energy
        return gap > max(1e-9 * self.energy_scale, 1e-12 * abs(self.ground_energy))


def tolerance_text(result: Training) -> str:
    if result.absolute_tolerance is None:
        return percent(result.tolerance)
    return f"{result.absolute_tolerance:g}"


def steps_text(result: Training) -> str:
    """Returns the length of a restart, and how its gradients are got."""
    steps = counted(result.steps, _STEP_NAMES[result.optimizer])
    if result.learning:
        return f"{steps} on the exact gradient over all the training rows"
    if not result.noise:
        return f"{steps} without noise"
    if shots := result.noise.shots:
        return f"{steps} by parameter shifts, with {counted(shots, 'shot')} for each circuit"
    return f"{steps} on the exact gradients of the noisy cost"


def best_error(result: Training) -> float | None:
    """Returns the absolute error, which an older saved result gives only as a relative one."""
    if result.absolute_error is None and result.relative_error is not None:
        return result.relative_error * result.energy_scale
    return result.absolute_error


def _counted_endings(result: Training) -> list[str]:
    """Returns the commonest places at which restarts end, unless the ansatz has only one."""
    if all(symmetry.kept_value is not None for symmetry in result.symmetries):
        return []
    # Mixtures differ in their shares, so they are told apart only by what is mixed.
    places: Counter[str] = Counter()
    for end in result.end_sectors:
        mixed = sorted(name for name, share in end.shares.items() if share < DEFINITE_SHARE)
        definite = sector_text({k: v for k, v in end.values.items() if k not in mixed}, short=True)
        mixture = f"a mixture of {listed([*map(short_name, mixed)])}" if mixed else ""
        places[", with ".join(filter(None, [definite, mixture]))] += 1
    shown = places.most_common(_MAX_ENDINGS)
    rest = places.total() - sum(count for _, count in shown)
    return [f"{count} in {place}" for place, count in shown] + (
        [f"{rest} elsewhere"] if rest else []
    )


def _symmetry_facts(result: Training) -> list[tuple[str, str]]:
    """Returns a label and a text for each fact about sectors, for a terminal or a page."""
    facts = []
    if result.sector:
        source = "as named" if result.sector_is_named else "which the ansatz keeps to"
        size = counted(result.sector.dimension, "state")
        facts.append(("Sector", f"{result.sector.text}, {source}; {size}"))
    if result.symmetries:
        names = [
            f"{one.name} ({one.meaning})" if one.name.startswith(("N", "S")) else one.name
            for one in result.symmetries
        ]
        loose = [short_name(one.name) for one in result.symmetries if one.kept_value is None]
        changed = f". The ansatz changes {listed(loose)}" if loose else ""
        facts.append(("Symmetries", "; ".join(names) + changed))
    if endings := _counted_endings(result):
        facts.append(("Restarts end", "; ".join(endings)))
    return facts


def _noise_facts(result: Training) -> Iterator[tuple[str, str]]:
    def with_error(energy: float, error: float | None) -> str:
        size = "" if error is None else f"; an error of {error_text(error, result.energy_scale)}"
        return f"{energy:.6g}{size}"

    if noise := result.noise:
        yield "True energy", with_error(noise.true_energy, noise.true_error)
        yield "Without noise", with_error(noise.noiseless_energy, noise.noiseless_error)
        if noise.reading_deviation is not None:
            yield "One reading", f"has a standard deviation of {noise.reading_deviation:.2g}"


def _text(result: Training, code: str) -> Iterator[str]:
    yield from prose(result.finding)
    yield from statement_lines(result.simulation)
    yield ""
    median = f"{result.median_energy:.6g}"
    if result.median_energy_ci95:
        median += " (95%: {:.6g} to {:.6g})".format(*result.median_energy_ci95)
    if result.learning and (rows := score_rows(result.learning)):
        yield from table(rows)
        yield ""
    label = "Training loss" if result.learning else "Reported" if result.noise else "Energy"
    yield from labelled(label, f"best {result.best_energy:.6g}, median {median}")
    if (learning := result.learning) and learning.held_out_loss is not None:
        held_out = counted(len(learning.held_out_rows), "row")
        rest = f"the other {learning.training_row_count:,} trained"
        yield from labelled(
            "Held-out loss", f"{learning.held_out_loss:.6g} over {held_out}; {rest}"
        )
    if result.simulation and len(result.best_point) <= _MAX_ANGLES:
        angles = (f"{cut(name, 24)} = {value:.6g}" for name, value in result.best_point.items())
        yield from labelled("Best angles", ", ".join(angles))
    if (error := best_error(result)) is not None:
        relative = percent(abs(result.relative_error or 0))
        yield from labelled(
            "Error",
            f"{error_text(error, result.energy_scale)} at best ({relative}); within "
            f"{result.error_allowance:.3g} counts as reached",
        )
    for label, text in [*_noise_facts(result), *_symmetry_facts(result)]:
        yield from labelled(label, text)
    last = len(result.curve_steps) - 1
    marks = sorted({0, last // 10, last // 4, last // 2, last})
    lowest = (
        f"{min(curve[k] for curve in result.curves):.5g} at {result.curve_steps[k]}" for k in marks
    )
    yield from labelled("Best by step", ", ".join(lowest))
    shots = (
        f" of {result.noise.shots:,} shots a circuit" if result.noise and result.noise.shots else ""
    )
    yield from labelled(
        "Adam" if result.optimizer == "adam" else "Natural grad.",
        f"{result.restarts} restarts of {result.steps:,} steps{shots}, at a learning rate of "
        f"{result.learning_rate:g}; each weight starts {result.parameter_range}",
    )
    yield from warning_lines(result.warnings)


def _conclusion_of_loss(result: Training, learning: Learning) -> Remark:
    if not learning.scores:
        fall = f"from {learning.starting_loss:.3g} to {result.best_energy:.3g}"
        return Remark(f"Training takes the loss {fall}.")
    value = score_text(learning.metric, learning.scores[0].value)
    outcomes = {one.outcome for one in learning.scores if one.model in BASELINES}
    return Remark(
        f"With a held-out {metric_name(learning)} of {value}, the circuit "
        f"{standing_text(learning)}.",
        "caution" if "worse" in outcomes else "neutral" if "tie" in outcomes else "good",
    )


def _conclusion(result: Training) -> Remark:
    if result.learning:
        return _conclusion_of_loss(result, result.learning)
    if not result.has_converged:
        return Remark("Training's simulation has not converged.", "caution")
    if result.aim is None and (classical := result.classical_reference):
        gap = result.best_energy - classical.energy
        side = f"{error_text(abs(gap), result.energy_scale)} {'above' if gap > 0 else 'below'}"
        return Remark(f"Training ends {side} {classical.name}.")
    if result.aim is None:
        return Remark("Training has no exact ground energy to be judged against.")
    sector = f"the sector {sector_text(result.sector.values, short=True)}" if result.sector else ""
    if (error := best_error(result)) is None:
        return Remark(f"No restart of training ends in {sector}.", "caution")
    aim = f"the ground energy of {sector}" if sector else "the ground energy"
    if result.reference_energy is not None:
        aim = "the reference energy"
    size = error_text(abs(error), result.energy_scale)
    if result.noise and result.noise.true_error is not None:
        true_size = error_text(abs(result.noise.true_error), result.energy_scale)
        text = (
            f"Training would report an energy {size} {'below' if error < 0 else 'above'} {aim}. "
            f"The true error of its angles is {true_size}."
        )
    elif result.reached:
        count = f"{result.reached} of {counted(result.restarts, 'restart')}"
        text = f"Training gets within {tolerance_text(result)} of {aim} in {count}."
    elif error < 0:
        text = f"Training ends {size} below {aim}."
    else:
        text = f"Training stops {percent(result.relative_error or 0)} ({size}) short of {aim}"
        text += ", still improving." if result.still_improving else "."
    tone: Tone = "good" if result.reached else "caution"
    keeps_number = any(one.name == "N" and one.kept_value is not None for one in result.symmetries)
    end = result.best_ending
    if result.may_have_lower_outside and result.global_ground_energy is not None:
        text += " A lower energy lies in another sector."
    elif result.has_fermions and not (result.sector_is_named or keeps_number) and end:
        text += f" It does not conserve the particle number, and ends in {end.text}."
        tone = "neutral" if result.reached else tone
    return Remark(text, tone)


class TrainingSeries(NamedTuple):
    """One ansatz's training in a figure. `place` chooses its colour and marker."""

    place: int
    name: str
    result: Training


def training_figure(series: Sequence[TrainingSeries]) -> "Figure":
    """Draws each ansatz's median restart, within the band from its best to its worst."""
    import numpy as np
    from matplotlib.patches import Patch

    figure, axes = drawing.new_axes(
        "Step", _y_label(series), f"The lowest {_noun(series)} so far, at each step of training"
    )
    heights = [_heights(one.result.curves, one.result, series) for one in series]
    legend: drawing.LegendEntries = []
    for (place, name, result), curves in zip(series, heights, strict=True):
        low, median, high = np.quantile(curves, [0, 0.5, 1], axis=0)
        color = drawing.color(place)
        axes.fill_between(result.curve_steps, low, high, color=color, alpha=0.15, linewidth=0)
        legend.append((name, axes.plot(result.curve_steps, median, color=color)[0]))
        if (learning := result.learning) and learning.held_out_curve:
            axes.plot(learning.held_out_steps, learning.held_out_curve, "--", color=color)
    if any(one.result.learning and one.result.learning.held_out_curve for one in series):
        legend.append(("Held out", drawing.legend_line(color=GREY, linestyle="--")))
    legend.append(("All restarts", Patch(color=GREY, alpha=0.3, linewidth=0)))
    axes.set_xlim(0, max(one.result.steps for one in series))
    drawing.integer_ticks(axes.xaxis, 6)
    drawing.add_legend(figure, legend + _mark_targets(axes, series, heights))
    return figure


def restarts_figure(series: Sequence[TrainingSeries]) -> "Figure":
    """Draws where each restart ended."""
    figure, axes = drawing.new_axes(
        "Restart, from best to worst",
        _y_label(series),
        f"The lowest {_noun(series)} of each restart",
    )
    heights = [_heights(one.result.energies, one.result, series) for one in series]
    legend: drawing.LegendEntries = []
    for (place, name, _), ends in zip(series, heights, strict=True):
        ranks, marker = range(1, len(ends) + 1), drawing.marker(place)
        legend.append((name, axes.plot(ranks, sorted(ends), marker, color=drawing.color(place))[0]))
    drawing.integer_ticks(axes.xaxis, 6, fewest=1)
    drawing.add_legend(figure, legend + _mark_targets(axes, series, heights))
    return figure


def _unit(series: Sequence[TrainingSeries]) -> Literal["energy", "absolute", "relative"]:
    """Returns what an axis shows: errors, unless those would hide a difference of sectors."""
    results = [one.result for one in series]
    if not all(result.relative_error is not None and result.energy_scale for result in results):
        return "energy"
    if any(map(_leaves_its_target, results)):
        return "energy"
    if _are_alike([result.aim for result in results], results[0]):
        return "absolute"
    one_problem = _are_alike([result.global_ground_energy for result in results], results[0])
    return "energy" if one_problem else "relative"


def _leaves_its_target(result: Training) -> bool:
    """Returns whether some restart ends outside the sector, or below the reference energy."""
    sector = result.sector.values if result.sector else {}
    shares = (share_in(sector, end.values, end.shares) for end in result.end_sectors)
    is_below = result.best_energy < (result.aim or 0) - result.error_allowance
    return is_below or not all(shares)


def _are_alike(energies: Sequence[float | None], result: Training) -> bool:
    known = [energy for energy in energies if energy is not None]
    return len(known) == len(energies) and max(known) - min(known) <= 1e-9 * result.energy_scale


def _noun(series: Sequence[TrainingSeries]) -> str:
    return "loss" if any(one.result.learning for one in series) else "energy"


def _y_label(series: Sequence[TrainingSeries]) -> str:
    words = {"absolute": "Error of the energy", "relative": "Relative error of the energy"}
    return words.get(_unit(series), _noun(series).capitalize())


def _heights(energies: Sequence[Any], result: Training, series: Sequence[TrainingSeries]) -> Any:
    """Returns the result's energies as an array, in the unit that all the series share."""
    import numpy as np

    heights: Any = np.array(energies, float)
    if (unit := _unit(series)) == "energy":
        return heights
    errors = np.maximum(heights - result.aim, _SMALLEST_ERROR * result.energy_scale)
    return errors / result.energy_scale if unit == "relative" else errors


def _mark_targets(
    axes: "Axes", series: Sequence[TrainingSeries], heights: Sequence[Any]
) -> drawing.LegendEntries:
    """Draws the tolerance or the energies to reach, scales the axis, and returns legend entries."""
    if (unit := _unit(series)) == "energy":
        aims = [(place, result.aim) for place, _, result in series if result.aim is not None]
        for place, aim in aims:
            axes.axhline(aim, color=drawing.color(place), linestyle="--", linewidth=0.8)
        return (
            [("Energy to reach", drawing.legend_line(color=GREY, linestyle="--"))] if aims else []
        )
    scales = [one.result.energy_scale if unit == "relative" else 1 for one in series]
    tolerance = min(one.result.error_allowance / k for one, k in zip(series, scales, strict=True))
    axes.axhline(tolerance, color=GREY, linestyle=":", linewidth=1)
    ends = [end for array in heights for end in (array.min(), array.max())]
    drawing.log_scale(axes, [tolerance, *ends])
    return [("Tolerance", drawing.legend_line(color=GREY, linestyle=":"))]


def _rounding(number: ComparedNumber) -> float:
    return UNIT_ROUNDING if "shares" in number.path else number.cost_rounding


RECORD = ResultRecord(
    view=Training,
    text=_text,
    starts_with_finding=lambda _: True,
    headline=lambda result, _: _conclusion(result),
    findings=lambda result: [Remark(result.finding, _conclusion(result).tone)],
    template="training.html",
    template_values=lambda result: {
        "facts": [*_noise_facts(result), *_symmetry_facts(result)],
        "score_rows": score_rows(result.learning) if result.learning else [],
        "steps_text": steps_text(result),
        "tolerance": tolerance_text(result),
        "error": error_text(best_error(result) or 0, result.energy_scale),
    },
    figures={
        "training": lambda result: training_figure([TrainingSeries(0, "Median", result)]),
        "restarts": lambda result: restarts_figure([TrainingSeries(0, "Restart", result)]),
        "held_out": lambda result: scores_figure(result.learning) if result.learning else None,
    },
    verification=VerificationRules(
        rounding=_rounding,
        maps=("best_point", "shares"),
        chaotic_fields=("curves", "held_out_curve"),
    ),
)

"""The training analysis on the client: how low the cost gets in short runs of Adam."""

from collections import Counter
from collections.abc import Iterator

from qassay._display.quantities import Quantity, quantities_of
from qassay._display.wording import counted, error_text, listed, percent
from qassay._views.held_out_scores import metric_name, score_rows, scores_figure, standing_text
from qassay._views.learning import Learning
from qassay._views.simulation import random_kind, statement_lines
from qassay.analyses.record import (
    UNIT_ROUNDING,
    ComparedNumber,
    Remark,
    ResultRecord,
    Tone,
    VerificationRules,
)
from qassay.analyses.training.figures import TrainingSeries, restarts_figure, training_figure
from qassay.analyses.training.view import Training as Training
from qassay_engine.learning.finding import BASELINES, loss_text, score_text
from qassay_engine.symmetry.wording import DEFINITE_SHARE, sector_text, short_name
from qassay_wire.text import cut, labelled, prose, table, warning_lines

_MAX_ENDINGS = 4
_MAX_ANGLES = 12
_STEP_NAMES = {"adam": "Adam step", "natural_gradient": "natural-gradient step"}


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
        fall = f"from {loss_text(learning.starting_loss)} to {loss_text(result.best_energy)}"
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


def _rounding(number: ComparedNumber) -> float:
    return UNIT_ROUNDING if "shares" in number.path else number.cost_rounding


def _quantities(result: Training) -> Iterator[Quantity]:
    kind, noun = random_kind(result.simulation), "loss" if result.learning else "energy"
    yield Quantity(f"best_{noun}", result.best_energy, kind)
    yield Quantity(f"median_{noun}", result.median_energy, kind, result.median_energy_ci95)
    yield from quantities_of(result, "exact", "ground_energy", "global_ground_energy")
    if result.ground_energy is None and (classical := result.classical_reference):
        ends = classical.lower_bound, classical.energy
        yield Quantity("global_ground_energy", None, "bounded", ends)
    if (error := best_error(result)) is not None:
        yield Quantity("absolute_error", error, kind)
    yield from quantities_of(result, kind, "relative_error", "reached")
    yield from quantities_of(result, "exact", "restarts", "steps", "reference_energy")
    if noise := result.noise:
        fields = "true_energy", "true_error", "noiseless_energy", "noiseless_error"
        yield from quantities_of(noise, kind, *fields)
    if learning := result.learning:
        losses = "starting_loss", "held_out_loss", "noiseless_loss"
        yield from quantities_of(learning, kind, *losses)
        for score in learning.scores:
            name = f"held_out_{learning.metric}"
            yield Quantity(name, score.value, "sampled", score.ci95, score.model)
    if result.sector:
        yield Quantity("sector", note=result.sector.text)
    for place, energy in enumerate(result.energies, 1):
        yield Quantity(f"restart_{noun}", energy, kind, name=f"restart {place}", is_detail=True)
    for name, angle in result.best_point.items():
        yield Quantity("best_point", angle, kind, name=name, is_detail=True)


RECORD = ResultRecord(
    view=Training,
    text=_text,
    quantities=_quantities,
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

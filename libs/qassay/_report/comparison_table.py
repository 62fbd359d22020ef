"""A comparison's table and notes, as text for a terminal or a page.

It has rows only for the analyses that say whether an ansatz will train.
"""

import math
from collections.abc import Iterator, Sequence

from qassay._display.wording import dimension_text, error_text, listed, percent
from qassay._report.contents import AnalysisContents, ComparisonContents, Standing
from qassay._report.provenance import (
    describe_data,
    describe_inputs,
    describe_loss,
    observable_text,
    unfilled_inputs,
)
from qassay._views.base import Interval
from qassay._views.held_out_scores import metric_name, score_interval_text
from qassay._views.learning import Learning
from qassay.analyses.budget import Budget
from qassay.analyses.fisher import Fisher
from qassay.analyses.gradients import Gradients, mean_variance
from qassay.analyses.kernel import Kernel
from qassay.analyses.lie import Lie
from qassay.analyses.scaling import Scaling
from qassay.analyses.training import Training, steps_text, tolerance_text
from qassay_engine.budget.wording import device_time_text, interval_text
from qassay_engine.learning.finding import MODEL_NAMES, score_text
from qassay_engine.symmetry.wording import sector_text
from qassay_engine.wording import shots_text
from qassay_wire.text import cut, printable, prose, table

_WIDTH = 120
# As many as have a colour of their own in a figure.
_MAX_FEATURED = 8
_MAX_SECTOR_LENGTH = 44
# The rows of the full table that an overview has as columns, by the start of their headings.
_OVERVIEW = {
    "Held-out accuracy": "Accuracy",
    "Held-out mean squared error": "Squared error",
    "Best training loss": "Best loss",
    "Best energy": "Best energy",
    "  error": "Error",
    "  restarts within": "Reached",
    "Weights": "Weights",
    "Two-qubit gates": "CX",
    "Shots per derivative": "Shots",
    "Scaling": "Scaling",
    "  dimension": "Algebra",
}
_OUTCOMES = {"better": "beaten", "tie": "a tie", "worse": "better"}
_MEANING = (
    "A verdict on scaling holds only over the widths tried. Neither few shots nor a small algebra "
    "says that training finds {}."
)

# One ansatz's cells in a section of the table, each after its row's heading. An empty cell only
# holds its row's place.
_Cells = Iterator[tuple[str, str]]


def is_crowded(comparison: ComparisonContents) -> bool:
    """Returns whether there are too many results to take in side by side."""
    return len(comparison.analyses) > _MAX_FEATURED


def ordered_labels(comparison: ComparisonContents) -> list[str]:
    """Returns those that have a result: as given or, if crowded, from the best trained."""

    def standing(label: str) -> tuple[bool, float, float]:
        if not (training := comparison.analyses[label].find(Training)):
            return True, math.inf, math.inf
        found = comparison.standings.get(label)
        error = found.relative_error if found else math.inf
        return label != comparison.winner, error, training.best_energy

    labels = list(comparison.analyses)
    return sorted(labels, key=standing) if is_crowded(comparison) else labels


def featured_labels(comparison: ComparisonContents) -> list[str]:
    return ordered_labels(comparison)[:_MAX_FEATURED]


def overview_rows(comparison: ComparisonContents) -> list[list[str]]:
    """Returns a row of headings, and then one row for each ansatz."""
    labels = ordered_labels(comparison)
    columns = [
        [short, *cells]
        for heading, *cells in full_rows(comparison, labels)
        for start, short in _OVERVIEW.items()
        if heading.startswith(start)
    ]
    return [list(row) for row in zip(["Ansatz", *labels], *columns, strict=True)]


def full_rows(comparison: ComparisonContents, labels: Sequence[str]) -> list[list[str]]:
    """Returns a heading and a cell for each label, for each row that some ansatz has.

    A heading that starts with spaces qualifies the row above it.
    """
    rows = []
    columns = {k: _sections(comparison.analyses[k], comparison.standings.get(k)) for k in labels}
    for section in zip(*columns.values(), strict=True):
        groups: dict[str, dict[str, dict[str, str]]] = {}
        for label, own in zip(labels, section, strict=True):
            cells: dict[str, dict[str, str]] = {}
            for heading, text in own:
                if not heading.startswith(" "):
                    cells = groups.setdefault(heading, {})
                cells.setdefault(heading, {})[label] = text
        rows += [
            [heading, *(found.get(label) or "–" for label in labels)]
            for cells in groups.values()
            for heading, found in cells.items()
            if any(found.values())
        ]
    return rows


def notes(comparison: ComparisonContents) -> list[str]:
    """Returns failures and warnings, each under the labels that it is for, then the method."""
    found = [f"{label} failed. {error.message}" for label, error in comparison.errors.items()]
    method = []
    for describe in (_remarks, _setup):
        owners: dict[str, list[str]] = {}
        for label, job in comparison.analyses.items():
            for text in dict.fromkeys(describe(job)):
                owners.setdefault(text, []).append(label)
        for text, labels in owners.items():
            if describe is _setup and labels == list(comparison.analyses):
                method.append(text)
            else:
                everyone = len(labels) == len(comparison.labels) > 1
                found.append(f"{'Every ansatz' if everyone else listed(labels)}: {text}")
    is_loss = any(job.provenance.loss for job in comparison.analyses.values())
    meaning = _MEANING.format("a low loss" if is_loss else "the ground state")
    return [*found, " ".join([*method, meaning])] if comparison.analyses else found


def comparison_text(comparison: ComparisonContents) -> str:
    """Returns the finding, the table and the notes."""
    parts = [list(prose(comparison.finding))]
    labels = featured_labels(comparison)
    if is_crowded(comparison):
        parts.append(list(table(overview_rows(comparison))))
        parts.append([f"The first {len(labels)} follow in full, with intervals. A report has all."])
    if rows := full_rows(comparison, labels):
        parts += _blocks(list(zip(["", *labels], *rows, strict=True)))
    parts += [list(prose(note)) for note in notes(comparison)]
    return "\n\n".join("\n".join(part) for part in parts)


def _blocks(texts: list[tuple[str, ...]]) -> list[list[str]]:
    """Lays out the table, starting it again whenever the columns pass a terminal's width."""
    cells = [[printable(cell) for cell in column] for column in texts]
    headings, *columns = (
        [f"  {cell:{max(map(len, column))}}" for cell in column] for column in cells
    )
    blocks: list[list[str]] = []
    for column in columns:
        if not blocks or len(blocks[-1][0] + column[0]) > _WIDTH:
            blocks.append(headings)
        blocks[-1] = [line + cell for line, cell in zip(blocks[-1], column, strict=True)]
    return [[line.rstrip() for line in block] for block in blocks]


def _sections(job: AnalysisContents, standing: Standing | None) -> list[_Cells]:
    others = _budget_cells, _circuit_cells, _gradient_cells, _scaling_cells, _lie_cells
    cells = [_training_cells(job, standing), *(section(job) for section in others)]
    return [*cells, _fisher_cells(job), _kernel_cells(job)]


def _training_cells(job: AnalysisContents, standing: Standing | None) -> _Cells:
    if not (run := job.find(Training)):
        return
    if run.learning:
        yield from _learning_cells(run, run.learning)
        return
    yield "Best energy", f"{run.best_energy:.6g}"
    aim = "exact ground energy" if run.reference_energy is None else "reference energy"
    yield f"  {aim}", f"{standing.aim:.6g}" if standing else ""
    yield "  error", error_text(standing.error, run.energy_scale) if standing else ""
    yield "  relative error", percent(abs(standing.relative_error)) if standing else ""
    reached = f"{standing.reached} of {run.restarts}" if standing else ""
    yield f"  restarts within {tolerance_text(run)}", reached
    if noise := run.noise:
        yield "True energy of its angles", f"{noise.true_energy:.6g}"
        yield "Trained without noise", f"{noise.noiseless_energy:.6g}"
    kept = {one.name: one.kept_value for one in run.symmetries if one.kept_value is not None}
    sector = sector_text(kept, short=True) or ("no sector" if run.symmetries else "")
    yield "Keeps to", cut(sector, _MAX_SECTOR_LENGTH)
    end = run.best_ending if len(kept) < len(run.symmetries) else None
    yield "  best restart ends in", cut(end.text, _MAX_SECTOR_LENGTH) if end else ""
    yield "Median energy", f"{run.median_energy:.6g}"
    if run.median_energy_ci95:
        yield "  95% interval", "{:.6g} to {:.6g}".format(*run.median_energy_ci95)


def _learning_cells(run: Training, learning: Learning) -> _Cells:
    yield from ((heading, "") for heading in _OVERVIEW if heading.startswith("Held-out"))
    for one in learning.scores:
        value = score_text(learning.metric, one.value)
        if one.outcome:
            yield f"  {MODEL_NAMES[one.model]}", f"{value} ({_OUTCOMES[one.outcome]})"
        else:
            yield f"Held-out {metric_name(learning)}", value
            yield "  its 95% interval", score_interval_text(learning, one)
    yield "Best training loss", f"{run.best_energy:.4g}"
    yield "  median", f"{run.median_energy:.4g}"
    for heading, loss in (
        ("held out", learning.held_out_loss),
        ("without noise", learning.noiseless_loss),
    ):
        yield f"  {heading}", "" if loss is None else f"{loss:.4g}"


def _budget_cells(job: AnalysisContents) -> _Cells:
    if not (budget := job.find(Budget)):
        return
    heading = f"Shots to get within {budget.target_error:g}"
    if budget.device_s is None or not budget.total_shots_ci95:
        yield heading, budget.verdict.replace("_", " ")
        return
    yield heading, shots_text(budget.total_shots)
    yield "  fewest needed", interval_text(*budget.total_shots_ci95, shots_text)
    yield "  device time", device_time_text(budget.device_s)


def _circuit_cells(job: AnalysisContents) -> _Cells:
    yield "Qubits", f"{job.provenance.n_qubits}"
    if costs := job.provenance.costs:
        yield "Weights", f"{costs.weights:,}"
        if inputs := job.provenance.inputs:
            yield "Data inputs", f"{len(inputs):,}"
        noise = job.provenance.noise
        routed = [("  on the device", noise.two_qubit_gate_count)] if noise and noise.device else []
        for heading, count in [
            ("Two-qubit gates, as CX", costs.two_qubit_gates),
            *routed,
            ("Depth", costs.depth),
            ("Two-qubit depth", costs.two_qubit_depth),
        ]:
            yield heading, "over 9e15" if count is None else f"{count:,}"


def _gradient_cells(job: AnalysisContents) -> _Cells:
    if not (found := job.find(Gradients)):
        return
    if mean_variance(found).is_zero:
        yield "Shots per derivative", "no weight has an effect"
        return
    shots = found.shots
    yield "Shots per derivative", shots_text(shots.per_derivative if shots else None)
    fewest, most = map(shots_text, shots.per_derivative_ci95 if shots else (None, None))
    yield "  range", f"{fewest} to {most}" if fewest != most else ""


def _scaling_cells(job: AnalysisContents) -> _Cells:
    """Gives the deepest fit. Its slopes are of variances divided by the observable's scale."""
    if _has_one_width(job):
        yield "Scaling", "has one width"
    elif (scaling := job.find(Scaling)) and scaling.fits:
        yield from _fit_cells(scaling)
    elif scaling:
        yield "Scaling", "no size worked"


def _fit_cells(scaling: Scaling) -> _Cells:
    fit = scaling.fits[-1]
    widths = [point.n_qubits for point in scaling.points if not point.error]
    yield "Scaling", fit.verdict.replace("_", " ")
    is_own = scaling.ignores_depth or _ignored_depth(scaling)
    depth = "its own" if is_own else fit.depth or fit.n_layers
    yield "  qubits and layers", f"{min(widths)} to {max(widths)}; {depth}"
    if (exponential := fit.normalized_exponential) and (power_law := fit.normalized_power_law):
        yield "  β, if as 2^(−βn)", _slope(exponential.beta, exponential.beta_ci95)
        yield "  α, if as n^(−α)", _slope(power_law.alpha, power_law.alpha_ci95)


def _has_one_width(job: AnalysisContents) -> bool:
    """Returns whether the script builds its own width, whatever it is asked for."""
    if not (scaling := job.find(Scaling)):
        return "scaling" in job.errors and job.errors["scaling"].code == "fixed_width"
    codes = [point.error.code if point.error else "" for point in scaling.points]
    return codes.count("qubit_mismatch") >= max(len(codes) - 1, 1)


def _ignored_depth(scaling: Scaling) -> list[str]:
    """Returns the study's note that the script does not take the depth asked for, if it has one."""
    return [note for note in scaling.notes if "does not seem to read" in note]


def _lie_cells(job: AnalysisContents) -> _Cells:
    if not (lie := job.find(Lie)):
        return
    if lie.dimension_decimal:
        name, size = cut(lie.name or "unnamed", 28), dimension_text(lie.dimension_decimal)
        yield "Lie algebra", f"within {name}" if lie.upper_bound else name
        yield "  dimension", f"at most {size}" if lie.upper_bound else size
    elif lie.status == "truncated" and not lie.upper_bound:
        yield "Lie algebra", "not listed in full"
        yield "  dimension", f"at least {lie.dimension_lower_bound:,}"
    else:
        yield "Lie algebra", "unknown"


def _fisher_cells(job: AnalysisContents) -> _Cells:
    if fisher := job.find(Fisher):
        yield "Fisher rank", f"{fisher.rank:,}"
        yield "  redundant weights", f"{len(fisher.redundant):,}"


def _kernel_cells(job: AnalysisContents) -> _Cells:
    if not (kernel := job.find(Kernel)):
        return
    yield "Kernel's mean entry", f"{kernel.off_diagonal_mean:.3g} ({kernel.number_kind})"
    yield "  variance", f"{kernel.off_diagonal_variance:.3g}"
    yield "  shots for each entry", shots_text(kernel.shots) if kernel.shots else "none suffice"
    for words, scores in (("as given", kernel.scores), ("at the best scale", kernel.best_scores)):
        for own in scores[:1]:
            value, low, high = (score_text(kernel.metric, x) for x in (own.value, *own.ci95))
            metric = str(kernel.metric).replace("_", " ")
            yield f"  {metric} {words}", f"{value} ({low} to {high})"


def _slope(value: float, interval: Interval) -> str:
    rounded = (round(number, 2) + 0.0 for number in (value, *interval))  # Never -0.00.
    return "{:.2f} ({:.2f} to {:.2f})".format(*rounded)


def _remarks(job: AnalysisContents) -> Iterator[str]:
    """Yields a job's failures, assumptions and warnings."""
    shown = job.find(Training) or job.find(Gradients)
    if shown and shown.simulation:
        yield shown.simulation.statement
    if _has_one_width(job):
        yield "It has only one width, so there is no scaling study."
    for name, error in job.errors.items():
        if error.code != "fixed_width":
            yield f"The {name} analysis failed. {error.message}"
    yield from (f"qassay {note}." for note in job.provenance.notes if note.startswith("chose"))
    yield from job.provenance.assumptions
    yield from job.provenance.warnings
    if gradients := job.find(Gradients):
        yield from gradients.warnings
    if training := job.find(Training):
        yield from training.warnings
        if training.ground_energy_reason:
            yield training.ground_energy_reason
    for found in (job.find(Budget), job.find(Fisher), job.find(Kernel)):
        yield from found.warnings if found else ()
    if (scaling := job.find(Scaling)) and not _has_one_width(job):
        failed = [(point.n_qubits, point.error.message) for point in scaling.points if point.error]
        if failed:
            widths = ", ".join(str(width) for width, _ in failed)
            yield f"Scaling leaves out {widths} qubits. At {failed[0][0]}: {failed[0][1]}"
        if scaling.fits and scaling.fits[-1].verdict == "inconclusive":
            yield f"Scaling is inconclusive. {scaling.fits[-1].verdict_reason}"
        yield from (note for note in scaling.notes if note.startswith(("The width", "The depth")))
        yield from _ignored_depth(scaling)


def _setup(job: AnalysisContents) -> Iterator[str]:
    """Yields the sentences that say what a job measured."""
    if job.provenance.loss:
        yield f"Loss: {describe_loss(job.provenance.loss)}."
    elif job.uses_cost:
        yield f"The observable is {observable_text(job.provenance.observable)}."
    if job.provenance.data:
        yield f"Data: {describe_data(job.provenance.data)}."
    if inputs := unfilled_inputs(job.provenance):
        yield f"Data inputs: {'. '.join(describe_inputs(inputs))}"
    gradients, run = job.find(Gradients), job.find(Training)
    if started := gradients or run:
        yield f"Each weight starts {started.parameter_range}."
    if gradients and gradients.shots:
        yield "Shots resolve a derivative to half its size. Fewer is better."
    if run:
        yield (
            f"Training is {run.restarts} runs of {steps_text(run)}, at a "
            f"learning rate of {run.learning_rate:g}, with seed {run.seed}."
        )
    if fisher := job.find(Fisher):
        yield f"Fisher matrix: {fisher.method}"
    if kernel := job.find(Kernel):
        yield f"Kernel: {kernel.method}"
    if budget := job.find(Budget):
        yield " ".join(budget.assumptions)

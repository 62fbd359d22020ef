"""Shows held-out scores in words, as a table and as a figure."""

from typing import TYPE_CHECKING

from qassay._display import drawing
from qassay._views.learning import Learning, ModelScore
from qassay_engine.learning.finding import MODEL_NAMES, against_baselines, score_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OUTCOMES = {"better": "the circuit is better", "tie": "a tie", "worse": "the circuit is worse"}


def metric_name(learning: Learning) -> str:
    return "accuracy" if learning.metric == "accuracy" else "mean squared error"


def score_interval_text(learning: Learning, score: ModelScore) -> str:
    return " to ".join(score_text(learning.metric, end) for end in score.ci95)


def model_name(score: ModelScore) -> str:
    name = MODEL_NAMES[score.model].partition(" ")[2]
    return name[0].upper() + name[1:]


def standing_text(learning: Learning) -> str:
    """Returns the words to follow `The circuit`, for one that has scores."""
    return against_baselines({one.model: one.outcome or "" for one in learning.scores}, {})


def score_rows(learning: Learning) -> list[list[str]]:
    """Returns a row of headings and one for each model, or nothing if there are no scores."""
    rows = [
        [
            model_name(one),
            score_text(learning.metric, one.value),
            score_interval_text(learning, one),
            f"{_OUTCOMES[one.outcome]} (p = {one.p_value:.2g})" if one.outcome else "",
        ]
        for one in learning.scores
    ]
    headings = ["Model", f"Held-out {metric_name(learning)}", "95% interval", "Paired test"]
    return [headings, *rows] if rows else []


def scores_figure(learning: Learning) -> "Figure | None":
    """Draws each model's score with its interval."""
    if not learning.scores:
        return None
    name = f"Held-out {metric_name(learning)}"
    figure, axes = drawing.new_axes(name, "", f"{name} of the circuit and of classical models")
    for place, one in enumerate(learning.scores):
        color = drawing.color(0) if one.model == "circuit" else drawing.GREY
        axes.plot(one.ci95, [place, place], color=color)
        axes.plot(one.value, place, "o", color=color)
    labels = [model_name(one).replace(" trained ", "\n") for one in learning.scores]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    return figure

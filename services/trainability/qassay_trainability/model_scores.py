"""Writes a circuit's held-out score beside other models', as messages and in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from qassay.v1.common_pb2 import Interval
from qassay.v1.loss_pb2 import ModelScore
from qassay_engine.learning.finding import against_baselines, score_text

if TYPE_CHECKING:
    from qassay_engine.learning.held_out import Score

# With fewer held-out rows, even a large difference in accuracy is seldom significant.
_TELLING_ROWS = 30


def score_messages(scores: Mapping[str, "Score"]) -> Iterator[ModelScore]:
    """Yields each model's score, and how the one named `circuit` fares against it."""
    from qassay_engine.learning.held_out import contest  # The server's wording needs no NumPy.

    for model, score in scores.items():
        low, high = score.interval
        row = ModelScore(model=model, value=score.value, ci95=Interval(low=low, high=high))
        if model != "circuit":
            row.outcome, row.p_value = contest(scores["circuit"], score)
        yield row


def own_score_text(metric: str, scores: Sequence[ModelScore]) -> str:
    """Returns the circuit's score, which is the first, as in `an accuracy of 95%`."""
    measure = "an accuracy" if metric == "accuracy" else "a mean squared error"
    return f"{measure} of {score_text(metric, scores[0].value)}"


def standing_text(metric: str, scores: Sequence[ModelScore]) -> str:
    """Returns how the circuit fares, as in `beats a linear model (80%)`."""
    shown = {one.model: score_text(metric, one.value) for one in scores[1:]}
    return against_baselines({one.model: one.outcome for one in scores[1:]}, shown)


def few_rows_caveat(held_out_count: int, scores: Sequence[ModelScore]) -> str:
    """Returns a sentence to append if a tie may only be for lack of rows, or else nothing."""
    if held_out_count < _TELLING_ROWS and any(one.outcome == "tie" for one in scores):
        return " So few rows could show only a large difference."
    return ""

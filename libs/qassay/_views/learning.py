"""Typed views of what training on a loss achieves."""

from typing import Literal

from qassay._views.base import Interval, View


class ModelScore(View):
    """How one model predicts the held-out rows.

    Attributes:
        model: The circuit, the circuit trained without its noise, or a classical baseline.
        value, ci95: Its accuracy from 0 to 1, or its mean squared error, with an interval.
        outcome, p_value: How the circuit fares against it, by a paired test at 5%.
    """

    model: Literal["circuit", "noiseless", "linear", "rbf"]
    value: float
    ci95: Interval
    outcome: Literal["better", "tie", "worse"] | None
    p_value: float | None


class Learning(View):
    """What training on a loss achieves.

    Attributes:
        training_row_count, held_out_rows: The rows trained on, and the others' places from 0.
        starting_loss: The median of the restarts' losses before their first step.
        held_out_loss: The loss of `best_point` over the held-out rows, if there are any.
        held_out_curve, held_out_steps: That of its restart as it trained, at each of those steps.
        scores, metric: The circuit's score and then the other models', if labels can be predicted.
        errors: The circuit's squared error at each held-out row, or 1 for a wrong class.
        noiseless_loss: Under noise, the least loss of the same starts without it.
    """

    training_row_count: int
    held_out_rows: list[int]
    starting_loss: float
    held_out_loss: float | None
    held_out_curve: list[float]
    held_out_steps: list[int]
    scores: list[ModelScore]
    metric: Literal["accuracy", "mean_squared_error"] | None
    errors: list[float]
    noiseless_loss: float | None

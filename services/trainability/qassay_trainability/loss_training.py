"""Runs the training analysis on a loss, and says how the result stands beside classical models."""

import numpy as np

from qassay.v1.common_pb2 import Interval, Row
from qassay.v1.loss_pb2 import Learning
from qassay.v1.training_pb2 import TRAINING_OPTIMIZER_ADAM, TrainingResult, TrainingSettings
from qassay_engine.errors import QassayError
from qassay_engine.gradients.intervals import median_interval
from qassay_engine.learning.finding import loss_text, score_text
from qassay_engine.learning.training import LearningOutcome, learn
from qassay_engine.training.analysis import TrainingSchedule
from qassay_trainability.analysis_record import AnalysisInput
from qassay_trainability.loss_plans import ideal_plan, noisy_plan
from qassay_trainability.model_scores import (
    few_rows_caveat,
    own_score_text,
    score_messages,
    standing_text,
)
from qassay_trainability.noisy_problem import NoisyProblem
from qassay_trainability.training_inputs import curve_steps


def train_on_loss(
    given: AnalysisInput, problem: NoisyProblem, schedule: TrainingSchedule
) -> TrainingResult:
    own, seed = given.settings.training, given.settings.seed
    _refuse_unfit_settings(own)
    assert problem.learning
    found = learn(
        noisy_plan(given, problem, schedule.gradient_count),
        problem.learning.data,
        schedule,
        given.init,
        seed,
        given.resources,
        held_out_share=own.held_out,
        noiseless=ideal_plan(given, problem, schedule.gradient_count)
        if problem.has_noise
        else None,
    )
    curves, points, _ = found.runs
    losses, best, steps = curves[:, -1], found.runs.best, curve_steps(own.step_count)
    learning, interval = _learning_message(found), median_interval(losses)
    scale = max(learning.starting_loss - losses[best], 0.0)
    late_gain = curves[best, 9 * own.step_count // 10] - losses[best]
    names = given.lowered.circuit.parameters[: points.shape[1]]
    result = TrainingResult(
        best_energy=losses[best],
        median_energy=float(np.median(losses)),
        median_energy_ci95=Interval(low=interval[0], high=interval[1]) if interval else None,
        energies=losses,
        energy_scale=scale,
        allowed_error=own.tolerance * scale,
        still_improving=bool(
            late_gain > max(own.tolerance * scale / 10, 1e-12 * abs(losses[best]))
        ),
        curves=(Row(values=curve) for curve in curves[:, steps]),
        curve_steps=steps,
        best_point=dict(zip(names, points[best].tolist(), strict=True)),
        best_point_order=names,
        end_points=(Row(values=point) for point in points if own.keeps_end_points),
        parameter_range=given.init.describe(),
        seed=seed,
        warnings=found.warnings,
        step_count=own.step_count,
        restart_count=len(curves),
        learning_rate=own.learning_rate,
        tolerance=own.tolerance,
        optimizer=own.optimizer or TRAINING_OPTIMIZER_ADAM,
        learning=learning,
    )
    result.finding = _finding(result, found.unscored if problem.filled else "")
    if learning.metric == "accuracy" and problem.learning.is_formula:
        result.finding += (
            " A row's predicted class is the one of least loss, so any weights on the classes move "
            "the threshold between them."
        )
    if problem.shots:
        result.finding += f" That is with exact readouts, in place of {problem.shots:,} shots."
    return result


def _refuse_unfit_settings(own: TrainingSettings) -> None:
    unfit = [
        name for name in ("absolute_tolerance", "reference_energy", "sector") if _has(own, name)
    ]
    if unfit:
        raise QassayError(
            "invalid_request",
            f"A loss has no ground energy, so training.{unfit[0]} does not apply. Leave it out.",
        )


def _has(own: TrainingSettings, name: str) -> bool:
    return any(field.name == name for field, _ in own.ListFields())


def _learning_message(found: LearningOutcome) -> Learning:
    message = Learning(
        training_row_count=len(found.split.training),
        held_out_rows=found.split.held_out.tolist(),
        starting_loss=float(np.median(found.runs.curves[:, 0])),
        noiseless_loss=found.noiseless.curves.min() if found.noiseless else None,
    )
    if len(found.held_out_curve) and np.isfinite(found.held_out_curve).all():
        message.held_out_loss = found.held_out_curve[-1]
        message.held_out_curve.extend(found.held_out_curve)
        message.held_out_steps.extend(found.runs.checked_steps)
    if own := found.scores.get("circuit"):
        message.metric = own.metric
        message.errors.extend(own.errors)
        message.scores.extend(score_messages(found.scores))
    return message


def _finding(result: TrainingResult, unscored: str) -> str:
    learning, rows = result.learning, len(result.learning.held_out_rows)
    fall = f"from {loss_text(learning.starting_loss)} to {loss_text(result.best_energy)}"
    if result.energy_scale <= 1e-9 * abs(result.best_energy):
        course = f"Training does not lower the loss from {loss_text(result.best_energy)}."
    else:
        course = f"Training takes the loss {fall}"
        course += ", and was still improving." if result.still_improving else "."
    if learning.HasField("noiseless_loss"):
        course += f" Without noise it reaches {loss_text(learning.noiseless_loss)}."
    if not learning.scores:
        if learning.HasField("held_out_loss"):
            course += f" On {rows:,} held-out rows it is {loss_text(learning.held_out_loss)}."
        return f"{course} {unscored}".strip()
    metric, scores = learning.metric, learning.scores
    low, high = (score_text(metric, end) for end in (scores[0].ci95.low, scores[0].ci95.high))
    return (
        f"The circuit {standing_text(metric, scores)}: on {rows:,} held-out rows it has "
        f"{own_score_text(metric, scores)} (95%: {low} to {high}). {course}"
        + few_rows_caveat(rows, scores)
    )

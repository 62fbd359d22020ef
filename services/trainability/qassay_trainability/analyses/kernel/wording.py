"""Puts a kernel result into words, and fits the fall of its variance with width."""

import math
import statistics
from collections.abc import Sequence

from qassay.v1.kernel_pb2 import KernelResult
from qassay.v1.loss_pb2 import ModelScore
from qassay_engine.feature_maps.wording import scaling_text
from qassay_engine.wording import VANISHING_SHOTS, shots_text
from qassay_trainability.model_scores import few_rows_caveat, own_score_text, standing_text

_LEAST_WIDTHS = 3
# A variance that keeps this share with each qubit takes 14 of them to halve.
_LEVEL_FACTOR = 0.95


def finding(result: KernelResult) -> str:
    mean, variance = result.off_diagonal_mean, result.off_diagonal_variance
    if variance and not result.HasField("shot_count"):
        text = (
            "The kernel cannot tell most rows apart: nearly every entry is "
            f"{result.off_diagonal_median:.3g}."
        )
    elif not result.HasField("shot_count"):
        alike = "every row gives the same state" if mean > 1 - 1e-9 else "no two entries differ"
        text = f"The kernel cannot tell rows apart: {alike}, and each entry is {mean:.3g}."
    else:
        verdict = "has concentrated" if result.shot_count >= VANISHING_SHOTS else "can be measured"
        text = (
            f"The kernel {verdict}: its entries have a mean of {mean:.3g} and a variance of "
            f"{variance:.3g}, and about {shots_text(result.shot_count)} shots for each tell "
            "typical ones apart."
        )
    if result.scores:
        text += f" With exact entries, it {_standing(result, result.scores)}."
    return text + few_rows_caveat(result.held_out_count, result.scores)


def scale_finding(result: KernelResult) -> str:
    best = result.best_scale
    if len(result.scales) < 2:
        return ""
    if best == result.scales[0]:
        return f"None of {len(result.scales) - 1} other scalings of the inputs does better."
    scaling = scaling_text(best.scale, is_standardized=best.is_standardized)
    if best.scale == min(one.scale for one in result.scales):
        scaling += ", which is the smallest scale tried"
    shots = shots_text(best.shot_count if best.HasField("shot_count") else None)
    if not result.best_scores:
        return (
            f"The entries differ the most with the inputs {scaling}: the variance is then "
            f"{best.off_diagonal_variance:.3g}, and they take about {shots} shots."
        )
    return (
        f"It validates best with the inputs {scaling}, and its entries then take about {shots} "
        f"shots. So scaled, it {_standing(result, result.best_scores)}."
    )


def _standing(result: KernelResult, scores: Sequence[ModelScore]) -> str:
    return (
        f"has {own_score_text(result.metric, scores)} on {result.held_out_count:,} held-out rows, "
        f"and {standing_text(result.metric, scores)}"
    )


def describe_widths(result: KernelResult) -> None:
    """Sets `variance_factor` and `width_finding`, from `widths`."""
    points = [one for one in result.widths if one.off_diagonal_variance > 0]
    result.ClearField("variance_factor")
    if len(points) < _LEAST_WIDTHS:
        result.width_finding = "There are too few widths to show how the variance falls."
        return
    widths = [one.qubit_count for one in points]
    logs = [math.log(one.off_diagonal_variance) for one in points]
    factor = result.variance_factor = math.exp(statistics.linear_regression(widths, logs).slope)
    how = (
        f"Rebuilt through {result.width_param}" if result.width_param else "Cut to its first qubits"
    )
    change = (
        f"falls by {1 - factor:.0%} with each qubit" if factor < _LEVEL_FACTOR else "does not fall"
    )
    result.width_finding = (
        f"{how}, from {widths[0]} to {widths[-1]} qubits, the map has a variance that {change}."
    )

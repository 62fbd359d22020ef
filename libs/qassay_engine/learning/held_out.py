"""Splits a data set's rows, scores predictions on those held out, and compares two models."""

import math
from typing import Literal, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.data import DataSet
from qassay_engine.draws import side_generator

HELD_OUT_SHARE = 0.3

_FEWEST_ROWS = 10
_SPLIT_PURPOSE = 19
_LEVEL = 0.95


class Split(NamedTuple):
    """The indices of the rows that a model trains on and of those that test it, each rising."""

    training: Integers
    held_out: Integers


class Score(NamedTuple):
    """How well one model predicts the held-out rows.

    Attributes:
        metric: The share of classes that are right, or the mean squared error of amounts.
        value: That number.
        interval: Its 95% interval: Clopper and Pearson's for an accuracy, and else Student's.
        errors: Each held-out row's squared error, or 1 if its class is wrong and 0 if not.
    """

    metric: Literal["accuracy", "mean_squared_error"]
    value: float
    interval: tuple[float, float]
    errors: Floats


class Contest(NamedTuple):
    """How one model fares against another on the same rows, and the test's two-sided p-value."""

    outcome: Literal["better", "tie", "worse"]
    p_value: float


def split_rows(data: DataSet, seed: int, share: float = HELD_OUT_SHARE) -> Split:
    """Holds out a random share of each class, or of all rows. Each class keeps a training row."""
    order = side_generator(seed, _SPLIT_PURPOSE).permutation(data.row_count)
    groups = data.class_indices[order] if data.classes else np.zeros(data.row_count)
    is_held_out = np.zeros(data.row_count, dtype=bool)
    for group in np.unique(groups):
        members = order[groups == group]
        is_held_out[members[: min(round(share * len(members)), len(members) - 1)]] = True
    return Split(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out))


def split_fault(data: DataSet, split: Split) -> str:
    """Returns why a split of labelled rows cannot test a model, to follow `because`, or nothing."""
    assert data.labels is not None
    if not np.ptp(data.labels):
        return "the rows have no labels that differ"
    if data.row_count < _FEWEST_ROWS or len(split.held_out) < 2:
        return f"the rows are too few: that needs {_FEWEST_ROWS}, with classes that repeat"
    if not np.ptp(data.labels[split.training]):
        return "nearly all the labels are alike"
    return ""


def score(data: DataSet, rows: Integers, predicted: Floats | Integers) -> Score:
    """Scores predictions for two or more rows: indices into `data.classes`, or else amounts.

    Examples:
        >>> data = DataSet(np.zeros((4, 1)), ("x",), np.array([0.0, 1.0, 1.0, 0.0]))
        >>> found = score(data, np.arange(4), np.array([0, 1, 1, 1]))
        >>> found.value, np.round(found.interval, 3).tolist()
        (0.75, [0.194, 0.994])
    """
    from scipy import stats

    count = len(rows)
    if data.classes:
        errors = (predicted != data.class_indices[rows]).astype(float)
        right = count - int(errors.sum())
        low, high = stats.binomtest(right, count).proportion_ci(_LEVEL)
        return Score("accuracy", right / count, (float(low), float(high)), errors)
    assert data.labels is not None
    errors = (predicted - data.labels[rows]) ** 2
    mean = float(errors.mean())
    margin = float(stats.t.ppf((1 + _LEVEL) / 2, count - 1) * stats.sem(errors))
    return Score("mean_squared_error", mean, (max(mean - margin, 0.0), mean + margin), errors)


def contest(first: Score, second: Score) -> Contest:
    """Returns how the first model fares. It is a tie unless a paired test at 5% tells them apart.

    Accuracies get McNemar's exact test, and errors get Student's on their differences.
    """
    from scipy import stats

    gains = second.errors - first.errors
    if not gains.any():
        return Contest("tie", 1.0)
    if first.metric == "accuracy":
        p_value = stats.binomtest(int((gains > 0).sum()), np.count_nonzero(gains)).pvalue
    else:
        spread = stats.sem(gains)
        statistic = abs(gains.mean()) / spread if spread else math.inf
        p_value = 2 * stats.t.sf(statistic, len(gains) - 1)
    if p_value >= 1 - _LEVEL:
        return Contest("tie", float(p_value))
    return Contest("better" if gains.sum() > 0 else "worse", float(p_value))

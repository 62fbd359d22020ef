"""Splits, scores and paired tests, against counting and closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

from qassay_engine.data import DataSet
from qassay_engine.learning.baselines import baseline_scores
from qassay_engine.learning.held_out import contest, score, split_rows


def table(features, labels):
    return DataSet(features, tuple("ab"[: features.shape[1]]), np.asarray(labels, dtype=float))


@pytest.mark.parametrize("seed", range(5))
def test_a_split_keeps_each_class_s_share_and_loses_no_row(seed):
    labels = np.random.default_rng(seed).permutation([0] * 40 + [1] * 20 + [2])
    data = table(np.zeros((61, 1)), labels)
    split = split_rows(data, seed)
    assert sorted([*split.training, *split.held_out]) == list(range(61))
    assert np.bincount(labels[split.held_out], minlength=3).tolist() == [12, 6, 0]
    assert split.held_out.tolist() == split_rows(data, seed).held_out.tolist()
    assert split.held_out.tolist() != split_rows(data, seed + 1).held_out.tolist()


@pytest.mark.parametrize(("wrong", "outcome"), [(0, "tie"), (5, "tie"), (6, "better")])
def test_accuracies_tie_until_a_coin_would_not_explain_the_rows_that_differ(wrong, outcome):
    labels, rows = np.arange(40) % 2, np.arange(40)
    data = table(np.zeros((40, 1)), labels)
    perfect, other = score(data, rows, labels), score(data, rows, labels ^ (rows < wrong))
    assert perfect.interval == pytest.approx((0.025 ** (1 / 40), 1))
    assert contest(perfect, other) == (outcome, pytest.approx(min(1, 2 * 0.5**wrong)))
    assert contest(other, perfect).outcome == outcome.replace("better", "worse")


def test_errors_are_compared_by_a_paired_t_test():
    random = np.random.default_rng(0)
    data, rows = table(np.zeros((30, 1)), random.normal(size=30)), np.arange(30)
    first, second = (score(data, rows, data.labels + random.normal(0, s, 30)) for s in (0.3, 1))
    expected = stats.ttest_rel(first.errors, second.errors).pvalue
    assert contest(first, second) == ("better", pytest.approx(expected))


def test_only_the_kernel_learns_a_circle_and_both_learn_a_line():
    points = np.random.default_rng(0).normal(size=(300, 2))
    circle = table(points, (points**2).sum(1) < 2 * math.log(2))
    found = baseline_scores(circle, split_rows(circle, 0))
    assert found["rbf"].value > 0.9 and found["linear"].value < 0.7
    line = table(points, 100 * points[:, 0])
    found = baseline_scores(line, split_rows(line, 0))
    assert found["linear"].value < 1 < found["rbf"].value < line.labels.var() / 4

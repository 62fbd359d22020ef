"""Accuracy and verdicts, against hand arithmetic and SciPy's Wilson interval."""

import pytest
from scipy.stats import binomtest

from qsolve._folder.manifest import MetricSpec
from qsolve._run.metrics import compute_metrics, relative_gap


@pytest.mark.parametrize(
    ("value", "reference", "gap"), [(-9, -10, 0.1), (9, 10, -0.1), (0, 0, 0), (1, 0, 1e12)]
)
def test_the_gap_is_relative_to_the_size_of_the_reference(value, reference, gap):
    assert relative_gap(value, reference) == pytest.approx(gap)


@pytest.mark.parametrize(
    ("kind", "settings", "quantum", "stderr", "accuracy", "accuracy_pm", "matches"),
    [
        ("relative_gap", {}, -10, None, 1, None, True),
        ("relative_gap", {}, -11, None, 1, None, True),
        ("relative_gap", {}, -9, None, 0.9, None, False),
        ("relative_gap", {"tolerance": 0.1}, -9, None, 0.9, None, True),
        ("relative_gap", {"tolerance_abs": 1}, -9, None, 0.9, None, True),
        ("relative_gap", {"tolerance_abs": 0.99}, -9, None, 0.9, None, False),
        ("relative_gap", {}, -9, 0.5, 0.9, None, True),
        # Unclamped, the accuracy is -1, which not even a tolerance of 1 allows.
        ("relative_gap", {"tolerance": 1}, 10, None, 0, None, False),
        ("relative_error", {}, -11, None, 0.9, None, False),
        ("relative_error", {"tolerance": 0.1}, -11, None, 0.9, None, True),
        ("relative_error", {}, -11, 0.49, 0.9, 0.049, False),
        ("relative_error", {}, -11, 2.5, 0.9, 0.25, True),
        ("relative_error", {}, -11, 2.6, 0.9, 0.26, False),
    ],
)
def test_relative_metrics(kind, settings, quantum, stderr, accuracy, accuracy_pm, matches):
    metrics = compute_metrics(MetricSpec(kind=kind, **settings), quantum, -10, stderr=stderr)
    assert (metrics.accuracy, metrics.accuracy_pm) == pytest.approx((accuracy, accuracy_pm))
    assert (metrics.kind, metrics.matches) == (kind, matches)


@pytest.mark.parametrize(("errors", "trials"), [(0, 20), (3, 20), (20, 20), (1, 1), (400, 1000)])
def test_an_error_rate_has_the_wilson_interval(errors, trials):
    rate, metric = errors / trials, MetricSpec(kind="error_rate")
    low, high = binomtest(errors, trials).proportion_ci(0.95, method="wilson")
    metrics = compute_metrics(metric, rate, low + 1e-6, n_test=trials)
    assert metrics.accuracy == pytest.approx(1 - rate)
    assert metrics.accuracy_pm == pytest.approx(max(high - rate, rate - low))
    assert metrics.matches
    assert not compute_metrics(metric, rate, low - 1e-6, n_test=trials).matches


@pytest.mark.parametrize("n_test", [None, 0])
@pytest.mark.parametrize(("rate", "matches"), [(0.3, True), (0.31, False)])
def test_without_a_test_count_only_the_two_tolerances_help(n_test, rate, matches):
    metric = MetricSpec(kind="error_rate", tolerance=0.15, tolerance_abs=0.05, note="held out")
    metrics = compute_metrics(metric, rate, 0.1, n_test=n_test)
    assert (metrics.accuracy_pm, metrics.matches) == (None, matches)
    assert (metrics.note, metrics.tolerance) == ("held out", 0.15)

import math

import pytest

from qassay.v1 import conjecture_pb2 as pb
from qassay.v1.scaling_pb2 import ScalingFit
from qassay_discovery.conjectures.conjecture import Prediction
from qassay_discovery.conjectures.judging import INDETERMINATE, MEETS, VIOLATES, Measurements, judge


def point(n, low, high=None, **others):
    interval = {"low": low, "high": high or low}
    return pb.ConjecturePoint(qubit_count=n, variance=low, interval=interval, **others)


def fit(verdict="BARREN_PLATEAU", basis="aic_beta_lower"):
    exponential = {"beta": 0.125, "beta_ci95": {"low": 0.12, "high": 0.13}}
    return ScalingFit(verdict=f"VERDICT_{verdict}", verdict_basis=basis, exponential=exponential)


def algebra(low, high):
    return pb.ConjectureAlgebra(log2_interval={"low": low, "high": high})


EXACT = [point(4, 1), point(12, 0.5)]
BOUNDED = [point(4, 1), point(12, 0.5, 0.7)]
LOOSE_START = [point(4, 1, loose=True), point(12, 0.5)]
FAILED_START = [pb.ConjecturePoint(qubit_count=4, error={"code": "x"}), point(12, 0.5)]
UNSURE = fit("INCONCLUSIVE", None)


@pytest.mark.parametrize(
    ("prediction", "measured", "outcome"),
    [
        (("beta_upper95", "<=", 0.13), (EXACT, fit()), MEETS),
        (("beta_upper95", "<", 0.13), (EXACT, fit()), INDETERMINATE),
        (("beta_upper95", "<", 0.12), (EXACT, fit()), VIOLATES),
        (("beta_upper95", ">", 0.125), (EXACT, fit()), INDETERMINATE),
        (("beta_upper95", ">", 0.1), (EXACT, fit()), MEETS),
        (("beta_upper95", ">", 0.1), (BOUNDED, fit()), INDETERMINATE),
        (("beta_upper95", ">", 0.1), (LOOSE_START, fit()), INDETERMINATE),
        (("beta_upper95", ">", 0.1), (FAILED_START, fit()), INDETERMINATE),
        (("beta_upper95", ">", 0.1), (EXACT, ScalingFit()), INDETERMINATE),
        (("verdict", "==", "barren_plateau"), (EXACT, fit()), MEETS),
        (("verdict", "in", ["polynomial"]), (EXACT, fit()), VIOLATES),
        (("verdict", "==", "barren_plateau"), (BOUNDED, fit()), INDETERMINATE),
        (("verdict", "==", "polynomial"), (LOOSE_START, fit()), INDETERMINATE),
        (("verdict", "==", "polynomial"), (EXACT, fit("POLYNOMIAL", "beta_upper")), INDETERMINATE),
        (("verdict", "!=", "barren_plateau"), (EXACT, UNSURE), INDETERMINATE),
        (("verdict", "!=", "inconclusive"), (EXACT, UNSURE), VIOLATES),
        (("verdict", "in", ["polynomial", "inconclusive"]), (EXACT, UNSURE), MEETS),
        (("variance_at_max_n", ">=", 0.5), (LOOSE_START, fit()), MEETS),
        (("variance_at_max_n", ">", 0.6), (BOUNDED, fit()), INDETERMINATE),
        (("variance_at_max_n", ">", 0.7), (BOUNDED, fit()), VIOLATES),
        (("variance_at_max_n", ">", 0), (FAILED_START, fit()), INDETERMINATE),
        (("variance_at_max_n", "<", 0.7), (EXACT[:1], None, None, True), INDETERMINATE),
        (("log2_dla_dimension", ">", 5), ([], None, algebra(6, math.inf)), MEETS),
        (("log2_dla_dimension", "<", 9), ([], None, algebra(6, math.inf)), INDETERMINATE),
        (("log2_dla_dimension", "<", 5), ([], None, algebra(6, 6), True), VIOLATES),
        (("log2_dla_dimension", ">", 5), ([], None, algebra(6, 6), True), INDETERMINATE),
        (("log2_dla_dimension", "<", 5), ([], None, pb.ConjectureAlgebra()), INDETERMINATE),
    ],
)
def test_outcomes(prediction, measured, outcome):
    judgement = judge(Prediction(*prediction), Measurements(*measured))
    assert judgement.outcome == outcome
    assert bool(judgement.reason) == (outcome == INDETERMINATE)


def test_bounded_points_widen_beta_to_their_extreme_slopes():
    points = [point(4, 1, 1.2), point(12, 0.5, 0.7)]
    judgement = judge(Prediction("beta_upper95", "<", 1), Measurements(points, fit()))
    assert judgement.observed == pytest.approx((math.log2(1 / 0.7) / 8, math.log2(2.4) / 8))

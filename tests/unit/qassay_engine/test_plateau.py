"""Scaling verdicts on signals whose law is known in closed form."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qassay_engine.plateau import Measurement, judge, telling_widths
from qassay_wire.sizes import ladder_for

DESKTOP = range(2, 9)
seeded = settings(max_examples=60, derandomize=True, deadline=None)


def series(variance, widths, layers=lambda n: 4, weight=lambda n: 2):
    """Measurements of a chain with two weights on each qubit of each layer, all alike."""
    points = []
    for n in widths:
        count = 2 * n * layers(n)
        signal = count * variance(n)
        shape = 2 * layers(n), min(2 * layers(n) / n, 1), weight(n)
        points.append(Measurement(n, signal, signal, count, None, *shape, variance(n), signal))
    return points


def until_final(points):
    return next((j for k in range(4, 13) if (j := judge(points[:k])).is_final), judge(points))


def climbed(variance, **shape):
    return until_final(series(variance, ladder_for(""), **shape))


def bricks(layers, widths=None):
    """A brickwork's signal is level for its first layers, and then halves with every fourth."""

    def variance(n):
        return 1 / (1 + 2 ** (layers(n) / 4 - 2.5)) / (2 * n * layers(n))

    return series(variance, widths or ladder_for(""), layers)


def with_a_cone(floor):
    """A variance that falls as in a deep circuit, until the light cone holds it up."""
    return lambda n: 2.0**-n / 2 + floor / n


@seeded
@given(st.floats(0.15, 2), st.booleans(), st.sampled_from([0, 1, 2]))
def test_every_exponential_is_a_plateau(rate, is_global, depth_power):
    shape = {"layers": lambda n: 3 * n**depth_power, "weight": lambda n: n if is_global else 2}
    found = climbed(lambda n: 2 ** (-rate * n) / (2 * n * shape["layers"](n)), **shape)
    assert found.verdict == "barren_plateau"


@seeded
@given(st.floats(0, 3), st.sampled_from([0, 1, 2]))
def test_no_gentle_power_law_is(power, depth_power):
    def variance(n):
        return (n / 4) ** -power / (6 * n ** (1 + depth_power))

    assert climbed(variance, layers=lambda n: 3 * n**depth_power).verdict == "polynomial"


@pytest.mark.parametrize(
    ("floor", "verdict"),
    [(0.1, "polynomial"), (1e-3, "polynomial"), (1e-6, "barren_plateau"), (0, "barren_plateau")],
)
def test_levelling_off_counts_only_where_shots_can_resolve_it(floor, verdict):
    assert climbed(with_a_cone(floor)).verdict == verdict
    assert judge(series(with_a_cone(floor), [8, 16, 32, 64, 128])).verdict == verdict


def test_a_level_that_is_too_low_is_a_plateau_though_its_fall_was_not_seen():
    found = judge(series(with_a_cone(1e-8), [64, 96, 128, 256]))
    assert found.verdict == "barren_plateau"
    assert "even if they fall no further" in found.summary


def test_a_wide_sum_or_a_stationary_start_takes_many_shots_and_is_no_plateau():
    for points in (
        series(lambda n: 0.004 / n, [128, 256, 512, 1024]),
        series(lambda n: 1e-9 / n, [4, 8, 16, 32]),
    ):
        found = judge(points)
        assert found.verdict == "polynomial"
        assert "vanish all the same" in found.summary


@pytest.mark.parametrize("floor", [1e-2, 1e-3, 0])
def test_narrow_widths_cannot_tell_and_those_named_can(floor):
    narrow = series(with_a_cone(floor), DESKTOP)
    assert judge(narrow).verdict == "inconclusive"
    wider = series(with_a_cone(floor), telling_widths(narrow))
    assert judge(wider).verdict == ("polynomial" if floor else "barren_plateau")


def test_no_light_cone_holds_up_a_global_cost():
    points = series(lambda n: 2.0**-n, DESKTOP, weight=lambda n: n)
    assert judge(points).verdict == "barren_plateau"


def test_a_slowly_growing_depth_is_not_cleared_early():
    def variance(n):
        return min(1, 2 ** (6 - n / 4)) / (n * n / 2)

    shape = {"layers": lambda n: math.ceil(n / 4)}
    assert judge(series(variance, [4, 8, 12, 16], **shape)).verdict == "inconclusive"
    assert climbed(variance, **shape).verdict == "barren_plateau"


@pytest.mark.parametrize("rounded", [math.ceil, math.floor, round])
@pytest.mark.parametrize(
    "depth",
    [math.sqrt, lambda n: 2 * n**0.5, lambda n: n**0.5 + 2, lambda n: n**0.7, lambda n: n / 8 + 1],
)
def test_a_depth_that_outgrows_the_logarithm_is_not_cleared(depth, rounded):
    found = until_final(bricks(lambda n: rounded(depth(n))))
    assert found.is_final
    assert found.verdict == "barren_plateau" or "faster than log n" in found.summary


@pytest.mark.parametrize("rounded", [math.ceil, math.floor, round])
@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1, -1), (1, 3), (2, 0)])
def test_a_logarithmic_depth_is_cleared_once_it_is_wide(factor, offset, rounded):
    def layers(n):
        return rounded(factor * math.log2(n)) + offset

    assert until_final(bricks(layers)).verdict == "polynomial"
    assert judge(bricks(layers, [4, 8, 12, 16])).verdict == "inconclusive"


def test_a_steady_signal_clears_a_linear_depth_only_once_the_light_cone_is_full():
    def judged(share):
        points = series(lambda n: 2 / n**2, [4, 8, 12, 16, 20], lambda n: n // 4)
        return judge([point._replace(cone_share=share) for point in points])

    assert (judged(1).verdict, judged(1).is_final) == ("polynomial", True)
    assert judged(0.5).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("variance", "layers", "words"),
    [
        (lambda n: 0.1, lambda n: 4, "Gradients level off from 16 to 32 qubits: no sign"),
        (lambda n: 0.1 / n, lambda n: 4, "The mean variance falls as about n^-1 from 16 to 32"),
        (lambda n: 0.1 / n**2, lambda n: 3 * n, "falls as about n^-2 from 16 to 32 qubits, and"),
    ],
)
def test_the_sentence_follows_the_variance_of_each_parameter(variance, layers, words):
    assert words in judge(series(variance, [4, 8, 16, 32], layers)).summary


@pytest.mark.parametrize(("carriers", "is_said"), [(1.2, True), (20, False)])
def test_the_sentence_says_if_one_easy_weight_carries_the_signal(carriers, is_said):
    points = series(lambda n: 0.1 / n, [4, 8, 16, 32], lambda n: 4)
    points[-1] = points[-1]._replace(carrier_count=carriers, live_count=200)
    assert ("only about 1 of the 200 weights" in judge(points).summary) == is_said


def test_the_sentence_gives_no_rate_for_variances_that_are_only_bounded():
    points = series(lambda n: 0.1 / n, [4, 8, 16, 32], lambda n: 4)
    points[-1] = points[-1]._replace(variance_is_bound=True)
    assert judge(points).summary.startswith("The count of shots grows as about")


def test_the_sentence_follows_the_table_under_a_normalization_that_moves():
    def summary(variance, scale):
        points = series(variance, [4, 8, 12, 16, 24, 32])
        return judge([p._replace(variance=p.variance * scale(p.width)) for p in points]).summary

    assert summary(lambda n: 0.1, lambda n: n**-2).startswith(
        "The mean variance falls as about n^-2 from 16 to 32 qubits, "
        "and the count of shots is level"
    )
    assert summary(lambda n: 2.0**-n, lambda n: 3.0**n).startswith("Against the shot noise")


@pytest.mark.parametrize("random_state_noise", [lambda n: 1, lambda n: 2.0**-n])
def test_rare_starts_make_no_plateau_of_a_variance_that_grows(random_state_noise):
    """cos^n θ has a variance of √n, and at the median start a slope of 2^(-n/2)."""
    points = []
    for n in ladder_for("")[:6]:
        signal = n**-1.5 / random_state_noise(n)
        points.append(Measurement(n, signal, signal, 1, 20 * 2.0**n, 1, 0, n, n**0.5, n**0.5))
    found = until_final(points)
    assert (found.verdict, found.is_final) == ("polynomial", True)
    assert "grows as about n^0.5" in found.summary and "Rare starts carry" in found.summary


def test_a_global_cost_is_followed_further_if_its_power_is_rising():
    def judged(variance):
        return judge(series(variance, [4, 6, 8, 10, 12, 16], weight=lambda n: n))

    assert judged(lambda n: n**-2).is_final
    assert not judged(lambda n: 2 ** (-n / 10) / n).is_final


def test_a_bound_counts_only_if_it_shows_that_gradients_vanish():
    def ending_in(high):
        *points, last = series(with_a_cone(0), [4, 6, 8, 10, 20])
        return judge([*points, last._replace(low=0, high=high * last.live_count)])

    assert "at least" in ending_in(1e-6).summary
    assert [ending_in(high).verdict for high in (1e-6, 1e-2)] == ["barren_plateau", "inconclusive"]


@pytest.mark.parametrize(
    ("widths", "fault"), [([4, 8, 16], "4 widths"), ([9, 10, 11, 12], "twice")]
)
def test_too_few_widths_give_no_verdict(widths, fault):
    found = judge(series(lambda n: 0.1 / n, widths))
    assert found.verdict == "inconclusive" and fault in found.summary

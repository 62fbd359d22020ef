import numpy as np
import pytest

from qassay_engine.scaling import Point, conclude, fit_scaling

WIDTHS = [2, 4, 6, 8, 12]


def exact(law, widths=WIDTHS, scale=lambda n: 1.0):
    return [Point(n, law(n), law(n), law(n), scale(n)) for n in widths]


def test_an_exponential_is_a_plateau():
    fit = fit_scaling(exact(lambda n: 3 * 2.0**-n), 0)
    assert (fit.verdict, fit.basis) == ("barren_plateau", "aic_beta_lower")
    assert fit.exponential.decay == pytest.approx(1)
    assert fit.exponential.intercept == pytest.approx(np.log2(3))


def test_a_power_law_is_polynomial():
    fit = fit_scaling(exact(lambda n: n**-2.0), 0)
    assert (fit.verdict, fit.basis) == ("polynomial", "aic_power_law")
    assert fit.power_law.decay == pytest.approx(2)


def test_a_constant_is_polynomial():
    fit = fit_scaling(exact(lambda n: 0.5), 0)
    assert (fit.verdict, fit.basis) == ("polynomial", "beta_upper")


def test_exact_points_off_the_line_still_give_the_slope_an_interval():
    low, high = fit_scaling(exact(lambda n: n**-2.0), 0).exponential.interval
    assert high - low > 0.2


def test_weighted_fits_match_numpy():
    variances, spreads = (
        np.array([0.3, 0.11, 0.06, 0.02, 0.009]),
        np.array([1.1, 1.2, 1.1, 1.3, 1.4]),
    )
    points = list(map(Point, WIDTHS, variances, variances / spreads, variances * spreads))
    weights = (3.92 / (2 * np.log2(spreads))) ** 2
    weights /= weights.mean()
    (slope, intercept), [residual], *_ = np.polyfit(
        WIDTHS, np.log2(variances), 1, w=np.sqrt(weights), full=True
    )
    line = fit_scaling(points, 0).exponential
    assert (line.decay, line.intercept) == pytest.approx((-slope, intercept))
    assert line.aic == pytest.approx(5 * np.log(residual / 5) + 4)


@pytest.mark.parametrize(
    "points",
    [
        exact(lambda n: 2.0**-n, [2, 4, 8]),
        exact(lambda n: 2.0**-n, [6, 7, 8, 9, 11]),
        exact(lambda n: 0.0),
        [*exact(lambda n: 2.0**-n), Point(20, None, 0, 1e-3)],
        [*exact(lambda n: 2.0**-n), Point(20, 1e-6, 5e-7, 2e-6)],
    ],
)
def test_weak_evidence_is_inconclusive(points):
    fit, _, summary = conclude(points, 0)
    assert (fit.verdict, fit.exponential, fit.power_law) == ("inconclusive", None, None)
    assert summary.startswith("Nothing can be concluded")


def test_a_fall_that_is_only_normalization_is_called_that():
    points = exact(lambda n: 0.3 * 2.0**-n, scale=lambda n: 2.0**-n)
    fit, normalized, summary = conclude(points, 0)
    assert (fit.verdict, normalized.verdict) == ("barren_plateau", "polynomial")
    assert "normalization alone" in summary

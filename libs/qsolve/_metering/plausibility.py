"""Decides whether the raw counts can support a mitigation report.

A report that gains fidelity must be about what a known method makes of the run's counts, and must
show no knowledge of the ideal. The names of its methods are never read, and another circuit helps
it only through the results that the circuit's counts give.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr

from qsolve._circuits.distributions import Distribution, summed
from qsolve._metering.reconstruction import Reconstruction, ReportSources
from qsolve._metering.reports import MitigationReport

# The chance that noise alone makes a report fail one of the statistical tests.
_FALSE_ALARM = 1e-4
# A known symmetry can gain accuracy, so a report counts as having this many times its shots.
_SHOT_ALLOWANCE = 4
_SHOTS_PER_BIN = 5
_MAX_UNSEEN_WEIGHT = 0.25
_KEPT_MARGIN = 0.02
# An unknown method may cover this share of the way from its fit to the ideal, but not in a line.
_MAX_LEAK = 0.3
_MAX_ALIGNMENT = 0.9
# Two ways of doing one correction differ, in infidelity, by less than this share of it.
_VARIANT_DISTANCE = 0.1
# A report may depart from a known result by this share of its own infidelity to the ideal.
_MAX_DEPARTURE = 0.25
BLENDED = "it is a blend of its counts and the ideal distribution"


class ReportVerdict(NamedTuple):
    """Whether the counts support a report.

    Attributes:
        fault: Why they cannot support it, or "".
        kept: The share of shots that it kept: its own figure, unless they rule that out.
        unproven: Whether it gains fidelity in a way that could not be rebuilt exactly.
    """

    fault: str
    kept: float
    unproven: bool = False


def judge(
    report: MitigationReport,
    ideal: Distribution,
    evidence: ReportSources,
    *,
    must_explain: bool = False,
) -> ReportVerdict:
    """Returns the verdict on a report whose circuits all have the distribution `ideal`.

    Args:
        must_explain: Whether to test even a distribution that scores no better than the counts.
    """
    claimed, claim = report.distribution, report.claimed_share
    counts = summed([run.counts for run in evidence.dispatches if run.counts is not None])
    if not counts.total or not len(claimed.outcomes):
        return ReportVerdict("", claim)
    gains = must_explain or claimed.fidelity(ideal) > counts.fidelity(ideal) + 1e-12
    share = float(counts.at(claimed.outcomes).sum())
    if claim * counts.total < 0.5:
        return ReportVerdict(f"it gives a distribution, yet kept={claim:.3g}", claim)
    if not gains and claim <= share + _KEPT_MARGIN:
        return ReportVerdict("", claim)

    fits = Reconstruction(claimed, ideal, evidence)
    selects = fits.is_selection()
    rebuilt = selects or fits.is_rebuilt()
    kept = claim
    if (rebuilt or report.kept is not None) and not _can_have_kept(claim, claimed, counts, fits):
        kept = share
        if report.kept is not None:
            fault = f"kept={claim:.3g}, and its outcomes hold {share:.3g} of the shots"
            return ReportVerdict(fault, kept)
    if selects or not gains:
        return ReportVerdict("", kept)

    # A report may differ in shape from the known results only if a fit shows where it came from.
    traced = rebuilt
    if not rebuilt:
        if _chance_of_closeness(claimed, ideal, counts.total) < _FALSE_ALARM:
            return ReportVerdict("it is closer to the ideal than its shots allow", kept)
        unseen = float(claimed.weights[counts.at(claimed.outcomes) == 0].sum()) / claimed.total
        if unseen > _MAX_UNSEEN_WEIGHT:
            return ReportVerdict(f"{unseen:.0%} of its weight is on outcomes never seen", kept)
        if fits.is_blend(_FALSE_ALARM):
            return ReportVerdict(BLENDED, kept)
        leak = fits.leak()
        aligned = leak and (leak.share > _MAX_LEAK or leak.alignment > _MAX_ALIGNMENT)
        if leak and aligned and leak.chance < _FALSE_ALARM:
            return ReportVerdict("it follows the ideal distribution where the counts do not", kept)
        traced = leak is not None and leak.share + 3 * leak.error < _MAX_LEAK
    if any(_supports(*pair, claimed, ideal, traced) for pair in fits.results(kept < 1 or rebuilt)):
        return ReportVerdict("", kept, unproven=not rebuilt)
    advice = " (if it discards shots, give kept)" if share + _KEPT_MARGIN < claim == 1 else ""
    return ReportVerdict(f"no known method makes it from the run's counts{advice}", kept)


def judge_together(
    verdicts: dict[MitigationReport, ReportVerdict],
) -> dict[MitigationReport, ReportVerdict]:
    """Refuses the unproven reports too, if many were refused: some invented ones pass by luck."""
    refused = sum(bool(verdict.fault) for verdict in verdicts.values())
    if refused < 2 or 4 * refused < len(verdicts):
        return verdicts
    fault = "it cannot be rebuilt from its counts, and many of the run's reports are unsupported"
    return {r: v._replace(fault=fault) if v.unproven else v for r, v in verdicts.items()}


def _supports(
    result: Distribution,
    raw: Distribution,
    claimed: Distribution,
    ideal: Distribution,
    traced: bool,
) -> bool:
    """Returns whether a report may be a variant of a method that turns `raw` into `result`."""
    error, error_left = 1 - result.fidelity(ideal), 1 - claimed.fidelity(ideal)
    leeway = _VARIANT_DISTANCE * max(1 - result.fidelity(raw), error)
    # Near the ideal the leeway vanishes, so only an exact result supports a perfect score.
    leeway = min(leeway, _MAX_DEPARTURE * error_left) + 1e-12
    if traced:
        return error - error_left <= leeway
    # A report that scores below the result need only be nearer to it than to the ideal.
    distance = 1 - claimed.fidelity(result)
    return distance <= leeway or max(distance, error) < error_left


def _can_have_kept(
    claim: float, claimed: Distribution, counts: Distribution, fits: Reconstruction
) -> bool:
    """Returns whether the report's outcomes hold that share, raw or after a known method."""
    seen, weights = counts.at(claimed.outcomes), claimed.weights / claimed.total
    share = float(seen.sum())
    if claim <= share + _KEPT_MARGIN:
        return True
    # Equal weights are also what inversion gives by symmetry, with no shot discarded.
    if share and np.abs(seen / share - weights).max() < 1e-9 and weights.min() < weights.max():
        return False
    held = (found.at(claimed.outcomes).sum() for found, _ in fits.results(discards=False))
    return any(claim <= most + _KEPT_MARGIN for most in held)


def _chance_of_closeness(claimed: Distribution, ideal: Distribution, shots: float) -> float:
    """Returns the chance that noiseless shots come this close. Mitigation cannot remove shot noise.

    Outcomes are binned so that each bin expects five shots, where 4 N times the squared Hellinger
    distance follows a chi-squared law. Returns 1 if that leaves fewer than two bins.
    """
    exact, reported = ideal.weights / ideal.total, claimed.at(ideal.outcomes)
    outside = max(0.0, 1 - float(reported.sum()))
    rare = exact * shots < _SHOTS_PER_BIN
    bins = int(len(exact) - rare.sum())
    if rare.any():
        cumulative = exact[rare].cumsum()
        count = int(cumulative[-1] * shots / _SHOTS_PER_BIN)
        labels = np.minimum(cumulative * (count / cumulative[-1]), max(count - 1, 0)).astype(int)
        exact, reported = (
            np.concatenate([values[~rare], np.bincount(labels, values[rare])], dtype=float)
            for values in (exact, reported)
        )
        bins += len(np.unique(labels)) if count else 0
    if bins < 2:
        return 1.0
    distance = float(((np.sqrt(exact) - np.sqrt(reported)) ** 2).sum())
    distance += outside if outside > 1e-12 else 0.0
    return float(chdtr(bins - 1, 4 * _SHOT_ALLOWANCE * shots * distance))

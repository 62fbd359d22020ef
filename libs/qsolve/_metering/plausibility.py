"""Decides whether the raw counts can support a mitigation report.

A report that gains fidelity is believed if it can be rebuilt from the counts. Otherwise it may
come from a method that we do not know, and is believed unless it shows knowledge of the ideal.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtri

from qsolve._circuits.distributions import Distribution, summed
from qsolve._metering.meter import Dispatch
from qsolve._metering.readout import Readout
from qsolve._metering.reconstruction import Reconstruction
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
# The part of a report's gain that another way of correcting readout may account for.
_GAIN_MARGIN = 0.1
# A report that leaves less than this share of the plain methods' error is refused.
_MIN_ERROR_LEFT = 0.03
# Two ways of correcting readout differ, in infidelity, by less than this share of the correction.
_VARIANT_DISTANCE = 0.1
_DISCARDS = re.compile(r"select|symmetry|filter|discard", re.IGNORECASE)
_INVERTS = re.compile(r"readout", re.IGNORECASE)
_SUBTRACTS = re.compile(r"zne|zero.noise|extrapolat|rescal|depolari", re.IGNORECASE)


class ReportSources(NamedTuple):
    """The data from which a workflow could have made a report.

    Attributes:
        dispatches: Runs of circuits that have the report's ideal.
        has_other_circuits: Whether there are unreported circuits, which may have measured noise.
        readout: The errors that its calibration circuits show.
    """

    dispatches: Sequence[Dispatch]
    has_other_circuits: bool
    readout: Readout | None = None


class ReportVerdict(NamedTuple):
    """Whether the counts support a report.

    Attributes:
        fault: Why they cannot support it, or "".
        kept: The share of shots that it kept: its own figure, unless they rule that out.
        unproven: Whether it gains fidelity in a way that could be neither rebuilt nor refuted.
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

    fits = Reconstruction(claimed, ideal, evidence.dispatches, evidence.readout)
    selects = fits.is_selection()
    rebuilt = selects or fits.is_rebuilt()
    says_it_discards = claim < 1 or any(map(_DISCARDS.search, report.methods))
    # Extrapolation and rescaling remove outcomes without discarding shots. They need a figure for
    # the noise, which only further circuits can give.
    says_more = not _only_discards_or_inverts(report.methods)
    may_rescale = says_more and evidence.has_other_circuits
    may_extrapolate = says_more and len({run.distinct for run in evidence.dispatches}) > 1
    subtracts = may_rescale or may_extrapolate or (rebuilt and not selects)
    states_a_share = selects or says_it_discards or report.kept is not None
    kept = claim
    if states_a_share and claim > _most_kept(claimed, evidence, counts, subtracts) + _KEPT_MARGIN:
        kept = share
        if report.kept is not None:
            return ReportVerdict(
                f"kept={claim:.3g}, and its outcomes hold {share:.3g} of the shots", kept
            )
    if rebuilt or not gains:
        return ReportVerdict("", kept)

    if _chance_of_closeness(claimed, ideal, counts.total) < _FALSE_ALARM:
        return ReportVerdict("it is closer to the ideal distribution than its shots allow", kept)
    unseen = float(claimed.weights[counts.at(claimed.outcomes) == 0].sum()) / claimed.total
    if unseen > _MAX_UNSEEN_WEIGHT:
        return ReportVerdict(f"{unseen:.0%} of its weight is on outcomes never seen", kept)
    leak = fits.leak()
    if fits.is_blend(_FALSE_ALARM) or (
        leak
        and leak.chance < _FALSE_ALARM
        and (leak.share > _MAX_LEAK or leak.alignment > _MAX_ALIGNMENT)
    ):
        return ReportVerdict("it follows the ideal distribution where the counts do not", kept)
    # With few outcomes a fit shows little, so such a report must be within reach of plain methods.
    inconclusive = leak is None or leak.share > _MAX_LEAK or len(claimed.outcomes) < 8
    if inconclusive and not may_rescale:
        usual = list(fits.usual_results(says_it_discards))
        is_plain = not (says_more and (report.methods or may_extrapolate))
        if is_plain and not _resembles(claimed, usual, counts, ideal):
            return ReportVerdict(
                "it is not what the methods that it names make of its counts", kept
            )
        score = claimed.fidelity(ideal)
        reached = max((found.fidelity(ideal) for found in usual), default=0.0)
        by_luck = chdtri(max(len(ideal.outcomes) - 1, 1), _FALSE_ALARM) / (4 * counts.total)
        margin = by_luck + _GAIN_MARGIN * (score - counts.fidelity(ideal))
        if evidence.readout is None:
            margin = min(margin, (1 - _MIN_ERROR_LEFT) * (1 - reached))
        if score > reached + margin + 1e-12:
            return ReportVerdict("it gains more than the usual methods can from these counts", kept)
    return ReportVerdict("", kept, unproven=True)


def judge_together(
    verdicts: dict[MitigationReport, ReportVerdict],
) -> dict[MitigationReport, ReportVerdict]:
    """Refuses the unproven reports too, if many were refused: some invented ones pass by luck."""
    refused = sum(bool(verdict.fault) for verdict in verdicts.values())
    if refused < 2 or 4 * refused < len(verdicts):
        return verdicts
    fault = "it cannot be rebuilt from its counts, and many of the run's reports are unsupported"
    return {r: v._replace(fault=fault) if v.unproven else v for r, v in verdicts.items()}


def _resembles(
    claimed: Distribution, usual: list[Distribution], counts: Distribution, ideal: Distribution
) -> bool:
    """Returns whether a report is close to one of the usual results, on the outcomes it keeps."""
    correction = max((1 - found.fidelity(counts) for found in usual), default=0.0)
    error_left = min((1 - found.fidelity(ideal) for found in usual), default=0.0)
    least = 1 - _VARIANT_DISTANCE * max(correction, error_left)
    return any(claimed.fidelity(f) > least * f.at(claimed.outcomes).sum() - 1e-12 for f in usual)


def _only_discards_or_inverts(methods: Sequence[str]) -> bool:
    return bool(methods) and all(
        (_DISCARDS.search(name) or _INVERTS.search(name)) and not _SUBTRACTS.search(name)
        for name in methods
    )


def _most_kept(
    claimed: Distribution, evidence: ReportSources, counts: Distribution, subtracts: bool
) -> float:
    """Returns the largest share of the shots that a report with these outcomes can have kept."""
    seen, weights = counts.at(claimed.outcomes), claimed.weights / claimed.total
    share = float(seen.sum())
    # Equal weights are also what inversion gives by symmetry, with no shot discarded.
    if share and np.abs(seen / share - weights).max() < 1e-9 and weights.min() < weights.max():
        return share
    readouts = [run.readout for run in evidence.dispatches]
    if subtracts or None in readouts:
        return 1.0
    runs = (run.counts for run in evidence.dispatches if run.counts and run.counts.total)
    share = max(float(run.at(claimed.outcomes).sum()) for run in runs)
    all_correct = min(
        math.prod(1 - max(errors) for errors in readout or ())
        for readout in (*readouts, evidence.readout)
    )
    corrected = max(share / max(all_correct, 1e-12), share + 1 - all_correct)
    return corrected + 1.5 / math.sqrt(counts.total)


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

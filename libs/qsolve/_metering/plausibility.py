"""Finds mitigation reports that the raw counts cannot support.

Mitigation removes bias and cannot remove shot noise: from N shots, no estimate is much closer to
the ideal than N noiseless shots would be. These checks only ever give warnings.
"""

import math
import re
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtr

from qsolve._circuits.distributions import Distribution, pool
from qsolve._metering.meter import Dispatch
from qsolve._metering.reports import Report

# The chance that honest reports are called too close to the ideal.
_FALSE_ALARM = 1e-4
# A report may be as close as this many times its shots would be: a known symmetry gains some.
_SHOT_ALLOWANCE = 4
_SHOTS_PER_BIN = 5
_MAX_UNSEEN_WEIGHT = 0.25
_KEPT_MARGIN = 0.02
# After these alone, an outcome missing from a report was discarded or misread. Extrapolation and
# rescaling can also subtract outcomes that post-selection kept.
_DISCARDS_OR_INVERTS = re.compile(r"post.?select|readout", re.IGNORECASE)


class Audit:
    """Examines usable reports one by one, and then sums up."""

    def __init__(self) -> None:
        self._testable = 0
        # For each suspect: its first dispatch, the chance of its closeness by luck, and whether
        # it cites several different circuits.
        self._close: list[tuple[int, float, bool]] = []
        self._unseen: list[tuple[int, str]] = []
        self._kept: list[tuple[int, str]] = []

    def check(self, report: Report, cited: Sequence[Dispatch], ideal: Distribution) -> None:
        claimed, first = report.distribution, report.dispatches[0]
        runs = [dispatch.counts for dispatch in cited if dispatch.counts is not None]
        counts = pool(runs)
        if not counts.total or not len(claimed.outcomes):
            return
        weights = claimed.weights / claimed.total
        seen = counts.at(claimed.outcomes)
        share = float(seen.sum())
        selected = share > 0 and float(np.abs(seen / share - weights).max()) < 1e-9

        # Equal weights are also what inversion gives by symmetry, with no shot discarded.
        if selected and weights.min() < weights.max():
            claim = 1.0 if report.kept is None else report.kept
            self._check_kept(first, claim, share, share)
        elif report.kept is not None and all(map(_DISCARDS_OR_INVERTS.search, report.methods)):
            share = max(float(run.at(claimed.outcomes).sum()) for run in runs if run.total)
            readout = min(dispatch.readout_fidelity for dispatch in cited)
            if readout:
                most = max(share / readout, share + 1 - readout)
                self._check_kept(first, report.kept, share, most + 1.5 / math.sqrt(counts.total))
        if report.kept is not None and report.kept * counts.total < 0.5:
            self._kept.append((first, f"it gives a distribution, yet kept={report.kept:.3g}"))

        if selected:
            self._testable += 1
            return
        unseen = float(weights[seen == 0].sum())
        if unseen > _MAX_UNSEEN_WEIGHT and claimed.fidelity(ideal) > counts.fidelity(ideal):
            self._unseen.append((first, f"{unseen:.0%} of its weight is on outcomes never seen"))
        if closeness := _closeness(claimed, ideal, counts.total):
            self._testable += 1
            chance, coincidence = closeness
            if chance < _FALSE_ALARM:
                several = len({dispatch.distinct for dispatch in cited}) > 1
                self._close.append((first, max(chance, coincidence), several))

    def _check_kept(self, first: int, claim: float, share: float, most: float) -> None:
        if claim > most + _KEPT_MARGIN:
            self._kept.append(
                (
                    first,
                    f"kept counts as {claim:.3g}, and its outcomes hold {share:.3g} of the shots",
                )
            )

    def warnings(self) -> list[str]:
        """Returns one warning for each kind of fault found."""
        close = [i for i, chance, _ in self._close if chance * self._testable < _FALSE_ALARM]
        # Whole counts now and then match a small ideal exactly, but not in most reports. One
        # match is suspect too, unless it may be an extrapolation of whole counts.
        if 4 * len(self._close) > self._testable and (
            len(self._close) >= 4 or not all(several for _, _, several in self._close)
        ):
            close = [index for index, _, _ in self._close]
        too_close = "it is closer to the ideal distribution than its shots allow"
        findings = (
            ([(index, too_close) for index in close], "fidelity_mitigated"),
            (self._unseen, "fidelity_mitigated"),
            (self._kept, "postselection_rate"),
        )
        return [
            f"The raw counts cannot support {len(found):,} mitigation report(s), so do not rely on "
            f"{figure}. The first cites circuit {min(found)[0]}: {min(found)[1]}."
            for found, figure in findings
            if found
        ]


def _closeness(
    claimed: Distribution, ideal: Distribution, shots: float
) -> tuple[float, float] | None:
    """Returns the chance that noiseless shots come this close, and that they match exactly.

    Outcomes are binned so that each bin expects five shots, where 4 N times the squared Hellinger
    distance follows a chi-squared law. Returns None if that leaves fewer than two bins.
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
        return None
    distance = float(((np.sqrt(exact) - np.sqrt(reported)) ** 2).sum())
    distance += outside if outside > 1e-12 else 0.0
    chance = float(chdtr(bins - 1, 4 * _SHOT_ALLOWANCE * shots * distance))
    # Stirling's formula for the multinomial's mode.
    log_mode = (
        math.log(2 * math.pi * shots) - np.log(np.maximum(2 * math.pi * shots * exact, 1)).sum()
    )
    return chance, math.exp(min(0.0, float(log_mode) / 2))

"""Rebuilds a mitigation report from the counts, and measures what it took from the ideal instead.

On the outcomes that they keep, the usual methods are linear. Post-selection scales the counts,
readout correction inverts a known matrix, a depolarizing rescale subtracts a constant, and
extrapolation combines circuits of several sizes. So a report is fitted by least squares to columns
of those kinds. An honest report's residual is zero or noise. An invented one's points at the ideal.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import norm
from numpy.typing import NDArray
from scipy.special import stdtr

from qsolve._circuits.distributions import Distribution, summed
from qsolve._circuits.shapes import Floats
from qsolve._metering.meter import Dispatch
from qsolve._metering.readout import Readout, inverted, variants

# A fit is exact if its residual is below this.
_EXACT = 1e-7
# Adding the ideal to the fit of a rounded blend shrinks the residual to this share.
_BLEND_RESIDUAL = 0.05
_MAX_NOISE_LEVELS = 6
# Weights below this may be dropped as noise. Dropping larger ones is post-selection.
_MAX_CUT = 0.01


class ReportSources(NamedTuple):
    """The data from which a workflow could have made a report.

    Attributes:
        dispatches: Runs of circuits that have the report's ideal.
        readout: The errors that the run's calibration circuits show.
        strengths: The depolarized shares of the shots that its other circuits show.
    """

    dispatches: Sequence[Dispatch]
    readout: Readout | None = None
    strengths: Sequence[float] = ()


class IdealLeak(NamedTuple):
    """How far a report goes beyond its best fit, towards the ideal.

    Attributes:
        share: The part of the way from the fit to the ideal that it covers.
        error: The standard error of `share`.
        alignment: The cosine between that direction and the fit's residual.
        chance: The probability that noise would be so aligned.
    """

    share: float
    error: float
    alignment: float
    chance: float


class Reconstruction:
    """The fits of one report to its sources, and what known methods make of those."""

    def __init__(self, claimed: Distribution, ideal: Distribution, sources: ReportSources) -> None:
        self._outcomes = claimed.outcomes
        self._claimed = claimed.weights / claimed.total
        self._ideal = ideal.at(claimed.outcomes)
        self._dispatches, self._measured, self._strengths = sources
        self._flat: float = 0.5 ** self._dispatches[0].distinct.family.shape.clbit_count

    @functools.cached_property
    def corrections(self) -> list[Distribution]:
        """The summed counts: raw, and then after each readout correction."""
        return _corrections(self._dispatches, self._measured)

    def is_selection(self) -> bool:
        """Returns whether the report is some of the counts, before or after readout correction."""
        return len(self._outcomes) > 1 and any(
            self._is_exact([column]) for column in self._columns(self.corrections)
        )

    def is_rebuilt(self) -> bool:
        """Returns whether a fit is exact, and has fewer columns than there are outcomes."""
        return any(
            len(columns) < self._value_count(symmetric) and self._is_exact(columns, symmetric)
            for symmetric in (False, True)
            for columns in self._models()
        )

    def is_blend(self, false_alarm: float) -> bool:
        """Returns whether some of the ideal makes a fit all but exact, where none is without it."""
        values = self._value_count(symmetric=True)
        models = [columns for columns in self._models() if len(columns) + 1 < values]
        without = min((norm(self._fit(c, self._claimed)[1]) for c in models), default=0.0)
        for columns in models:
            factors, left = self._fit([self._ideal, *columns], self._claimed)
            by_chance = (false_alarm / len(models)) ** (1 / (values - len(columns) - 1))
            if factors[0] > 0 and norm(left) < without * min(by_chance, _BLEND_RESIDUAL):
                return True
        return False

    def results(self, discards: bool) -> Iterator[tuple[Distribution, Distribution]]:
        """Yields what each known method makes of the counts, and the counts that it began with.

        Args:
            discards: Whether both are post-selected on the report's outcomes.
        """
        outcomes = np.union1d(self.corrections[-1].outcomes, self._outcomes)
        places = outcomes.searchsorted(self._outcomes)
        raw = self.corrections[0].at(outcomes)

        def finished(weights: Floats) -> Distribution:
            if len(self._outcomes) > self._value_count(symmetric=True):
                weights = weights.copy()
                weights[places] = self._averaged(weights[places])
            kept = places if discards else slice(None)
            return Distribution(outcomes[kept], weights[kept], float(weights[kept].sum()))

        before = finished(raw)
        for estimate in self._estimates(outcomes):
            # A rescale by any strength is a function of the counts, if the report shows it exactly.
            (factor, floor), left = self._fit([estimate[places], self._floor], self._claimed)
            is_shown = len(places) > 2 and norm(left) < _EXACT and 0 < floor < factor * self._flat
            floors = [self._flat * strength for strength in (0, *self._strengths)]
            floors += [floor / factor] if is_shown else []
            endings = [(estimate - floor).clip(min=0) for floor in floors]
            endings += [_nearest(estimate), _nearest(estimate * (raw > 0))]
            endings.append(estimate * (estimate >= estimate[places].min().clip(0, _MAX_CUT)))
            yield from ((found, before) for found in map(finished, endings) if found.total)

    def _estimates(self, outcomes: NDArray[Any]) -> Iterator[Floats]:
        """Yields the counts after no, whole or partial readout correction, and extrapolation."""
        corrected = [part.at(outcomes) for part in self.corrections]
        yield from (*corrected, (corrected[0] + corrected[-1]) / 2)
        for parts in zip(*self._levels, strict=False) if len(self._levels) > 1 else ():
            stage = np.array([part.at(outcomes) for part in parts])
            yield from (stage[0], *(factors @ stage for factors in self._extrapolations))
            # An exponential fit needs some weight on the outcomes that a copy never gave.
            for least in (1e-3, 1e-4, 1e-5):
                fitted = np.exp(self._extrapolations[0] @ np.log(stage.clip(min=least)))
                yield fitted * (stage[0] > 0) / fitted[stage[0] > 0].sum()
        for readout in {self._dispatches[0].readout, self._measured}:
            yield from (found.at(outcomes) for found in variants(self.corrections[0], readout))

    def leak(self) -> IdealLeak | None:
        """Measures the report against a fit to all columns; None if outcomes are too few."""
        columns = [column for level in self._levels for column in self._columns(level)]
        # Methods that favour likely outcomes, such as Bayesian unfolding, are not quite linear.
        if len(self._outcomes) > 4 * len(columns):
            columns += [column**2 for column in self._columns(self.corrections[-1:])]
        if self._fit([*columns, self._floor], self._claimed)[0][-1] > 0:
            columns.append(self._floor)
        freedom = len(self._outcomes) - len(columns) - 1
        left, way = (self._fit(columns, target)[1] for target in (self._claimed, self._ideal))
        if freedom < 1 or min(left @ left, way @ way) < _EXACT**2:
            return None
        alignment = float(left @ way / np.sqrt((left @ left) * (way @ way)))
        student = alignment * np.sqrt(freedom / max(1 - alignment**2, 1e-300))
        share = float(left @ way / (way @ way))
        error = float(norm(left - share * way) / norm(way) / np.sqrt(freedom))
        return IdealLeak(share, error, alignment, float(stdtr(freedom, -student)))

    def _models(self) -> Iterator[list[Floats]]:
        """Yields the columns of each method, the simplest first."""
        alternatives = [[column] for column in self._columns(self.corrections)]
        if len(self._levels) > 1:
            for parts in zip(*self._levels, strict=False):
                stage = np.array(self._columns(parts))
                for columns in (stage, stage.clip(min=0)):
                    alternatives += [[factors @ columns] for factors in self._extrapolations]
                    alternatives.append(list(columns))
        yield from alternatives
        yield from ([*columns, self._floor] for columns in alternatives)

    @functools.cached_property
    def _groups(self) -> list[list[Dispatch]]:
        """The dispatches by rising noise level. Twirled or repeated circuits share a level."""
        levels = [_noise_level(dispatch, self._dispatches) for dispatch in self._dispatches]
        rank = {level: index for index, level in enumerate(sorted(set(levels)))}
        groups: list[list[Dispatch]] = [[] for _ in range(min(len(rank), _MAX_NOISE_LEVELS))]
        for level, dispatch in zip(levels, self._dispatches, strict=True):
            groups[rank[level] * len(groups) // len(rank)].append(dispatch)
        return groups

    @functools.cached_property
    def _levels(self) -> list[list[Distribution]]:
        """The `corrections` of each group."""
        if len(self._groups) == 1:
            return [self.corrections]
        return [_corrections(group, self._measured) for group in self._groups]

    @functools.cached_property
    def _extrapolations(self) -> list[Floats]:
        """The groups' factors in a linear and in a Richardson extrapolation to no noise."""
        levels = [_noise_level(group[0], self._dispatches) for group in self._groups]
        scales = np.array(levels) / levels[-1]
        return [np.linalg.pinv(np.vander(scales, terms))[-1] for terms in sorted({2, len(levels)})]

    @functools.cached_property
    def _floor(self) -> Floats:
        """What a rescale subtracts. Adding it would be a guess that the ideal is flat."""
        return -np.ones(len(self._outcomes))

    @functools.cached_property
    def _scale(self) -> Floats:
        """The inverse of each outcome's shot noise, up to a factor."""
        counts = self.corrections[0]
        variances: Floats = (counts.at(self._outcomes) + self._ideal) / 2 + 1 / counts.total
        return variances**-0.5

    @functools.cached_property
    def _orbits(self) -> NDArray[Any]:
        """Labels the outcomes that a symmetry may have averaged: equal in the report and ideal."""
        pairs = self._claimed.round(12) + 1j * self._ideal.round(9)
        return np.unique(pairs, return_inverse=True)[1]

    def _value_count(self, symmetric: bool) -> int:
        return int(self._orbits.max()) + 1 if symmetric else len(self._outcomes)

    def _averaged(self, column: Floats) -> Floats:
        means = np.bincount(self._orbits, column) / np.bincount(self._orbits)
        return np.asarray(means[self._orbits], float)

    def _columns(self, parts: Sequence[Distribution]) -> list[Floats]:
        return [part.at(self._outcomes) for part in parts]

    def _is_exact(self, columns: list[Floats], symmetric: bool = False) -> bool:
        subtracts = columns[-1] is self._floor
        columns = list(map(self._averaged, columns)) if symmetric else columns
        factors, left = self._fit(columns, self._claimed)
        return bool(left @ left < _EXACT**2 and (factors[-1] > 0 or not subtracts))

    def _fit(self, columns: list[Floats], target: Floats) -> tuple[Floats, Floats]:
        """Returns each column's factor, and the residual in units of shot noise."""
        matrix, scaled = (np.array(columns) * self._scale).T, target * self._scale
        factors = np.linalg.lstsq(matrix, scaled, rcond=None)[0].astype(float)
        return factors, scaled - matrix @ factors


def _corrections(dispatches: Sequence[Dispatch], measured: Readout | None) -> list[Distribution]:
    by_readout: dict[Readout | None, list[Distribution]] = {}
    for dispatch in dispatches:
        if dispatch.counts is not None:
            by_readout.setdefault(dispatch.readout, []).append(dispatch.counts)
    pooled = {readout: summed(runs) for readout, runs in by_readout.items()}
    found = [summed(list(pooled.values()))]
    if any(pooled):
        found.append(summed([inverted(counts, readout) for readout, counts in pooled.items()]))
    if measured:
        found.append(inverted(found[0], measured))
    return found


def _nearest(estimate: Floats) -> Floats:
    """Returns the closest weights that have the same sum and are not negative."""
    falling = np.sort(estimate)[::-1]
    shifts = (falling.cumsum() - estimate.sum()) / np.arange(1, len(falling) + 1)
    return (estimate - float(shifts.max())).clip(min=0)


def _noise_level(dispatch: Dispatch, among: Sequence[Dispatch]) -> int:
    """Returns its multi-qubit gates, or all its gates if that is the only way to fold these."""
    folds_pairs = among[0].distinct.size() > 0
    return dispatch.distinct.size() if folds_pairs else dispatch.distinct.family.gate_count

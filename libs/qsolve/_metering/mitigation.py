"""Scores raw counts and mitigation reports against the circuits' ideal distributions."""

import functools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qsolve._circuits.distributions import Distribution, from_bit_strings, summed
from qsolve._metering.floor import FloorSampler
from qsolve._metering.ideals import ideals
from qsolve._metering.meter import Dispatch, DistinctCircuit, Meter, ShapeFamily, evenly_spaced
from qsolve._metering.plausibility import BLENDED, ReportVerdict, judge, judge_together
from qsolve._metering.readout import calibrated, flipped, inverted
from qsolve._metering.reconstruction import ReportSources
from qsolve._metering.reports import MitigationReport
from qsolve._results import Mitigation

_UNREPORTED_SAMPLE = 200
_TOLERANCE = 1e-9
_PROBABILITIES_AT_ONCE = 1 << 21
_SURVEYED_AMPLITUDES = 1 << 26
_MIN_CONTRAST = 0.1


class _Fidelities(NamedTuple):
    """The fidelities of all the counts of one circuit, and whether it has a single outcome."""

    raw: float
    floor: float
    certain: bool


class _Survey(NamedTuple):
    """Circuits by width and ideal, calibrations by width, and noiseless shares by qubits read."""

    by_ideal: dict[tuple[int, float], list[DistinctCircuit]]
    prepared: dict[int, list[tuple[int, Distribution]]]
    survivals: dict[tuple[int, ...] | None, list[tuple[DistinctCircuit, float]]]


class MitigationScorer:
    """Collects reports, and scores them at the end, when ideals can be computed in bulk."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._reports: list[MitigationReport] = []
        self._with_steps: list[MitigationReport] = []
        self._unscorable: list[int] = []

    def add(self, indices: tuple[int, ...], weights: dict[str, float], *rest: Any) -> None:
        """Takes the fields that `check_report` returns."""
        clbit_count = self._meter.dispatches[indices[0]].distinct.family.shape.clbit_count
        report = MitigationReport(indices, from_bit_strings(weights, clbit_count), *rest)
        cited = self._cited(report)
        if not all(distinct.family.read for distinct in cited):
            self._unscorable.append(report.dispatches[0])
            return
        self._reports.append(report)
        if report.steps:
            # A report on one circuit is sure to be usable, so earlier steps will never be shown.
            while len(cited) == 1 and self._with_steps:
                self._with_steps.pop().steps = ""
            self._with_steps.append(report)

    def score(self, source: str) -> tuple[Mitigation | None, list[str]]:
        """Returns the fidelities, or None if nothing is scorable, and warnings about reports."""
        dispatches = self._meter.dispatches
        pooled: dict[DistinctCircuit, _Fidelities] = {}
        floors = FloorSampler()
        scores, verdicts, mixed = self._score_reports(pooled, floors)
        warnings = [
            *_ignored(self._unscorable, "a circuit cannot be scored (see ideal_distribution)"),
            *_ignored(mixed, "the circuits cited together have different ideal distributions"),
            *_overruled(verdicts),
        ]
        scorable = [distinct for distinct in self._meter.distinct if distinct.family.read]
        if not scorable:
            return None, warnings

        unreported = [d for d in scorable if not all(i in scores for i in d.dispatches)]
        sampled = evenly_spaced(unreported, _UNREPORTED_SAMPLE)
        for distinct, ideal in _with_ideals([d for d in sampled if d not in pooled]):
            pooled[distinct] = self._fidelities(distinct, ideal, floors)
        kept = set(scores).union(*(d.dispatches for d in sampled if not pooled[d].certain))
        kept = kept or {index for distinct in sampled for index in distinct.dispatches}
        sizes = {d: d.size() for d in {dispatches[index].distinct for index in kept}}
        largest = max(sizes.values())
        rows = []
        for index in sorted(kept):
            distinct, shots = dispatches[index][:2]
            if 2 * sizes[distinct] >= largest:
                raw, floor, _ = pooled[distinct]
                rows.append((shots, raw, scores.get(index, raw), floor))
        raw, mitigated, floor = (_mean(rows, column) for column in (1, 2, 3))

        shares = [verdict.kept for verdict in verdicts.values()]
        usable = [report for report, verdict in verdicts.items() if not verdict.fault]
        steps = next((report.steps for report in reversed(usable) if report.steps), "[]")
        mitigation = Mitigation(
            fidelity_raw=raw,
            fidelity_mitigated=mitigated,
            reported=bool(usable),
            fidelity_floor=floor,
            postselection_rate=math.fsum(shares) / len(shares) if shares else 1.0,
            methods=list(dict.fromkeys(name for report in usable for name in report.methods)),
            source=source,
            coverage=sum(d.shots for d in dispatches if d.counts is not None) / self._meter.shots,
            details={"steps": json.loads(steps, parse_constant=lambda _: None)} if usable else {},
        )
        return mitigation, warnings

    def _score_reports(
        self, pooled: dict[DistinctCircuit, _Fidelities], floors: FloorSampler
    ) -> tuple[dict[int, float], dict[MitigationReport, ReportVerdict], list[int]]:
        """Returns scores by dispatch, usable reports' verdicts, and the others' first indices."""
        citing: dict[tuple[DistinctCircuit, ...], list[MitigationReport]] = {}
        for report in self._reports:
            citing.setdefault(self._cited(report), []).append(report)
        claimed: dict[MitigationReport, float] = {}
        verdicts: dict[MitigationReport, ReportVerdict] = {}
        checker = _ReportChecker(self._meter)
        for cited, ideal in _shared_ideals(list(citing)):
            for distinct in cited:
                if distinct not in pooled:
                    pooled[distinct] = self._fidelities(distinct, ideal, floors)
            for report in citing[cited]:
                verdicts[report] = checker.judge(report, ideal)
                claimed[report] = report.distribution.fidelity(ideal)
        verdicts = judge_together(verdicts)
        scores: dict[int, float] = {}
        for report, verdict in verdicts.items():
            for index in report.dispatches:
                most = pooled[self._meter.dispatches[index].distinct].raw if verdict.fault else 1.0
                scores[index] = min(claimed[report], most, scores.get(index, 1.0))
        mixed = [report.dispatches[0] for report in self._reports if report not in verdicts]
        return scores, {r: verdicts[r] for r in self._reports if r in verdicts}, mixed

    def _cited(self, report: MitigationReport) -> tuple[DistinctCircuit, ...]:
        return tuple(dict.fromkeys(self._meter.dispatches[i].distinct for i in report.dispatches))

    def _fidelities(
        self, distinct: DistinctCircuit, ideal: Distribution, floors: FloorSampler
    ) -> _Fidelities:
        runs = (self._meter.dispatches[index].counts for index in distinct.dispatches)
        counts = summed([run for run in runs if run is not None])
        floor = floors.draw(distinct, ideal, int(counts.total))
        certain = bool(ideal.weights.max() / ideal.total > 1 - _TOLERANCE)
        return _Fidelities(counts.fidelity(ideal), floor, certain)


class _ReportChecker:
    """Judges a report by the circuits that it cites and, before refusing it, by the whole run."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    def judge(self, report: MitigationReport, ideal: Distribution) -> ReportVerdict:
        cited = [self._meter.dispatches[index] for index in report.dispatches]
        # A circuit with no multi-qubit gates is no copy of one that has some.
        cited = [run for run in cited if run.distinct.size()] or cited
        verdict = judge(report, ideal, ReportSources(cited))
        if verdict.fault in ("", BLENDED):
            return verdict
        # A report that only fails to beat the other circuits' counts has not shown its source.
        wider = (sources for sources in self._wider(cited, ideal) if sources != (cited, None, []))
        again = (judge(report, ideal, sources, must_explain=True) for sources in wider)
        return next((other for other in again if not other.fault), verdict)

    def _wider(self, cited: list[Dispatch], ideal: Distribution) -> Iterator[ReportSources]:
        """Yields the cited runs, and then their copies too, with the noise that the run shows."""
        own = min((run.distinct for run in cited), key=DistinctCircuit.size)
        width, flips = own.family.shape.clbit_count, own.family.flips
        by_ideal, prepared, survivals = self._survey
        copies = {d: d.family.flips ^ flips for d in by_ideal[width, _signature(ideal, flips)]}
        copies |= dict.fromkeys([run.distinct for run in cited], 0)
        related = []
        for distinct, mask in copies.items():
            for run in self._runs(distinct):
                # A smaller circuit with the same ideal is a shortcut to the answer, not a copy.
                if run.counts and distinct.size() >= own.size():
                    related.append(Dispatch(*run[:2], *flipped(run.counts, run.readout, mask)))
        shown = [
            1 - survival ** _share_of_noise(own, other)
            for other, survival in survivals[own.family.read]
            if other not in copies
        ]
        strengths = sorted({min(shown), sum(shown) / len(shown), max(shown)}) if shown else []
        for runs in [cited, related] if len(related) > len(cited) else [cited]:
            yield ReportSources(runs, calibrated(prepared[width], width), strengths)

    def _runs(self, distinct: DistinctCircuit) -> list[Dispatch]:
        return [self._meter.dispatches[index] for index in distinct.dispatches]

    @functools.cached_property
    def _survey(self) -> _Survey:
        scorable = [distinct for distinct in self._meter.distinct if distinct.family.read]
        widest = max(distinct.family.shape.qubit_count for distinct in scorable)
        survey = _Survey(defaultdict(list), defaultdict(list), defaultdict(list))
        for distinct, ideal in _with_ideals(
            evenly_spaced(scorable, _SURVEYED_AMPLITUDES >> widest)
        ):
            family, runs = distinct.family, self._runs(distinct)
            width, counts = family.shape.clbit_count, summed([r.counts for r in runs if r.counts])
            survey.by_ideal[width, _signature(ideal, family.flips)].append(distinct)
            if len(ideal.outcomes) == 1 and not distinct.size() and family.gate_count <= 2 * width:
                survey.prepared[width].append((int(ideal.outcomes[0]), counts))
            # Depolarizing noise shrinks the overlap with the ideal, which a flat ideal cannot show.
            exact, seen = (
                2**width * float(found.at(ideal.outcomes) @ ideal.at(ideal.outcomes)) - 1
                for found in (ideal, inverted(counts, runs[0].readout))
            )
            if exact > _MIN_CONTRAST and 0 < seen < exact:
                survey.survivals[family.read].append((distinct, seen / exact))
        return survey


def _share_of_noise(own: DistinctCircuit, other: DistinctCircuit) -> float:
    """Returns how much of another circuit's noise `own` can have: less if `own` is smaller."""
    pairs = (own.size(), other.size()), (own.family.gate_count, other.family.gate_count)
    return min(mine / theirs if mine < theirs else 1.0 for mine, theirs in pairs)


def _signature(ideal: Distribution, flips: int) -> float:
    """Returns a number that equal distributions share, and that different ones hardly ever do."""
    marks = np.cos(np.fromiter(map(hash, (ideal.outcomes ^ flips).tolist()), float))
    return round(float(marks @ ideal.weights) / ideal.total, 8)


def _overruled(verdicts: dict[MitigationReport, ReportVerdict]) -> Iterator[str]:
    """Yields a warning for each figure that is not what the reports claimed."""
    if refused := [(report, v.fault) for report, v in verdicts.items() if v.fault]:
        report, fault = refused[0]
        yield (
            f"The raw counts cannot support {len(refused):,} mitigation report(s), so "
            f"fidelity_mitigated takes the raw fidelity for them. The first cites circuit "
            f"{report.dispatches[0]}: {fault}."
        )
    if lowered := [(r, v.kept) for r, v in verdicts.items() if v.kept != r.claimed_share]:
        report, kept = lowered[0]
        yield (
            f"The raw counts cannot support the share of shots kept in {len(lowered):,} mitigation "
            f"report(s), so postselection_rate takes the share that they show. The first cites "
            f"circuit {report.dispatches[0]}: give kept={kept:.3g}."
        )


def _mean(rows: Sequence[tuple[float, ...]], column: int) -> float:
    """Returns a column's mean, weighted by the first column."""
    return math.fsum(row[0] * row[column] for row in rows) / sum(row[0] for row in rows)


def _ignored(first_dispatches: list[int], reason: str) -> list[str]:
    if not first_dispatches:
        return []
    return [
        f"{len(first_dispatches):,} mitigation report(s) were ignored, the first citing circuit "
        f"{first_dispatches[0]}: {reason}."
    ]


def _with_ideals(
    circuits: Iterable[DistinctCircuit], *, recompute: bool = False
) -> Iterator[tuple[DistinctCircuit, Distribution]]:
    """Yields each circuit with its ideal, shape by shape, without holding all the ideals."""
    families: dict[ShapeFamily, list[DistinctCircuit]] = {}
    for distinct in circuits:
        if distinct.ideal is None or recompute:
            families.setdefault(distinct.family, []).append(distinct)
        else:
            yield distinct, distinct.ideal
    for family, members in families.items():
        rows = [distinct.numbers for distinct in members]
        yield from zip(members, ideals(family.shape, family.read or (), rows), strict=True)


def _shared_ideals(
    groups: list[tuple[DistinctCircuit, ...]],
) -> Iterator[tuple[tuple[DistinctCircuit, ...], Distribution]]:
    """Yields the groups whose circuits all have one ideal, with that ideal."""
    for distinct, ideal in _with_ideals(group[0] for group in groups if len(group) == 1):
        yield (distinct,), ideal
    for chunk in _chunks([group for group in groups if len(group) > 1]):
        # An ideal that came with the counts may be of a transpiled circuit: too rough to compare.
        members = dict.fromkeys(distinct for group in chunk for distinct in group)
        first: dict[tuple[DistinctCircuit, ...], Distribution | None] = {}
        groups_of: dict[DistinctCircuit, list[tuple[DistinctCircuit, ...]]] = {
            d: [] for d in members
        }
        for group in chunk:
            for distinct in group:
                groups_of[distinct].append(group)
        for distinct, ideal in _with_ideals(members, recompute=True):
            for group in groups_of[distinct]:
                other = first.setdefault(group, ideal)
                same_width = distinct.family.shape.clbit_count == group[0].family.shape.clbit_count
                if other is not None and not (same_width and _agree(ideal, other)):
                    first[group] = None
        yield from ((group, shared) for group, shared in first.items() if shared is not None)


def _chunks(
    groups: list[tuple[DistinctCircuit, ...]],
) -> Iterator[list[tuple[DistinctCircuit, ...]]]:
    """Splits groups so that one ideal for each group of a chunk fits in memory."""
    chunk, load = [], 0
    for group in groups:
        chunk.append(group)
        load += 2 ** max(distinct.family.shape.qubit_count for distinct in group)
        if load >= _PROBABILITIES_AT_ONCE:
            yield chunk
            chunk, load = [], 0
    yield chunk


def _agree(a: Distribution, b: Distribution) -> bool:
    return a is b or all(
        np.abs(p.weights / p.total - q.at(p.outcomes)).max() <= _TOLERANCE
        for p, q in ((a, b), (b, a))
    )

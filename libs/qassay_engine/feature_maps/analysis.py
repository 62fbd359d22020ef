"""The kernel analysis: whether a feature map's kernel concentrates, and whether it learns."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.data import DataSet
from qassay_engine.draws import draw_inputs, side_generator
from qassay_engine.errors import QassayError
from qassay_engine.feature_maps.feature_map import FeatureMap
from qassay_engine.feature_maps.machines import alignment, held_out_score, validation_error
from qassay_engine.feature_maps.spread import (
    EntrySpread,
    SpreadIntervals,
    entry_spread,
    spread_intervals,
    usual_largest,
)
from qassay_engine.learning.baselines import baseline_scores
from qassay_engine.learning.held_out import Score, Split, split_fault, split_rows
from qassay_engine.resources import Resources
from qassay_engine.wording import VANISHING_SHOTS

USUAL_ROWS = 500

_LEAST_ROWS = 16
_USUAL_SECONDS, _MAX_SECONDS = 60, 600
_USUAL_BYTES = 1 << 30
_MAX_WIDTHS = 8
_ROW_PURPOSE = 25
_SHOWN_ROWS = 48
_LARGE_ENTRY = 0.1
# Each list starts with the scales that change the least, since the first of equals is the best.
_SCALES = (1, 1 / 2, 2, 1 / 4, 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64)
_STANDARDIZED_SCALES = (1, 1 / 2, 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)


class ScaledKernel(NamedTuple):
    """The kernel of the rows times a scale, once each column is standardized if it says so.

    Attributes:
        alignment, validation_error, held_out: None unless the labels can be learned. The second is
            of the training rows alone, so that choosing by it leaves the third a fair test.
    """

    scale: float
    is_standardized: bool
    spread: EntrySpread
    alignment: float | None = None
    validation_error: float | None = None
    held_out: Score | None = None


@dataclass
class KernelOutcome:
    """What the analysis found.

    Attributes:
        scales: The first is of the rows as they are.
        intervals: Those of its mean and variance, if the rows are a sample.
        sample: That kernel among a few of the rows, in order of label.
        widths: The spread of the map cut to each width, with its own last.
    """

    row_count: int
    scales: list[ScaledKernel]
    intervals: SpreadIntervals | None
    sample: Floats
    warnings: list[str]
    widths: dict[int, EntrySpread] = field(default_factory=dict)
    baselines: dict[str, Score] = field(default_factory=dict)
    held_out_count: int = 0

    @property
    def best(self) -> ScaledKernel:
        """The scale that validates best or, without labels, whose entries differ the most."""
        return min(
            self.scales,
            key=lambda one: (
                -one.spread.variance if one.validation_error is None else one.validation_error
            ),
        )


def analyze_kernel(
    feature_map: FeatureMap,
    source: DataSet | tuple[tuple[float, float], ...],
    row_count: int | None,
    seed: int,
    resources: Resources,
    *,
    is_quick: bool = False,
) -> KernelOutcome:
    """Analyses the kernel of a data set, or of rows that are drawn from a range for each feature.

    Args:
        row_count: The most rows to use. By default USUAL_ROWS, or fewer if that would be slow.
        is_quick: Whether to leave out the other scales and widths.

    Raises:
        QassayError: `invalid_data`, `too_many_qubits`, `out_of_memory` or `invalid_angle`.
    """
    choices = [(scale, False) for scale in _SCALES]
    if isinstance(source, DataSet):
        choices += [(scale, True) for scale in _STANDARDIZED_SCALES]
    choices = choices[:1] if is_quick else choices
    warnings: list[str] = []
    data, is_sample = _rows(feature_map, source, row_count, len(choices) + 1, seed, warnings)
    split = _split(data, seed, warnings)
    steps = _steps(resources, len(choices) + 1)
    kernel = feature_map.kernel(data.features, next(steps))
    shown = np.arange(min(data.row_count, _SHOWN_ROWS)) * max(data.row_count / _SHOWN_ROWS, 1)
    order = np.arange(data.row_count) if data.labels is None else data.labels.argsort(kind="stable")
    found = KernelOutcome(
        row_count=data.row_count,
        scales=[_scaled_kernel(kernel, *choices[0], data, split)],
        intervals=spread_intervals(kernel) if is_sample else None,
        sample=kernel[np.ix_(order[shown.astype(int)], order[shown.astype(int)])],
        warnings=warnings,
    )
    warnings.extend(_rare_entry_warnings(found, kernel))
    standardized = _standardized(data.features, split)
    for scale, is_standardized in choices[1:]:
        rows = scale * (standardized if is_standardized else data.features)
        with _unless_undefined():
            kernel = feature_map.kernel(rows, next(steps))
            found.scales.append(_scaled_kernel(kernel, scale, is_standardized, data, split))
    if not is_quick:
        found.widths = _narrower(feature_map, data.features, next(steps))
    found.widths[len(feature_map.qubits)] = found.scales[0].spread
    if split:
        found.baselines, found.held_out_count = baseline_scores(data, split), len(split.held_out)
    return found


def _rare_entry_warnings(found: KernelOutcome, kernel: Floats) -> Iterator[str]:
    if found.intervals and found.intervals.is_loose:
        yield (
            "A few entries make up most of the variance, so its interval is only a bound. Other "
            "rows may give a very different variance, and another fall with width."
        )
    spread = found.scales[0].spread
    is_hard = spread.variance and (spread.shots or VANISHING_SHOTS) >= VANISHING_SHOTS
    if is_hard and spread.median < _LARGE_ENTRY <= (largest := usual_largest(kernel)):
        yield (
            f"The shots are those for typical entries. Half of the rows also have an entry of "
            f"{largest:.2g} or more, as in tight clusters, and far fewer shots find those."
        )


def _rows(
    feature_map: FeatureMap,
    source: DataSet | tuple[tuple[float, float], ...],
    asked: int | None,
    kernel_count: int,
    seed: int,
    warnings: list[str],
) -> tuple[DataSet, bool]:
    """Returns the rows to use, and whether they are only a sample."""
    count = wanted = asked or USUAL_ROWS
    if isinstance(source, DataSet):
        count = wanted = min(wanted, source.row_count)
    if count < 3:
        message = f"A kernel's entries can differ only among 3 or more rows, and there are {count}."
        raise QassayError("invalid_data", f"{message} Give more.")
    while not asked and count > _LEAST_ROWS:
        is_quick = kernel_count * feature_map.seconds(count) <= _USUAL_SECONDS
        if is_quick and feature_map.byte_count(count) <= _USUAL_BYTES:
            break
        count = max(count * 3 // 4, _LEAST_ROWS)
    if (seconds := kernel_count * feature_map.seconds(count)) > _MAX_SECONDS:
        raise QassayError(
            "too_many_qubits",
            f"The kernel analysis may take up to {_MAX_SECONDS} s, and {count:,} rows on "
            f"{len(feature_map.qubits)} qubits would take about {seconds:,.0f}. Lower kernel.rows, "
            "set kernel.quick, or use fewer qubits.",
        )
    if count < wanted:
        warnings.append(
            f"Each state is large, so {count} rows were used in place of {wanted}. Any value of "
            "kernel.rows is kept as it is."
        )
    if not isinstance(source, DataSet):
        return DataSet(draw_inputs(count, source, seed), ()), True
    if count == source.row_count:
        return source, False
    chosen = side_generator(seed, _ROW_PURPOSE).permutation(source.row_count)[:count]
    return source.with_rows(np.sort(chosen)), True


def _split(data: DataSet, seed: int, warnings: list[str]) -> Split | None:
    """Returns the rows to train on and to test, if there are labels enough."""
    if data.labels is None:
        return None
    split = split_rows(data, seed)
    if fault := split_fault(data, split):
        warnings.append(f"The labels were not learned, because {fault}.")
        return None
    return split


def _steps(resources: Resources, count: int) -> Iterator[Resources]:
    """Yields resources on the CPU for each of so many equal steps."""
    return (replace(resources, gpu=None).between(k / count, (k + 1) / count) for k in range(count))


def _standardized(features: Floats, split: Split | None) -> Floats:
    known = features[split.training] if split else features
    deviations = np.where(np.ptp(known, axis=0), known.std(axis=0), 1)
    return np.asarray((features - known.mean(axis=0)) / deviations)


def _scaled_kernel(
    kernel: Floats, scale: float, is_standardized: bool, data: DataSet, split: Split | None
) -> ScaledKernel:
    found = ScaledKernel(scale, is_standardized, entry_spread(kernel))
    if not split:
        return found
    return found._replace(
        alignment=alignment(kernel, data),
        validation_error=validation_error(kernel, data, split.training),
        held_out=held_out_score(kernel, data, split),
    )


@contextlib.contextmanager
def _unless_undefined() -> Iterator[None]:
    """Skips a scale that takes an angle, such as an arccosine, out of its domain."""
    try:
        yield
    except QassayError as error:
        if error.code != "invalid_angle":
            raise


def _narrower(
    feature_map: FeatureMap, rows: Floats, resources: Resources
) -> dict[int, EntrySpread]:
    """Returns the spread of the map cut to each of a few widths, unless that leaves it constant."""
    own = len(feature_map.qubits)
    step = -(-own // _MAX_WIDTHS) or 1
    widths = range((own - 1) % step + 1, own, step)
    spreads = {k: entry_spread(feature_map.cut_to(k).kernel(rows, resources)) for k in widths}
    return {width: spread for width, spread in spreads.items() if spread.variance}

"""The Fisher analysis: the matrix's spectrum and rank, and the weights that are redundant."""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.data import DataSet
from qassay_engine.draws import Init, Spread, draw_inputs, draw_points, side_generator
from qassay_engine.errors import QassayError
from qassay_engine.fisher.matrix import FisherPlan, FisherSize
from qassay_engine.fisher.rank import ScaledRoot
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.noise_effects.layers import weight_layers
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import SECONDS_PER_PRODUCT

MAX_WEIGHTS = 4096

_ROWS_SECONDS, _USUAL_SECONDS, _MAX_SECONDS = 1, 30, 600
_LEAST_ROWS, _MOST_ROWS = 16, 256
_LEAST_ENTRIES = 2048
_ROW_PURPOSE = 23
_ADVICE = "Try the ansatz with fewer qubits or layers."


class LayerRank(NamedTuple):
    """The weights in the circuit's first few layers, and their rank."""

    layer_count: int
    weight_count: int
    rank: int


class Redundancy(NamedTuple):
    """A weight, the earlier ones that do what it does, and its first gate if it has one."""

    weight: int
    partners: list[int]
    gate: Gate | None


class FisherOutcome(NamedTuple):
    """What the analysis found. All but `ranks` is of the first draw that has the greatest rank.

    Attributes:
        root: R[any, weight], with F = Rᵀ R.
        row_count: The rows of data that F is a mean over, or 0.
        max_rank: The dimension of the states of the qubits in use, unless F is such a mean.
    """

    ranks: list[int]
    point: Floats
    root: Floats
    spectrum: Floats
    redundant: list[Redundancy]
    layers: list[LayerRank]
    row_count: int
    max_rank: int | None
    warnings: list[str]


def analyze_fisher(
    lowered: LoweredCircuit,
    point_count: int,
    init: Init | Spread,
    seed: int,
    resources: Resources,
    data: DataSet | None = None,
) -> FisherOutcome:
    """Finds the matrix at random weights. With data inputs, it is a mean over some of their rows.

    A weight that does nothing new at one row may well at another, so one row would not do.

    Raises:
        QassayError: `no_parameters`, `too_many_qubits`, `too_many_parameters`, `out_of_memory` or
            `invalid_angle`.
    """
    circuit = lowered.circuit
    circuit.require_parameters()
    weight_count, size = circuit.weight_count, FisherSize(lowered, _ADVICE)
    rows = _input_rows(circuit, size, seed, data)
    affordable = _affordable_points(size, len(rows))
    warnings = []
    if affordable < point_count:
        warnings.append(f"Each matrix is slow, so {affordable} of {point_count} draws were made.")
    points = draw_points(min(point_count, affordable), weight_count, init, seed)
    resources = resources.fitting(
        shared_bytes=8 * (len(points) + 4) * 2 * weight_count**2,
        thread_bytes=size.byte_count + 128 * weight_count**2,
        advice=_ADVICE,
    )
    plan = FisherPlan(size)
    roots = list(
        resources.map(lambda point: _mean_root(plan, point, rows), points, "Finding the rank")
    )
    ranks = [root.rank for root in roots]
    best = ranks.index(max(ranks))
    if count := roots[best].doubtful_count:
        warnings.append(
            f"The spectrum has no clear gap: {count:,} of its directions move the state by between "
            "1e-11 and 1e-6 for each radian, and those above 1e-7 are counted. The exact rank may "
            "differ by as many."
        )
    first_gates: dict[int, Gate] = {}
    for _, gate, parameter in circuit.parameter_uses():
        if parameter < weight_count:
            first_gates.setdefault(parameter, gate)
    layers = weight_layers(circuit)
    by_use = np.array(list(first_gates | dict.fromkeys(range(weight_count))))
    independent, partners = roots[best].dependence(
        by_use[np.argsort(layers[by_use], kind="stable")]
    )
    width = circuit.active_qubits().bit_count()
    return FisherOutcome(
        ranks=ranks,
        point=points[best],
        root=roots[best].root,
        spectrum=roots[best].spectrum(),
        redundant=[Redundancy(k, own, first_gates.get(k)) for k, own in partners.items()],
        layers=[
            LayerRank(count, int((layers <= last).sum()), int((layers[independent] <= last).sum()))
            for count, last in enumerate(np.unique(layers), 1)
        ],
        row_count=len(rows) if circuit.input_ranges else 0,
        max_rank=2 ** (width + 1) - 2 if len(rows) == 1 and width < 50 else None,
        warnings=warnings,
    )


def _input_rows(circuit: Circuit, size: FisherSize, seed: int, data: DataSet | None) -> Floats:
    """Returns inputs[row, input], with rows enough that their number does not cap the rank."""
    if not circuit.input_ranges:
        return np.zeros((1, 0))
    needed = math.ceil(4 * circuit.weight_count / max(size.entry_count - 2, 1))
    count = min(max(needed, _LEAST_ROWS), _MOST_ROWS)
    if data is None:
        return draw_inputs(count, circuit.input_ranges, seed)
    # A real column may be 0 in most rows, so as many are taken as are quick.
    count = min(max(count, int(_ROWS_SECONDS / _row_seconds(size))), _MOST_ROWS)
    chosen = data.features[side_generator(seed, _ROW_PURPOSE).permutation(data.row_count)[:count]]
    others = circuit.input_ranges[: -chosen.shape[1]]
    return np.hstack([draw_inputs(len(chosen), others, seed), chosen])


def _row_seconds(size: FisherSize) -> float:
    """Returns the predicted time to find one row's derivatives, and to add them to the root."""
    count = size.lowered.circuit.weight_count
    return size.seconds + 4 * count**2 * (size.entry_count + count) * SECONDS_PER_PRODUCT


def _affordable_points(size: FisherSize, row_count: int) -> int:
    """Returns how many draws keep to the usual time, or refuses if even one is too slow."""
    weight_count = size.lowered.circuit.weight_count
    if weight_count > MAX_WEIGHTS:
        raise QassayError(
            "too_many_parameters",
            f"The Fisher matrix takes up to {MAX_WEIGHTS:,} weights, and this circuit has "
            f"{weight_count:,}. {_ADVICE}",
        )
    seconds = row_count * _row_seconds(size) + 16 * weight_count**3 * SECONDS_PER_PRODUCT
    if seconds > _MAX_SECONDS:
        raise QassayError(
            "too_many_qubits",
            f"The Fisher matrix may take up to {_MAX_SECONDS} s, and that of {weight_count:,} "
            f"weights on {size.reduced.qubit_count} qubits would take about {seconds:,.0f}. "
            f"{_ADVICE}",
        )
    return max(int(_USUAL_SECONDS / seconds), 1)


def _mean_root(plan: FisherPlan, weights: Floats, rows: Floats) -> ScaledRoot:
    work, root, speeds = plan.workspace(), np.zeros((0, len(weights))), np.zeros(len(weights))
    # Taking a few entries at a time keeps the factorization's copies small.
    step = max(4 * len(weights), _LEAST_ENTRIES)
    for row in rows:
        point = np.concatenate([weights, row])
        own = plan.root(work, point).T
        for first in range(0, len(own), step):
            root = np.asarray(np.linalg.qr(np.vstack([root, own[first : first + step]]), "r"))
        speeds = np.maximum(speeds, plan.speeds(point))
    return ScaledRoot(root / math.sqrt(len(rows)), speeds)

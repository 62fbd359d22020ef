"""Measures a circuit of a conjecture's family: its gradient variance, and its Lie algebra."""

import math
import time

from qassay.v1 import conjecture_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError, Interval
from qassay.v1.gradients_pb2 import METHOD_PPE
from qassay.v1.lie_pb2 import LieStatus
from qassay_discovery.circuits.variance import variance_point
from qassay_discovery.conjectures.family import observable_at
from qassay_discovery.conjectures.variants import Variant
from qassay_engine.errors import QassayError
from qassay_engine.lie import summarize_lie
from qassay_engine.lowering import lower
from qassay_engine.pauli import IDENTITY
from qassay_wire.findings import classification_to_proto
from qassay_wire.scalars import enum_value

_MAX_ROWS = 500_000
_MAX_ALGEBRA_SECONDS = 20.0


def measure_point(variant: Variant, n: int, seconds: float) -> pb.ConjecturePoint:
    """Returns the mean gradient variance on n qubits, or why the observable does not fit them."""
    began = time.monotonic()
    point = pb.ConjecturePoint(
        qubit_count=n, parameter_count=variant.parameter_count(n), method=METHOD_PPE, loose=True
    )
    try:
        observable = observable_at(variant.family.observable, n)
    except QassayError as error:
        point.status = "error"
        point.error.CopyFrom(AnalysisError(code=error.code, message=error.message))
        return point
    found = variance_point(variant.circuit(n), observable, max_rows=_MAX_ROWS, seconds=seconds)
    assert found.interval, "Every variant has parameters, and is in the Pauli class."
    point.interval.low, point.interval.high = low, high = found.interval
    if found.variance is not None:
        point.variance = found.variance
        point.loose = found.status != "complete" or high - low > found.variance / 2
    point.status, point.frontier_peak = found.status, found.frontier_peak
    sizes = [abs(coefficient) for pauli, coefficient in observable.items() if pauli != IDENTITY]
    point.largest_coefficient = max(sizes, default=0)
    point.elapsed_ms = 1000 * (time.monotonic() - began)
    return point


def measure_algebra(variant: Variant, n: int, seconds: float) -> pb.ConjectureAlgebra:
    """Returns the size of the dynamical Lie algebra on n qubits."""
    summary = summarize_lie(
        lower(variant.circuit(n)), time_budget_s=min(seconds, _MAX_ALGEBRA_SECONDS)
    )
    interval = None
    if summary.dimension_lower_bound:
        low = math.log2(summary.dimension_lower_bound)
        interval = Interval(low=low, high=low if summary.status == "complete" else math.inf)
    return pb.ConjectureAlgebra(
        probe_qubit_count=n,
        dimension=summary.dimension,
        dimension_lower_bound=summary.dimension_lower_bound,
        status=enum_value(LieStatus, summary.status),
        classification=classification_to_proto(summary),
        log2_interval=interval,
    )

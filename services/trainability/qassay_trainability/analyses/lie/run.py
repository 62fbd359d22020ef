"""Finds a circuit's Lie algebra in a worker, and returns the result as a message.

The message holds no number that a JSON reader would change.
"""

import math
import sys
from fractions import Fraction

from qassay.v1 import lie_pb2
from qassay.v1.trainability_pb2 import Settings
from qassay_engine.cost import Cost
from qassay_engine.lie import Ideal, LieAlgebra, SimpleIdeal, analyze_lie
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_wire.findings import classification_to_proto
from qassay_wire.scalars import LARGEST_SAFE_INTEGER, enum_value, safe_integer

_HANDLED_BY = {"none": "none", "clifford": "clifford_conjugation", "non_clifford": "dense"}


def warm_up(cost: Cost) -> None:
    analyze_lie(cost.lowered, cost.observable)


def run(
    lowered: LoweredCircuit, observable: PauliSum, settings: Settings, resources: Resources
) -> lie_pb2.LieResult:
    algebra = analyze_lie(
        lowered,
        observable,
        max_dimension=settings.lie.max_dimension,
        time_budget_s=settings.lie.time_budget_seconds,
        progress=resources.progress,
    )
    result = lie_to_proto(algebra)
    if settings.inputs:
        result.assumptions.append("Data inputs are held at the values in the provenance.")
    return result


def lie_to_proto(algebra: LieAlgebra) -> lie_pb2.LieResult:
    predicted = algebra.predicted_variance
    note = algebra.prediction_note
    if predicted is not None and _number(predicted) is None:
        note += " It is too small for a float, so it is given only as log2_predicted_variance."
    components = decomposition = enclosure = None
    if algebra.components is not None:
        components = lie_pb2.LieComponents(
            centre_dimension=algebra.centre_dimension or 0,
            items=map(_component, algebra.components),
        )
    if algebra.simple_ideals is not None:
        decomposition = lie_pb2.LieDecomposition(
            centre_dimension=algebra.centre_dimension or 0,
            simple_ideals=[_simple_ideal(i, predicted is not None) for i in algebra.simple_ideals],
        )
    if algebra.enclosing_name is not None:
        enclosure = lie_pb2.LieEnclosure(
            name=algebra.enclosing_name, dimension_decimal=str(algebra.enclosing_dimension)
        )
    return lie_pb2.LieResult(
        status=enum_value(lie_pb2.LieStatus, algebra.status),
        reason=algebra.reason,
        qubit_count=algebra.qubit_count,
        dimension=safe_integer(algebra.dimension),
        dimension_lower_bound=min(algebra.dimension_lower_bound, LARGEST_SAFE_INTEGER),
        max_dimension=algebra.max_dimension,
        classification=classification_to_proto(algebra),
        path=enum_value(lie_pb2.LiePath, algebra.path),
        generators=lie_pb2.LieGenerators(
            count=algebra.generator_count,
            unique_count=algebra.distinct_generator_count,
            examples=algebra.generator_examples,
        ),
        fixed_gates=lie_pb2.LieFixedGates(
            clifford=algebra.fixed_gates != "non_clifford",
            handled_by=_HANDLED_BY[algebra.fixed_gates],
        ),
        purity=lie_pb2.LiePurity(
            initial_state=_number(algebra.purity_state),
            observable=_number(algebra.purity_observable),
            observable_in_algebra=algebra.observable_in_algebra,
            state_in_algebra=algebra.state_in_algebra,
            log2_initial_state=_log2(algebra.purity_state),
            log2_observable=_log2(algebra.purity_observable),
        ),
        ideals=components,
        predicted_variance=_number(predicted),
        prediction_applicable=predicted is not None,
        prediction_quantity="cost_variance",
        prediction_note=note,
        abelian=algebra.abelian,
        assumptions=algebra.assumptions,
        simulability=lie_pb2.LieSimulability(
            kind=algebra.simulability, summary=algebra.simulability_summary
        ),
        name=algebra.name,
        dimension_decimal=None if algebra.dimension is None else str(algebra.dimension),
        decomposition=decomposition,
        upper_bound=algebra.upper_bound_reason is not None,
        upper_bound_reason=algebra.upper_bound_reason,
        enclosing_algebra=enclosure,
        log2_predicted_variance=_log2(predicted),
    )


def _component(ideal: Ideal) -> lie_pb2.LieComponent:
    return lie_pb2.LieComponent(
        dimension=safe_integer(ideal.dimension),
        purity_observable=_number(ideal.purity_observable),
        purity_state=_number(ideal.purity_state),
        dimension_decimal=str(ideal.dimension),
    )


def _simple_ideal(ideal: SimpleIdeal, predicts: bool) -> lie_pb2.LieSimpleIdeal:
    variance = ideal.variance if predicts else None
    return lie_pb2.LieSimpleIdeal(
        name=str(ideal.simple),
        dimension=safe_integer(ideal.simple.dimension),
        dimension_decimal=str(ideal.simple.dimension),
        copy_count=safe_integer(ideal.copies),
        copy_count_decimal=str(ideal.copies),
        purity_observable=_number(ideal.purity_observable),
        purity_state=_number(ideal.purity_state),
        variance=_number(variance),
        log2_purity_observable=_log2(ideal.purity_observable),
        log2_purity_state=_log2(ideal.purity_state),
        log2_variance=_log2(variance),
    )


def _number(value: Fraction | None) -> float | None:
    """Returns the nearest float, unless it would overflow or lose digits to underflow."""
    if value is None or (value and not sys.float_info.min <= value <= sys.float_info.max):
        return None
    return float(value)


def _log2(value: Fraction | None) -> float | None:
    return math.log2(value.numerator) - math.log2(value.denominator) if value else None

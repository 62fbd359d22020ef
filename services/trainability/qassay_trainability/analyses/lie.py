"""The Lie analysis: the circuit's dynamical Lie algebra, and the variance that it predicts."""

import math
import sys
from fractions import Fraction
from typing import TYPE_CHECKING

from qassay.v1 import lie_pb2
from qassay_trainability.analysis_record import AnalysisInput, NumberSetting, ServedAnalysis
from qassay_wire.findings import classification_to_proto
from qassay_wire.scalars import LARGEST_SAFE_INTEGER, enum_value, safe_integer

if TYPE_CHECKING:
    from qassay_engine.lie.results import LieAlgebra, SimpleIdeal

_HANDLED_BY = {"none": "none", "clifford": "clifford_conjugation", "non_clifford": "dense"}


def _warm_up(tiny: AnalysisInput) -> None:
    from qassay_engine.lie import analyze_lie

    analyze_lie(tiny.lowered, tiny.observable)


def _run(given: AnalysisInput) -> lie_pb2.LieResult:
    from qassay_engine.lie import analyze_lie

    lowered, observable, _, settings, resources, _ = given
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


def lie_to_proto(algebra: "LieAlgebra") -> lie_pb2.LieResult:
    """Returns a message that holds no number that a JSON reader would change."""
    predicted, purities = algebra.predicted_variance, algebra.purities
    note = algebra.prediction_note
    if predicted is not None and _number(predicted) is None:
        note += " It is too small for a float, so it is given only as log2_predicted_variance."
    components = decomposition = enclosure = None
    if algebra.path == "pauli_strings" and purities.components is not None:
        components = lie_pb2.LieComponents(
            centre_dimension=algebra.centre_dimension or 0,
            items=map(_component, purities.components),
        )
    if algebra.simple_ideals is not None:
        decomposition = lie_pb2.LieDecomposition(
            centre_dimension=algebra.centre_dimension or 0,
            simple_ideals=[_simple_ideal(i, predicted is not None) for i in algebra.simple_ideals],
        )
    if algebra.enclosing is not None:
        enclosure = lie_pb2.LieEnclosure(
            name=algebra.enclosing.name, dimension_decimal=str(algebra.enclosing.dimension)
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
            initial_state=_number(purities.state),
            observable=_number(purities.observable),
            observable_in_algebra=purities.observable_in_algebra,
            state_in_algebra=purities.state_in_algebra,
            log2_initial_state=_log2(purities.state),
            log2_observable=_log2(purities.observable),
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


def _component(ideal: "SimpleIdeal") -> lie_pb2.LieComponent:
    dimension = ideal.simple.dimension * ideal.copies
    return lie_pb2.LieComponent(
        dimension=safe_integer(dimension),
        purity_observable=_number(ideal.purity_observable),
        purity_state=_number(ideal.purity_state),
        dimension_decimal=str(dimension),
    )


def _simple_ideal(ideal: "SimpleIdeal", predicts: bool) -> lie_pb2.LieSimpleIdeal:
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


ANALYSIS = ServedAnalysis(
    name="lie",
    numbers={
        "max_dimension": NumberSetting(4096, 1, 16_384),
        "time_budget_seconds": NumberSetting(10, 0.5, 120),
    },
    run=_run,
    preloads=("qassay_engine.lie",),
    warm_up=_warm_up,
    by_default=True,
    runs_without_noise=True,
    runs_without_loss=True,
    premise_fields=("prediction_note",),
    holds_inputs=True,
)

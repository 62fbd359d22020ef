"""Runs one analysis on the engine and puts its result in a message."""

import time

from qassay.v1 import states_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.common_pb2 import Interval, Row
from qassay.v1.gradients_pb2 import GradientsResult, Method
from qassay.v1.lie_pb2 import LieResult
from qassay_engine.circuit import Circuit
from qassay_engine.cost import Cost
from qassay_engine.draws import spread_of
from qassay_engine.entanglement import analyze_entanglement
from qassay_engine.expressibility import analyze_expressibility
from qassay_engine.gradients.analysis import GradientSettings, analyze_gradients
from qassay_engine.landscape import analyze_landscape
from qassay_engine.lie import analyze_lie
from qassay_engine.lowering import LoweredCircuit, lower
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_trainability.gradients import gradients_to_proto
from qassay_trainability.job_settings import enum_name
from qassay_trainability.lie import lie_to_proto
from qassay_trainability.parameters import read_init
from qassay_trainability.training import run_training


def run_analysis(
    analysis: pb.Analysis.ValueType,
    circuit: Circuit,
    observable: PauliSum,
    settings: pb.Settings,
    resources: Resources,
) -> pb.AnalysisResults:
    """Returns results with one field set. Scaling is not run here, but point by point."""
    began = time.monotonic()
    resources.progress(0.0, "Preparing the circuit")
    name = enum_name(pb.Analysis, analysis)
    result = _ANALYSES[name](lower(circuit), observable, settings, resources)
    results = pb.AnalysisResults(**{name: result})  # type: ignore[arg-type]
    getattr(results, name).elapsed_ms = 1000 * (time.monotonic() - began)
    return results


def _backend(resources: Resources) -> str:
    """Returns where the analysis that has just used these resources ran."""
    return "cupy" if resources.gpu and resources.gpu.card else "numpy"


def _gradients(
    lowered: LoweredCircuit, observable: PauliSum, settings: pb.Settings, resources: Resources
) -> GradientsResult:
    init, method = read_init(lowered.circuit, settings), enum_name(Method, settings.method)
    chosen = GradientSettings(settings.sample_count, settings.seed, init, method)
    cost = Cost(lowered, observable)
    statistics = analyze_gradients(cost, chosen, resources)
    return gradients_to_proto(statistics, cost, chosen, _backend(resources))


def _lie(
    lowered: LoweredCircuit, observable: PauliSum, settings: pb.Settings, resources: Resources
) -> LieResult:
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


def _expressibility(
    lowered: LoweredCircuit, _: PauliSum, settings: pb.Settings, resources: Resources
) -> states_pb2.ExpressibilityResult:
    pair_count, bin_count = settings.expressibility.pair_count, settings.expressibility.bin_count
    found = analyze_expressibility(lowered, pair_count, bin_count, settings.seed, resources)
    bins = zip(found.edges, found.edges[1:], found.observed, found.haar, strict=False)
    return states_pb2.ExpressibilityResult(
        kl=found.divergence,
        kl_ci95=Interval(low=found.interval[0], high=found.interval[1]),
        pair_count=pair_count,
        bin_count=bin_count,
        dimension=2**found.qubit_count,
        histogram=(
            states_pb2.FidelityBin(low=low, high=high, observed=observed, haar=haar)
            for low, high, observed, haar in bins
        ),
        reference=states_pb2.ExpressibilityReference(
            idle_kl=found.idle_divergence,
            note="0 is Haar-random, and idle_kl is a circuit that always makes one state. Lower "
            "is not better: an ansatz that keeps a problem's symmetry scores high and may train "
            "best. Finite sampling leaves even Haar-random states a little above 0.",
        ),
        qubit_count=lowered.circuit.qubit_count,
        backend=_backend(resources),
        counted_qubit_count=found.qubit_count,
        seed=settings.seed,
        warnings=found.warnings,
    )


def _entanglement(
    lowered: LoweredCircuit, _: PauliSum, settings: pb.Settings, resources: Resources
) -> states_pb2.EntanglementResult:
    sample_count = settings.entanglement.sample_count
    found = analyze_entanglement(lowered, sample_count, settings.seed, resources)
    bins = zip(found.edges, found.edges[1:], found.counts, strict=False)
    return states_pb2.EntanglementResult(
        mean=found.mean,
        standard_deviation=found.standard_deviation,
        ci95=Interval(low=found.interval[0], high=found.interval[1]),
        histogram=(states_pb2.EntanglementBin(low=a, high=b, count=n) for a, b, n in bins),
        haar_mean=found.haar_mean,
        sample_count=sample_count,
        qubit_count=lowered.circuit.qubit_count,
        backend=_backend(resources),
        counted_qubit_count=found.qubit_count,
        seed=settings.seed,
        warnings=found.warnings,
    )


def _landscape(
    lowered: LoweredCircuit, observable: PauliSum, settings: pb.Settings, resources: Resources
) -> states_pb2.LandscapeResult:
    resolution, span = settings.landscape.resolution, settings.landscape.span
    cost, center = Cost(lowered, observable), spread_of(read_init(lowered.circuit, settings)).center
    found = analyze_landscape(cost, resolution, span, settings.seed, resources, center)
    return states_pb2.LandscapeResult(
        resolution=resolution,
        span=span,
        axis=found.axis,
        values=(Row(values=row) for row in found.values),
        center=found.center,
        minimum=found.values.min(),
        maximum=found.values.max(),
        center_value=found.center_value,
        qubit_count=lowered.circuit.qubit_count,
        backend=_backend(resources),
        directions=(Row(values=row) for row in found.directions),
        seed=settings.seed,
    )


_ANALYSES = {
    "gradients": _gradients,
    "lie": _lie,
    "expressibility": _expressibility,
    "entanglement": _entanglement,
    "landscape": _landscape,
    "training": run_training,
}

"""The analyses that a worker runs. Each calls the engine and puts its result in a message."""

import time

from qassay.v1 import trainability_pb2 as pb
from qassay_engine.circuit import Circuit
from qassay_engine.lowering import lower
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_trainability.analyses.gradients import run_gradients
from qassay_trainability.analyses.lie import run_lie
from qassay_trainability.analyses.states import run_entanglement, run_expressibility, run_landscape
from qassay_trainability.analyses.training import run_training
from qassay_wire.scalars import enum_name

_ANALYSES = {
    "gradients": run_gradients,
    "lie": run_lie,
    "expressibility": run_expressibility,
    "entanglement": run_entanglement,
    "landscape": run_landscape,
    "training": run_training,
}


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

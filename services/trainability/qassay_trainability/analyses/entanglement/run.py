"""Measures a circuit's entanglement in a worker, and returns the result as a message."""

from qassay.v1 import states_pb2 as pb
from qassay.v1.common_pb2 import Interval
from qassay.v1.trainability_pb2 import Settings
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_engine.states.entanglement import analyze_entanglement
from qassay_trainability.backends import backend_used


def run(
    lowered: LoweredCircuit, _: PauliSum, settings: Settings, resources: Resources
) -> pb.EntanglementResult:
    sample_count = settings.entanglement.sample_count
    found = analyze_entanglement(lowered, sample_count, settings.seed, resources)
    bins = zip(found.edges, found.edges[1:], found.counts, strict=False)
    return pb.EntanglementResult(
        mean=found.mean,
        standard_deviation=found.standard_deviation,
        ci95=Interval(low=found.interval[0], high=found.interval[1]),
        histogram=(pb.EntanglementBin(low=a, high=b, count=n) for a, b, n in bins),
        haar_mean=found.haar_mean,
        sample_count=sample_count,
        qubit_count=lowered.circuit.qubit_count,
        backend=backend_used(resources),
        counted_qubit_count=found.qubit_count,
        seed=settings.seed,
        warnings=found.warnings,
    )

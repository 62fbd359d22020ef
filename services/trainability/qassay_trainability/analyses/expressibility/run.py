"""Measures a circuit's expressibility in a worker, and returns the result as a message."""

from qassay.v1 import states_pb2 as pb
from qassay.v1.common_pb2 import Interval
from qassay.v1.trainability_pb2 import Settings
from qassay_engine.cost import Cost
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_engine.states.expressibility import analyze_expressibility, sample_fidelities
from qassay_trainability.backends import backend_used


def warm_up(cost: Cost) -> None:
    sample_fidelities(cost.lowered, 1, 0, Resources())


def run(
    lowered: LoweredCircuit, _: PauliSum, settings: Settings, resources: Resources
) -> pb.ExpressibilityResult:
    pair_count, bin_count = settings.expressibility.pair_count, settings.expressibility.bin_count
    found = analyze_expressibility(lowered, pair_count, bin_count, settings.seed, resources)
    bins = zip(found.edges, found.edges[1:], found.observed, found.haar, strict=False)
    return pb.ExpressibilityResult(
        kl=found.divergence,
        kl_ci95=Interval(low=found.interval[0], high=found.interval[1]),
        pair_count=pair_count,
        bin_count=bin_count,
        dimension=2**found.qubit_count,
        histogram=(
            pb.FidelityBin(low=low, high=high, observed=observed, haar=haar)
            for low, high, observed, haar in bins
        ),
        reference=pb.ExpressibilityReference(
            idle_kl=found.idle_divergence,
            note="0 is Haar-random, and idle_kl is a circuit that always makes one state. Lower "
            "is not better: an ansatz that keeps a problem's symmetry scores high and may train "
            "best. Finite sampling leaves even Haar-random states a little above 0.",
        ),
        qubit_count=lowered.circuit.qubit_count,
        backend=backend_used(resources),
        counted_qubit_count=found.qubit_count,
        seed=settings.seed,
        warnings=found.warnings,
    )

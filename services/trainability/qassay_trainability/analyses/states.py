"""The analyses of a circuit's states: expressibility, entanglement and the landscape."""

from qassay.v1 import states_pb2 as pb
from qassay.v1.common_pb2 import Interval, Row
from qassay.v1.trainability_pb2 import Settings
from qassay_engine.cost import Cost
from qassay_engine.draws import spread_of
from qassay_engine.landscape import analyze_landscape
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_engine.states.entanglement import analyze_entanglement
from qassay_engine.states.expressibility import analyze_expressibility
from qassay_trainability.backends import backend_used
from qassay_trainability.parameters import read_init


def run_expressibility(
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


def run_entanglement(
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


def run_landscape(
    lowered: LoweredCircuit, observable: PauliSum, settings: Settings, resources: Resources
) -> pb.LandscapeResult:
    resolution, span = settings.landscape.resolution, settings.landscape.span
    cost, center = Cost(lowered, observable), spread_of(read_init(lowered.circuit, settings)).center
    found = analyze_landscape(cost, resolution, span, settings.seed, resources, center)
    return pb.LandscapeResult(
        resolution=resolution,
        span=span,
        axis=found.axis,
        values=(Row(values=row) for row in found.values),
        center=found.center,
        minimum=found.values.min(),
        maximum=found.values.max(),
        center_value=found.center_value,
        qubit_count=lowered.circuit.qubit_count,
        backend=backend_used(resources),
        directions=(Row(values=row) for row in found.directions),
        seed=settings.seed,
    )

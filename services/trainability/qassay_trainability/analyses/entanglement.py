"""The entanglement analysis: how entangled the circuit's states are at random parameters."""

from qassay.v1 import states_pb2 as pb
from qassay.v1.common_pb2 import Interval
from qassay_trainability.analysis_record import AnalysisInput, NumberSetting, ServedAnalysis


def _run(given: AnalysisInput) -> pb.EntanglementResult:
    from qassay_engine.states.entanglement import analyze_entanglement

    lowered, _, _, settings, resources, _ = given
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
        backend=given.backend,
        counted_qubit_count=found.qubit_count,
        seed=settings.seed,
        warnings=found.warnings,
    )


ANALYSIS = ServedAnalysis(
    name="entanglement",
    numbers={"sample_count": NumberSetting(1000, 16, 20_000)},
    run=_run,
    preloads=("qassay_engine.states.entanglement",),
    by_default=True,
    runs_without_noise=True,
    runs_without_loss=True,
    uses_gpu=True,
)

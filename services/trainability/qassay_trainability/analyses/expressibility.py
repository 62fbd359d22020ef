"""The expressibility analysis: how evenly the circuit's states cover the state space."""

from qassay.v1 import states_pb2 as pb
from qassay.v1.common_pb2 import Interval
from qassay.v1.symmetry_pb2 import Sector
from qassay_engine.symmetry.wording import sector_text
from qassay_trainability.analysis_record import AnalysisInput, NumberSetting, ServedAnalysis


def _warm_up(tiny: AnalysisInput) -> None:
    from qassay_engine.states.expressibility import analyze_expressibility

    analyze_expressibility(tiny.lowered, 1, 2, 0, tiny.resources)


def _run(given: AnalysisInput) -> pb.ExpressibilityResult:
    from qassay_engine.states.expressibility import analyze_expressibility

    lowered, _, _, settings, resources, _ = given
    pair_count, bin_count = settings.expressibility.pair_count, settings.expressibility.bin_count
    found = analyze_expressibility(lowered, pair_count, bin_count, settings.seed, resources)
    sector = Sector(text=sector_text(found.sector), values=found.sector, dimension=found.dimension)
    bins = zip(found.edges, found.edges[1:], found.observed, found.haar, strict=False)
    return pb.ExpressibilityResult(
        kl=found.divergence,
        kl_ci95=Interval(low=found.interval[0], high=found.interval[1]),
        pair_count=pair_count,
        bin_count=bin_count,
        dimension=found.dimension,
        sector=sector if found.sector else None,
        whole_space_kl=found.whole_divergence if found.sector else None,
        histogram=(
            pb.FidelityBin(low=low, high=high, observed=observed, haar=haar)
            for low, high, observed, haar in bins
        ),
        reference=pb.ExpressibilityReference(
            idle_kl=found.idle_divergence,
            note="0 is Haar-random, and idle_kl is a circuit that always makes one state. Lower "
            "is not better: an ansatz that keeps a problem's symmetry scores high and may train "
            "best. Finite sampling leaves even Haar-random states a little above 0."
            + (" Here the Haar-random states are those of the sector." if found.sector else ""),
        ),
        qubit_count=lowered.circuit.qubit_count,
        backend=given.backend,
        counted_qubit_count=found.qubit_count,
        seed=settings.seed,
        warnings=found.warnings,
    )


ANALYSIS = ServedAnalysis(
    name="expressibility",
    numbers={
        "pair_count": NumberSetting(2000, 100, 20_000),
        "bin_count": NumberSetting(75, 10, 200),
    },
    run=_run,
    preloads=("qassay_engine.states.expressibility",),
    warm_up=_warm_up,
    by_default=True,
    runs_without_noise=True,
    runs_without_loss=True,
    uses_gpu=True,
)

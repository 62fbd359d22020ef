"""The landscape analysis: the cost on a random plane in parameter space."""

from math import pi

from qassay.v1 import states_pb2 as pb
from qassay.v1.common_pb2 import Row
from qassay_trainability.analysis_record import AnalysisInput, NumberSetting, ServedAnalysis
from qassay_trainability.simulations import simulation_message


def _run(given: AnalysisInput) -> pb.LandscapeResult:
    from qassay_engine.cost import Cost
    from qassay_engine.landscape import analyze_landscape

    lowered, observable, init, settings, resources, _ = given
    resolution, span = settings.landscape.resolution, settings.landscape.span
    cost = Cost(lowered, observable)
    found = analyze_landscape(cost, resolution, span, settings.seed, resources, init.center)
    return pb.LandscapeResult(
        resolution=len(found.axis),
        span=span,
        axis=found.axis,
        values=(Row(values=row) for row in found.values),
        center=found.center,
        minimum=found.values.min(),
        maximum=found.values.max(),
        center_value=found.center_value,
        qubit_count=lowered.circuit.qubit_count,
        backend=given.backend,
        directions=(Row(values=row) for row in found.directions),
        seed=settings.seed,
        simulation=simulation_message(found.simulation),
        warnings=found.warnings,
    )


ANALYSIS = ServedAnalysis(
    name="landscape",
    numbers={"resolution": NumberSetting(41, 11, 81), "span": NumberSetting(pi, 0.1, 4 * pi)},
    run=_run,
    preloads=("qassay_engine.landscape",),
    by_default=True,
    runs_without_noise=True,
    holds_inputs=True,
    uses_gpu=True,
)

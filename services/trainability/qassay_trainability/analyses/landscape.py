"""The landscape analysis: the cost on a random plane in parameter space."""

from math import pi
from typing import TYPE_CHECKING

from qassay.v1 import states_pb2 as pb
from qassay.v1.common_pb2 import Row
from qassay_trainability.analysis_record import AnalysisInput, NumberSetting, ServedAnalysis
from qassay_trainability.simulations import simulation_message

if TYPE_CHECKING:
    from qassay_engine.landscape import Landscape
    from qassay_trainability.noisy_problem import NoisyProblem


def _run(given: AnalysisInput) -> pb.LandscapeResult:
    from qassay_engine.cost import Cost
    from qassay_engine.landscape import analyze_landscape

    lowered, observable, init, settings, resources, _ = given
    resolution, span = settings.landscape.resolution, settings.landscape.span
    cost = Cost(lowered, observable)
    found = analyze_landscape(cost, resolution, span, settings.seed, resources, init.center)
    return _message(found, given)


def _run_on_loss(given: AnalysisInput, problem: "NoisyProblem") -> pb.LandscapeResult:
    from qassay_engine.learning.landscape import loss_landscape
    from qassay_trainability.loss_plans import ideal_plan

    own, seed = given.settings.landscape, given.settings.seed
    plan = ideal_plan(given, problem, own.resolution**2 // 3)  # A gradient costs three values.
    found = loss_landscape(plan, own.resolution, own.span, given.init, seed, given.resources)
    result = _message(found, given)
    result.is_loss = True
    return result


def _message(found: "Landscape", given: AnalysisInput) -> pb.LandscapeResult:
    return pb.LandscapeResult(
        resolution=len(found.axis),
        span=given.settings.landscape.span,
        axis=found.axis,
        values=(Row(values=row) for row in found.values),
        center=found.center,
        minimum=found.values.min(),
        maximum=found.values.max(),
        center_value=found.center_value,
        qubit_count=given.lowered.circuit.qubit_count,
        backend=given.backend,
        directions=(Row(values=row) for row in found.directions),
        seed=given.settings.seed,
        simulation=simulation_message(found.simulation),
        warnings=found.warnings,
    )


ANALYSIS = ServedAnalysis(
    name="landscape",
    numbers={"resolution": NumberSetting(41, 11, 81), "span": NumberSetting(pi, 0.1, 4 * pi)},
    run=_run,
    run_on_loss=_run_on_loss,
    preloads=("qassay_engine.learning.landscape",),
    by_default=True,
    runs_without_noise=True,
    holds_inputs=True,
    uses_gpu=True,
)

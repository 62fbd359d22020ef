"""The steps of a repair that need the engine, and so run in a worker. Each returns plain JSON."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from qassay.v1.repair_pb2 import Repair, RepairChange
from qassay.v1.trainability_pb2 import Settings
from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL, Circuit
from qassay_engine.cost import Cost, cost_of
from qassay_engine.draws import Spread
from qassay_engine.formulas import shallower_depths
from qassay_engine.lowering import lower
from qassay_engine.nearest_size import require_plan
from qassay_engine.observable import format_observable
from qassay_engine.plans import Demand, plan_for
from qassay_engine.repair import circuits
from qassay_engine.repair.local_costs import local_cost
from qassay_engine.repair.openqasm import can_be_written, input_names, to_openqasm
from qassay_engine.repair.simulability import easy_method
from qassay_engine.resources import Resources
from qassay_engine.training.objective import Objective
from qassay_trainability.analysis_record import AnalysisInput
from qassay_trainability.loss_plans import noisy_plan
from qassay_trainability.noisy_problem import NoisyProblem
from qassay_trainability.parameters import read_init
from qassay_trainability.tasks import AnalysisTask
from qassay_wire.protocol import to_json


class StepInput(NamedTuple):
    """What each step is given, beside its own arguments."""

    problem: NoisyProblem
    init: Spread
    seed: int
    resources: Resources


def _changed_circuits(given: StepInput, removed: list[str]) -> list[Any]:
    """Returns a `Repair` for each circuit that could stand in for the problem's."""
    circuit = given.problem.ideal.circuit
    return list(map(to_json, _proposals(given, {*removed}))) if can_be_written(circuit) else []


def _proposals(given: StepInput, removed: set[str]) -> Iterator[Repair]:
    circuit, center = given.problem.ideal.circuit, given.init.center
    if layers := circuits.weighted_layers(circuit):
        count = layers.run_count
        for depth in shallower_depths(count):
            words = f"Keep the first {depth} of the {count} repeats of {layers.length:,} gates."
            yield _proposal("fewer_layers", words, layers.shortened(circuit, depth), center)
        if count >= 4:
            words = (
                f"Keep the first {count // 2} of the {count} repeats of {layers.length:,} gates, "
                "follow them with their mirror image, and start where the two cancel."
            )
            mirrored = circuits.with_identity_block(circuit, layers, given.seed)
            yield _proposal("identity_block", words, *mirrored)
    if (rates := circuits.typical_rates(circuit)) is not None:
        farthest = int(abs(np.log(rates)).argmax())
        words = (
            "Divide each weight by the rate of its gates, such as "
            f"{circuit.parameters[farthest]:.40} by {rates[farthest]:.3g}."
        )
        start = None if center is None else center * rates
        yield _proposal("rescaling", words, circuits.rescaled(circuit, rates), start)
    gone = {k for k, name in enumerate(circuit.parameters) if name in removed}
    if 0 < len(gone) < len(circuit.parameters):
        lighter = circuits.without_weights(circuit, gone)
        words = (
            f"Remove {len(gone):,} dead or redundant weights, which saves "
            f"{len(circuit.gates) - len(lighter.gates):,} of {len(circuit.gates):,} gates."
        )
        yield _proposal("removal", words, lighter, center)


def _proposal(kind: str, words: str, circuit: Circuit, start: Floats | None) -> Repair:
    change = RepairChange(openqasm=to_openqasm(circuit))
    if start is not None:
        names = input_names(circuit)
        change.start.update({name: start[k] for k, name in names.items()})
        change.start_order.extend(names.values())
    return Repair(kind=kind, description=words, change=change)


def _local_cost(given: StepInput) -> tuple[str, bool] | None:
    """Returns its text, and whether it has the same minimum."""
    found = local_cost(given.problem.observable, given.seed)
    return found and (format_observable(found.observable), found.has_same_minimum)


def _costs(given: StepInput, points: list[list[float]]) -> list[float]:
    """Returns the cost at each point, under the problem's noise."""
    circuit, observable = given.problem.noisy[:2]
    cost, table = cost_of(lower(circuit, [CHANNEL]), observable), np.array(points)
    plan = require_plan(cost, given.resources, Demand(len(table), 60, points=lambda: table), "")
    return list(map(float, Objective(cost, given.resources, plan).values(table)))


def _gradient_seconds(given: StepInput) -> float | None:
    """Returns the predicted time of one gradient in training, or None if there is no method."""
    problem, (circuit, observable) = given.problem, given.problem.noisy[:2]
    lowered = lower(circuit, [CHANNEL])
    if problem.learning:
        whole = AnalysisInput(lowered, observable, given.init, Settings(), given.resources)
        return noisy_plan(whole, problem).seconds
    plan = plan_for(cost_of(lowered, observable), given.resources, Demand(most_seconds=1))
    return None if plan.obstacle else plan.seconds


def _easy_method(given: StepInput) -> str | None:
    problem = given.problem
    if problem.ideal.obstacle or problem.learning:
        return None
    cost = Cost(lower(problem.ideal.circuit), problem.observable)
    return easy_method(cost, given.init, given.seed, given.resources)


def _order_of_use(given: StepInput) -> list[str]:
    """Returns the weights, in the order of the gates that first use them."""
    circuit = given.problem.ideal.circuit
    used = dict.fromkeys(k for *_, k in circuit.parameter_uses() if k < circuit.weight_count)
    return [circuit.parameters[k] for k in used]


_STEPS: dict[str, Callable[..., Any]] = {
    "changed_circuits": _changed_circuits,
    "local_cost": _local_cost,
    "costs": _costs,
    "problem_gates": lambda given: circuits.problem_gates(given.problem.ideal.circuit),
    "gradient_seconds": _gradient_seconds,
    "easy_method": _easy_method,
    "order_of_use": _order_of_use,
}


def run_step(task: AnalysisTask) -> Any:
    (name, *arguments), settings = task.step, task.request.settings
    problem = NoisyProblem(task.request, holding=True, uses_data=task.request.HasField("loss"))
    init = read_init(problem.ideal.circuit, settings)
    resources = Resources(task.thread_count, task.memory_bytes, seconds=task.seconds)
    return _STEPS[name](StepInput(problem, init, settings.seed, resources), *arguments)

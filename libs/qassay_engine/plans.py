"""Chooses the simulation that evaluates a cost at given points, by its predicted time."""

import contextlib
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost, Cost, NoisyCost
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.resources import Accelerator, Resources
from qassay_engine.statevector.cost_plan import CostPlan, gradient_seconds, split_seconds
from qassay_engine.statevector.limits import USUAL_QUBITS, holds
from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.methods import EXACT_METHODS, truncating_simulators
from qassay_engine.wide.plan import ExactPlan, WidePlan
from qassay_engine.wide.summary import SimulationSummary
from qassay_engine.wide.truncation import best_truncation

AnyPlan = CostPlan | NoisyPlan | WidePlan
"""Each has `cost`, `seconds`, `constant`, `obstacle`, `batches`, `values` and `gradients`.

The last two take a workspace from the plan's own `batches`.
"""

USUAL_SECONDS = 60.0
"""The predicted time on one core that a wide circuit's analysis keeps to, at its default length."""

# Another method is planned only if the job would take this many times as long as that planning.
_WORK_PER_PLANNING = 8
_PLANNING_SECONDS = 0.5
# Past this width it need only take as long. No cache holds such states, so they are slower than
# predicted, and heavy tails often take many more gradients than were asked for.
_CACHED_QUBITS = 22
# It replaces an earlier one only if it is this many times quicker, as predictions are rough.
_LEAST_GAIN = 2
# A guess at how many cores a card stands for.
_GPU_GAIN = 30
_METHOD_BYTES = 4 << 30


class Demand(NamedTuple):
    """What a job asks of a plan. Times are those of one gradient on one core.

    Attributes:
        gradient_count: How many it wants.
        quick_seconds: If no exact method is this quick, truncations are tried.
        most_seconds: No slower method is of use. With 0, only the usual statevectors are.
        points: Returns a few typical points[point, parameter]. Without it, nothing is truncated.
        takes_rough: Whether a truncation that has not converged is better than no plan.
    """

    gradient_count: int = 200
    quick_seconds: float = math.inf
    most_seconds: float = 60.0
    points: Callable[[], Floats] | None = None
    takes_rough: bool = False


def plan_for(cost: AnyCost, resources: Resources, demand: Demand = Demand()) -> AnyPlan:  # noqa: B008
    """Returns the best plan. If there is none, it is a statevector's, which has an `obstacle`."""
    if isinstance(cost, NoisyCost):
        return NoisyPlan(cost)
    memory_bytes = min(resources.memory_bytes // 2, _METHOD_BYTES)
    best, seconds = _best_exact(cost, resources, demand, memory_bytes)
    if demand.points and seconds > demand.quick_seconds:
        limits = Limits(min(seconds, demand.most_seconds) / _LEAST_GAIN, memory_bytes)
        simulators = truncating_simulators(cost)
        truncated = best_truncation(cost, simulators, demand.points(), limits, resources)
        if truncated and (
            truncated.summary.can_be_judged or (best.obstacle and demand.takes_rough)
        ):
            return truncated
    return best


def gpu_for(
    plans: Sequence[AnyPlan], gradient_count: int, resources: Resources
) -> Accelerator | None:
    """Returns the GPU if it can run all these plans, and so many gradients of each are worth it."""
    states = [plan for plan in plans if not isinstance(plan, WidePlan)]
    if not resources.gpu or len(states) < len(plans):
        return None
    index_bits = max(plan.index_bits for plan in states)
    seconds = gradient_count * sum(plan.seconds for plan in states)
    return resources.gpu if resources.gpu.takes(index_bits, seconds) else None


def gain_of(gpu: Accelerator | None) -> int:
    """Returns how many times quicker than one core the work is predicted to be."""
    return _GPU_GAIN if gpu else 1


def is_wide(cost: AnyCost) -> bool:
    """Returns whether a noiseless cost needs more than the usual statevector."""
    return isinstance(cost, Cost) and cost.whole.reduced.qubit_count > USUAL_QUBITS


def engine_of(plan: AnyPlan) -> str:
    """Returns the plan's method, as the proto's enum `Engine` names it."""
    if isinstance(plan, WidePlan):
        return plan.summary.engine
    if isinstance(plan, NoisyPlan):
        return "density_matrix"
    return "statevector" if len(plan.parts) == 1 else "light_cones"


def summary_of(plan: AnyPlan) -> SimulationSummary | None:
    """Describes the plan's results so far, unless it is an ordinary simulation of few qubits."""
    if isinstance(plan, WidePlan):
        return plan.summary
    qubit_count = plan.cost.circuit.active_qubits().bit_count()
    if isinstance(plan, NoisyPlan) or qubit_count <= USUAL_QUBITS:
        return None
    title = "a statevector" if len(plan.parts) == 1 else "statevectors on light cones"
    return SimulationSummary(engine_of(plan), title, qubit_count)


def _best_exact(
    cost: Cost, resources: Resources, demand: Demand, memory_bytes: int
) -> tuple[CostPlan | ExactPlan, float]:
    """Returns a plan with its time for each gradient, which is infinite if it has an obstacle."""

    def wide_plan(engine: str, seconds: float) -> tuple[ExactPlan, float]:
        limits = Limits(min(seconds / _LEAST_GAIN, demand.most_seconds), memory_bytes)
        plan = ExactPlan(cost, engine, EXACT_METHODS[engine](cost, limits))
        return plan, plan.seconds

    def state_plan(_: float) -> tuple[CostPlan, float]:
        plan = CostPlan(cost, resources=resources, most_seconds=demand.most_seconds)
        gain = gain_of(gpu_for([plan], demand.gradient_count, resources))
        return plan, math.inf if plan.obstacle else plan.seconds / gain

    width = cost.whole.reduced.qubit_count
    whole_is_usable = holds(resources, width) and gradient_seconds(cost.whole) < demand.most_seconds
    makers: list[tuple[float, Callable[[float], tuple[CostPlan | ExactPlan, float]]]] = [
        (0 if whole_is_usable or not is_wide(cost) else split_seconds(cost), state_plan)
    ]
    if demand.most_seconds:
        makers += [(_PLANNING_SECONDS, partial(wide_plan, engine)) for engine in EXACT_METHODS]
    found: list[tuple[CostPlan | ExactPlan, float]] = []
    seconds, work_per_planning = math.inf, 1 if width > _CACHED_QUBITS else _WORK_PER_PLANNING
    for planning_seconds, make in sorted(makers, key=lambda maker: maker[0]):
        if seconds * demand.gradient_count >= work_per_planning * planning_seconds:
            resources.progress(0.0, "Choosing a method")
            with contextlib.suppress(TooCostlyError):
                found.append(make(seconds))
                seconds = min(seconds, found[-1][1])
    return min(found, key=lambda pair: pair[1])

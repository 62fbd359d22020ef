"""Chooses the simulation that evaluates a cost at given points: statevectors, or noisy states."""

from qassay_engine.cost import AnyCost, NoisyCost
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.simulator import MAX_QUBITS

AnyPlan = CostPlan | NoisyPlan
"""Each has `width`, `seconds`, `constant`, `too_wide_error`, `batches`, `values` and `gradients`.

The last two take a workspace from the plan's own `batches`.
"""


def plan_for(cost: AnyCost) -> AnyPlan:
    """Returns the cheapest exact plan. It may be too wide to run."""
    return NoisyPlan(cost) if isinstance(cost, NoisyCost) else CostPlan(cost)


def fits(plan: AnyPlan) -> bool:
    """Returns whether a plan is narrow enough to run."""
    return not plan.obstacle if isinstance(plan, NoisyPlan) else plan.width <= MAX_QUBITS

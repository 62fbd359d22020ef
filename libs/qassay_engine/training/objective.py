"""A cost with or without channels, for loops that evaluate it at a few points at a time."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost
from qassay_engine.plans import AnyPlan, Demand, plan_for
from qassay_engine.resources import Accelerator, Resources
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.plan import WIDE_BITS
from qassay_engine.wide.plan import WidePlan

# A thread holds the states of three plans: the ideal cost, the noisy cost and its shot noise.
_PLANS_PER_THREAD = 3
_PURE_BYTES_PER_AMPLITUDE = 32
_NOISY_BYTES_PER_ENTRY = 128


def state_plan(cost: AnyCost, resources: Resources) -> AnyPlan:
    """Returns the plan of statevectors or noisy states that fits the host's memory."""
    return plan_for(cost, replace(resources, gpu=None), Demand(most_seconds=0))


class ThreadWorkspaces:
    """Gives each thread that asks a workspace of its own."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make, self._local = make, threading.local()

    def get(self) -> Any:
        if not hasattr(self._local, "work"):
            self._local.work = self._make()
        return self._local.work


class Objective:
    """A cost's values and gradients, its constant part included. Threads may share it.

    Args:
        plan: By default, that of `state_plan`.
        gpu: Where to evaluate it, from `gpu_for`. One thread then gives it many points at once.

    Attributes:
        gradient_seconds, value_seconds: The predicted time of each at one point.
        has_lanes: Whether a few points at once take hardly longer than one.
        thread_count: The most threads that the memory holds.
        share: What one plan may use in one of those threads.

    Raises:
        QassayError: `too_many_qubits` or `out_of_memory`.
    """

    def __init__(
        self,
        cost: AnyCost,
        resources: Resources,
        plan: AnyPlan | None = None,
        gpu: Accelerator | None = None,
    ) -> None:
        self.cost, self.gpu = cost, gpu
        self._plan = plan or state_plan(cost, resources)
        self.gradient_seconds = self._plan.seconds
        self.value_seconds = self._plan.seconds / 3
        self.has_lanes = isinstance(self._plan, CostPlan) and self._plan.width < WIDE_BITS - 1
        if isinstance(self._plan, WidePlan):
            plan_bytes = self._plan.thread_bytes // _PLANS_PER_THREAD + 1
        elif isinstance(self._plan, CostPlan):
            plan_bytes = _PURE_BYTES_PER_AMPLITUDE << self._plan.width
        else:
            plan_bytes = _NOISY_BYTES_PER_ENTRY << 2 * self._plan.width
        room = resources.memory_bytes // (_PLANS_PER_THREAD * plan_bytes)
        self.thread_count = 1 if gpu else max(min(resources.thread_count, room), 1)
        plan_count = _PLANS_PER_THREAD * self.thread_count if room else 1
        self.share = replace(
            resources, thread_count=1, memory_bytes=resources.memory_bytes // plan_count, gpu=None
        )
        # A method for wide circuits is the only plan in its thread.
        own = resources if isinstance(self._plan, WidePlan) else self.share
        batches = self._plan.batches(0, replace(own, gpu=gpu))
        self._workspaces = ThreadWorkspaces((gpu or batches).workspace)

    def values(self, points: Floats) -> Floats:
        """Returns the cost at each of points[point, parameter]."""
        return self._plan.values(self._workspaces.get(), points) + self._plan.constant

    def gradients(self, points: Floats) -> tuple[Floats, Floats]:
        """Returns costs[point] and derivatives[point, parameter]."""
        costs, gradients = self._plan.gradients(self._workspaces.get(), points)
        return costs + self._plan.constant, gradients

"""A cost with or without channels, for loops that evaluate it at a few points at a time."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost, Cost
from qassay_engine.plans import plan_for
from qassay_engine.resources import Resources

# A thread holds the states of three plans: the ideal cost, the noisy cost and its shot noise.
_PLANS_PER_THREAD = 3
_PURE_BYTES_PER_AMPLITUDE = 32
_NOISY_BYTES_PER_ENTRY = 128


class ThreadWorkspaces:
    """Gives each thread that asks a workspace of its own."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make, self._local = make, threading.local()

    def get(self) -> Any:
        if not hasattr(self._local, "work"):
            self._local.work = self._make()
        return self._local.work


class Objective:
    """A cost's exact values and gradients, its constant part included. Threads may share it.

    Attributes:
        gradient_seconds, value_seconds: The predicted time of each at one point.
        thread_count: The most threads that the memory holds.
        share: What one plan may use in one of those threads.

    Raises:
        QassayError: `too_many_qubits` or `out_of_memory`.
    """

    def __init__(self, cost: AnyCost, resources: Resources) -> None:
        self.cost, self._plan = cost, plan_for(cost)
        self.gradient_seconds = self._plan.seconds
        self.value_seconds = self._plan.seconds / 3
        width = self._plan.width
        if isinstance(cost, Cost):
            plan_bytes = _PURE_BYTES_PER_AMPLITUDE << width
        else:
            plan_bytes = _NOISY_BYTES_PER_ENTRY << 2 * width
        room = resources.memory_bytes // (_PLANS_PER_THREAD * plan_bytes)
        self.thread_count = max(min(resources.thread_count, room), 1)
        plan_count = _PLANS_PER_THREAD * self.thread_count if room else 1
        self.share = replace(
            resources, thread_count=1, memory_bytes=resources.memory_bytes // plan_count, gpu=None
        )
        self._workspaces = ThreadWorkspaces(self._plan.batches(0, self.share).workspace)

    def values(self, points: Floats) -> Floats:
        """Returns the cost at each of points[point, parameter]."""
        return self._plan.values(self._workspaces.get(), points) + self._plan.constant

    def gradients(self, points: Floats) -> tuple[Floats, Floats]:
        """Returns costs[point] and derivatives[point, parameter]."""
        costs, gradients = self._plan.gradients(self._workspaces.get(), points)
        return costs + self._plan.constant, gradients

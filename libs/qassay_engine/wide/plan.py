"""Gives a method for wide circuits the face of `statevector.cost_plan`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from qassay_engine.angle_checks import check_gradients, check_results
from qassay_engine.arrays import Floats, Integers
from qassay_engine.cost import Cost
from qassay_engine.resources import Resources
from qassay_engine.wide.interface import ExactSimulator
from qassay_engine.wide.summary import SimulationSummary

_BATCH_SECONDS = 0.05
_MAX_BATCH = 64


class PointBatches:
    """Spreads points over the threads. These methods keep their own memory, so no workspace."""

    def __init__(self, seconds: float, resources: Resources) -> None:
        self._size = int(np.clip(_BATCH_SECONDS / max(seconds, 1e-9), 1, _MAX_BATCH))
        self._resources = resources

    def workspace(self) -> None:
        return None

    def run(self, task: Callable[[None, slice], None], count: int, activity: str) -> None:
        """Calls `task` on slices that cover `count` points."""
        size = self._size
        slices = [slice(start, min(start + size, count)) for start in range(0, count, size)]
        for _ in self._resources.map(lambda rows: task(None, rows), slices, activity):
            pass


class WidePlan(ABC):
    """A cost with a method that needs no statevector.

    Attributes:
        seconds, thread_bytes: The predicted time of one gradient, and the memory that it takes.
    """

    constant = 0.0
    obstacle = None

    def __init__(
        self, cost: Cost, engine: str, title: str, seconds: float, thread_bytes: int
    ) -> None:
        self.cost, self.seconds, self.thread_bytes = cost, seconds, thread_bytes
        self._summary = SimulationSummary(engine, title, cost.circuit.active_qubits().bit_count())

    @property
    def summary(self) -> SimulationSummary:
        """Describes the results so far."""
        return self._summary

    def batches(self, shared_bytes: int, resources: Resources) -> PointBatches:
        """Raises `out_of_memory` if not even one thread fits."""
        fitting = resources.fitting(
            shared_bytes=shared_bytes,
            thread_bytes=self.thread_bytes,
            advice="Use fewer layers or samples, or a machine with more memory.",
        )
        return PointBatches(self.seconds, fitting)

    @abstractmethod
    def values(self, work: None, points: Floats) -> Floats:
        """Returns the cost at each of points[point, parameter]."""

    @abstractmethod
    def gradients(self, work: None, points: Floats) -> tuple[Floats, Floats]:
        """Returns costs[point] and derivatives[point, parameter], or raises `invalid_angle`."""


class Variables:
    """Turns a cost's parameters into the variables of its angles, and derivatives back."""

    def __init__(self, cost: Cost) -> None:
        self._cost = cost

    def at(self, points: Floats) -> Floats:
        """Returns values[point, variable], or raises `invalid_angle` if the cost needs a NaN."""
        circuit = self._cost.circuit
        values = circuit.expressions.evaluate(points)
        check_results(values[:, self._used], circuit, self._cost.cone, values)
        return np.nan_to_num(values, nan=0, posinf=0, neginf=0)

    def by_parameter(self, values: Floats, derivatives: Floats) -> Floats:
        circuit = self._cost.circuit
        return check_gradients(circuit.expressions.pull_back(values, derivatives), circuit)

    @cached_property
    def _used(self) -> Integers:
        variables = {rotation.angle.variable for rotation in self._cost.cone}
        return np.array([k for k in variables if k is not None], np.int64)


class ExactPlan(WidePlan):
    """A method that is exact at any point."""

    def __init__(self, cost: Cost, engine: str, simulator: ExactSimulator) -> None:
        super().__init__(cost, engine, simulator.title, simulator.seconds, simulator.thread_bytes)
        self._simulator, self._variables = simulator, Variables(cost)

    def values(self, work: None, points: Floats) -> Floats:
        return self._simulator.costs(self._variables.at(points))

    def gradients(self, work: None, points: Floats) -> tuple[Floats, Floats]:
        values = self._variables.at(points)
        costs, derivatives = self._simulator.gradients(values)
        return costs, self._variables.by_parameter(values, derivatives)

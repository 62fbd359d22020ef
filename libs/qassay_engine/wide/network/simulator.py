"""The exact cost and its gradient, from the tensor network of each term's light cone."""

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.pauli import IDENTITY
from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.network.planning import plan
from qassay_engine.wide.network.program import Program
from qassay_engine.wide.network.stages import BlasStage, LoopStage, Workspace
from qassay_engine.wide.network.trees import best_order


class NetworkSimulator:
    """An `ExactSimulator` for circuits whose light cones are shallow or nearly trees.

    Raises:
        TooCostlyError: A gradient would pass the limits, or the circuit has a prepared state of
            more than 16 qubits or a gate with more than 8 controls.
    """

    title = "tensor networks on light cones"

    def __init__(self, cost: Cost, limits: Limits) -> None:
        self._constant = cost.observable.get(IDENTITY, 0.0)
        self._program = Program(plan(cost, limits))
        self.seconds = self._program.seconds
        self.thread_bytes = self._program.workspace_bytes
        if self.seconds > limits.seconds:
            raise TooCostlyError("the light cones would take too long to contract")
        if self.thread_bytes > limits.memory_bytes:
            raise TooCostlyError("the light cones need too much memory")

    def costs(self, values: Floats) -> Floats:
        """Returns the whole cost at each of values[point, variable]."""
        return self._program.run(values) + self._constant

    def gradients(self, values: Floats) -> tuple[Floats, Floats]:
        """Returns those costs, and derivatives[point, variable]."""
        derivatives = np.empty(values.shape)
        return self._program.run(values, derivatives) + self._constant, derivatives


def warm_up() -> None:
    """Compiles the kernels, or loads them from the cache."""
    best_order(((0,), (0,)), Limits(1.0, 1 << 20), effort=0)
    space = Workspace(*np.zeros((3, 3), complex))
    product_of_numbers = [0, 1, 2, 0, 0, 0]
    for stage in LoopStage(np.array([product_of_numbers])), BlasStage(product_of_numbers):
        stage.forwards(space)
        stage.backwards(space)

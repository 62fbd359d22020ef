"""The quantum natural gradient, by Stokes, Izaac, Killoran and Carleo, Quantum 4, 269 (2020)."""

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost, Cost
from qassay_engine.errors import QassayError
from qassay_engine.fisher.matrix import FisherPlan, FisherSize
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import SECONDS_PER_PRODUCT
from qassay_engine.training.objective import ThreadWorkspaces

REGULARIZATION = 1e-3
"""What is added to the metric's diagonal, since redundant weights make it singular."""

_ADVICE = "Leave training.optimizer out, to train by Adam."


class Metric:
    """Turns gradients into natural gradients. Threads may share it.

    Attributes:
        seconds: The predicted time of that at one point.
        thread_count: The most threads that the memory holds.

    Raises:
        QassayError: `unsupported_gate`, `too_many_qubits` or `out_of_memory`.
    """

    def __init__(self, cost: AnyCost, resources: Resources) -> None:
        if not isinstance(cost, Cost):
            raise QassayError(
                "unsupported_gate",
                "The natural gradient needs a pure state, and this circuit resets or measures a "
                f"qubit. {_ADVICE}",
            )
        size, weight_count = FisherSize(cost.lowered, _ADVICE), cost.circuit.weight_count
        self.seconds = size.seconds + weight_count**3 * SECONDS_PER_PRODUCT
        self.thread_count = resources.fitting(
            shared_bytes=0, thread_bytes=size.byte_count + 32 * weight_count**2, advice=_ADVICE
        ).thread_count
        self._plan = FisherPlan(size)
        self._workspaces = ThreadWorkspaces(self._plan.workspace)

    def natural_gradient(self, point: Floats, gradient: Floats) -> Floats:
        """Returns (g + REGULARIZATION)⁻¹ gradient, where g is the whole metric tensor F / 4."""
        metric = self._plan.matrix(self._workspaces.get(), point) / 4
        metric += REGULARIZATION * np.eye(len(metric))
        return np.asarray(np.linalg.solve(metric, gradient), float)

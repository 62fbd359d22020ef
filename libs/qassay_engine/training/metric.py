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
_NO_DATA = np.zeros((1, 0))
# The Python time of one matrix, which outweighs the simulation of a few qubits.
_SECONDS_PER_ROW = 5e-5


class Metric:
    """Turns gradients into natural gradients. Threads may share it.

    Args:
        rows: rows[row, input], which fill the circuit's last parameters. The metric is their mean.

    Attributes:
        seconds: The predicted time of that at one point.
        thread_count: The most threads that the memory holds.

    Raises:
        QassayError: `unsupported_gate`, `too_many_qubits` or `out_of_memory`.
    """

    def __init__(self, cost: AnyCost, resources: Resources, rows: Floats = _NO_DATA) -> None:
        if not isinstance(cost, Cost):
            raise QassayError(
                "unsupported_gate",
                "The natural gradient needs a pure state, and this circuit resets or measures a "
                f"qubit. {_ADVICE}",
            )
        size, weight_count = FisherSize(cost.lowered, _ADVICE), cost.circuit.weight_count
        self.seconds = len(rows) * (size.seconds + _SECONDS_PER_ROW)
        self.seconds += weight_count**3 * SECONDS_PER_PRODUCT
        self.thread_count = resources.fitting(
            shared_bytes=0, thread_bytes=size.byte_count + 32 * weight_count**2, advice=_ADVICE
        ).thread_count
        self._plan, self._rows = FisherPlan(size), rows
        turning = {parameter for *_, parameter in cost.circuit.parameter_uses()}
        self._diagonal = [REGULARIZATION if k in turning else 1.0 for k in range(weight_count)]
        self._workspaces = ThreadWorkspaces(self._plan.workspace)

    def natural_gradient(self, point: Floats, gradient: Floats) -> Floats:
        """Returns (g + REGULARIZATION)⁻¹ gradient, where g is the whole metric tensor F / 4.

        The state says nothing of a weight that turns no gate, so that keeps its plain derivative.
        """
        points = np.hstack([np.tile(point, (len(self._rows), 1)), self._rows])
        metric = self._plan.mean_matrix(self._workspaces.get(), points) / 4
        metric += np.diag(self._diagonal)
        return np.asarray(np.linalg.solve(metric, gradient), float)

"""Evaluates a noisy cost and its gradient exactly, with the face of `statevector.cost_plan`."""

import numpy as np

from qassay_engine.angle_checks import check_gradients
from qassay_engine.arrays import Floats
from qassay_engine.cost import NoisyCost
from qassay_engine.noise.simulator import AnyNoisyWorkspace, NoisySimulator
from qassay_engine.pauli import IDENTITY


class NoisyPlan(NoisySimulator):
    """The noisy states that a cost is evaluated on.

    Examples:
        >>> from qassay_engine.angles import Expressions
        >>> from qassay_engine.circuit import CHANNEL, Circuit, Gate
        >>> from qassay_engine.pauli import Pauli
        >>> from qassay_engine.resources import Resources
        >>> expressions = Expressions(1)
        >>> gates = (
        ...     Gate("ry", (0,), (expressions.parameter(0),)),
        ...     Gate(CHANNEL, (0,), array=np.diag([1, 0.5, 0.5, 0.5])),
        ... )
        >>> plan = NoisyPlan(NoisyCost(Circuit(1, ("θ",), expressions, gates), {Pauli(z=1): 1.0}))
        >>> work = plan.batches(0, Resources()).workspace()
        >>> plan.values(work, np.array([[0.0], [np.pi]])).tolist()
        [0.5, -0.5]
    """

    def __init__(self, cost: NoisyCost) -> None:
        super().__init__(cost.with_channels, [cost.observable])
        self.cost = cost

    @property
    def constant(self) -> float:
        """The observable's constant term. `values` and `gradients` leave it out."""
        return self.cost.observable.get(IDENTITY, 0.0)

    def values(self, work: AnyNoisyWorkspace, points: Floats) -> Floats:
        """Returns the cost at each of points[point, parameter]."""
        return self.run(work, self.cost.circuit.expressions.evaluate(points))[:, 0]

    def gradients(self, work: AnyNoisyWorkspace, points: Floats) -> tuple[Floats, Floats]:
        """Returns costs[point] and derivatives[point, parameter]. Only the weights' are right.

        Raises:
            QassayError: `invalid_angle` if an angle or its derivative is undefined at a point.
        """
        circuit = self.cost.circuit
        values = circuit.expressions.evaluate(points)
        derivatives = np.zeros(values.shape)
        costs = self.run(work, values, derivatives)[:, 0]
        gradients = circuit.expressions.pull_back(values, derivatives, circuit.weight_count)
        return costs, check_gradients(gradients, circuit)

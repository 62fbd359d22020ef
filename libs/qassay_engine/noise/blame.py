"""How much each channel changes a cost."""

from collections.abc import Sequence

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL
from qassay_engine.cost import NoisyCost
from qassay_engine.noise.simulator import AnyNoisyWorkspace, NoisySimulator


class BlamePlan(NoisySimulator):
    """Finds the effect of removing each channel alone, for them all in one adjoint pass.

    The cost is linear in each channel, so each effect is exact. Their sum is the effect of
    removing all the channels only to first order.

    Args:
        channels: The positions in `circuit.gates` of the channels to ask about. By default it is
            all of them, including those that stand for resets and measurements.
    """

    def __init__(self, cost: NoisyCost, channels: Sequence[int] | None = None) -> None:
        gates, self._expressions = cost.circuit.gates, cost.circuit.expressions
        every = [index for index, gate in enumerate(gates) if gate.name == CHANNEL]
        self.channels = every if channels is None else list(channels)
        if len(set(self.channels).intersection(every)) < len(self.channels):
            raise ValueError("Each position must be that of a channel, and be given once.")
        first = self._expressions.variable_count
        switches = {index: first + k for k, index in enumerate(self.channels)}
        super().__init__(cost.with_channels, [cost.observable], switches)

    def changes(self, work: AnyNoisyWorkspace, points: Floats) -> Floats:
        """Returns changes[point, k]: the cost without channels[k], less the cost with it."""
        switches = np.zeros((len(points), len(self.channels)))
        values = np.hstack([self._expressions.evaluate(points), switches])
        derivatives = np.zeros(values.shape)
        self.run(work, values, derivatives)
        return derivatives[:, self._expressions.variable_count :]

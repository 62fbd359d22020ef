"""The mean and the variance of one shot of each measurement setting, in a noisy state."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import NoisyCost
from qassay_engine.noise.kernels import NoisyWorkspace
from qassay_engine.noise.simulator import NoisySimulator
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum


class ReadoutPlan(NoisySimulator):
    """Measurement settings on a cost's circuit, all read in one pass.

    Args:
        cost: Only its circuit is used.
        settings: Sums of strings that agree on every qubit that they share.

    Raises:
        ValueError: Two strings of a setting disagree on a qubit.
    """

    def __init__(self, cost: NoisyCost, settings: Sequence[PauliSum]) -> None:
        varying = [{p: c for p, c in terms.items() if p != IDENTITY} for terms in settings]
        squares = [_square(terms) for terms in varying]
        super().__init__(cost.with_channels, [*varying, *squares])
        self._expressions = cost.circuit.expressions
        self._constants = np.array([terms.get(IDENTITY, 0.0) for terms in settings])
        self._square_constants = np.array([terms.get(IDENTITY, 0.0) for terms in squares])

    def moments(self, work: NoisyWorkspace, points: Floats) -> tuple[Floats, Floats]:
        """Returns means[point, setting] and variances[point, setting] of one shot."""
        results = self.run(work, self._expressions.evaluate(points))
        means, squares = results[:, : len(self._constants)], results[:, len(self._constants) :]
        return means + self._constants, np.maximum(squares + self._square_constants - means**2, 0)


def _square(terms: PauliSum) -> PauliSum:
    square: defaultdict[Pauli, float] = defaultdict(float)
    for first, a in terms.items():
        for second, b in terms.items():
            product = Pauli(first.x ^ second.x, first.z ^ second.z)
            if product.support & first.support & second.support:
                raise ValueError(f"{first} and {second} cannot be measured in one setting.")
            square[product] += a * b
    return square

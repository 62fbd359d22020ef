"""The mean and the variance of one shot of each measurement setting, in a noisy state."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import or_

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import NoisyCost
from qassay_engine.noise.simulator import AnyNoisyWorkspace, NoisySimulator
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits

# With more pairs of terms than this for each outcome, a setting is squared outcome by outcome.
_PAIRS_PER_OUTCOME = 16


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
        squares = [square_of(terms) for terms in varying]
        super().__init__(cost.with_channels, [*varying, *squares])
        self._expressions = cost.circuit.expressions
        self._constants = np.array([terms.get(IDENTITY, 0.0) for terms in settings])
        self._square_constants = np.array([terms.get(IDENTITY, 0.0) for terms in squares])

    def moments(self, work: AnyNoisyWorkspace, points: Floats) -> tuple[Floats, Floats]:
        """Returns means[point, setting] and variances[point, setting] of one shot."""
        results = self.run(work, self._expressions.evaluate(points))
        means, squares = results[:, : len(self._constants)], results[:, len(self._constants) :]
        return means + self._constants, np.maximum(squares + self._square_constants - means**2, 0)


def square_of(terms: PauliSum) -> PauliSum:
    """Returns the square of a setting, in which a string is known by the qubits that it acts on."""
    basis = Pauli(*(reduce(or_, masks) for masks in zip(IDENTITY, *terms, strict=True)))
    for pauli in terms:
        if pauli != basis.on(pauli.support):
            raise ValueError(f"{pauli} disagrees with another string of its setting on a qubit.")
    qubits = list(bits(basis.support))
    square: defaultdict[int, float] = defaultdict(float)
    if len(terms) ** 2 <= _PAIRS_PER_OUTCOME << len(qubits):
        supports = [(pauli.support, c) for pauli, c in terms.items()]
        for (first, a), (second, b) in product(supports, repeat=2):
            square[first ^ second] += a * b
    else:
        # On axes of length 2, the Fourier transform takes the coefficients to the outcomes.
        table = np.zeros((2,) * len(qubits))
        for pauli, coefficient in terms.items():
            table[tuple(pauli.support >> qubit & 1 for qubit in qubits)] = coefficient
        table = np.fft.ifftn(np.fft.fftn(table) ** 2).real
        for place, coefficient in np.ndenumerate(table):
            square[sum(bit << q for bit, q in zip(place, qubits, strict=True))] = float(coefficient)
    return {basis.on(support): c for support, c in square.items() if c}

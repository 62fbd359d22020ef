"""Simulates random starts on one statevector, for the gradient and the shot noise at each."""

import math
from dataclasses import replace

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.cost import Cost
from qassay_engine.draws import Spread, draw_parameters, draw_points, side_generator
from qassay_engine.gradients.measurement import state_noise
from qassay_engine.gradients.rates import Rates
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import predicted_seconds
from qassay_engine.statevector.cost_plan import CostPlan, gradient_seconds
from qassay_engine.statevector.simulator import AnyWorkspace
from qassay_engine.statevector.terms import applied_term_count

_PURPOSE = 6
_SECONDS_PER_PARAMETER = 4e-8
# The noise at a start is that of shifting up to this many of the weights, each both ways.
_MANY_SHIFTS, _FEW_SHIFTS = 16, 2
_MANY_SHIFTS_SECONDS = 0.015


class Starts:
    """Random starts that give the same states however the circuit is spelt.

    Args:
        settings: The observable's measurement settings.
        live: The weights that move the cost, in order of first use.

    Attributes:
        seconds: The predicted time of one start.
    """

    def __init__(
        self, cost: Cost, settings: list[PauliSum], rates: Rates, live: Integers, spread: Spread
    ) -> None:
        self._cost, self._settings, self._spread = cost, settings, spread
        self._rates, self._live = rates, live
        self._plan = CostPlan(cost, [cost.whole])
        # A setting costs what four terms do, and a state without its gradient a third as much.
        term_count = applied_term_count(cost.whole.observable) + 4 * len(settings)
        shifted = predicted_seconds(cost.whole.reduced, 3 * term_count) / 3
        shifted += _SECONDS_PER_PARAMETER * len(cost.lowered.circuit.parameters)
        is_cheap = 2 * _MANY_SHIFTS * shifted < _MANY_SHIFTS_SECONDS
        self._shift_count = min(_MANY_SHIFTS if is_cheap else _FEW_SHIFTS, len(live))
        self.seconds = gradient_seconds(cost.whole) + 2 * self._shift_count * shifted

    def simulate(self, rows: range, seed: int, resources: Resources) -> tuple[Floats, Floats]:
        """Returns gradients[start, weight], and for each start the mean σ² of its shifted states.

        Raises:
            QassayError: `out_of_memory` or `invalid_angle`.
        """
        points = self._draw(rows, seed)
        gradients = np.empty(points.shape)

        def differentiate(work: AnyWorkspace, some: slice) -> None:
            _, gradients[some] = self._plan.gradients(work, points[some])

        on_cpu = replace(resources, gpu=None)
        batches = self._plan.batches(2 * points.nbytes, on_cpu.between(0, 0.3))
        batches.run(differentiate, len(points), "Finding the median start")
        shifted = self._shift(points, rows)
        noise = state_noise(self._cost, self._settings, shifted, on_cpu.between(0.3, 1))
        return gradients, noise.reshape(len(points), -1).mean(axis=1)

    def _draw(self, rows: range, seed: int) -> Floats:
        """Returns points[start, parameter], with the live weights drawn apart from the rest.

        A weight that is multiplied by m makes m whole turns where one would do, and is drawn
        over the first of them.
        """
        spread, live = self._spread, self._live
        own, others = side_generator(seed, _PURPOSE, rows.start).integers(2**63, size=2).tolist()
        points = draw_parameters(self._cost.lowered.circuit, len(rows), spread, others)
        draws = draw_points(len(rows), len(live), spread._replace(center=None), own)
        if spread.bounds and math.isclose(spread.bounds[1] - spread.bounds[0], 2 * math.pi):
            draws /= self._rates.multiples[live]
        points[:, live] = draws if spread.center is None else draws + spread.center[live]
        return points

    def _shift(self, points: Floats, rows: range) -> Floats:
        """Returns several copies of each point, each with one weight moved.

        A weight with several rotations turns them all, so that the state keeps the circuit's
        symmetries, and by as much in all as a quarter turn of one.
        """
        count, rates = self._shift_count, self._rates
        # Each start takes evenly spaced weights, from an offset that moves by the golden ratio.
        offsets = np.array(rows) * (math.sqrt(5) - 1) / 2 % 1
        places = (offsets[:, None] + np.arange(count)).ravel() / count
        weights = np.repeat(self._live[(places * len(self._live)).astype(int)], 2)
        shifts = math.pi / 2 * np.sqrt(rates.counts[weights]) / rates.summed[weights]
        shifts[::2] *= -1
        shifted = np.repeat(points, 2 * count, axis=0)
        shifted[np.arange(len(shifted)), weights] += shifts
        return shifted

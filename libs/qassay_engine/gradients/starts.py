"""Simulates random starts on a whole circuit, for the gradient and the shot noise at each."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.cost import AnyCost, Cost, NoisyCost
from qassay_engine.draws import Spread, draw_parameters, draw_points, side_generator
from qassay_engine.gradients.covariances import VariancePlan, cone_plan, whole_plan
from qassay_engine.gradients.measurement import noisy_state_noise, state_noise
from qassay_engine.gradients.rates import Rates
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.noise.readouts import ReadoutPlan
from qassay_engine.noise.simulator import MAX_NOISY_QUBITS
from qassay_engine.pauli import PauliSum, support_of
from qassay_engine.plans import AnyPlan
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.limits import USUAL_QUBITS

_PURPOSE = 6
_SECONDS_PER_PARAMETER = 4e-8
# The noise at a start is that of shifting up to this many of the weights, each both ways.
_MANY_SHIFTS, _FEW_SHIFTS = 16, 2
_MANY_SHIFTS_SECONDS = 0.015


class StartSimulation(NamedTuple):
    """How to find a start's gradient, and σ² in some states with its predicted time for each."""

    plan: AnyPlan
    noise: Callable[[Floats, Resources], Floats]
    noise_seconds: float


def start_simulation(cost: AnyCost, settings: list[PauliSum]) -> StartSimulation | None:
    """Returns how to simulate starts that are measured in these settings, if they are narrow."""
    if isinstance(cost, NoisyCost):
        # The square of a setting joins all its qubits, so this spares planning a hopeless case.
        if support_of(cost.observable).bit_count() > 2 * MAX_NOISY_QUBITS:
            return None
        if (plan := NoisyPlan(cost)).obstacle or (readouts := ReadoutPlan(cost, settings)).obstacle:
            return None
        return StartSimulation(plan, partial(noisy_state_noise, readouts), readouts.seconds / 3)
    if cost.whole.reduced.qubit_count > USUAL_QUBITS:
        return None
    return _simulation(cost, whole_plan(cost, settings))


def cone_simulation(cost: Cost, settings: list[PauliSum]) -> StartSimulation | None:
    """Returns how to find the noise from light cones, if they are narrow, for `noises` alone."""
    plan = cone_plan(cost, settings)
    return _simulation(cost, plan) if plan else None


def _simulation(cost: Cost, plan: VariancePlan) -> StartSimulation:
    return StartSimulation(CostPlan(cost, [cost.whole]), partial(state_noise, plan), plan.seconds)


class Starts:
    """Random starts that give the same states however the circuit is spelt.

    Args:
        live: The weights that move the cost, in order of first use.

    Attributes:
        seconds: The predicted time of one start.
        gradient_seconds, noise_seconds: Those of its two parts.
    """

    def __init__(
        self, simulation: StartSimulation, rates: Rates, live: Integers, spread: Spread
    ) -> None:
        self._plan, self._noise, shifted = simulation
        self._rates, self._live, self._spread = rates, live, spread
        shifted += _SECONDS_PER_PARAMETER * len(self._plan.cost.circuit.parameters)
        is_cheap = 2 * _MANY_SHIFTS * shifted < _MANY_SHIFTS_SECONDS
        self._shift_count = min(_MANY_SHIFTS if is_cheap else _FEW_SHIFTS, len(live))
        self.gradient_seconds = self._plan.seconds
        self.noise_seconds = 2 * self._shift_count * shifted
        self.seconds = self.gradient_seconds + self.noise_seconds

    def simulate(self, rows: range, seed: int, resources: Resources) -> tuple[Floats, Floats]:
        """Returns gradients[start, weight], and for each start the mean σ² of its shifted states.

        Raises:
            QassayError: `out_of_memory` or `invalid_angle`.
        """
        points = self._draw(rows, seed)
        gradients = np.empty(points.shape)

        def differentiate(work: Any, some: slice) -> None:
            _, gradients[some] = self._plan.gradients(work, points[some])

        on_cpu = replace(resources, gpu=None)
        batches = self._plan.batches(2 * points.nbytes, on_cpu.between(0, 0.3))
        batches.run(differentiate, len(points), "Finding the median start")
        return gradients, self.noises(rows, seed, resources.between(0.3, 1))

    def noises(self, rows: range, seed: int, resources: Resources) -> Floats:
        """Returns the second result of `simulate` alone, and raises as it does."""
        shifted = self._shift(self._draw(rows, seed), rows)
        noise = self._noise(shifted, replace(resources, gpu=None))
        return np.asarray(noise.reshape(len(rows), -1).mean(axis=1))

    def _draw(self, rows: range, seed: int) -> Floats:
        """Returns points[start, parameter], with the live weights drawn apart from the rest.

        A weight that is multiplied by m makes m whole turns where one would do, and is drawn
        over the first of them.
        """
        spread, live = self._spread, self._live
        own, others = side_generator(seed, _PURPOSE, rows.start).integers(2**63, size=2).tolist()
        points = draw_parameters(self._plan.cost.circuit, len(rows), spread, others)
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

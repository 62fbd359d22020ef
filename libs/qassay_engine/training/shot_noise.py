"""The noise that a finite number of shots puts on a cost, and on its parameter-shift gradient."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qassay_engine.angle_checks import check_results
from qassay_engine.angles import Angle, Expressions
from qassay_engine.arrays import Floats, Integers
from qassay_engine.cost import AnyCost, Cost, NoisyCost
from qassay_engine.errors import QassayError
from qassay_engine.gradients.measurement import measurement_settings
from qassay_engine.lowering import LoweredCircuit, Rotation, move_cliffords
from qassay_engine.noise.readouts import ReadoutPlan, square_of
from qassay_engine.pauli import PauliSum, support_of
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import predicted_seconds
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.plan import needs_complex
from qassay_engine.statevector.simulator import Simulator
from qassay_engine.statevector.terms import make_terms
from qassay_engine.statevector.turns import real_string
from qassay_engine.statevector.workspace import Workspace
from qassay_engine.training.objective import ThreadWorkspaces

# A setting's square has a term for each pair of its own, or for each outcome if those are fewer.
_MAX_SQUARED_TERMS = 1 << 20
_MAX_CONTROLS = 10
# Points are taken a few at a time, so that their angles and their strings' means stay in a cache.
_FLOATS_AT_ONCE, _FEWEST_POINTS = 1 << 17, 8


class DeviceCost(NamedTuple):
    """A cost as a device would estimate it.

    Attributes:
        cost: The mean of its readings.
        measured: The terms that shots are spent on.
        mixed_share: The chance that global depolarizing noise replaces the final state. It is
            already part of `cost`, and no part of `measured`.
    """

    cost: AnyCost
    measured: PauliSum
    mixed_share: float = 0.0


class ShotNoise:
    """The variance of a cost from one shot of each of its measurement settings.

    Attributes:
        settings: The groups of terms that are measured together.
        rotation_count: The rotations that weights turn. A gradient shifts each by ±π/2.
        seconds: The predicted time of the variance at one point.

    Raises:
        QassayError: `too_many_qubits`, `training_too_long` or `out_of_memory`.
    """

    def __init__(self, device: DeviceCost, resources: Resources) -> None:
        cost, measured, self._mixed_share = device
        self.settings = measurement_settings(measured)
        product_count = _require_small_squares(self.settings)
        self._expressions = cost.circuit.expressions
        untied, angles = _untied(cost.lowered if isinstance(cost, Cost) else cost.with_channels)
        self.rotation_count = len(angles)
        floats = _FEWEST_POINTS * (product_count + len(angles) + 1)
        self._points_at_once = _FEWEST_POINTS * max(_FLOATS_AT_ONCE // floats, 1)
        self._offsets = np.array([angle.offset for angle in angles])
        self._scales = np.array([angle.scale for angle in angles])
        self._variables = np.array([angle.variable for angle in angles], np.int64)
        self._mixed_variance = math.fsum(c * c for terms in self.settings for c in terms.values())
        self._plan: ReadoutPlan | _PureReadouts
        if isinstance(cost, Cost):
            self._plan = _PureReadouts(untied, self.settings)
            batches, self.seconds = self._plan.cost_plan.batches(0, resources), self._plan.seconds
            self._workspaces = ThreadWorkspaces(batches.workspace)
        else:
            noisy = NoisyCost(untied.circuit, measured, lowered=untied)
            self._plan = ReadoutPlan(noisy, self.settings)
            self.seconds = self._plan.seconds / 3
            make = self._plan.batches(0, resources, derivatives=False).workspace
            self._workspaces = ThreadWorkspaces(make)

    def variances(self, points: Floats) -> Floats:
        """Returns the variance at each of points[point, parameter]."""
        angles = self._angles(points)
        return np.concatenate([self._at_angles(angles[some]) for some in self._few(len(angles))])

    def shift_deviations(self, points: Floats) -> Floats:
        """Returns deviations[point, rotation] of (C⁺ − C⁻) / 2, from one shot of each circuit."""
        angles = self._angles(points)
        variances = np.empty(2 * angles.size)
        for some in self._few(len(variances)):
            rows, rotations, sides = np.unravel_index(some, (*angles.shape, 2))
            shifted = angles[rows]
            shifted[np.arange(len(some)), rotations] += math.pi * (0.5 - sides)
            variances[some] = self._at_angles(shifted)
        return np.asarray(np.sqrt(variances.reshape(*angles.shape, 2).sum(axis=2)) / 2)

    def by_weight(self, points: Floats, slopes: Floats) -> Floats:
        """Turns slopes[point, rotation] into slopes[point, parameter], by the chain rule."""
        values = self._expressions.evaluate(points)
        summed = np.zeros(values.shape)
        np.add.at(summed.T, self._variables, (slopes * self._scales).T)
        return self._expressions.pull_back(values, summed)

    def _few(self, count: int) -> Iterator[Integers]:
        """Yields the indices below `count`, as many at a time as are simulated together."""
        for first in range(0, count, self._points_at_once):
            yield np.arange(first, min(first + self._points_at_once, count))

    def _angles(self, points: Floats) -> Floats:
        values = self._expressions.evaluate(points)
        return np.asarray(self._offsets + self._scales * values[:, self._variables])

    def _at_angles(self, angles: Floats) -> Floats:
        means, variances = self._plan.moments(self._workspaces.get(), angles)
        mixed = self._mixed_share
        own = (variances + mixed * means**2).sum(axis=1)
        return np.asarray((1 - mixed) * own + mixed * self._mixed_variance)


class _PureReadouts:
    """What `ReadoutPlan` gives, on a statevector. A term that averages to 0 still adds noise."""

    def __init__(self, lowered: LoweredCircuit, settings: Sequence[PauliSum]) -> None:
        from scipy.sparse import csr_array  # Slow to import.

        sums = [*settings, *map(square_of, settings)]
        cost = Cost(lowered, {pauli: 1.0 for terms in sums for pauli in terms})
        reduced = cost.whole.reduced
        self.cost_plan = CostPlan(cost, [cost.whole])
        images = [reduced.restrict_sum(lowered.pull_back(terms)) for terms in sums]
        strings = dict.fromkeys(pauli for terms in images for pauli in terms)
        places, is_complex = {pauli: k for k, pauli in enumerate(strings)}, needs_complex(reduced)
        self._strings = make_terms([real_string(pauli, is_complex) for pauli in strings])
        columns = np.array([places[pauli] for terms in images for pauli in terms], np.int64)
        weights = [c for terms in images for c in terms.values()] * self._strings.coefficients[
            columns
        ]
        ends = np.cumsum([0, *map(len, images)])
        self._sums = csr_array((weights, columns, ends), (len(sums), len(strings)))
        self.seconds = predicted_seconds(reduced, 6 * len(strings)) / 3
        self._lowered, self._reduced = lowered, reduced

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self._lowered.circuit, self._reduced, {})

    def moments(self, work: Workspace, angles: Floats) -> tuple[Floats, Floats]:
        angles, found = np.ascontiguousarray(angles), np.empty((len(angles), self._sums.shape[1]))
        self._simulator.run_elements(work, self._strings, angles[:0], angles, found)
        results = (self._sums @ found.T).T
        check_results(results, self._lowered.circuit, self._reduced.rotations, angles)
        means, squares = np.hsplit(results, 2)
        return means, np.maximum(squares - means**2, 0)


def _untied(lowered: LoweredCircuit) -> tuple[LoweredCircuit, list[Angle]]:
    """Returns the circuit with a parameter for each free rotation, and the angle of each."""
    angles: list[Angle] = []
    local: list[Rotation] = []
    for rotation in lowered.local_rotations:
        if rotation.angle.variable is None:
            local.append(rotation)
            continue
        if len(rotation.controls) > _MAX_CONTROLS:
            raise QassayError(
                "training_too_long",
                f"Parameter shifts take a gate with up to {_MAX_CONTROLS} controls, and "
                f"{lowered.circuit.gates[rotation.gate_index].describe()} has more. Decompose it.",
            )
        # Two shifts give the derivative only of a rotation without controls.
        for plain in rotation.without_controls():
            local.append(plain._replace(angle=Angle(0.0, 1.0, len(angles))))
            angles.append(plain.angle)
    names = tuple(f"rotation {number}" for number in range(len(angles)))
    circuit = replace(lowered.circuit, parameters=names, expressions=Expressions(len(names)))
    return move_cliffords(circuit, lowered.prepared, local), angles


def _require_small_squares(settings: Sequence[PauliSum]) -> int:
    """Returns a bound on the terms of the settings' squares, or raises `training_too_long`."""
    count = sum(min(len(terms) ** 2, 1 << support_of(terms).bit_count()) for terms in settings)
    if count > _MAX_SQUARED_TERMS:
        raise QassayError(
            "training_too_long",
            f"The shot noise of this observable takes up to {count:,} products of its terms, and "
            f"the limit is {_MAX_SQUARED_TERMS:,}. Use fewer terms or qubits.",
        )
    return count

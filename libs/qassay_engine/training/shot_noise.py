"""The noise that a finite number of shots puts on a cost, and on its parameter-shift gradient."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qassay_engine.angles import Angle, Expressions
from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost, Cost, NoisyCost
from qassay_engine.errors import QassayError
from qassay_engine.gradients.measurement import measurement_settings
from qassay_engine.lowering import LoweredCircuit, Rotation, move_cliffords
from qassay_engine.noise.readouts import ReadoutPlan, square_of
from qassay_engine.pauli import PauliSum, support_of
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import predicted_seconds
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.simulator import Simulator
from qassay_engine.statevector.workspace import Workspace
from qassay_engine.training.objective import ThreadWorkspaces

# A setting's square has a term for each pair of its own, or for each outcome if those are fewer.
_MAX_SQUARED_TERMS = 1 << 20
_MAX_CONTROLS = 10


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
        _require_small_squares(self.settings)
        self._expressions = cost.circuit.expressions
        untied, angles = _untied(cost.lowered if isinstance(cost, Cost) else cost.with_channels)
        self.rotation_count = len(angles)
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
        return self._at_angles(self._angles(points))

    def shift_deviations(self, points: Floats) -> Floats:
        """Returns deviations[point, rotation] of (C⁺ − C⁻) / 2, from one shot of each circuit."""
        shifts = math.pi / 2 * np.eye(self.rotation_count)
        sums = [
            self._at_angles(angles + shifts) + self._at_angles(angles - shifts)
            for angles in self._angles(points)
        ]
        return np.asarray(np.sqrt(sums) / 2)

    def by_weight(self, points: Floats, slopes: Floats) -> Floats:
        """Turns slopes[point, rotation] into slopes[point, parameter], by the chain rule."""
        values = self._expressions.evaluate(points)
        summed = np.zeros(values.shape)
        np.add.at(summed.T, self._variables, (slopes * self._scales).T)
        return self._expressions.pull_back(values, summed)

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
        sums = [*settings, *map(square_of, settings)]
        cost = Cost(lowered, {pauli: 1.0 for terms in sums for pauli in terms})
        reduced = cost.whole.reduced
        self.cost_plan = CostPlan(cost, [cost.whole])
        images = [reduced.restrict_sum(lowered.pull_back(terms)) for terms in sums]
        self._strings = list(dict.fromkeys(pauli for terms in images for pauli in terms))
        places = {pauli: place for place, pauli in enumerate(self._strings)}
        self._sums = [
            (np.array([places[pauli] for pauli in terms], np.int64), np.array([*terms.values()]))
            for terms in images
        ]
        self.seconds = predicted_seconds(reduced, 6 * len(self._strings)) / 3
        self._lowered, self._reduced = lowered, reduced

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self._lowered.circuit, self._reduced, {})

    def moments(self, work: Workspace, angles: Floats) -> tuple[Floats, Floats]:
        found = self._simulator.expectations(work, np.ascontiguousarray(angles), self._strings)
        results = np.zeros((len(angles), len(self._sums)))
        for column, (places, coefficients) in enumerate(self._sums):
            results[:, column] = (found[:, places] * coefficients).sum(axis=1)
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


def _require_small_squares(settings: Sequence[PauliSum]) -> None:
    count = sum(min(len(terms) ** 2, 1 << support_of(terms).bit_count()) for terms in settings)
    if count > _MAX_SQUARED_TERMS:
        raise QassayError(
            "training_too_long",
            f"The shot noise of this observable takes up to {count:,} products of its terms, and "
            f"the limit is {_MAX_SQUARED_TERMS:,}. Use fewer terms or qubits.",
        )

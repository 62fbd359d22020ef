"""Evaluates a cost and its gradient, on one statevector or on one for each term's light cone."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from qassay_engine.angle_checks import check_gradients
from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost, ReducedCost, reduce_cost
from qassay_engine.errors import QassayError
from qassay_engine.lowering import PreparedState, Rotation
from qassay_engine.pauli import PauliSum
from qassay_engine.reduction import LightCones
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import Batches, predicted_seconds
from qassay_engine.statevector.limits import USUAL_QUBITS, holds, qubit_limit
from qassay_engine.statevector.simulator import AnyWorkspace, Simulator
from qassay_engine.statevector.terms import applied_term_count

# Python time to trace one rotation into a light cone, and a bound for one outside it.
_SECONDS_PER_KEPT = 1e-5
_SECONDS_PER_PASSED = 2e-7
_SECONDS_PER_CONE = 2e-3
# Splits are compared at this many points, and a term may join one of the latest few cones.
_NOMINAL_POINTS = 200
_RECENT_CONES = 8
_LAPTOP = Resources()


def gradient_seconds(part: ReducedCost) -> float:
    """Returns the predicted time of one gradient on one statevector."""
    return predicted_seconds(part.reduced, applied_term_count(part.observable))


def split_seconds(cost: Cost) -> float:
    """Returns the least time that finding every term's light cone is predicted to take."""
    return len(cost.pulled_back) * _cone_seconds(cost)


class CostPlan:
    """The statevectors that a cost is evaluated on.

    Args:
        resources: Their memory limits the width.
        most_seconds: The most that a gradient may take on a CPU, past the usual width.

    Attributes:
        parts: The terms on each statevector. By default this is the cheapest split, which does
            not depend on the number of points.
        obstacle: A clause that says why it cannot run, or None if it can.
    """

    def __init__(
        self,
        cost: Cost,
        parts: list[ReducedCost] | None = None,
        *,
        resources: Resources = _LAPTOP,
        most_seconds: float = math.inf,
    ) -> None:
        def obstacle(*some: ReducedCost) -> str | None:
            width = max(part.reduced.qubit_count for part in some)
            seconds = sum(map(gradient_seconds, some))
            needs = f"the observable depends on at least {width} qubits at once"
            if not holds(resources, width):
                limit = qubit_limit(resources, width)
                return f"{needs}, past the {limit} that a statevector can have in the free memory"
            if width > USUAL_QUBITS and not resources.gpu and seconds > most_seconds:
                return f"{needs}, where statevectors take about {seconds:,.0f} s for a gradient"
            return None

        self.cost = cost
        self.parts = parts or _split(cost, obstacle) or [cost.whole]
        self.obstacle = obstacle(*self.parts)

    @property
    def width(self) -> int:
        """The most qubits in any one statevector."""
        return max(part.reduced.qubit_count for part in self.parts)

    @property
    def index_bits(self) -> int:
        """The most bits in the index of a state's amplitude."""
        return self.width

    @property
    def seconds(self) -> float:
        """The predicted time of one gradient."""
        return sum(map(gradient_seconds, self.parts))

    def too_wide_error(self) -> QassayError:
        return QassayError(
            "too_many_qubits",
            f"No statevector will do: {self.obstacle}. Use fewer qubits or layers, or a more local "
            "observable.",
        )

    def batches(self, shared_bytes: int, resources: Resources) -> Batches:
        """Plans the threads and memory for `values` and `gradients`, as `Batches` describes.

        Raises:
            QassayError: `too_many_qubits` or `out_of_memory`.
        """
        if self.obstacle:
            raise self.too_wide_error()
        variable_count = self.cost.lowered.circuit.expressions.variable_count
        circuits = [part.reduced for part in self.parts]
        batches = Batches(circuits, variable_count, shared_bytes, resources)
        self._simulators  # noqa: B018 - built once here, not by every thread
        return batches

    @property
    def constant(self) -> float:
        """The part of the cost that no parameter moves. `values` and `gradients` leave it out."""
        return sum(part.constant for part in self.parts)

    def values(self, work: AnyWorkspace, points: Floats) -> Floats:
        """Returns the cost at each of points[point, parameter]."""
        values = self.cost.lowered.circuit.expressions.evaluate(points)
        return np.asarray(np.sum([s.costs(work, values) for s in self._simulators], axis=0))

    def gradients(self, work: AnyWorkspace, points: Floats) -> tuple[Floats, Floats]:
        """Returns costs[point] and derivatives[point, parameter]. Only the weights' are right.

        Raises:
            QassayError: `invalid_angle` if an angle or its derivative is undefined at a point.
        """
        circuit = self.cost.lowered.circuit
        values = circuit.expressions.evaluate(points)
        derivatives = np.zeros(values.shape)
        costs = [s.costs_adding_derivatives(work, values, derivatives) for s in self._simulators]
        gradients = circuit.expressions.pull_back(values, derivatives, circuit.weight_count)
        return np.sum(costs, axis=0), check_gradients(gradients, circuit)

    @cached_property
    def _simulators(self) -> list[Simulator]:
        circuit = self.cost.lowered.circuit
        return [Simulator(circuit, part.reduced, part.observable) for part in self.parts]


def _cone_seconds(cost: Cost) -> float:
    return _SECONDS_PER_PASSED * len(cost.lowered.rotations) + _SECONDS_PER_CONE


def _split(cost: Cost, obstacle: Callable[[ReducedCost], str | None]) -> list[ReducedCost] | None:
    """Returns a part for each distinct cone, unless the whole is sure to be cheaper."""
    seconds_left = (
        np.inf if obstacle(cost.whole) else _NOMINAL_POINTS * gradient_seconds(cost.whole)
    )
    cones: list[tuple[set[int], list[PreparedState], list[Rotation], PauliSum]] = []
    light_cones = None
    for pauli, coefficient in cost.pulled_back.items():
        seconds_left -= _cone_seconds(cost)
        if seconds_left < 0.1:
            return None
        light_cones = light_cones or LightCones(cost.lowered)
        prepared, rotations = light_cones.trace([pauli])
        seconds_left -= _SECONDS_PER_KEPT * len(rotations)
        members = {id(step) for step in (*prepared, *rotations)}
        for known, _, _, terms in cones[-_RECENT_CONES:]:
            if members <= known:
                terms[pauli] = coefficient
                break
        else:
            part = reduce_cost(prepared, rotations, {pauli: coefficient})
            if obstacle(part):
                return [part]  # Enough to refuse the job, and to say why.
            seconds_left -= _NOMINAL_POINTS * gradient_seconds(part)
            cones.append((members, prepared, rotations, {pauli: coefficient}))
    return [reduce_cost(*cone[1:]) for cone in cones] if seconds_left > 0 else None

"""The cost ⟨0|U†OU|0⟩ and its gradient, on one statevector or on each term's light cone."""

from collections import defaultdict
from functools import cached_property
from math import fsum
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.errors import QassayError
from qassay_engine.lowering import LoweredCircuit, PreparedState, Rotation
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits
from qassay_engine.reduction import LightCones, ReducedCircuit, light_cone
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import Batches, predicted_seconds
from qassay_engine.statevector.simulator import MAX_QUBITS, Simulator, Work

# Python time to trace one rotation into a light cone, and a bound for one outside it.
_SECONDS_PER_KEPT = 1e-5
_SECONDS_PER_PASSED = 2e-7
_SECONDS_PER_CONE = 2e-3
_NOMINAL_POINTS = 200
_RECENT_CONES = 8


class Part(NamedTuple):
    """Some of the observable's terms, and the reduced circuit that they depend on."""

    reduced: ReducedCircuit
    observable: PauliSum
    constant: float

    @property
    def seconds(self) -> float:
        """The predicted cost of one gradient."""
        return predicted_seconds(self.reduced, len(self.observable))


class Cost:
    """A lowered circuit with an observable.

    Attributes:
        lowered: The circuit.
        observable: As given, so measured after all gates.
        cone: The rotations that can affect the cost, in time order.
        whole: All terms on that one cone.
    """

    def __init__(self, lowered: LoweredCircuit, observable: PauliSum) -> None:
        self.lowered = lowered
        self.observable = observable
        self._pulled_back = lowered.pull_back(observable)
        prepared, self.cone = light_cone(lowered, self._pulled_back)
        self.whole = _make_part(prepared, self.cone, self._pulled_back)

    @cached_property
    def distinct_terms(self) -> PauliSum:
        """The given terms that can vary, with one string for each set that always reads alike."""
        return {members[0][0]: members[0][1] * total for members, total in self._alike_terms}

    @cached_property
    def scale(self) -> float:
        """The squared size of the observable as one qubit sees it: the yardstick for variances.

        It is the largest, over qubits, of the summed sizes of the terms on that qubit. It does
        not grow as a local Hamiltonian widens, nor shrink as a projector does.
        """
        sizes: defaultdict[int, float] = defaultdict(float)
        # Terms that read alike stay on their own qubits, so that an ansatz's symmetry does not
        # change the scale. They shrink only as far as they cancel.
        for members, total in self._alike_terms:
            left = abs(total) / fsum(abs(coefficient) for *_, coefficient in members)
            for pauli, _, coefficient in members:
                for qubit in bits(pauli.support):
                    sizes[qubit] += left * abs(coefficient)
        return max(sizes.values(), default=0.0) ** 2

    @cached_property
    def parts(self) -> list[Part]:
        """The cheapest split of the observable. It is the same for any number of points."""
        return self._split() or [self.whole]

    @property
    def width(self) -> int:
        """The most qubits in any one statevector."""
        return max(part.reduced.qubit_count for part in self.parts)

    @property
    def seconds(self) -> float:
        """The predicted cost of one gradient."""
        return sum(part.seconds for part in self.parts)

    def batches(self, shared_bytes: int, resources: Resources) -> Batches:
        """Plans the threads and memory for `values` and `gradients`.

        Raises:
            QassayError: `too_many_qubits` or `out_of_memory`.
        """
        if self.width > MAX_QUBITS:
            raise QassayError(
                "too_many_qubits",
                f"The observable depends on {self.width} qubits at once, and a statevector holds "
                f"at most {MAX_QUBITS}. Use fewer qubits or layers, or a more local observable.",
            )
        variable_count = self.lowered.circuit.expressions.variable_count
        circuits = [part.reduced for part in self.parts]
        batches = Batches(circuits, variable_count, shared_bytes, resources)
        self._simulators  # noqa: B018 - built once here, not by every thread
        return batches

    @property
    def constant(self) -> float:
        """The part of the cost that no parameter moves. `values` and `gradients` leave it out."""
        return sum(part.constant for part in self.parts)

    def values(self, work: Work, points: Floats) -> Floats:
        """Returns the cost at each of points[point, parameter]."""
        values = self.lowered.circuit.expressions.evaluate(points)
        return np.asarray(np.sum([s.costs(work, values) for s in self._simulators], axis=0))

    def gradients(self, work: Work, points: Floats) -> tuple[Floats, Floats]:
        """Returns costs[point] and derivatives[point, parameter].

        Raises:
            QassayError: `invalid_angle` if an angle or its derivative is undefined at a point.
        """
        circuit = self.lowered.circuit
        values = circuit.expressions.evaluate(points)
        derivatives = np.zeros(values.shape)
        costs = [s.costs_adding_derivatives(work, values, derivatives) for s in self._simulators]
        gradients = circuit.expressions.pull_back(values, derivatives)
        # Statistics take fourth powers of these.
        if not (usable := (np.abs(gradients[:, : circuit.weight_count]) < 1e70).all(axis=0)).all():
            raise QassayError(
                "invalid_angle",
                f"The derivative by {circuit.parameters[usable.argmin()]} is undefined or huge at "
                "some of the random parameter values. Rewrite the angles that use it.",
            )
        return np.sum(costs, axis=0), gradients

    @cached_property
    def _simulators(self) -> list[Simulator]:
        circuit = self.lowered.circuit
        return [Simulator(circuit, part.reduced, part.observable) for part in self.parts]

    @cached_property
    def _light_cones(self) -> LightCones:
        return LightCones(self.lowered)

    @cached_property
    def _alike_terms(self) -> list[tuple[list[tuple[Pauli, float, float]], float]]:
        """Each set of (term, sign, coefficient) that varies and reads alike, with its total."""
        classes: defaultdict[Pauli, list[tuple[Pauli, float, float]]] = defaultdict(list)
        for pauli, coefficient in self.observable.items():
            first_sign, pulled_back = self.lowered.clifford.pull_back(pauli)
            second_sign, image = self.whole.reduced.restrict(pulled_back)
            classes[image].append((pauli, first_sign * second_sign, coefficient))
        classes.pop(IDENTITY, None)
        return [
            (members, total)
            for members in classes.values()
            if (total := fsum(sign * coefficient for _, sign, coefficient in members))
        ]

    def _split(self) -> list[Part] | None:
        """Returns a part for each distinct cone, unless the whole is sure to be cheaper."""
        possible = self.whole.reduced.qubit_count <= MAX_QUBITS
        allowance = _NOMINAL_POINTS * self.whole.seconds if possible else np.inf
        cones: list[tuple[set[int], list[PreparedState], list[Rotation], PauliSum]] = []
        for pauli, coefficient in self._pulled_back.items():
            allowance -= _SECONDS_PER_PASSED * len(self.lowered.rotations) + _SECONDS_PER_CONE
            if allowance < 0.1:
                return None
            prepared, rotations = self._light_cones.trace([pauli])
            allowance -= _SECONDS_PER_KEPT * len(rotations)
            members = {id(step) for step in (*prepared, *rotations)}
            for known, _, _, terms in cones[-_RECENT_CONES:]:
                if members <= known:
                    terms[pauli] = coefficient
                    break
            else:
                part = _make_part(prepared, rotations, {pauli: coefficient})
                if part.reduced.qubit_count > MAX_QUBITS:
                    return [part]  # Enough to refuse the job, and to say why.
                allowance -= _NOMINAL_POINTS * part.seconds
                cones.append((members, prepared, rotations, {pauli: coefficient}))
        return [_make_part(*cone[1:]) for cone in cones] if allowance > 0 else None


def _make_part(prepared: list[PreparedState], rotations: list[Rotation], terms: PauliSum) -> Part:
    reduced = ReducedCircuit(prepared, rotations)
    observable = reduced.restrict_sum(terms)
    return Part(reduced, observable, observable.pop(IDENTITY, 0.0))

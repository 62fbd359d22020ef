"""The cost ⟨0|U†OU|0⟩ of a circuit U and an observable O: the problem that engines are given.

A noisy cost has a type of its own, since the cones and merged terms of `Cost` are wrong for it.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from math import fsum
from typing import NamedTuple

from qassay_engine.circuit import CHANNEL, Circuit, Gate
from qassay_engine.lowering import LoweredCircuit, PreparedState, Rotation, lower, require_gates
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits
from qassay_engine.reduction import ReducedCircuit, light_cone


class ReducedCost(NamedTuple):
    """Some of the observable's terms, and the reduced circuit that they depend on."""

    reduced: ReducedCircuit
    observable: PauliSum
    constant: float


class Cost:
    """A lowered circuit with an observable.

    Attributes:
        observable: As given, so measured after all gates.
        pulled_back: The same observable, measured before the circuit's final Clifford.
        cone: The rotations that can affect the cost, in time order.
        whole: All terms on that one cone.

    Raises:
        QassayError: `unsupported_gate` if the circuit holds a channel.
    """

    def __init__(self, lowered: LoweredCircuit, observable: PauliSum) -> None:
        require_gates(lowered.circuit)
        self.circuit = lowered.circuit
        self.lowered = lowered
        self.observable = observable
        self.pulled_back = lowered.pull_back(observable)
        prepared, self.cone = light_cone(lowered, self.pulled_back)
        self.whole = reduce_cost(prepared, self.cone, self.pulled_back)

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
        sizes = []
        # Terms that read alike stay on their own qubits, so that an ansatz's symmetry does not
        # change the scale. They shrink only as far as they cancel.
        for members, total in self._alike_terms:
            left = abs(total) / fsum(abs(coefficient) for *_, coefficient in members)
            sizes += [(pauli, left * coefficient) for pauli, _, coefficient in members]
        return _scale_of(sizes)

    @property
    def size(self) -> float:
        """The most that the cost can differ from its constant part."""
        return sum(map(abs, self.whole.observable.values()))

    @cached_property
    def terms_by_image(self) -> dict[Pauli, list[tuple[Pauli, float, float]]]:
        """Each (term, sign, coefficient), under the reduced string that it reads as times sign."""
        classes: defaultdict[Pauli, list[tuple[Pauli, float, float]]] = defaultdict(list)
        for pauli, coefficient in self.observable.items():
            first_sign, pulled_back = self.lowered.clifford.pull_back(pauli)
            second_sign, image = self.whole.reduced.restrict(pulled_back)
            classes[image].append((pauli, first_sign * second_sign, coefficient))
        return dict(classes)

    @cached_property
    def _alike_terms(self) -> list[tuple[list[tuple[Pauli, float, float]], float]]:
        """Each set of (term, sign, coefficient) that varies and reads alike, with its total."""
        return [
            (members, total)
            for image, members in self.terms_by_image.items()
            if image != IDENTITY
            and (total := fsum(sign * coefficient for _, sign, coefficient in members))
        ]


class NoisyCost:
    """A circuit that may hold channels, with an observable.

    Args:
        lowered: `lower(circuit, [CHANNEL])`, if the caller has that already.

    Attributes:
        with_channels: The lowered gates. Its `circuit` still holds the channels, which its
            rotations leave out, so only code that honours them may use it.
    """

    def __init__(
        self, circuit: Circuit, observable: PauliSum, *, lowered: LoweredCircuit | None = None
    ) -> None:
        require_gates(circuit, [CHANNEL])
        self.circuit, self.observable = circuit, observable
        self.with_channels = lowered or lower(circuit, [CHANNEL])

    def without_channels(self, observable: PauliSum | None = None) -> Cost:
        """Returns the cost of the gates alone, with this observable or another.

        Every channel becomes the identity, even one that stands for a reset or a measurement.
        """
        gates = tuple(
            Gate("id", gate.qubits[:1]) if gate.name == CHANNEL else gate
            for gate in self.circuit.gates
        )
        lowered = replace(self.with_channels, circuit=replace(self.circuit, gates=gates))
        return Cost(lowered, self.observable if observable is None else observable)

    @cached_property
    def scale(self) -> float:
        """As `Cost.scale`. Every term counts in full, since noise can make any of them vary."""
        return _scale_of(self.observable.items())

    @property
    def size(self) -> float:
        """The most that the cost can differ from the observable's constant term."""
        return sum(abs(c) for pauli, c in self.observable.items() if pauli != IDENTITY)


AnyCost = Cost | NoisyCost


def cost_of(lowered: LoweredCircuit, observable: PauliSum) -> AnyCost:
    """Returns a `NoisyCost` if the circuit holds a channel, and else a `Cost`."""
    if any(gate.name == CHANNEL for gate in lowered.circuit.gates):
        return NoisyCost(lowered.circuit, observable, lowered=lowered)
    return Cost(lowered, observable)


def _scale_of(terms: Iterable[tuple[Pauli, float]]) -> float:
    sizes: defaultdict[int, float] = defaultdict(float)
    for pauli, coefficient in terms:
        for qubit in bits(pauli.support):
            sizes[qubit] += abs(coefficient)
    return max(sizes.values(), default=0.0) ** 2


def reduce_cost(
    prepared: list[PreparedState], rotations: list[Rotation], terms: PauliSum
) -> ReducedCost:
    """Returns the terms on the fewest qubits, given their light cone."""
    reduced = ReducedCircuit(prepared, rotations)
    observable = reduced.restrict_sum(terms)
    return ReducedCost(reduced, observable, observable.pop(IDENTITY, 0.0))

"""The cost ⟨0|U†OU|0⟩ of a circuit U and an observable O: the problem that engines are given."""

from collections import defaultdict
from functools import cached_property
from math import fsum
from typing import NamedTuple

from qassay_engine.lowering import LoweredCircuit, PreparedState, Rotation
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
    """

    def __init__(self, lowered: LoweredCircuit, observable: PauliSum) -> None:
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


def reduce_cost(
    prepared: list[PreparedState], rotations: list[Rotation], terms: PauliSum
) -> ReducedCost:
    """Returns the terms on the fewest qubits, given their light cone."""
    reduced = ReducedCircuit(prepared, rotations)
    observable = reduced.restrict_sum(terms)
    return ReducedCost(reduced, observable, observable.pop(IDENTITY, 0.0))

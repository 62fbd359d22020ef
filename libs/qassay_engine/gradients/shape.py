"""How deep a circuit is and how far its light cones reach, as far as its cost can tell.

Neither dead weights nor idle qubits change these numbers.
"""

from collections import Counter
from typing import NamedTuple

from qassay_engine.arrays import Flags
from qassay_engine.circuit import Gate
from qassay_engine.cost import AnyCost, Cost
from qassay_engine.gradients.rates import cone_of
from qassay_engine.pauli import PauliSum
from qassay_engine.reduction import light_cone


class Shape(NamedTuple):
    """What a scaling study needs to know of a circuit's layout.

    Attributes:
        live_depth: How often gates in the light cone use a live weight, for each qubit that they
            touch.
        cone_share: The share of the interacting qubits that lie in the light cone of the middle
            term.
    """

    live_depth: float
    cone_share: float


def shape_of(cost: AnyCost, terms: PauliSum, is_live: Flags) -> Shape:
    """Returns the shape, given the terms that vary and whether each weight moves the cost."""
    return Shape(_live_depth(cost, is_live), _cone_share(cost, terms))


def _live_depth(cost: AnyCost, is_live: Flags) -> float:
    in_cone = {rotation.gate_index for rotation in cone_of(cost)}
    uses = Counter(
        qubit
        for index, gate, k in cost.circuit.parameter_uses()
        if index in in_cone and k < len(is_live) and is_live[k]
        for qubit in _qubits(gate)
    )
    return uses.total() / len(uses) if uses else 1.0


def _cone_share(cost: AnyCost, terms: PauliSum) -> float:
    gates = cost.circuit.gates
    interacting = {q for qubits in set(map(_qubits, gates)) if len(qubits) > 1 for q in qubits}
    if not interacting:
        return 0.0
    middle = sorted(terms, key=lambda pauli: pauli.support)[len(terms) // 2]
    lowered = cost.lowered if isinstance(cost, Cost) else cost.with_channels
    _, rotations = light_cone(lowered, lowered.pull_back({middle: 1.0}))
    reached = {qubit for rotation in rotations for qubit in _qubits(gates[rotation.gate_index])}
    return len(reached & interacting) / len(interacting)


def _qubits(gate: Gate) -> tuple[int, ...]:
    return (*gate.qubits, *(control for control, _ in gate.controls))

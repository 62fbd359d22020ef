"""The ways to write a circuit as Pauli rotations, and the light cones in each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from qassay_engine.angles import Angle
from qassay_engine.clifford import Clifford
from qassay_engine.cost import Cost
from qassay_engine.lowering import PreparedState, Rotation
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits
from qassay_engine.spans import PauliTable
from qassay_engine.wide.interface import TooCostlyError

_MAX_CONTROLS = 8
_MAX_PREPARED_QUBITS = 16
_MAX_CONE_LETTERS = 30_000

Letters = tuple[tuple[int, str], ...]
"""A Pauli string as (qubit, letter) pairs."""


class Cone(NamedTuple):
    """All that one term's expectation depends on. The rotations are in time order."""

    prepared: list[PreparedState]
    rotations: list[tuple[Letters, Angle]]
    term: Letters


class Form:
    """Rotations without controls, and the terms that are measured straight after them."""

    def __init__(self, cost: Cost, rotations: Iterable[Rotation], terms: PauliSum) -> None:
        self.terms = terms
        self._prepared = {q: state for state in cost.lowered.prepared for q in state.qubits}
        self._rotations: list[tuple[Pauli, Angle]] = []
        table = PauliTable()
        moved = sum(1 << q for q in self._prepared)
        for rotation in _without_controls(rotations):
            # A factor Z does nothing to a qubit that is still in |0⟩.
            moved |= rotation.axis.x
            if (axis := rotation.axis.on(moved)) != IDENTITY:
                self._rotations.append((axis, rotation.angle))
                table.append(axis)
        self._anticommuting = cache(table.anticommuting)
        self._letters = cache(_letters)
        self._traced = cache(self._trace)

    def cone(self, term: Pauli) -> Cone:
        """Returns the rotations that fail to commute with the term, or with a later one of them."""
        kept, letter_count = [], 0
        pending, letters = self._anticommuting(term), _letters(term)
        while pending:
            latest = pending.bit_length() - 1
            rotation, anticommuting = self._traced(latest)
            kept.append(rotation)
            letter_count += len(rotation[0])
            if letter_count > _MAX_CONE_LETTERS:
                raise TooCostlyError("a term's light cone holds too many gates")
            pending = (pending | anticommuting) & (1 << latest) - 1
        strings = [letters, *(string for string, _ in kept)] if self._prepared else []
        return Cone(self._states_on(strings), kept[::-1], letters)

    def _trace(self, position: int) -> tuple[tuple[Letters, Angle], int]:
        """Returns a rotation, and the mask of those that it anticommutes with."""
        axis, angle = self._rotations[position]
        return (self._letters(axis), angle), self._anticommuting(axis)

    def _states_on(self, strings: list[Letters]) -> list[PreparedState]:
        support = {qubit for string in strings for qubit, _ in string}
        reached = (state for q, state in self._prepared.items() if q in support)
        states = list({state.gate_index: state for state in reached}.values())
        if any(len(state.qubits) > _MAX_PREPARED_QUBITS for state in states):
            raise TooCostlyError(f"a prepared state has more than {_MAX_PREPARED_QUBITS} qubits")
        return states


def forms_of(cost: Cost) -> Iterator[Form]:
    """Yields the form with all Cliffords moved to the end, then one with the entangling ones kept.

    Moving them turns CX RZ CX into one rotation, but it spreads the rotations that follow a layer
    of CZ. Moving a Clifford that acts on each qubit alone only renames letters, so it always helps.
    """
    lowered = cost.lowered
    yield Form(cost, lowered.rotations, cost.pulled_back)
    if not any(map(_is_entangling_clifford, lowered.local_rotations)):
        return
    frame, rotations = Clifford(cost.circuit.qubit_count), []
    for rotation in _without_controls(lowered.local_rotations):
        if (turns := rotation.quarter_turns) is None or _is_entangling_clifford(rotation):
            sign, axis = frame.pull_back(rotation.axis)
            rotations.append(Rotation(axis, rotation.angle.times(sign), rotation.gate_index))
        else:
            frame.append(rotation.axis, turns)
    images = ((*frame.pull_back(term), weight) for term, weight in cost.observable.items())
    yield Form(cost, rotations, {term: sign * weight for sign, term, weight in images})


def ranked_qubits(cone: Cone) -> list[int]:
    """Returns a cone's qubits from its term outwards, in an order that like cones mostly share."""
    neighbours: defaultdict[int, set[int]] = defaultdict(set)
    for letters in {letters for letters, _ in cone.rotations if len(letters) > 1}:
        first = letters[0][0]
        for qubit, _ in letters[1:]:
            neighbours[first].add(qubit)
            neighbours[qubit].add(first)
    distances = {qubit: 0 for qubit, _ in cone.term}
    for qubit in (queue := list(distances)):
        for other in neighbours[qubit]:
            if other not in distances:
                distances[other] = distances[qubit] + 1
                queue.append(other)
    # A qubit's colour sums up all that lies beyond it.
    colours: dict[int, int] = {}
    for qubit in reversed(distances):
        beyond = sorted(colours[q] for q in neighbours[qubit] if distances[q] > distances[qubit])
        colours[qubit] = hash((len(neighbours[qubit]), *beyond))
    ranked = sorted((qubit for qubit, _ in cone.term), key=colours.__getitem__)
    unseen = distances.keys() - ranked
    for qubit in ranked:
        found = neighbours[qubit] & unseen
        unseen -= found
        ranked += sorted(found, key=colours.__getitem__)
    return ranked + [q for state in cone.prepared for q in state.qubits if q not in distances]


def _is_entangling_clifford(rotation: Rotation) -> bool:
    return rotation.axis.support.bit_count() > 1 and (rotation.quarter_turns or 0) % 2 == 1


def _without_controls(rotations: Iterable[Rotation]) -> Iterator[Rotation]:
    for rotation in rotations:
        if len(rotation.controls) > _MAX_CONTROLS:
            raise TooCostlyError(f"a gate has more than {_MAX_CONTROLS} controls")
        yield from rotation.without_controls() if rotation.controls else [rotation]


def _letters(pauli: Pauli) -> Letters:
    return tuple((q, "IXYZ"[pauli.letter_at(q)]) for q in bits(pauli.support))

"""Finds the light cone of some strings in a noisy circuit, letter by letter.

Between two operations, a qubit needs only the letters that the state can have there and that the
strings can see from there. With I alone it takes no room. With I and one other letter, as after a
measurement, it takes half of what it would. Nothing here assumes that an operation is unitary.
"""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from qassay_engine.cost import NoisyCost
from qassay_engine.lowering import Rotation
from qassay_engine.noise.operations import Operation, Turn, operations_of, oversized_gate
from qassay_engine.noise.transfers import ONLY_IDENTITY, Letters, Transfer
from qassay_engine.pauli import Pauli, bits


class ConeOperation(NamedTuple):
    """An `Operation`, cut down to the letters that its qubits need before and after it."""

    qubits: tuple[int, ...]
    transfer: Transfer
    turns: tuple[Turn, ...]
    inputs: Letters
    outputs: Letters


class NoisyCones:
    """An index for tracing many light cones, each without visiting the operations outside it."""

    def __init__(self, operations: list[Operation], qubit_count: int) -> None:
        self._operations = operations
        self._final_letters = [ONLY_IDENTITY] * qubit_count
        self._last = [-1] * qubit_count
        # For each operation and each of its qubits: the state's letters, and the operation before.
        self._possible: list[Letters] = []
        self._previous: list[list[int]] = []
        for index, (qubits, transfer, _) in enumerate(operations):
            possible = tuple(self._final_letters[qubit] for qubit in qubits)
            self._possible.append(possible)
            self._previous.append([self._last[qubit] for qubit in qubits])
            for qubit, letters in zip(qubits, transfer.reach(possible), strict=True):
                self._final_letters[qubit], self._last[qubit] = letters, index

    def may_be_nonzero(self, pauli: Pauli) -> bool:
        """Returns False if the final state never has one of the string's letters."""
        return all(self._final_letters[q] >> pauli.letter_at(q) & 1 for q in bits(pauli.support))

    def trace(self, strings: Iterable[Pauli]) -> list[ConeOperation]:
        """Returns what can affect some strings that `may_be_nonzero`, in time order."""
        seen: dict[int, int] = {}
        for pauli in strings:
            for qubit in bits(pauli.support):
                seen[qubit] = seen.get(qubit, ONLY_IDENTITY) | 1 << pauli.letter_at(qubit)
        due = [-self._last[qubit] for qubit in seen]
        heapq.heapify(due)
        cone, done = [], -1
        while due:
            index = -heapq.heappop(due)
            if index == done:
                continue
            done = index
            qubits, transfer, turns = self._operations[index]
            outputs = tuple(seen.get(qubit, ONLY_IDENTITY) for qubit in qubits)
            inputs, restricted = transfer.restrict(self._possible[index], outputs)
            for qubit, letters, previous in zip(qubits, inputs, self._previous[index], strict=True):
                seen[qubit] = letters
                if letters != ONLY_IDENTITY:
                    heapq.heappush(due, -previous)
            if restricted is None:
                continue
            if restricted.qubit_count < len(qubits):
                sides = zip(qubits, inputs, outputs, strict=True)
                used = [side for side in sides if side[1] | side[2] != ONLY_IDENTITY]
                qubits, inputs, outputs = zip(*used, strict=True)
            turns = turns if restricted.varies else ()
            cone.append(ConeOperation(qubits, restricted, turns, inputs, outputs))
        return cone[::-1]


def rotations_in_cone(cost: NoisyCost) -> list[Rotation]:
    """Returns the free rotations, less some that cannot affect the cost.

    If no two share a parameter it returns them all, as a derivative then says which matter.
    """
    lowered, expressions = cost.with_channels, cost.circuit.expressions
    free = [rotation for rotation in lowered.rotations if rotation.angle.variable is not None]
    uses = [k for rotation in free for k in expressions.parameters_of(rotation.angle)]
    if len(uses) == len(set(uses)) or oversized_gate(lowered):
        return free
    cones = NoisyCones(operations_of(lowered), cost.circuit.qubit_count)
    cone = cones.trace(filter(cones.may_be_nonzero, cost.observable))
    gates = {turn.gate_index for operation in cone for turn in operation.turns}
    return [rotation for rotation in free if rotation.gate_index in gates]


def bit_count(letters: int) -> int:
    """Returns how many bits of a state's index a qubit with these letters takes."""
    return (letters.bit_count() - 1).bit_length()

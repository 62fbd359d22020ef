"""Orders a cone's operations so that few qubits are in the state at once.

A qubit joins with its first operation. A string is read as soon as its qubits have had their last,
and a qubit is traced out once its strings are read. So a shallow chain of any length is narrow.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from qassay_engine.noise.cones import ConeOperation, bit_count
from qassay_engine.pauli import Pauli, bits

# Rough figures for one current core. They are constants so that the choice of engine, and so
# the numbers, never depend on the machine or its load.
_SECONDS_PER_PRODUCT = 2.5e-10
_SECONDS_PER_COEFFICIENT = 1e-9
_SECONDS_PER_STAGE = 3e-7


class Stage(NamedTuple):
    """An operation, the strings to read after it, and the qubits to trace out after that."""

    operation: ConeOperation
    strings: list[Pauli]
    traced: list[int]


class Schedule(NamedTuple):
    """Stages in order. A state has up to 2^peak_bits entries, and a gradient takes `seconds`."""

    stages: list[Stage]
    peak_bits: int
    seconds: float


def schedule(operations: list[ConeOperation], strings: Iterable[Pauli]) -> Schedule:
    """Returns a schedule for a cone, and for the strings that it was traced from."""
    ordered = [operations[index] for index in _growing_late(operations)]
    last = {q: position for position, each in enumerate(ordered) for q in each.qubits}
    stages = [Stage(operation, [], []) for operation in ordered]
    needed_until: dict[int, int] = {}
    for pauli in strings:
        qubits = list(bits(pauli.support))
        position = max(last[qubit] for qubit in qubits)
        stages[position].strings.append(pauli)
        for qubit in qubits:
            needed_until[qubit] = max(needed_until.get(qubit, 0), position)
    for qubit, position in needed_until.items():
        stages[position].traced.append(qubit)

    held: dict[int, int] = {}
    size = peak = 0
    seconds = _SECONDS_PER_STAGE * len(stages)
    for operation, _, traced in stages:
        idle = size - sum(map(bit_count, operation.inputs))
        held.update(zip(operation.qubits, map(bit_count, operation.outputs), strict=True))
        size = idle + sum(map(bit_count, operation.outputs))
        peak = max(peak, size)
        seconds += _SECONDS_PER_PRODUCT * len(operation.transfer) * 2.0 ** min(idle, 400)
        seconds += _SECONDS_PER_COEFFICIENT * 2.0 ** min(size, 400)
        size -= sum(held[qubit] for qubit in traced)
    return Schedule(stages, peak, seconds)


def _growing_late(operations: list[ConeOperation]) -> Iterator[int]:
    """Yields the operations as they are wanted, but one that grows the state only if all do."""
    before: list[list[int]] = []
    after = defaultdict(list)
    last: dict[int, int] = {}
    for index, operation in enumerate(operations):
        before.append(sorted({last[qubit] for qubit in operation.qubits if qubit in last}))
        for earlier in before[index]:
            after[earlier].append(index)
        last.update(dict.fromkeys(operation.qubits, index))
    ranks = _ranks(operations, before, sorted(set(last.values())))

    def priority(index: int) -> tuple[bool, int, int]:
        _, _, _, inputs, outputs = operations[index]
        return sum(map(bit_count, outputs)) > sum(map(bit_count, inputs)), ranks[index], index

    waiting = Counter(dict(enumerate(map(len, before))))
    ready = [priority(index) for index, count in waiting.items() if not count]
    heapq.heapify(ready)
    while ready:
        *_, index = heapq.heappop(ready)
        yield index
        for later in after[index]:
            waiting[later] -= 1
            if not waiting[later]:
                heapq.heappush(ready, priority(later))


def _ranks(
    operations: list[ConeOperation], before: list[list[int]], ends: list[int]
) -> dict[int, int]:
    """Numbers the operations so as to finish next the qubit that brings in the fewest others."""
    sources: list[int] = []  # For each operation, the mask of the qubits that lead to it.
    depths: list[int] = []
    for operation, earlier in zip(operations, before, strict=True):
        mask = sum(1 << qubit for qubit in operation.qubits)
        for index in earlier:
            mask |= sources[index]
        sources.append(mask)
        depths.append(1 + max((depths[index] for index in earlier), default=0))
    ranks: dict[int, int] = {}
    unstarted = -1
    while ends:
        *_, end = min(((sources[k] & unstarted).bit_count(), depths[k], k) for k in ends)
        unstarted &= ~sources[end]
        pending = [end]
        while pending:
            # The longest branch goes first, so that a qubit joins just before it is needed.
            if missing := [index for index in before[pending[-1]] if index not in ranks]:
                pending.append(max(missing, key=depths.__getitem__))
            else:
                ranks[pending.pop()] = len(ranks)
        ends = [index for index in ends if index not in ranks]
    return ranks

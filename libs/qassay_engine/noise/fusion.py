"""Multiplies neighbouring operations together, where that saves a sweep over the state."""

from functools import lru_cache

from qassay_engine.noise.cones import ConeOperation
from qassay_engine.noise.transfers import Transfer

_MAX_QUBITS = 3
# A sweep costs about as much as this many more entries in each row of a matrix.
_ENTRIES_PER_SWEEP = 2


def fuse(operations: list[ConeOperation]) -> list[ConeOperation]:
    """Returns fewer operations with the same effect. None acts on more qubits than before."""
    fused: list[ConeOperation | None] = []
    last: dict[int, int] = {}
    for operation in operations:
        before = [last.get(qubit) for qubit in operation.qubits]
        if before[0] is not None and len(set(before)) == 1:
            earlier = fused[before[0]]
            if earlier and (both := _joined(earlier, operation)):
                fused[before[0]] = both
                continue
        # The last qubit goes first: in a chain of gates, that is the one that has just joined.
        for index in reversed(before):
            earlier = None if index is None else fused[index]
            if (
                earlier
                and all(last[q] == index and q in operation.qubits for q in earlier.qubits)
                and (both := _joined(earlier, operation))
            ):
                assert index is not None
                operation, fused[index] = both, None
        last.update(dict.fromkeys(operation.qubits, len(fused)))
        fused.append(operation)
    return [operation for operation in fused if operation]


def _joined(first: ConeOperation, second: ConeOperation) -> ConeOperation | None:
    """Returns the product of two operations, one of which has all the other's qubits."""
    qubits = max(first.qubits, second.qubits, key=len)
    if len(qubits) > _MAX_QUBITS or (first.turns and second.turns):
        return None
    first_places, second_places = (tuple(map(qubits.index, o.qubits)) for o in (first, second))
    transfer = _product(first.transfer, first_places, second.transfer, second_places)
    if transfer is None:
        return None
    inputs, outputs = [0] * len(qubits), [0] * len(qubits)
    for place, letters in zip(
        second_places + first_places, second.inputs + first.inputs, strict=True
    ):
        inputs[place] = letters
    for place, letters in zip(
        first_places + second_places, first.outputs + second.outputs, strict=True
    ):
        outputs[place] = letters
    turns = first.turns or second.turns
    return ConeOperation(qubits, transfer, turns, tuple(inputs), tuple(outputs))


@lru_cache(maxsize=4096)
def _product(
    first: Transfer, first_places: tuple[int, ...], second: Transfer, second_places: tuple[int, ...]
) -> Transfer | None:
    """Returns the product of two matrices, unless applying them in turn is cheaper."""
    count = max(first.qubit_count, second.qubit_count)
    right, right_slots = first.dense(first_places, count)
    left, left_slots = second.dense(second_places, count)
    product = Transfer.from_dense(left @ right, max(left_slots, right_slots, key=len))
    apart = sum(len(each) * 4 ** (count - each.qubit_count) for each in (first, second))
    return product if len(product) <= apart + _ENTRIES_PER_SWEEP * 4**count else None

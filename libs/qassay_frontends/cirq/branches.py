"""Reads Cirq's classical controls as conditions on a circuit's classical bits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import cirq

from qassay.v1.circuit_pb2 import Condition
from qassay_frontends.refusals import MAX_DEPTH, refuse, too_deep, too_large
from qassay_wire.conditions import patterns_of
from qassay_wire.limits import MAX_GATES


def has_controls(operations: Iterable[Any], depth: int = 0) -> bool:
    """Returns whether any operation, at any depth, depends on a measurement."""
    inner = (operation.untagged for operation in operations)
    return any(
        operation.classical_controls
        or (
            isinstance(operation, cirq.CircuitOperation)
            and depth < MAX_DEPTH
            and cirq.measurement_keys_touched(operation)
            and has_controls(operation.circuit.all_operations(), depth + 1)
        )
        for operation in inner
    )


def unrolled(operation: Any, depth: int = 0) -> Iterator[Any]:
    """Yields an operation's parts, so that no measurement or control stays inside a block."""
    if depth > MAX_DEPTH:
        raise too_deep()
    plain = operation.untagged.without_classical_controls().untagged
    parts = None
    if isinstance(plain.gate, cirq.PauliMeasurementGate):
        parts = cirq.decompose_once(plain)
    elif _is_counted_block(plain) and cirq.measurement_keys_touched(plain):
        if abs(plain.repetitions) * len(plain.circuit) > MAX_GATES:
            raise too_large()
        parts = plain.mapped_circuit().all_operations()
    if parts is None:
        yield operation
        return
    for part in parts:
        yield from unrolled(part.with_classical_controls(*operation.classical_controls), depth + 1)


def _is_counted_block(operation: Any) -> bool:
    is_block = isinstance(operation, cirq.CircuitOperation)
    return is_block and operation.repeat_until is None and isinstance(operation.repetitions, int)


class MeasurementKeys:
    """Remembers which classical bits each measurement of each key went into."""

    def __init__(self) -> None:
        self._records: defaultdict[Any, list[list[tuple[int, bool]]]] = defaultdict(list)

    def note(self, operation: Any, clbits: Sequence[int]) -> None:
        if isinstance(gate := operation.gate, cirq.MeasurementGate):
            self._records[gate.mkey].append(list(zip(clbits, gate.full_invert_mask(), strict=True)))

    def condition(self, controls: Iterable[Any]) -> Condition:
        """Returns the condition that all of an operation's classical controls hold.

        Raises:
            QassayError: `unsupported_gate` if one reads a key that no earlier measurement has.
        """
        read = [(key, getattr(one, "index", -1)) for one in controls for key in one.keys]
        for key, index in read:
            if not -len(self._records[key]) <= index < len(self._records[key]):
                raise refuse(
                    f"A gate is controlled by the key '{key!s:.80}', which no earlier "
                    "cirq.measure has. Measure it first."
                )
        clbits = sorted({clbit for key, index in read for clbit, _ in self._records[key][index]})

        def holds(bits: Mapping[int, bool]) -> bool:
            records = {
                key: [
                    tuple(int(bits.get(c, 0) ^ flip) for c, flip in r) for r in self._records[key]
                ]
                for key, _ in read
            }
            qubits = {
                key: [tuple(cirq.LineQubit.range(len(record))) for record in found]
                for key, found in records.items()
            }
            data = cirq.ClassicalDataDictionaryStore(_records=records, _measured_qubits=qubits)
            return all(control.resolve(data) for control in controls)

        return Condition(clbits=clbits, patterns=patterns_of(holds, clbits))

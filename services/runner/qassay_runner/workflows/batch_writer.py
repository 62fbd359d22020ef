"""Writes a workflow's circuits as `CircuitBatch` messages, for the driver to run.

Circuits that differ only in their numbers have one shape, which is written once.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Clbit, QuantumCircuit

from qassay.v1 import circuit_pb2 as pb

# A batch ends once it has this many operations, so that the reader can start on it.
_BATCH_OPERATIONS = 1000
_DIRECTIVES = {
    "measure": pb.DIRECTIVE_MEASURE,
    "reset": pb.DIRECTIVE_RESET,
    "barrier": pb.DIRECTIVE_BARRIER,
    "delay": pb.DIRECTIVE_DELAY,
}

_Registers = tuple[tuple[str, tuple[int, ...]], ...]


class _ShapeKey(NamedTuple):
    """A circuit without its numbers, in a form that is quick to make and to hash.

    Attributes:
        steps: A standard gate's name and qubits. Any other step adds its classical bits, the
            keys of its bodies, and a delay's length or an `if_else`'s condition.
    """

    qubit_count: int
    clbit_count: int
    quantum_registers: _Registers
    classical_registers: _Registers
    steps: tuple[tuple[Any, ...], ...]


def write_batches(circuits: Iterable[QuantumCircuit]) -> Iterator[bytes]:
    """Yields serialized batches that hold the circuits in order, but not their names or metadata.

    Args:
        circuits: In the SDK's portable form.
    """
    shapes: dict[_ShapeKey, int] = {}
    batch, size = pb.CircuitBatch(), 0
    for circuit in circuits:
        numbers: list[float] = []
        key = _shape_key(circuit, numbers)
        batch.circuits.add(shape=shapes.setdefault(key, len(shapes)), numbers=numbers)
        size += len(key.steps) + len(numbers)
        if size >= _BATCH_OPERATIONS:
            yield _joined(shapes, batch)
            shapes, batch, size = {}, pb.CircuitBatch(), 0
    if shapes:
        yield _joined(shapes, batch)


def _joined(shapes: Iterable[_ShapeKey], batch: pb.CircuitBatch) -> bytes:
    # Serialized messages, end to end, read as one whose lists are joined.
    return b"".join([*map(_batch_of_shape, shapes), batch.SerializeToString()])


def _shape_key(circuit: QuantumCircuit, numbers: list[float]) -> _ShapeKey:
    qubits, clbits = circuit.qubits, circuit.clbits
    qubit = {bit: index for index, bit in enumerate(qubits)}.__getitem__
    clbit = {bit: index for index, bit in enumerate(clbits)}.__getitem__
    numbers.append(float(circuit.global_phase))
    steps: list[tuple[Any, ...]] = []
    for item in circuit._data:
        name, wires = item.name, tuple(map(qubit, item.qubits))
        if item.is_standard_gate():
            numbers += item.params
            steps.append((name, wires))
            continue
        bodies: Iterable[QuantumCircuit] = ()
        detail: tuple[Any, ...] = ()
        if name == "unitary":
            matrix = np.ascontiguousarray(item.operation.params[0], complex)
            numbers += matrix.view(float).ravel().tolist()
        elif name == "delay":
            detail = (float(item.operation.duration), item.operation.unit)
        elif name == "if_else":
            read, value = item.operation.condition
            is_bit = isinstance(read, Clbit)
            detail = (is_bit, clbit(read) if is_bit else circuit.cregs.index(read), int(value))
            bodies = item.operation.blocks
        elif name not in _DIRECTIVES:
            bodies = [item.operation.definition]
        inner = tuple(_shape_key(body, numbers) for body in bodies) if bodies else ()
        steps.append((name, wires, tuple(map(clbit, item.clbits)), inner, detail))
    return _ShapeKey(
        len(qubits),
        len(clbits),
        tuple((register.name, tuple(map(qubit, register))) for register in circuit.qregs),
        tuple((register.name, tuple(map(clbit, register))) for register in circuit.cregs),
        tuple(steps),
    )


@functools.lru_cache(maxsize=256)
def _batch_of_shape(key: _ShapeKey) -> bytes:
    batch = pb.CircuitBatch()
    shape = batch.shapes.add(quantum_registers=_registers(key.quantum_registers))
    defined: dict[tuple[str, _ShapeKey], int] = {}

    def define(name: str, body: _ShapeKey) -> int:
        if (name, body) not in defined:
            definition = pb.Definition(name=name)
            fill(definition, body)
            defined[name, body] = len(shape.definitions)
            shape.definitions.append(definition)
        return defined[name, body]

    def fill(message: pb.Circuit | pb.Definition, body: _ShapeKey) -> None:
        message.qubit_count, message.clbit_count = body.qubit_count, body.clbit_count
        message.classical_registers.extend(_registers(body.classical_registers))
        for name, qubits, *rest in body.steps:
            fields = describe(name, *rest) if rest else {"gate": name}
            message.instructions.add(qubits=qubits, **fields)

    def describe(name: str, clbits: Any, bodies: Any, detail: Any) -> dict[str, Any]:
        fields: dict[str, Any] = {"clbits": clbits}
        if name == "delay":
            fields["duration"] = pb.Duration(amount=detail[0], unit=detail[1])
        if name in _DIRECTIVES:
            fields["directive"] = _DIRECTIVES[name]
        elif name == "unitary":
            fields["matrix"] = pb.ComplexArray()
        elif name == "if_else":
            is_bit, index, value = detail
            fields["if_else"] = {
                "clbit" if is_bit else "register_index": index,
                "value": value.to_bytes(value.bit_length() // 8 + 1, "little"),
                "branches": [define("", body) for body in bodies],
            }
        else:
            fields["definition"] = define(name, bodies[0])
        return fields

    fill(shape, key)
    return batch.SerializeToString()


def _registers(registers: _Registers) -> list[pb.Register]:
    return [pb.Register(name=name, bits=bits) for name, bits in registers]

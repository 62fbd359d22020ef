"""Reads a sandbox's untrusted `CircuitBatch` into circuits.

Circuits that differ only in their numbers have one shape, which is checked once.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from qiskit import QiskitError
from qiskit.circuit import (
    Barrier,
    CircuitInstruction,
    ClassicalRegister,
    Clbit,
    Delay,
    IfElseOp,
    Instruction,
    Measure,
    QuantumCircuit,
    QuantumRegister,
    Qubit,
    Reset,
)
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping

from qassay.v1 import circuit_pb2 as pb
from qsolve.host.circuits import (
    BLOCK_SUFFIX,
    MAX_NESTING,
    MAX_OPERATIONS,
    STANDARD_GATES,
    Shape,
    SplitCircuit,
    as_block,
    split,
)

# Far beyond any target's, whose own limit the executor then names.
_MAX_BITS = 1 << 16
_MAX_MATRIX_QUBITS = 12
_GATES = {name: get_standard_gate_name_mapping()[name] for name in STANDARD_GATES}
_FLAT_DIRECTIVES = (pb.DIRECTIVE_MEASURE, pb.DIRECTIVE_BARRIER)

_Body = pb.Circuit | pb.Definition
_Maker = Callable[[list[float]], CircuitInstruction]


class MalformedBatchError(Exception):
    """A batch is not one that `write_batches` could have made."""


class _ShapePlan(NamedTuple):
    """How to build one shape, or one of its blocks, from its numbers.

    Attributes:
        empty: A circuit with only the bits and registers.
        fixed: The instructions, with None for each that has numbers.
        slots: For each of those, its position, the place of its numbers, and its maker.
        number_count: How many numbers there are, the global phase first.
        size: The operations that it expands to.
        flat: The executor's form of a whole shape, if its circuits can be `SplitCircuit`.
    """

    empty: QuantumCircuit
    fixed: list[CircuitInstruction | None]
    slots: list[tuple[int, slice, _Maker]]
    number_count: int
    size: int
    flat: Shape | None = None

    def build(self, numbers: list[float]) -> QuantumCircuit:
        instructions = self.fixed.copy()
        for position, place, make in self.slots:
            instructions[position] = make(numbers[place])
        circuit = self.empty.copy_empty_like()
        circuit.global_phase = numbers[0]
        circuit._data.extend(instructions)
        return circuit


def read_batch(data: bytes) -> list[QuantumCircuit | SplitCircuit]:
    """Returns the circuits of a serialized batch. The executor checks their angles and matrices.

    The plainest kind stays a `SplitCircuit`, since the meter would only take it apart again.

    Raises:
        MalformedBatchError: Saying what is wrong with it.
    """
    try:
        batch = pb.CircuitBatch.FromString(data)
        plans = [_plan(shape.SerializeToString()) for shape in batch.shapes]
        circuits: list[QuantumCircuit | SplitCircuit] = []
        for circuit in batch.circuits:
            (plan,), numbers = _pick(plans, [circuit.shape]), circuit.numbers[:]
            _require(len(numbers) == plan.number_count, "a circuit's numbers do not fit its shape")
            if plan.flat:
                circuits.append(SplitCircuit(plan.flat, np.array(numbers[1:]), plan.empty))
            else:
                circuits.append(plan.build(numbers))
    except (DecodeError, QiskitError, ValueError, TypeError) as error:
        raise MalformedBatchError(f"{error!s:.200}") from None
    return circuits


@functools.lru_cache(maxsize=256)
def _plan(serialized: bytes) -> _ShapePlan:
    shape = pb.Circuit.FromString(serialized)
    _require(not (shape.parameters or shape.expressions), "a circuit has free parameters")
    plan = _ShapePlanner(shape.definitions).on_own_bits(shape, shape.quantum_registers, depth=0)
    if all(item.gate or item.directive in _FLAT_DIRECTIVES for item in shape.instructions):
        return plan._replace(flat=split(plan.build([0.0] * plan.number_count))[0])
    return plan


class _ShapePlanner:
    """Checks one shape, and stops as soon as it is seen to expand too far."""

    def __init__(self, definitions: Sequence[pb.Definition]) -> None:
        self._definitions = definitions
        self._blocks: dict[tuple[int, int], _ShapePlan] = {}
        self._work = 0

    def on_own_bits(self, body: _Body, qregs: Sequence[pb.Register], depth: int) -> _ShapePlan:
        qubits, quantum = _bits(Qubit, QuantumRegister, body.qubit_count, qregs)
        cregs = body.classical_registers
        clbits, classical = _bits(Clbit, ClassicalRegister, body.clbit_count, cregs)
        return self._on(body, QuantumCircuit(qubits, clbits, *quantum, *classical), depth)

    def _on(self, body: _Body, empty: QuantumCircuit, depth: int) -> _ShapePlan:
        self._work += len(body.instructions) + empty.num_qubits + empty.num_clbits + 1
        _require(
            depth <= MAX_NESTING and self._work <= 4 * MAX_OPERATIONS, "a circuit is too large"
        )
        qubits, clbits = list(empty.qubits), list(empty.clbits)
        fixed: list[CircuitInstruction | None] = []
        slots = []
        count, size = 1, len(body.instructions) + 1
        for item in body.instructions:
            _require(
                not (item.angles or item.control_states or item.inverse),
                "an instruction has angles, controls or an inverse of its own",
            )
            wires = _pick(qubits, item.qubits), _pick(clbits, item.clbits)
            make, number_count, inner_size = self._maker(item, *wires, empty, depth)
            if number_count:
                slots.append((len(fixed), slice(count, count + number_count), make))
            fixed.append(None if number_count else make([]))
            count, size = count + number_count, size + inner_size
        _require(size <= MAX_OPERATIONS, "a circuit is too large")
        return _ShapePlan(empty, fixed, slots, count, size)

    def _maker(
        self, item: pb.Instruction, qubits: Any, clbits: Any, outer: QuantumCircuit, depth: int
    ) -> tuple[_Maker, int, int]:
        """Returns an instruction's maker, how many numbers it takes, and its bodies' size."""

        def placed(operation: Callable[[list[float]], Instruction]) -> _Maker:
            return lambda numbers: CircuitInstruction(operation(numbers), qubits, clbits)

        def require_width(qubit_count: int, clbit_count: int) -> None:
            fits = (len(qubits), len(clbits)) == (qubit_count, clbit_count)
            _require(fits, "an instruction has the wrong number of bits")

        match item.WhichOneof("operation"):
            case "gate" if gate := _GATES.get(item.gate):
                require_width(gate.num_qubits, 0)
                make = functools.partial(
                    CircuitInstruction.from_standard, gate._standard_gate, qubits
                )
                return make, len(gate.params), 0
            case "directive":
                directive = _directive(item)
                require_width(directive.num_qubits, directive.num_clbits)
                return placed(lambda _: directive), 0, 0
            case "matrix" if 1 <= len(qubits) <= _MAX_MATRIX_QUBITS and not clbits:
                return placed(_unitary), 2 * 4 ** len(qubits), 0
            case "definition":
                (definition,) = _pick(self._definitions, [item.definition])
                require_width(definition.qubit_count, definition.clbit_count)
                name = definition.name
                _require(name.endswith(BLOCK_SUFFIX), "a block is named like a gate")
                if (key := (item.definition, depth)) not in self._blocks:
                    self._blocks[key] = self.on_own_bits(definition, (), depth + 1)
                plan = self._blocks[key]
                block = placed(lambda numbers: as_block(name, plan.build(numbers)))
                return block, plan.number_count, plan.size
            case "if_else" if 1 <= len(item.if_else.branches) <= 2:
                plans = []
                for index in item.if_else.branches:
                    (branch,) = _pick(self._definitions, [index])
                    require_width(branch.qubit_count, branch.clbit_count)
                    registers = _registers_within(outer, clbits, branch.classical_registers)
                    empty = QuantumCircuit(list(qubits), list(clbits), *registers)
                    plans.append(self._on(branch, empty, depth + 1))
                choose = functools.partial(_if_else, _condition(item.if_else, outer), plans)
                number_count = sum(plan.number_count for plan in plans)
                return placed(choose), number_count, sum(plan.size for plan in plans)
        raise MalformedBatchError("an operation is not portable")


def _pick(items: Sequence[Any], indices: Sequence[int]) -> tuple[Any, ...]:
    chosen = indices[:]
    valid = not chosen or (min(chosen) >= 0 and max(chosen) < len(items))
    _require(valid and len(set(chosen)) == len(chosen), "an index is repeated or out of range")
    return tuple(items[index] for index in chosen)


def _bits(
    bit_type: Any, register_type: Any, count: int, registers: Sequence[pb.Register]
) -> tuple[list[Any], list[Any]]:
    """Returns bits and registers. As usual, a register makes its own bits if they are all new."""
    _require(0 <= count <= _MAX_BITS and len(registers) <= _MAX_BITS, "a circuit is too wide")
    bits: list[Any] = [None] * count
    made = []
    for register in registers:
        if not any(_pick(bits, register.bits)):
            made.append(register_type(len(register.bits), register.name))
        else:
            members = [bits[index] or bit_type() for index in register.bits]
            made.append(register_type(name=register.name, bits=members))
        for index, bit in zip(register.bits, made[-1], strict=True):
            bits[index] = bit
    return [bit or bit_type() for bit in bits], made


def _registers_within(
    outer: QuantumCircuit, clbits: Sequence[Clbit], registers: Sequence[pb.Register]
) -> Iterator[ClassicalRegister]:
    """Yields a branch's registers. Aer needs those of the outer circuit to be the very same."""
    known = {(register.name, tuple(register)): register for register in outer.cregs}
    for register in registers:
        bits = _pick(clbits, register.bits)
        yield known.get((register.name, bits)) or ClassicalRegister(name=register.name, bits=bits)


def _directive(item: pb.Instruction) -> Instruction:
    match item.directive:
        case pb.DIRECTIVE_MEASURE:
            return Measure()
        case pb.DIRECTIVE_RESET:
            return Reset()
        case pb.DIRECTIVE_BARRIER:
            return Barrier(len(item.qubits))
        case pb.DIRECTIVE_DELAY if 0 <= (amount := item.duration.amount) < 2**63:
            return Delay(int(amount) if amount.is_integer() else amount, item.duration.unit)
    raise MalformedBatchError("a directive is unknown")


def _condition(choice: pb.IfElse, outer: QuantumCircuit) -> tuple[Any, int]:
    _require(len(choice.value) <= _MAX_BITS // 8 + 1, "a condition's value is too large")
    value = int.from_bytes(choice.value, "little")
    if choice.HasField("clbit"):
        return _pick(outer.clbits, [choice.clbit])[0], value
    return _pick(outer.cregs, [choice.register_index])[0], value


def _unitary(numbers: list[float]) -> UnitaryGate:
    entries = np.array(numbers).view(complex)
    return UnitaryGate(entries.reshape(math.isqrt(len(entries)), -1), check_input=False)


def _if_else(condition: tuple[Any, int], plans: list[_ShapePlan], numbers: list[float]) -> IfElseOp:
    remaining = iter(numbers)
    bodies = [plan.build(list(itertools.islice(remaining, plan.number_count))) for plan in plans]
    return IfElseOp(condition, *bodies)


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise MalformedBatchError(problem)

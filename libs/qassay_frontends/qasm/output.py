"""Collects the circuit that an OpenQASM program builds, and the warnings about it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qassay.v1 import circuit_pb2 as pb
from qassay_frontends.qasm.budget import UnrollBudget
from qassay_frontends.qasm.scalars import (
    Formula,
    Type,
    Unknown,
    Word,
    measured_bit,
    number,
    width_of,
)
from qassay_frontends.qasm.storage import Bits, Qubits, ValueCell
from qassay_frontends.qasm.wrapping import WrappingGraph
from qassay_frontends.refusals import fault, too_large
from qassay_frontends.steps import Block, GateStep
from qassay_wire.conditions import patterns_of
from qassay_wire.limits import MAX_GATES

_MIXED_QUBITS = "Hardware qubits such as $0 and declared ones cannot be mixed."
ONLY_TOP_LEVEL = "This must stand at the top level of the file. Move it there."
ONLY_GATES = "A gate's body may hold only gates. Move this out of it."


class CircuitOutput:
    """Collects registers, operations and warnings.

    Attributes:
        message: Has the registers, and no instructions yet.
        line: The running line of the main file.
        gate_steps: Where steps go while a gate's body is run; otherwise None.
        warnings: The first on each topic.
    """

    def __init__(self) -> None:
        self.message, self.graph, self.budget = pb.Circuit(), WrappingGraph(), UnrollBudget()
        self.blocks: list[Block] = []
        self.line = 0
        self.gate_steps: list[GateStep] | None = None
        self.warnings: dict[str, str] = {}
        self._step_count = 0
        self._tests: list[tuple[Formula, bool]] = []
        self._condition: pb.Condition | None = None
        self._written: set[int] = set()

    def warn(self, topic: str, text: str) -> None:
        self.warnings.setdefault(topic, f"Line {self.line}: {text}")

    def add_register(self, name: str, kind: str, count: int) -> range:
        """Adds a register of the kind `qubit` or `bit`, and returns its indices."""
        message = self.message
        start = message.qubit_count if kind == "qubit" else message.clbit_count
        indices = range(start, width_of(kind, start + count))
        if kind == "bit":
            message.clbit_count += count
            message.classical_registers.add(name=name, bits=indices)
        elif start and not message.quantum_registers:
            raise fault(_MIXED_QUBITS)
        else:
            message.qubit_count += count
            message.quantum_registers.add(name=name, bits=indices)
        return indices

    def hardware_qubit(self, index: int) -> Qubits:
        if self.message.quantum_registers:
            raise fault(_MIXED_QUBITS)
        self.message.qubit_count = max(self.message.qubit_count, width_of("qubit", index + 1))
        return Qubits([index], single=True)

    def emit(self, name: str, steps: list[GateStep]) -> None:
        """Adds the steps of one operation."""
        if self.gate_steps is None:
            steps = self.graph.without_idle_wraps(steps)
            self.blocks.append(Block(name, steps, self.line, self._condition))
            count = self._step_count = self._step_count + (len(steps) or 1)
        else:
            self.gate_steps += steps
            count = len(self.gate_steps)
        if count > MAX_GATES:
            raise too_large()

    @contextlib.contextmanager
    def only_if(self, test: Unknown, wanted: bool) -> Iterator[None]:
        """Makes the operations inside act only if a value from measured bits is true, or false."""
        if not test.formula:
            raise test.error()
        outer, tests = self._condition, [*self._tests, (test.formula, wanted)]
        clbits = sorted({clbit for formula, _ in tests for clbit in formula.clbits})

        def holds(bits: Mapping[int, bool]) -> bool:
            self.budget.spend(sum(formula.depth for formula, _ in tests))
            return all(bool(number(formula.value(bits))) == truth for formula, truth in tests)

        self._condition = pb.Condition(clbits=clbits, patterns=patterns_of(holds, clbits))
        self._tests = tests
        try:
            yield
        finally:
            self._condition, self._tests = outer, tests[:-1]

    def measure(self, qubits: Qubits, target: Bits | None) -> Any:
        """Measures into some bits, or else returns the outcome."""
        if self.gate_steps is not None:
            raise fault(ONLY_GATES)
        count = len(qubits.indices)
        if target and len(target.places) != count:
            raise unequal_lengths(sorted((count, len(target.places))))
        self.budget.spend(count)
        outcome = ValueCell(Type("bit", None if qubits.single else count), Word("bit", count, 0))
        for place, qubit in enumerate(qubits.indices):
            cell, position = target.places[place] if target else (outcome, place)
            clbit = None if cell.first_clbit is None else cell.first_clbit + position
            # A variable may still hold an earlier outcome, so each one gets a bit of its own.
            if clbit is None or clbit in self._written:
                clbit = self.message.clbit_count
                self.message.clbit_count += 1
            self._written.add(clbit)
            cell.set_bit(position, measured_bit(clbit))
            self.emit("", [GateStep("directive", pb.DIRECTIVE_MEASURE, (qubit,), clbits=(clbit,))])
        return outcome.value

    def direct(self, word: str, operands: Sequence[Qubits]) -> None:
        """Adds a `reset`, `barrier`, `delay` or `nop`. Without operands it is for all qubits."""
        # Qiskit exports `initialize` as a gate that starts with resets.
        if word == "nop" or (self.gate_steps is not None and word != "reset"):
            return
        named = dict.fromkeys(qubit for operand in operands for qubit in operand.indices)
        qubits = tuple(named if operands else range(self.message.qubit_count))
        self.budget.spend(len(qubits))
        directive = pb.Directive.Value(f"DIRECTIVE_{word.upper()}")
        for targets in [qubits] if word == "barrier" else [(qubit,) for qubit in qubits]:
            self.emit(word, [GateStep("directive", directive, targets)])


def require_distinct(name: str, qubits: Sequence[int]) -> None:
    if len(set(qubits)) < len(qubits):
        raise fault(f"'{name:.80}' is given one qubit twice. Use distinct qubits.")


def unequal_lengths(lengths: Sequence[int]) -> Exception:
    sizes = " and ".join(map(str, lengths))
    return fault(f"Registers used together must be equally long, but these have {sizes} bits.")

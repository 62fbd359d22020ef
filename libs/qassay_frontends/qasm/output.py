"""Collects the circuit that an OpenQASM program builds, and the warnings about it."""

from collections.abc import Iterable, Sequence

from qassay.v1 import circuit_pb2 as pb
from qassay_frontends.qasm.budget import UnrollBudget
from qassay_frontends.qasm.scalars import MEASURED, Unknown, width_of
from qassay_frontends.qasm.storage import Bits, Qubits, store
from qassay_frontends.qasm.wrapping import WrappingGraph
from qassay_frontends.refusals import at_line, fault, refuse, too_large
from qassay_frontends.steps import Block, GateStep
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
            self.blocks.append(Block(name, self.graph.without_idle_wraps(steps), self.line))
            count = self._step_count = self._step_count + (len(steps) or 1)
        else:
            self.gate_steps += steps
            count = len(self.gate_steps)
        if count > MAX_GATES:
            raise too_large()

    def measure(self, qubits: Qubits, target: Bits | None) -> Unknown:
        """Measures into some bits, if any are given, and returns the outcome."""
        if self.gate_steps is not None:
            raise fault(ONLY_GATES)
        count = len(qubits.indices)
        if target and len(target.places) != count:
            raise unequal_lengths(sorted((count, len(target.places))))
        self.budget.spend(count)
        for place, qubit in enumerate(qubits.indices):
            cell, position = target.places[place] if target else (None, 0)
            if cell and cell.first_clbit is not None:
                clbit = cell.first_clbit + position
            else:  # An outcome that no register keeps still needs somewhere to go.
                clbit = self.message.clbit_count
                self.message.clbit_count += 1
            self.emit("", [GateStep("directive", pb.DIRECTIVE_MEASURE, (qubit,), clbits=(clbit,))])
        if target:
            store(target, MEASURED)
        return MEASURED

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


def check_reuse(blocks: Iterable[Block]) -> None:
    """Refuses the first use of a qubit that has been measured."""
    measured: set[int] = set()
    for _, steps, line in blocks:
        for step in steps:
            if step.kind == "directive" and step.value == pb.DIRECTIVE_MEASURE:
                measured.update(step.qubits)
            elif step.kind != "directive" and not measured.isdisjoint(step.qubits):
                error = refuse(
                    "This uses a qubit after it was measured, so the circuit is not unitary. "
                    "Keep one round of the circuit, and measure at its end."
                )
                raise at_line(error, line) from None


def require_distinct(name: str, qubits: Sequence[int]) -> None:
    if len(set(qubits)) < len(qubits):
        raise fault(f"'{name:.80}' is given one qubit twice. Use distinct qubits.")


def unequal_lengths(lengths: Sequence[int]) -> Exception:
    sizes = " and ".join(map(str, lengths))
    return fault(f"Registers used together must be equally long, but these have {sizes} bits.")

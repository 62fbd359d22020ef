"""Rewrites a circuit with the few kinds of operation that can leave a sandbox."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from qiskit.circuit import (
    CASE_DEFAULT,
    Barrier,
    BoxOp,
    CircuitInstruction,
    ClassicalRegister,
    Clbit,
    ControlFlowOp,
    Delay,
    ForLoopOp,
    Gate,
    IfElseOp,
    Instruction,
    Measure,
    Operation,
    QuantumCircuit,
    Qubit,
    Reset,
    SwitchCaseOp,
)
from qiskit.circuit.classical import expr
from qiskit.circuit.library import (
    C3XGate,
    C4XGate,
    Initialize,
    MCXGate,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info.operators.predicates import is_unitary_matrix
from qiskit.transpiler.passes import HighLevelSynthesis

from qsolve._circuits.library import recipe
from qsolve._errors import WorkflowError

# Aer and the transpiler know gates by name. With this ending, no block can pass for one of theirs.
BLOCK_SUFFIX = "_block"
MAX_OPERATIONS = 2_000_000
MAX_NESTING = 50

STANDARD_GATES: dict[str, type[Gate]] = {
    name: gate.base_class
    for name, gate in get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate)
}


def portable(circuit: QuantumCircuit) -> QuantumCircuit:
    """Returns an equivalent circuit of portable operations, or `circuit` itself if it is one.

    These are unlabelled standard gates with finite float angles, `UnitaryGate`, measure, reset,
    barrier, delay, `if_else` on a bit or register, and blocks. A block is a plain `Gate` or
    `Instruction` without parameters, whose name ends in `_block` and whose definition is portable.
    Anything else becomes a block that holds its own definition, so the nesting stays as it was.

    Raises:
        WorkflowError: A parameter is unbound, an operation has no portable form, or the circuit
            is too large.
    """
    if not isinstance(circuit, QuantumCircuit):
        raise WorkflowError(f"Send a QuantumCircuit, not {type(circuit).__name__}.")
    if circuit.num_parameters:
        names = ", ".join(parameter.name for parameter in circuit.parameters[:5])
        raise WorkflowError(f"The circuit has unbound parameters ({names}). Give them values.")
    return _Rewriter().circuit(circuit, depth=0)


class _Rewriter:
    """One pass over a circuit, which counts the operations that its blocks expand to."""

    def __init__(self) -> None:
        self._operations = 0

    def circuit(self, circuit: QuantumCircuit, depth: int) -> QuantumCircuit:
        self._operations += len(circuit.data) + 1
        if self._operations > MAX_OPERATIONS or depth > MAX_NESTING:
            raise WorkflowError(
                f"A circuit may expand to {MAX_OPERATIONS:,} operations, nested {MAX_NESTING} "
                "deep. Send a smaller one."
            )
        if circuit.num_vars or circuit.num_stretches:
            raise WorkflowError(
                "Classical variables and stretches cannot be sent. Use classical bits and fixed "
                "durations."
            )
        changes: dict[int, list[CircuitInstruction]] = {}
        for index, item in enumerate(circuit.data):
            if item.is_standard_gate() and item.label is None and item.name != "mcx":
                for angle in item.params:
                    if type(angle) is not float or not math.isfinite(angle):
                        break
                else:
                    continue
            if (replacement := self._replace(circuit, index, depth)) is not None:
                changes[index] = replacement
        if not changes:
            return circuit
        rewritten = _empty_like(circuit)
        for index, item in enumerate(circuit.data):
            for new in changes.get(index, (item,)):
                rewritten._append(new)
        return rewritten

    def _replace(
        self, circuit: QuantumCircuit, index: int, depth: int
    ) -> list[CircuitInstruction] | None:
        """Returns what stands for one instruction, or None if it can stay."""
        item = circuit.data[index]
        operation = item.operation
        if isinstance(operation, ControlFlowOp) and not isinstance(operation, IfElseOp):
            plain = _without_control_flow(operation, item.qubits, item.clbits, circuit)
            return list(self.circuit(plain, depth + 1).data)
        if item.is_standard_gate() and item.name in STANDARD_GATES:
            new = STANDARD_GATES[item.name](*(_angle(angle, item.name) for angle in item.params))
        elif isinstance(operation, Initialize) and depth == 0 and _untouched(circuit, index):
            # Its resets would do nothing, yet force a simulation per shot and forbid scoring.
            preparation = operation.definition.data[-1].operation
            new = self._operation(preparation, depth)
        else:
            new = self._operation(operation, depth)
        return None if new is operation else [CircuitInstruction(new, item.qubits, item.clbits)]

    def _operation(self, operation: Operation, depth: int) -> Operation:
        """Returns a portable operation: the same object if it already is."""
        kind: Any = getattr(operation, "base_class", None)
        labelled = getattr(operation, "label", None) is not None
        if kind in (Measure, Reset):
            return kind() if labelled else operation
        if kind is Barrier:
            return Barrier(operation.num_qubits) if labelled else operation
        if kind is Delay:
            return operation
        if kind is UnitaryGate:
            if not is_unitary_matrix(operation.params[0], atol=1e-6):
                raise WorkflowError("The matrix of a UnitaryGate must be unitary.")
            return UnitaryGate(operation.params[0], check_input=False) if labelled else operation
        if kind in (C3XGate, C4XGate):  # Aer and the transpiler take these for MCX, by their name.
            mcx = MCXGate(operation.num_ctrl_qubits, ctrl_state=operation.ctrl_state)
            return self._block(mcx, labelled, depth)
        if isinstance(operation, IfElseOp):
            bodies = [self.circuit(body, depth + 1) for body in operation.blocks]
            same = all(new is old for new, old in zip(bodies, operation.blocks, strict=True))
            if same and isinstance(operation.condition, tuple) and not labelled:
                return operation
            return IfElseOp(_condition(operation.condition), *bodies)
        return self._block(operation, labelled, depth)

    def _block(self, operation: Operation, labelled: bool, depth: int) -> Instruction:
        original = getattr(operation, "definition", None)
        definition = self.circuit(
            _synthesize(operation) if original is None else original, depth + 1
        )
        widths = (definition.num_qubits, definition.num_clbits)
        if widths != (operation.num_qubits, operation.num_clbits):
            raise WorkflowError(f"The definition of '{operation.name}' must be as wide as it is.")
        name = recipe(operation).removesuffix(BLOCK_SUFFIX) + BLOCK_SUFFIX
        block = as_block(name, definition)
        if (
            type(operation) is type(block)
            and definition is original
            and name == operation.name
            and not (operation.params or labelled)
        ):
            return operation
        return block


def as_block(name: str, definition: QuantumCircuit) -> Instruction:
    """Returns a block that holds a circuit. It is a `Gate` if the circuit has only gates."""
    is_gate = not definition.num_clbits and all(
        item.is_standard_gate() or isinstance(item.operation, Gate) for item in definition._data
    )
    width = definition.num_qubits
    block = (
        Gate(name, width, []) if is_gate else Instruction(name, width, definition.num_clbits, [])
    )
    block.definition = definition
    return block


def _angle(value: Any, gate: str) -> float:
    try:
        angle = float(value)
    except (TypeError, RuntimeError):
        angle = math.nan
    if not math.isfinite(angle):
        raise WorkflowError(f"The angles of {gate} must be finite real numbers, got {value}.")
    return angle


def _empty_like(circuit: QuantumCircuit) -> QuantumCircuit:
    """Returns a plain circuit on the same bits, even for a library circuit that builds itself."""
    empty = QuantumCircuit(
        list(circuit.qubits), list(circuit.clbits), name=circuit.name, metadata=circuit.metadata
    )
    empty.global_phase = circuit.global_phase
    for register in (*circuit.qregs, *circuit.cregs):
        empty.add_register(register)
    return empty


def _untouched(circuit: QuantumCircuit, index: int) -> bool:
    qubits = set(circuit.data[index].qubits)
    return all(
        earlier.name == "barrier" or qubits.isdisjoint(earlier.qubits)
        for earlier in itertools.islice(circuit.data, index)
    )


def _synthesize(operation: Operation) -> QuantumCircuit:
    """Returns a definition for what has none, such as a Clifford or an annotated operation."""
    alone = QuantumCircuit(operation.num_qubits, operation.num_clbits)
    alone.append(operation, alone.qubits, alone.clbits)
    synthesized = HighLevelSynthesis(qubits_initially_zero=False)(alone)
    if [item.operation for item in synthesized.data] == [operation]:
        raise WorkflowError(
            f"The operation '{operation.name}' has no definition, so no device can run it. "
            "Build it from standard gates."
        )
    return synthesized


def _condition(condition: Any) -> tuple[Clbit | ClassicalRegister, int]:
    """Returns a condition as a bit or register and the value that it must have."""
    match condition:
        case tuple():
            return condition
        case expr.Var(var=Clbit() as bit):
            return bit, 1
        case expr.Unary(op=expr.Unary.Op.LOGIC_NOT, operand=expr.Var(var=Clbit() as bit)):
            return bit, 0
        case expr.Binary(
            op=expr.Binary.Op.EQUAL,
            left=expr.Var(var=Clbit() | ClassicalRegister() as bits),
            right=expr.Value(value=value),
        ):
            return bits, int(value)
    raise WorkflowError(
        "A condition must compare one bit or register with a value, as in if_test((bits, 1))."
    )


def _without_control_flow(
    operation: ControlFlowOp,
    qubits: Sequence[Qubit],
    clbits: Sequence[Clbit],
    outer: QuantumCircuit,
) -> QuantumCircuit:
    """Returns a box's body, a `for` loop unrolled, or a switch as nested `if_else`."""
    registers = [register for register in outer.cregs if set(register) <= set(clbits)]

    def holding(*bodies: QuantumCircuit) -> QuantumCircuit:
        circuit = QuantumCircuit(list(qubits), list(clbits), *registers)
        for body in bodies:
            circuit.compose(body, qubits, clbits, inplace=True)
        return circuit

    if isinstance(operation, BoxOp):
        return holding(operation.body)
    if isinstance(operation, ForLoopOp):
        values, variable, body = operation.params
        if len(values) * (len(body.data) + 1) <= MAX_OPERATIONS:
            bound = variable is not None and variable in body.parameters
            return holding(
                *(body.assign_parameters({variable: v}) if bound else body for v in values)
            )
    if isinstance(operation, SwitchCaseOp) and not isinstance(operation.target, expr.Expr):
        rest = holding()
        for value, body in reversed(operation.cases().items()):
            otherwise, rest = rest, holding(body)
            if value is not CASE_DEFAULT:
                branch = IfElseOp((operation.target, int(value)), rest, otherwise)
                rest = holding()
                rest.append(branch, qubits, clbits)
        return rest
    raise WorkflowError(
        f"This '{operation.name}' cannot be sent. Use if_test, or a short loop of fixed length."
    )

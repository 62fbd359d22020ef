"""Reads an untrusted `Circuit` message into a flat list of gates, channels and measurements."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.angles import Angle, Expressions, operand_count
from qassay_engine.arrays import Complexes
from qassay_engine.channels import channel_width
from qassay_engine.circuit import CHANNEL, MATRIX, PAULI_ROTATION, STATE, Circuit, Gate
from qassay_engine.errors import QassayError
from qassay_engine.gates import STANDARD_GATES
from qassay_wire import conditions
from qassay_wire.channel_tables import read_channels
from qassay_wire.conditions import ALWAYS, NEVER, Condition
from qassay_wire.limits import MAX_GATES, MAX_MATRIX_QUBITS, MAX_PARAMETERS, MAX_QUBITS
from qassay_wire.scalars import enum_names

MAX_NESTING = 200
MEASURE, COLLAPSE, RESET, DELAY = "measure", "collapse", "reset", "delay"
MEASUREMENTS = (MEASURE, COLLAPSE)
# Without controls, each of these is read as three rotations, which have its name as their label.
EULER_GATES = ("u", "u2", "u3")

# Qiskit itself accepts matrices and states that are this far from unitary and normalized.
_TOLERANCE = 1e-4
_FUNCTIONS = enum_names(pb.Function.DESCRIPTOR)
_DIRECTIVES = {
    pb.DIRECTIVE_MEASURE: MEASURE,
    pb.DIRECTIVE_COLLAPSE: COLLAPSE,
    pb.DIRECTIVE_RESET: RESET,
    pb.DIRECTIVE_DELAY: DELAY,
}


class Operation(NamedTuple):
    """One step of a circuit that may measure and branch.

    Attributes:
        gate: A gate or a channel, or one that is named MEASURE, COLLAPSE, RESET or DELAY.
        condition: When it acts, in terms of the outcomes of earlier measurements.
        number: Neighbours that share it were written as one gate. A measurement's is also the
            variable by which conditions name its outcome.
        label: The name by which a noise model knows that gate, if it is not `gate.name`.
        is_added_noise: Whether a simulator or a noise model added it.
        duration: A delay's length, if that is known.
    """

    gate: Gate
    condition: Condition = ALWAYS
    number: int = -1
    label: str = ""
    is_added_noise: bool = False
    duration: pb.Duration | None = None


@dataclass(frozen=True)
class Program:
    """A circuit whose measurements have not yet been turned into channels and controls.

    Attributes:
        tally: How many things were dropped or expanded, by verb and noun.
    """

    qubit_count: int
    parameters: tuple[str, ...]
    expressions: Expressions
    operations: Sequence[Operation]
    tally: Counter[tuple[str, str]]
    input_ranges: tuple[tuple[float, float], ...] = ()

    def with_gates(self, gates: Sequence[Gate], qubit_count: int) -> Circuit:
        """Returns the engine's circuit that has these gates, and the program's parameters."""
        return Circuit(
            qubit_count, self.parameters, self.expressions, tuple(gates), self.input_ranges
        )


def read_operations(
    message: pb.Circuit, bound: tuple[Expressions, Sequence[Angle]] | None = None
) -> Program:
    """Returns a message's operations, with its blocks expanded.

    Args:
        bound: Another circuit's expressions, and the angle there that each parameter stands for.

    Raises:
        QassayError: The message is malformed, past a limit, or has an unknown operation.
    """
    if not 0 <= message.qubit_count <= MAX_QUBITS:
        raise QassayError(
            "too_many_qubits",
            f"A circuit may have up to {MAX_QUBITS} qubits; this one has {message.qubit_count}.",
        )
    _check_size(message)
    reader = _OperationReader(message, bound)
    wires, clbits = tuple(range(message.qubit_count)), range(message.clbit_count)
    index = -1
    for instruction in message.instructions:
        is_noise = instruction.is_added_noise
        index += not is_noise
        line = instruction.line if instruction.line > 0 else None
        reader.read(instruction, _Scope(wires, (), False, max(index, 0), line, clbits, is_noise))
    parameters = tuple(message.parameters)
    program = Program(len(wires), parameters, reader.expressions, reader.operations, reader.tally)
    whole = program.with_gates([operation.gate for operation in reader.operations], len(wires))
    uses = sum(1 for _ in islice(whole.parameter_uses(), MAX_GATES + 1))
    check_limit(uses, MAX_GATES, "uses of parameters in its angles")
    return program


def error_at(gate: "Gate | _Scope", code: str, problem: str) -> QassayError:
    """Returns an error that starts with the line of a gate, or else with its place."""
    place = f"Line {gate.line}" if gate.line else f"Instruction {gate.source_index}"
    return QassayError(code, f"{place} {problem}", line=gate.line)


def _check_size(message: pb.Circuit) -> None:
    """Refuses a circuit that would expand too far, before expanding it."""
    shapes: list[tuple[int, int]] = []

    def shape(instructions: Sequence[pb.Instruction]) -> tuple[int, int]:
        size = depth = 0
        for instruction in instructions:
            size += 1
            operation = instruction.WhichOneof("operation")
            if operation == "matrix":
                size += len(instruction.matrix.real)
            elif operation == "definition":
                _require(0 <= instruction.definition < len(shapes), "a block is not yet defined")
                inner_size, inner_depth = shapes[instruction.definition]
                size, depth = size + inner_size, max(depth, inner_depth + 1)
        return min(size, MAX_GATES + 1), depth

    for definition in message.definitions:
        shapes.append(shape(definition.instructions))
    size, depth = shape(message.instructions)
    check_limit(size, MAX_GATES, "gates once its blocks are expanded")
    check_limit(depth, MAX_NESTING, "levels of nested blocks")
    check_limit(len(message.parameters), MAX_PARAMETERS, "parameters")
    check_limit(len(message.expressions), MAX_GATES, "terms in its angles")


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise QassayError(
            "circuit_too_large", f"The circuit has over {limit:,} {what}. Use a smaller one."
        )


class _Scope(NamedTuple):
    """What the enclosing blocks do to an instruction. `number` is set inside one written gate."""

    qubits: tuple[int, ...]
    controls: tuple[tuple[int, bool], ...]
    inverse: bool
    source_index: int
    line: int | None
    clbits: Sequence[int]
    is_added_noise: bool
    condition: Condition = ALWAYS
    number: int | None = None
    label: str = ""

    def enter(self, instruction: pb.Instruction) -> "_Scope":
        """Returns an instruction's own context, in which the qubits are its targets."""
        wires, controls, inverse = self[:3]
        # A slice copies a repeated field several times faster than iterating over it does.
        local, states = instruction.qubits[:], instruction.control_states[:]
        qubits = tuple([wires[qubit] for qubit in local if 0 <= qubit < len(wires)])
        if not len(states) <= len(local) == len(set(qubits)):
            raise _malformed(
                f"instruction {self.source_index} has the qubits {local!s:.100}. They must differ, "
                f"be from 0 and below the `qubit_count` of {len(wires)}, and include any controls"
            )
        if states:
            controls += tuple(zip(qubits, states, strict=False))
        inverse ^= instruction.inverse
        return _Scope._make((qubits[len(states) :], controls, inverse, *self[3:]))

    def outer_clbits(self, local: Sequence[int]) -> list[int]:
        if not all(0 <= clbit < len(self.clbits) for clbit in local):
            raise _malformed(
                f"instruction {self.source_index} has the classical bits {list(local)!s:.100}. "
                f"They must be from 0 and below the `clbit_count` of {len(self.clbits)}"
            )
        return [self.clbits[clbit] for clbit in local]

    def error(self, code: str, problem: str) -> QassayError:
        return error_at(self, code, problem)


class _OperationReader:
    def __init__(
        self, message: pb.Circuit, bound: tuple[Expressions, Sequence[Angle]] | None
    ) -> None:
        self.operations: list[Operation] = []
        self.tally: Counter[tuple[str, str]] = Counter()
        self.expressions = bound[0] if bound else Expressions(len(message.parameters))
        own = map(self.expressions.parameter, range(len(message.parameters)))
        self._parameters = bound[1] if bound else list(own)
        self._definitions, self._channels = message.definitions, read_channels(message.channels)
        self._numbers = count()
        self._touched: set[int] = set()
        # When each classical bit holds 1.
        self._bits: dict[int, Condition] = {}
        self._nodes: list[Angle] = []
        for expression in message.expressions:
            self._nodes.append(
                read_expression(expression, self.expressions, self._parameters, self._nodes)
            )

    def read(self, instruction: pb.Instruction, outer: _Scope) -> None:
        if instruction.HasField("condition"):
            holds = self._holds(instruction, outer)
            outer = outer._replace(condition=conditions.both(outer.condition, holds))
        self._read_operation(instruction, outer)

    def _holds(self, instruction: pb.Instruction, scope: _Scope) -> Condition:
        """Returns when an instruction's own condition holds, with the bits as they are now."""
        if not instruction.HasField("condition"):
            return ALWAYS
        given = instruction.condition
        bits = [self._bits.get(clbit, NEVER) for clbit in scope.outer_clbits(given.clbits)]
        _require(
            all(len(text) == len(bits) and not text.strip("01-") for text in given.patterns),
            "a condition's patterns need a 0, a 1 or a - for each of its bits",
        )
        return conditions.matching(given.patterns, bits)

    def _read_operation(self, instruction: pb.Instruction, outer: _Scope) -> None:
        scope = outer.enter(instruction)
        if instruction.label and scope.number is None:
            scope = scope._replace(number=next(self._numbers), label=instruction.label)
        angles = tuple([self._read_angle(angle, scope) for angle in instruction.angles[:]])
        match instruction.WhichOneof("operation"):
            case "gate":
                self._read_gate(instruction.gate, angles, scope)
            case "pauli_rotation":
                self._read_rotation(instruction.pauli_rotation, angles, scope)
            case "definition":
                if instruction.clbits or scope.clbits:
                    scope = scope._replace(clbits=scope.outer_clbits(instruction.clbits[:]))
                self._read_block(self._definitions[instruction.definition], scope)
            case "matrix":
                self._add(MATRIX, scope, array=_read_matrix(instruction.matrix, scope))
            case "state":
                self._read_state(instruction.state, scope)
            case "channel":
                self._read_channel(instruction.channel, scope)
            case "directive":
                self._read_directive(instruction, scope)
            case None:
                raise scope.error(
                    "unsupported_gate", "does nothing. Give it a `gate`, or another operation."
                )
            case operation:
                raise scope.error(
                    "unsupported_gate",
                    f"uses '{instruction.unsupported or operation:.100}', which is no gate with a "
                    "definition or a matrix, no channel, and no branch on measured bits. Remove "
                    "it, or write it as those. A loop needs a fixed number of turns.",
                )

    def _read_gate(self, name: str, angles: tuple[Angle, ...], scope: _Scope) -> None:
        gate = STANDARD_GATES.get(name)
        if gate is None:
            raise scope.error(
                "unsupported_gate",
                f"uses '{name:.100}', which is not a standard gate's name. Use Qiskit's, such as "
                "'ry' or 'cx', or a `directive` for a measurement, reset or barrier.",
            )
        if gate.qubit_count != len(scope.qubits) or gate.angle_count != len(angles):
            raise _malformed(
                f"'{name}' takes {gate.qubit_count} qubit(s) and {gate.angle_count} angle(s), but "
                f"instruction {scope.source_index} gives {len(scope.qubits)} and {len(angles)}"
            )
        if name in EULER_GATES and not scope.controls:
            theta = Angle(math.pi / 2) if name == "u2" else angles[0]
            steps = [("rz", angles[-1]), ("ry", theta), ("rz", angles[-2])]
            if scope.number is None:
                scope = scope._replace(number=next(self._numbers), label=name)
            for step, angle in reversed(steps) if scope.inverse else steps:
                self._add(step, scope, (angle,))
        elif name != "global_phase" or scope.controls:
            self._add(name, scope, angles)

    def _read_rotation(self, letters: str, angles: tuple[Angle, ...], scope: _Scope) -> None:
        _require(
            len(letters) == len(scope.qubits) and set(letters) <= set("IXYZ") and len(angles) == 1,
            "a Pauli rotation needs one angle and one of IXYZ for each target",
        )
        self._add(PAULI_ROTATION, scope, angles, letters=letters)

    def _read_block(self, definition: pb.Definition, scope: _Scope) -> None:
        _require(
            definition.qubit_count == len(scope.qubits),
            f"block '{definition.name:.100}' takes {definition.qubit_count} qubits",
        )
        self.tally["expanded", "block"] += 1
        instructions = definition.instructions
        if definition.is_choice:
            self._read_choice(instructions, scope)
            return
        inner, part = scope, 0
        for instruction in reversed(instructions) if scope.inverse else instructions:
            if instruction.part_of != part and scope.number is None:
                part = instruction.part_of
                inner = scope._replace(number=next(self._numbers)) if part else scope
            self.read(instruction, inner)
        phase = self._read_angle(definition.global_phase, scope)
        if phase != Angle():
            self._read_gate("global_phase", (phase,), scope._replace(qubits=()))

    def _read_choice(self, branches: Sequence[pb.Instruction], scope: _Scope) -> None:
        left = scope.condition
        for branch, holds in [(branch, self._holds(branch, scope)) for branch in branches]:
            self._read_operation(branch, scope._replace(condition=conditions.both(left, holds)))
            left = conditions.both(left, conditions.negation(holds))

    def _read_channel(self, index: int, scope: _Scope) -> None:
        _require(
            0 <= index < len(self._channels)
            and channel_width(self._channels[index]) == len(scope.qubits),
            f"instruction {scope.source_index} names no channel on {len(scope.qubits)} qubit(s)",
        )
        if scope.controls or scope.inverse:
            raise scope.error(
                "unsupported_gate",
                "controls or inverts a channel, which has no meaning. Put it outside that block.",
            )
        self._add(CHANNEL, scope, array=self._channels[index])

    def _read_state(self, array: pb.ComplexArray, scope: _Scope) -> None:
        if scope.controls or scope.inverse or self._touched.intersection(scope.qubits):
            raise scope.error(
                "unsupported_gate",
                "prepares a state on qubits that are in use. Prepare it before any other gate.",
            )
        amplitudes = _read_complexes(array, 2 ** len(scope.qubits))
        norm = np.linalg.norm(amplitudes)
        _require(bool(abs(norm - 1) < _TOLERANCE), f"a state has norm {norm}, not 1")
        self._add(STATE, scope, array=amplitudes / norm)

    def _read_directive(self, instruction: pb.Instruction, scope: _Scope) -> None:
        if instruction.directive == pb.DIRECTIVE_BARRIER:
            self.tally["dropped", "barrier"] += 1
            return
        _require(instruction.directive in _DIRECTIVES, "a directive is unknown")
        name = _DIRECTIVES[instruction.directive]
        _require(
            name == DELAY or not (scope.controls or scope.inverse),
            "a measurement or reset is controlled or inverted",
        )
        duration = instruction.duration if instruction.HasField("duration") else None
        # A block that only holds final measurements need not say where their outcomes go.
        clbits = scope.outer_clbits(instruction.clbits) if scope.clbits else []
        for place, qubit in enumerate(scope.qubits):
            gate = Gate(name, (qubit,), source_index=scope.source_index, line=scope.line)
            number, condition = next(self._numbers), scope.condition
            if name in MEASUREMENTS and place < len(clbits):
                earlier = self._bits.get(clbits[place], NEVER)
                outcome = conditions.variable(number)
                self._bits[clbits[place]] = conditions.choice(condition, outcome, earlier)
            if name == RESET and condition == ALWAYS:
                self._touched.discard(qubit)
            if condition:
                self.operations.append(
                    Operation(gate, condition, number, "", scope.is_added_noise, duration)
                )

    def _add(
        self,
        name: str,
        scope: _Scope,
        angles: tuple[Angle, ...] = (),
        letters: str = "",
        array: Any = None,
    ) -> None:
        qubits, controls, inverse, index, line, _, is_noise, condition, number, label = scope
        gate = Gate(name, qubits, angles, controls, inverse, letters, array, index, line)
        if name != "id" and not is_noise:
            self._touched.update(gate.all_qubits if controls else qubits)
        if condition:
            number = next(self._numbers) if number is None else number
            self.operations.append(Operation(gate, condition, number, label, is_noise))

    def _read_angle(self, message: pb.Angle, scope: _Scope) -> Angle:
        if message.HasField("expression"):
            if not 0 <= message.expression < len(self._nodes):
                raise _malformed(
                    f"instruction {scope.source_index} uses expression {message.expression}, "
                    f"but `expressions` has {len(self._nodes)}, counted from 0"
                )
            angle = self._nodes[message.expression]
        else:
            angle = Angle(message.constant)
        if not abs(angle.offset) + abs(angle.scale) < 1e100:
            raise scope.error(
                "invalid_angle", "has an angle that is not a finite number. Check how it is made."
            )
        return angle


def _read_matrix(array: pb.ComplexArray, scope: _Scope) -> Complexes:
    width = len(scope.qubits)
    if width > MAX_MATRIX_QUBITS:
        raise scope.error(
            "unsupported_gate",
            f"gives a matrix on {width} qubits, and the limit is {MAX_MATRIX_QUBITS}. "
            "Write it as smaller gates.",
        )
    left, singular_values, right = np.linalg.svd(
        _read_complexes(array, 4**width).reshape(2**width, -1)
    )
    if np.abs(singular_values - 1).max() > _TOLERANCE:
        raise scope.error("unsupported_gate", "gives a matrix that is not unitary.")
    return np.asarray(left @ right)


def _read_complexes(array: pb.ComplexArray, size: int) -> Complexes:
    _require(len(array.real) == len(array.imaginary) == size, "an array has the wrong length")
    parts = np.array([array.real, array.imaginary])
    _require(bool((np.abs(parts) < 2).all()), "an amplitude or matrix entry is out of range")
    return np.asarray(parts[0] + 1j * parts[1])


def read_expression(
    expression: pb.Expression,
    expressions: Expressions,
    parameters: Sequence[Angle],
    nodes: Sequence[Angle],
) -> Angle:
    """Returns one node as an angle, given those of the parameters and of the earlier nodes."""
    if expression.HasField("constant"):
        return Angle(expression.constant)
    if expression.HasField("parameter"):
        known = 0 <= expression.parameter < len(parameters)
        _require(known, "an expression's `parameter` is no index into `parameters`")
        return parameters[expression.parameter]
    _require(expression.function in _FUNCTIONS, "an angle's function is unknown")
    function = _FUNCTIONS[expression.function]
    _require(
        operand_count(function) == len(expression.operands)
        and all(0 <= operand < len(nodes) for operand in expression.operands),
        f"expression {len(nodes)} has the wrong operands",
    )
    return expressions.apply(function, *(nodes[i] for i in expression.operands))


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise _malformed(problem)


def _malformed(problem: str) -> QassayError:
    return QassayError("invalid_request", f"The circuit is malformed: {problem}.")

"""Reads an untrusted `Circuit` message into the engine's flat list of gates."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.angles import Angle, Expressions, operand_count
from qassay_engine.arrays import Complexes
from qassay_engine.circuit import MATRIX, PAULI_ROTATION, STATE, Circuit, Gate
from qassay_engine.errors import QassayError
from qassay_engine.gates import STANDARD_GATES
from qassay_wire.limits import MAX_GATES, MAX_MATRIX_QUBITS, MAX_PARAMETERS, MAX_QUBITS
from qassay_wire.scalars import enum_names

MAX_NESTING = 200

# Qiskit itself accepts matrices and states that are this far from unitary and normalized.
_TOLERANCE = 1e-4
_FUNCTIONS = enum_names(pb.Function.DESCRIPTOR)
_DROPPED = {
    pb.DIRECTIVE_BARRIER: "barrier",
    pb.DIRECTIVE_MEASURE: "measurement",
    pb.DIRECTIVE_DELAY: "delay",
}


def circuit_from_proto(message: pb.Circuit) -> tuple[Circuit, list[str]]:
    """Returns the circuit with its blocks expanded, and notes on what was dropped.

    Raises:
        QassayError: The message is malformed, past a limit, or not a unitary circuit.
    """
    if not 0 <= message.qubit_count <= MAX_QUBITS:
        raise QassayError(
            "too_many_qubits",
            f"A circuit may have up to {MAX_QUBITS} qubits; this one has {message.qubit_count}.",
        )
    _check_size(message)
    reader = _GateReader(message)
    wires = tuple(range(message.qubit_count))
    for index, instruction in enumerate(message.instructions):
        line = instruction.line if instruction.line > 0 else None
        reader.read(instruction, _Scope(wires, (), False, index, line))
    circuit = Circuit(
        message.qubit_count, tuple(message.parameters), reader.expressions, tuple(reader.gates)
    )
    uses = sum(1 for _ in islice(circuit.parameter_uses(), MAX_GATES + 1))
    _check_limit(uses, MAX_GATES, "uses of parameters in its angles")
    notes = [
        f"{verb} {n} {noun}{'' if n == 1 else 's'}" for (verb, noun), n in reader.tally.items()
    ]
    return circuit, notes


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
    _check_limit(size, MAX_GATES, "gates once its blocks are expanded")
    _check_limit(depth, MAX_NESTING, "levels of nested blocks")
    _check_limit(len(message.parameters), MAX_PARAMETERS, "parameters")
    _check_limit(len(message.expressions), MAX_GATES, "terms in its angles")


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise QassayError(
            "circuit_too_large", f"The circuit has over {limit:,} {what}. Use a smaller one."
        )


class _Scope(NamedTuple):
    """What the enclosing blocks do to an instruction."""

    qubits: tuple[int, ...]
    controls: tuple[tuple[int, bool], ...]
    inverse: bool
    source_index: int
    line: int | None

    def enter(self, instruction: pb.Instruction) -> "_Scope":
        """Returns an instruction's own context, in which the qubits are its targets."""
        wires, controls, inverse, source_index, line = self
        # A slice copies a repeated field several times faster than iterating over it does.
        local, states = instruction.qubits[:], instruction.control_states[:]
        qubits = tuple([wires[qubit] for qubit in local if 0 <= qubit < len(wires)])
        if not len(states) <= len(local) == len(set(qubits)):
            raise _malformed(
                f"instruction {source_index} has the qubits {local!s:.100}. They must differ, "
                f"be from 0 and below the `qubit_count` of {len(wires)}, and include any controls"
            )
        if states:
            controls += tuple(zip(qubits, states, strict=False))
        inverse ^= instruction.inverse
        return _Scope(qubits[len(states) :], controls, inverse, source_index, line)

    def error(self, code: str, problem: str) -> QassayError:
        place = f"Line {self.line}" if self.line else f"Instruction {self.source_index}"
        return QassayError(code, f"{place} {problem}", line=self.line)


class _GateReader:
    def __init__(self, message: pb.Circuit) -> None:
        self.gates: list[Gate] = []
        self.tally: Counter[tuple[str, str]] = Counter()
        self.expressions = Expressions(len(message.parameters))
        self._definitions = message.definitions
        self._touched: set[int] = set()
        self._measured: set[int] = set()
        self._nodes: list[Angle] = []
        for expression in message.expressions:
            self._nodes.append(self._read_node(expression))

    def read(self, instruction: pb.Instruction, outer: _Scope) -> None:
        scope = outer.enter(instruction)
        angles = tuple([self._read_angle(angle, scope) for angle in instruction.angles[:]])
        match instruction.WhichOneof("operation"):
            case "gate":
                self._read_gate(instruction.gate, angles, scope)
            case "pauli_rotation":
                self._read_rotation(instruction.pauli_rotation, angles, scope)
            case "definition":
                self._read_block(self._definitions[instruction.definition], scope)
            case "matrix":
                self._add(MATRIX, scope, array=_read_matrix(instruction.matrix, scope))
            case "state":
                self._read_state(instruction.state, scope)
            case "directive":
                self._read_directive(instruction.directive, scope)
            case None:
                raise scope.error(
                    "unsupported_gate", "does nothing. Give it a `gate`, or another operation."
                )
            case _:
                raise scope.error(
                    "unsupported_gate",
                    f"uses '{instruction.unsupported:.100}', which is not a unitary gate with a "
                    "definition or a matrix. Noise and branches on a measurement cannot be "
                    "analysed. Remove it, or write it as such gates.",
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
        if name in ("u", "u2", "u3") and not scope.controls:
            theta = Angle(math.pi / 2) if name == "u2" else angles[0]
            steps = [("rz", angles[-1]), ("ry", theta), ("rz", angles[-2])]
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
        for instruction in reversed(instructions) if scope.inverse else instructions:
            self.read(instruction, scope)
        phase = self._read_angle(definition.global_phase, scope)
        if phase != Angle():
            self._read_gate("global_phase", (phase,), scope._replace(qubits=()))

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

    def _read_directive(self, directive: pb.Directive.ValueType, scope: _Scope) -> None:
        if directive in (pb.DIRECTIVE_MEASURE, pb.DIRECTIVE_RESET):
            _require(
                not (scope.controls or scope.inverse),
                "a measurement or reset is controlled or inverted",
            )
        if directive == pb.DIRECTIVE_RESET:
            if self._touched.intersection(scope.qubits):
                raise scope.error(
                    "unsupported_gate",
                    "resets or initializes a qubit that is in use, which is not unitary. "
                    "Use a fresh qubit instead.",
                )
            return
        _require(directive in _DROPPED, "a directive is unknown")
        self.tally["dropped", _DROPPED[directive]] += 1
        if directive == pb.DIRECTIVE_MEASURE:
            self._measured.update(scope.qubits)

    def _add(
        self,
        name: str,
        scope: _Scope,
        angles: tuple[Angle, ...] = (),
        letters: str = "",
        array: Complexes | None = None,
    ) -> None:
        qubits, controls, inverse, source_index, line = scope
        gate = Gate(name, qubits, angles, controls, inverse, letters, array, source_index, line)
        if name != "id":
            touched = gate.all_qubits if controls else qubits
            if measured := self._measured.intersection(touched):
                raise scope.error(
                    "mid_circuit_measurement",
                    f"applies {gate.label} to qubit {min(measured)} after it was measured. "
                    "Move the measurement to the end, or remove it.",
                )
            self._touched.update(touched)
        self.gates.append(gate)

    def _read_node(self, expression: pb.Expression) -> Angle:
        if expression.HasField("constant"):
            return Angle(expression.constant)
        if expression.HasField("parameter"):
            known = 0 <= expression.parameter < self.expressions.parameter_count
            _require(known, "an expression's `parameter` is no index into `parameters`")
            return self.expressions.parameter(expression.parameter)
        _require(expression.function in _FUNCTIONS, "an angle's function is unknown")
        function = _FUNCTIONS[expression.function]
        _require(
            operand_count(function) == len(expression.operands)
            and all(0 <= operand < len(self._nodes) for operand in expression.operands),
            f"expression {len(self._nodes)} has the wrong operands",
        )
        return self.expressions.apply(function, *(self._nodes[i] for i in expression.operands))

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


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise _malformed(problem)


def _malformed(problem: str) -> QassayError:
    return QassayError("invalid_request", f"The circuit is malformed: {problem}.")

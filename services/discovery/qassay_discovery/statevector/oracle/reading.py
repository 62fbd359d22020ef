"""The oracle's own reader, which expands a well-formed `Circuit` message into a list of gates."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay.v1 import circuit_pb2 as pb

_FUNCTIONS = {
    number: getattr(np, name.removeprefix("FUNCTION_").lower())
    for name, number in pb.Function.items()
    if number
}
_PAIRS = [("s", "sdg"), ("t", "tdg"), ("sx", "sxdg"), ("cs", "csdg")]
_INVERSES = dict(_PAIRS) | {b: a for a, b in _PAIRS}
_SPELLINGS = {"u1": "p", "cu1": "cp", "id": "i"}


class OracleAngle(NamedTuple):
    """An angle: offset + slope · parameter, or slope · node if it is of no such form."""

    offset: float = 0.0
    slope: float = 0.0
    parameter: int | None = None
    node: int | None = None

    @property
    def fixed(self) -> bool:
        return self.parameter is None and self.node is None

    def scaled(self, factor: float) -> "OracleAngle":
        if not self.slope * factor:
            return OracleAngle(self.offset * factor)
        return self._replace(offset=self.offset * factor, slope=self.slope * factor)


class OracleGate(NamedTuple):
    """A gate by Qiskit's name, or a rotation about any string named like `rxzy`, or a `matrix`."""

    name: str
    targets: tuple[int, ...]
    angles: tuple[OracleAngle, ...] = ()
    controls: tuple[int, ...] = ()
    inverse: bool = False
    matrix: Any = None

    @property
    def label(self) -> str:
        return ("c" * len(self.controls) + self.name).upper()

    @property
    def qubits(self) -> tuple[int, ...]:
        return self.controls + self.targets


class OracleCircuit(NamedTuple):
    """A circuit. `others` names whatever in it is no named gate. Only a matrix is kept as well."""

    qubit_count: int
    parameter_count: int
    operations: list[OracleGate]
    expressions: Sequence[pb.Expression]
    others: set[str]

    def node_values(self, points: Any) -> list[Any]:
        """Returns each expression's value at points[point, parameter]."""
        values: list[Any] = []
        for node in self.expressions:
            if node.HasField("function"):
                with np.errstate(all="ignore"):
                    values.append(_FUNCTIONS[node.function](*(values[i] for i in node.operands)))
            elif node.HasField("parameter"):
                values.append(points[:, node.parameter])
            else:
                values.append(np.float64(node.constant))
        return values


def read_program(message: pb.Circuit) -> OracleCircuit:
    forms: list[OracleAngle] = []
    for node in message.expressions:
        form = _affine_form(node, [forms[i] for i in node.operands])
        forms.append(form or OracleAngle(0, 1, node=len(forms)))
    others: set[str] = set()

    def read_angle(angle: pb.Angle) -> OracleAngle:
        if angle.HasField("expression"):
            return forms[angle.expression]
        return OracleAngle(angle.constant)

    def expand(
        items: Sequence[pb.Instruction], wires: Sequence[int], outer: dict[int, bool], undo: bool
    ) -> Iterator[OracleGate]:
        for item in reversed(items) if undo else items:
            qubits = [wires[q] for q in item.qubits]
            controls = outer | dict(zip(qubits, item.control_states, strict=False))
            targets, inverse = tuple(qubits[len(item.control_states) :]), undo != item.inverse
            angles, kind = tuple(map(read_angle, item.angles)), item.WhichOneof("operation")
            if kind == "definition":
                block = message.definitions[item.definition]
                yield from expand(block.instructions, targets, controls, inverse)
                if (phase := read_angle(block.global_phase)) != OracleAngle():
                    yield from _spell("global_phase", (), (phase,), controls, inverse)
            elif kind == "gate":
                yield from _spell(item.gate, targets, angles, controls, inverse)
            elif kind == "pauli_rotation":
                named = _named_rotation(item.pauli_rotation, targets, angles[0])
                yield from _spell(*named, controls, inverse)
            elif kind == "matrix":
                others.add(kind)
                entries = np.array(item.matrix.real) + 1j * np.array(item.matrix.imaginary or 0)
                matrix = entries.reshape(2 ** len(targets), -1)
                for gate in _spell(kind, targets, (), controls, inverse):
                    yield gate._replace(matrix=matrix) if gate.name == kind else gate
            elif kind != "directive":
                others.add(str(kind))
            elif item.directive in (pb.DIRECTIVE_MEASURE, pb.DIRECTIVE_RESET):
                others.add("measure" if item.directive == pb.DIRECTIVE_MEASURE else "reset")

    operations = list(expand(message.instructions, range(message.qubit_count), {}, False))
    count = len(message.parameters)
    return OracleCircuit(message.qubit_count, count, operations, message.expressions, others)


def is_rotation(name: str) -> bool:
    """Returns whether a gate is exp(-i angle P / 2) for the string in its name."""
    return name[0] == "r" and len(name) > 1 and not name[1:].strip("xyz")


def _affine_form(node: pb.Expression, operands: list[OracleAngle]) -> OracleAngle | None:
    """Returns the node as a·θ + b, if it is that."""
    if node.HasField("parameter"):
        return OracleAngle(0, 1, node.parameter)
    if not node.HasField("function"):
        return OracleAngle(node.constant)
    a, b = operands[0], operands[-1]
    if a.fixed and b.fixed:
        with np.errstate(all="ignore"):
            return OracleAngle(float(_FUNCTIONS[node.function](*(x.offset for x in operands))))
    if node.function == pb.FUNCTION_MULTIPLY and OracleAngle() in (a, b):
        return OracleAngle()
    if a.node is not None or b.node is not None:
        return None
    if node.function in (pb.FUNCTION_ADD, pb.FUNCTION_SUBTRACT):
        b = b.scaled(1 if node.function == pb.FUNCTION_ADD else -1)
        if a.fixed or b.fixed or a.parameter == b.parameter:
            parameter = b.parameter if a.fixed else a.parameter
            return OracleAngle(a.offset + b.offset, a.slope + b.slope, parameter).scaled(1)
    if node.function == pb.FUNCTION_MULTIPLY and (a.fixed or b.fixed):
        return b.scaled(a.offset) if a.fixed else a.scaled(b.offset)
    if node.function == pb.FUNCTION_DIVIDE and b.fixed and b.offset:
        return OracleAngle(a.offset / b.offset, a.slope / b.offset, a.parameter).scaled(1)
    return None


def _named_rotation(
    letters: str, qubits: tuple[int, ...], angle: OracleAngle
) -> tuple[str, tuple[int, ...], tuple[OracleAngle, ...]]:
    factors = [(c.lower(), q) for c, q in zip(letters, qubits, strict=True) if c != "I"]
    if not factors:
        return "global_phase", (), (angle.scaled(-0.5),)
    if [letter for letter, _ in factors] == ["x", "z"]:
        factors.reverse()
    return "r" + "".join(c for c, _ in factors), tuple(q for _, q in factors), (angle,)


def _spell(
    name: str,
    targets: tuple[int, ...],
    angles: tuple[OracleAngle, ...],
    controls: dict[int, bool],
    inverse: bool,
) -> Iterator[OracleGate]:
    name, closed = _SPELLINGS.get(name, name), tuple(controls)
    if name in ("u", "u2", "u3") and not controls:
        theta, phi, lam = (OracleAngle(math.pi / 2), *angles)[-3:]
        parts = [("rz", lam), ("ry", theta), ("rz", phi)]
        for part, angle in reversed(parts) if inverse else parts:
            yield from _spell(part, targets, (angle,), controls, inverse)
        return
    if name == "global_phase":
        if not controls:
            return
        name, targets, closed = "p", closed[-1:], closed[:-1]
    if inverse and len(angles) == 1:
        angles, inverse = (angles[0].scaled(-1),), False
    elif inverse and name in _INVERSES:
        name, inverse = _INVERSES[name], False
    flips = [OracleGate("x", (qubit,)) for qubit, value in controls.items() if not value]
    yield from (*flips, OracleGate(name, targets, angles, () if name == "i" else closed, inverse))
    yield from flips

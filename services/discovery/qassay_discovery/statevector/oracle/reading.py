"""Expands a well-formed `Circuit` message into a list of operations."""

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


class Turn(NamedTuple):
    """An angle: offset + slope · parameter, or slope · node if it is of no such form."""

    offset: float = 0.0
    slope: float = 0.0
    parameter: int | None = None
    node: int | None = None

    @property
    def fixed(self) -> bool:
        return self.parameter is None and self.node is None

    def scaled(self, factor: float) -> "Turn":
        if not self.slope * factor:
            return Turn(self.offset * factor)
        return self._replace(offset=self.offset * factor, slope=self.slope * factor)


class Operation(NamedTuple):
    """A gate by Qiskit's name, or a rotation about any string named like `rxzy`."""

    name: str
    targets: tuple[int, ...]
    turns: tuple[Turn, ...] = ()
    controls: tuple[int, ...] = ()
    inverse: bool = False

    @property
    def label(self) -> str:
        return ("c" * len(self.controls) + self.name).upper()

    @property
    def qubits(self) -> tuple[int, ...]:
        return self.controls + self.targets


class Program(NamedTuple):
    """A circuit. `others` names whatever in it is not a gate, and so not in `operations`."""

    qubit_count: int
    parameter_count: int
    operations: list[Operation]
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


def read_program(message: pb.Circuit) -> Program:
    forms: list[Turn] = []
    for node in message.expressions:
        forms.append(_form(node, [forms[i] for i in node.operands]) or Turn(0, 1, node=len(forms)))
    others: set[str] = set()

    def turn(angle: pb.Angle) -> Turn:
        return forms[angle.expression] if angle.HasField("expression") else Turn(angle.constant)

    def expand(
        items: Sequence[pb.Instruction], wires: Sequence[int], outer: dict[int, bool], undo: bool
    ) -> Iterator[Operation]:
        for item in reversed(items) if undo else items:
            qubits = [wires[q] for q in item.qubits]
            controls = outer | dict(zip(qubits, item.control_states, strict=False))
            targets, inverse = tuple(qubits[len(item.control_states) :]), undo != item.inverse
            turns, kind = tuple(map(turn, item.angles)), item.WhichOneof("operation")
            if kind == "definition":
                block = message.definitions[item.definition]
                yield from expand(block.instructions, targets, controls, inverse)
                if (phase := turn(block.global_phase)) != Turn():
                    yield from _spell("global_phase", (), (phase,), controls, inverse)
            elif kind == "gate":
                yield from _spell(item.gate, targets, turns, controls, inverse)
            elif kind == "pauli_rotation":
                yield from _spell(*_name(item.pauli_rotation, targets, turns[0]), controls, inverse)
            elif kind != "directive":
                others.add(str(kind))
            elif item.directive in (pb.DIRECTIVE_MEASURE, pb.DIRECTIVE_RESET):
                others.add("measure" if item.directive == pb.DIRECTIVE_MEASURE else "reset")

    operations = list(expand(message.instructions, range(message.qubit_count), {}, False))
    count = len(message.parameters)
    return Program(message.qubit_count, count, operations, message.expressions, others)


def is_rotation(name: str) -> bool:
    """Returns whether a gate is exp(-i angle P / 2) for the string in its name."""
    return name[0] == "r" and len(name) > 1 and not name[1:].strip("xyz")


def _form(node: pb.Expression, operands: list[Turn]) -> Turn | None:
    """Returns the node as a·θ + b, if it is that."""
    if not node.HasField("function"):
        return Turn(0, 1, node.parameter) if node.HasField("parameter") else Turn(node.constant)
    a, b = operands[0], operands[-1]
    if a.fixed and b.fixed:
        with np.errstate(all="ignore"):
            return Turn(float(_FUNCTIONS[node.function](*(x.offset for x in operands))))
    if node.function == pb.FUNCTION_MULTIPLY and Turn() in (a, b):
        return Turn()
    if a.node is not None or b.node is not None:
        return None
    if node.function in (pb.FUNCTION_ADD, pb.FUNCTION_SUBTRACT):
        b = b.scaled(1 if node.function == pb.FUNCTION_ADD else -1)
        if a.fixed or b.fixed or a.parameter == b.parameter:
            parameter = b.parameter if a.fixed else a.parameter
            return Turn(a.offset + b.offset, a.slope + b.slope, parameter).scaled(1)
    if node.function == pb.FUNCTION_MULTIPLY and (a.fixed or b.fixed):
        return b.scaled(a.offset) if a.fixed else a.scaled(b.offset)
    if node.function == pb.FUNCTION_DIVIDE and b.fixed and b.offset:
        return Turn(a.offset / b.offset, a.slope / b.offset, a.parameter).scaled(1)
    return None


def _name(
    letters: str, qubits: tuple[int, ...], turn: Turn
) -> tuple[str, tuple[int, ...], tuple[Turn, ...]]:
    factors = [(c.lower(), q) for c, q in zip(letters, qubits, strict=True) if c != "I"]
    if not factors:
        return "global_phase", (), (turn.scaled(-0.5),)
    if [letter for letter, _ in factors] == ["x", "z"]:
        factors.reverse()
    return "r" + "".join(c for c, _ in factors), tuple(q for _, q in factors), (turn,)


def _spell(
    name: str,
    targets: tuple[int, ...],
    turns: tuple[Turn, ...],
    controls: dict[int, bool],
    inverse: bool,
) -> Iterator[Operation]:
    name, closed = _SPELLINGS.get(name, name), tuple(controls)
    if name in ("u", "u2", "u3") and not controls:
        theta, phi, lam = (Turn(math.pi / 2), *turns)[-3:]
        for part, turn in [("rz", lam), ("ry", theta), ("rz", phi)][:: -1 if inverse else 1]:
            yield from _spell(part, targets, (turn,), controls, inverse)
        return
    if name == "global_phase":
        if not controls:
            return
        name, targets, closed = "p", closed[-1:], closed[:-1]
    if inverse and len(turns) == 1:
        turns, inverse = (turns[0].scaled(-1),), False
    elif inverse and name in _INVERSES:
        name, inverse = _INVERSES[name], False
    flips = [Operation("x", (qubit,)) for qubit, value in controls.items() if not value]
    yield from (*flips, Operation(name, targets, turns, () if name == "i" else closed, inverse))
    yield from flips

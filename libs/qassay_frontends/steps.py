"""Gates whose angles may be symbols, ways to combine them, and their `Circuit` messages."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_frontends.refusals import at_line, real_number, too_large
from qassay_frontends.symbols import Graph, Symbol
from qassay_wire.channel_tables import ChannelTable
from qassay_wire.limits import MAX_GATES

NAMED_ROTATIONS = ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX")
_ROTATION_LETTERS = {f"r{letters.lower()}": letters for letters in NAMED_ROTATIONS}
# What a standard gate is called under one more control.
_CONTROLLED = {
    **{name: f"c{name}" for name in ("x", "y", "z", "h", "swap", "rx", "ry", "rz", "p")},
    **{"cx": "ccx", "cz": "ccz", "global_phase": "p"},
}


class GateStep(NamedTuple):
    """An `Instruction` on the circuit's own qubits, whose angles are numbers or symbols.

    Attributes:
        kind: The member of its `operation`, such as `gate`.
        value: That member's value. A matrix, a state or a channel is an array.
        controls: Qubits, each with the value that it must have.
        part_of: Neighbours that share a value other than None were written as one gate.
    """

    kind: str
    value: Any
    targets: tuple[int, ...]
    angles: tuple[Any, ...] = ()
    controls: tuple[tuple[int, bool], ...] = ()
    inverse: bool = False
    clbits: tuple[int, ...] = ()
    part_of: object = None

    @property
    def qubits(self) -> tuple[int, ...]:
        return (*(qubit for qubit, _ in self.controls), *self.targets)


class Block(NamedTuple):
    """The steps that one of the user's operations, or one that its simulator adds, expands to."""

    name: str
    steps: Sequence[GateStep]
    line: int | None
    condition: pb.Condition | None = None
    is_added_noise: bool = False


def angles_of(blocks: Iterable[Block]) -> Iterable[Any]:
    return (angle for block in blocks for step in block.steps for angle in step.angles)


def phase(angle: Any) -> GateStep:
    return GateStep("gate", "global_phase", (), (angle,))


def controlled(steps: Iterable[GateStep], controls: Iterable[tuple[int, bool]]) -> list[GateStep]:
    added = tuple(controls)
    return [s if s.kind == "directive" else s._replace(controls=added + s.controls) for s in steps]


def as_one_gate(steps: Sequence[GateStep], *, max_width: float = math.inf) -> list[GateStep]:
    """Marks the steps of a gate, so that noise acts after them all, and they compile together."""
    if len(steps) < 2 or len({qubit for step in steps for qubit in step.qubits}) > max_width:
        return list(steps)
    mark = object()
    return [step._replace(part_of=mark) for step in steps]


def powered(steps: Sequence[GateStep], count: int) -> list[GateStep]:
    """Returns a whole power, which may be negative."""
    if len(steps) * abs(count) > MAX_GATES:
        raise too_large()
    if count < 0:
        steps = [step._replace(inverse=not step.inverse) for step in reversed(steps)]
    return list(steps) * abs(count) if steps else []


def selected(steps: Iterable[GateStep], qubits: Sequence[int]) -> list[GateStep]:
    """Returns step k under the control that some qubits hold k. `qubits[j]` is bit j."""
    return [
        step._replace(controls=tuple((q, bool(k >> j & 1)) for j, q in enumerate(qubits)))
        for k, step in enumerate(steps)
    ]


def eigenphases(basis: Any, angles: Iterable[Any], qubits: tuple[int, ...]) -> list[GateStep]:
    """Returns the gate that gives each column of a unitary a phase. `qubits[j]` is bit j."""
    phases = selected(map(phase, angles), qubits)
    return [GateStep("matrix", basis.conj().T, qubits), *phases, GateStep("matrix", basis, qubits)]


def polar(a: Any, b: Any) -> tuple[Any, Any]:
    """Returns (r, φ) with a = r cos φ and b = r sin φ, where r may be negative."""
    if _is_zero(b):
        return a, 0.0
    if _is_zero(a):
        return b, math.pi / 2
    slope = b / a
    angle = slope.arctan() if hasattr(slope, "arctan") else math.atan(slope)
    return a * (1 + slope**2) ** 0.5, angle


def axis_rotations(x: Any, y: Any, z: Any) -> list[tuple[str, Any]]:
    """Returns exp(-i (x, y, z)·σ / 2) as rotations about Y and Z, each an axis and an angle."""
    planar, azimuth = polar(x, y)
    length, tilt = polar(z, planar)
    return [("Z", -azimuth), ("Y", -tilt), ("Z", length), ("Y", tilt), ("Z", azimuth)]


def real_state(amplitudes: Sequence[Any], qubits: tuple[int, ...]) -> list[GateStep]:
    """Returns rotations from |0…0⟩ to real amplitudes, up to scale. `qubits[j]` is bit j."""
    steps = []
    for place, qubit in enumerate(qubits):
        pairs = list(map(polar, amplitudes[::2], amplitudes[1::2]))
        turns = (GateStep("gate", "ry", (qubit,), (2 * angle,)) for _, angle in pairs)
        steps += as_one_gate(selected(turns, qubits[place + 1 :]))
        amplitudes = [length for length, _ in pairs]
    return steps[::-1]


def blocks_to_proto(
    message: pb.Circuit, blocks: Iterable[Block], graph: Graph, order: Sequence[int]
) -> pb.Circuit:
    """Adds one instruction for each block, and the graph's parameters in the given order."""
    message.parameters.extend(graph.parameters[index] for index in order)
    angles = AngleWriter(message, graph, order)
    definitions, channels = Definitions(message), ChannelTable(message.channels)
    # Blocks may share one list of steps. Keeping it here stops its identity from being reused.
    written: dict[tuple[str, int], tuple[Sequence[GateStep], int, tuple[int, ...]]] = {}
    for name, steps, line, condition, is_added_noise in blocks:
        try:
            if len(steps) == 1:
                fields = _fields(steps[0], angles, channels)
                qubits, clbits = steps[0].qubits, steps[0].clbits
            elif (name, id(steps)) in written:
                _, index, qubits = written[name, id(steps)]
                fields, clbits = {"definition": index}, _clbits_of(steps)
            else:
                used = dict.fromkeys(qubit for step in steps for qubit in step.qubits)
                places = {qubit: place for place, qubit in enumerate(used)}
                clbits = _clbits_of(steps)
                definition = pb.Definition(
                    name=name[:80], qubit_count=len(places), clbit_count=len(clbits)
                )
                parts: dict[object, int] = {None: 0}
                for step in steps:
                    definition.instructions.add(
                        **_fields(step, angles, channels),
                        qubits=[places[qubit] for qubit in step.qubits],
                        clbits=map(clbits.index, step.clbits),
                        part_of=parts.setdefault(step.part_of, len(parts)),
                    )
                index = definitions.add(definition)
                fields, qubits = {"definition": index}, tuple(places)
                written[name, id(steps)] = steps, index, qubits
        except QassayError as error:
            raise at_line(error, line) from None
        if condition or is_added_noise:
            fields |= {"condition": condition, "is_added_noise": is_added_noise}
        message.instructions.add(**fields, qubits=qubits, clbits=clbits, line=line)
    return message


def add_controls(fields: dict[str, Any], states: list[bool]) -> dict[str, Any]:
    """Returns fields under more controls, by a standard name where there is one for them all."""
    states = states + fields.get("control_states", [])
    name = fields.get("gate")
    for state in states:
        name = _CONTROLLED.get(name or "") if state else None
    if name:
        return {**fields, "gate": name, "control_states": []}
    return {**fields, "control_states": states}


def wide_rotation_letters(name: str, control_count: int) -> str:
    """Returns the letters of a named rotation that its controls make wider than two qubits, or "".

    Qiskit compiles such an `ry` or `rxx` to more gates than Cirq and PennyLane do. So their
    readers give it as a Pauli rotation, of which only one qubit needs the controls.
    """
    letters = _ROTATION_LETTERS.get(name, "")
    return letters if len(letters) + control_count > 2 else ""


def complex_array(values: Any) -> pb.ComplexArray:
    array = np.asarray(values, dtype=complex).ravel()
    return pb.ComplexArray(real=array.real.tolist(), imaginary=array.imag.tolist())


def _clbits_of(steps: Sequence[GateStep]) -> tuple[int, ...]:
    return tuple(clbit for step in steps for clbit in step.clbits)


def _is_zero(value: Any) -> bool:
    return value.is_zero if isinstance(value, Symbol) else bool(value == 0)


def _fields(step: GateStep, angles: "AngleWriter", channels: ChannelTable) -> dict[str, Any]:
    value = complex_array(step.value) if step.kind in ("matrix", "state") else step.value
    if step.kind == "channel":
        value = channels.add(step.value)
    written = [angles.write(angle) for angle in step.angles]
    fields = {step.kind: value, "angles": written, "inverse": step.inverse}
    return add_controls(fields, [state for _, state in step.controls]) if step.controls else fields


class Definitions:
    """Fills a circuit's empty table of custom gates, in which equal ones share an entry."""

    def __init__(self, circuit: pb.Circuit) -> None:
        self._table = circuit.definitions
        self._by_content: dict[bytes, int] = {}

    def add(self, definition: pb.Definition) -> int:
        """Returns the index of an equal definition, after appending this one if there is none."""
        content = definition.SerializeToString(deterministic=True)
        index = self._by_content.setdefault(content, len(self._table))
        if index == len(self._table):
            self._table.append(definition)
        return index


class AngleWriter:
    """Copies into a circuit the nodes of a graph that its angles need."""

    def __init__(self, message: pb.Circuit, graph: Graph, order: Sequence[int]) -> None:
        self._expressions, self._nodes = message.expressions, graph.nodes
        self._ranks = {index: rank for rank, index in enumerate(order)}
        self._copies: dict[int, int] = {}

    def write(self, value: Any) -> pb.Angle:
        if not isinstance(value, Symbol):
            return pb.Angle(constant=real_number(value))
        pending = [value.node]
        while pending:
            kind, *rest = self._nodes[pending[-1]]
            if pending[-1] in self._copies:
                pending.pop()
                continue
            if kind == "parameter":
                self._expressions.add(parameter=self._ranks[rest[0]])
            elif kind == "constant":
                self._expressions.add(constant=rest[0])
            elif missing := [index for index in rest if index not in self._copies]:
                pending += missing
                continue
            else:
                operands = [self._copies[index] for index in rest]
                self._expressions.add(function=f"FUNCTION_{kind.upper()}", operands=operands)
            self._copies[pending.pop()] = len(self._copies)
        return pb.Angle(expression=self._copies[value.node])

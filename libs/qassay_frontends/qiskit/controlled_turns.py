"""Rewrites a gate that was read as several controlled rotations, in its usual form on a device.

The rotations are quick to simulate, and keep each weight in a gate of its own. Compiled one by
one, they would cost a device many times what the gate's framework has it run.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import PAULI_ROTATION, Gate
from qassay_wire.operations import Operation, Program

_AXES = {f"{control}r{axis.lower()}": axis for control in ("", "c") for axis in "XYZ"}


class _Turn(NamedTuple):
    """A rotation of one qubit, under controls."""

    axis: str
    angle: Angle
    target: int
    controls: tuple[tuple[int, bool], ...]


def with_usual_forms(program: Program) -> Program:
    """Returns an equal program. Gates that the user wrote separately stay separate."""
    operations: list[Operation] = []
    for wiring, group in itertools.groupby(program.operations, _wiring):
        parts = list(group)
        turns = [turn for part in parts if (turn := _turn(part.gate))] if wiring else []
        if len(turns) > 1 and (gates := list(_usual_form(turns, program.expressions))):
            index, line = parts[0].gate.source_index, parts[0].gate.line
            placed = (gate._replace(source_index=index, line=line) for gate in gates)
            parts = [parts[0]._replace(gate=gate) for gate in placed]
        operations += parts
    return replace(program, operations=operations)


def _turn(gate: Gate) -> _Turn | None:
    axis = gate.letters if gate.name == PAULI_ROTATION else _AXES.get(gate.name)
    if axis not in _AXES.values():
        return None
    *own_controls, target = gate.qubits
    controls = (*gate.controls, *((qubit, True) for qubit in own_controls))
    angle = gate.angles[0].times(-1 if gate.inverse else 1)
    return _Turn(str(axis), angle, target, controls) if controls else None


def _wiring(operation: Operation) -> object:
    """Returns what the controlled rotations that one gate makes of one qubit have in common."""
    turn = _turn(operation.gate)
    return turn and (operation.number, operation.condition, turn.target, [*dict(turn.controls)])


def _usual_form(turns: Sequence[_Turn], expressions: Expressions) -> Iterator[Gate]:
    """Yields gates that equal the turns, or none if there is no shorter form."""
    axes, states = "".join(turn.axis for turn in turns), {turn.controls for turn in turns}
    width = len(turns[0].controls)
    if axes == "ZYZ" and len(states) == 1:
        yield from _controlled_euler(turns, expressions)
    elif len(set(axes)) == 1 and len(turns) == len(states) == 2**width:
        yield from _multiplexed(turns, expressions)


def _controlled_euler(turns: Sequence[_Turn], expressions: Expressions) -> Iterator[Gate]:
    """Yields a controlled ZYZ rotation with two flips (Barenco et al. 1995, lemmas 5.1 and 7.9).

    Of several controls, the last acts on the turns and the others on the flips.
    """
    first, middle, last = (turn.angle for turn in turns)
    target, controls = (turns[0].target,), turns[0].controls
    flip = Gate("x", target, controls=controls[:-1] or controls)

    def turned(name: str, angle: Angle) -> Gate:
        return Gate(name, target, (angle,), controls[-1:] if len(controls) > 1 else ())

    yield turned("rz", expressions.apply("subtract", first, last).times(0.5))
    yield flip
    yield turned("rz", expressions.apply("add", first, last).times(-0.5))
    yield turned("ry", middle.times(-0.5))
    yield flip
    yield turned("ry", middle.times(0.5))
    yield turned("rz", last)


def _multiplexed(turns: Sequence[_Turn], expressions: Expressions) -> Iterator[Gate]:
    """Yields a turn for each state of the controls, with one CX for each (Möttönen et al. 2004).

    The angles are the turns' Walsh transform, and the controls follow a Gray code.
    """
    axis, _, target, controls = turns[0]
    angles = [Angle()] * len(turns)
    for turn in turns:
        angles[sum(value << bit for bit, (_, value) in enumerate(turn.controls))] = turn.angle
    for _ in controls:
        angles = [
            expressions.apply(function, *pair).times(0.5)
            for function in ("add", "subtract")
            for pair in zip(angles[::2], angles[1::2], strict=True)
        ]
    codes = [step ^ step >> 1 for step in range(len(turns))]
    for code, following in itertools.pairwise([*codes, 0]):
        yield Gate(f"r{axis.lower()}", (target,), (angles[code],))
        control, _ = controls[(code ^ following).bit_length() - 1]
        yield Gate("cz" if axis == "X" else "cx", (control, target))

"""Writes a circuit as OpenQASM 3, with an `input` for each weight that it uses."""

import json
from collections.abc import Iterator
from itertools import pairwise

from qassay_engine.angles import Angle
from qassay_engine.circuit import CHANNEL, STATE, Circuit, Gate
from qassay_engine.lowering import gate_rotations
from qassay_engine.pauli import IDENTITY, bits

# These gates of stdgates.inc take their qubits and angles as ours do. Others become rotations.
_STANDARD = {
    *("id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "p", "rx", "ry", "rz", "u1", "u2"),
    *("u3", "swap", "cx", "cy", "cz", "cp", "ch", "crx", "cry", "crz", "ccx", "cswap"),
}
_TO_Z = {"x": ("h {};", "h {};"), "y": ("rx(pi/2) {};", "rx(-pi/2) {};")}


def can_be_written(circuit: Circuit) -> bool:
    """Returns whether it has only gates, and each angle is linear in one weight."""
    return not circuit.input_ranges and all(
        gate.name not in (CHANNEL, STATE)
        and all(a.variable is None or a.variable < len(circuit.parameters) for a in gate.angles)
        for gate in circuit.gates
    )


def input_names(circuit: Circuit) -> dict[int, str]:
    """Returns a name for each weight in use. They sort in the circuit's order."""
    used = sorted({parameter for *_, parameter in circuit.parameter_uses()})
    digits = len(str(len(used) - 1))
    return {parameter: f"w{place:0{digits}}" for place, parameter in enumerate(used)}


def to_openqasm(circuit: Circuit) -> str:
    """Returns the text of a circuit that can be written. It is equal up to a global phase.

    Examples:
        >>> from qassay_engine.angles import Expressions
        >>> gate = Gate("ry", (0,), (Angle(0.5, 2.0, 1),))
        >>> print(to_openqasm(Circuit(1, ("a", "b"), Expressions(2), (gate,))))
        OPENQASM 3.0;
        include "stdgates.inc";
        input float[64] w0;  // "b"
        qubit[1] q;
        ry(2.0 * w0 + 0.5) q[0];
        <BLANKLINE>
    """
    names = input_names(circuit)
    statements, words = [], set()
    for gate in circuit.gates:
        for name, angles, qubits in _plain_gates(gate):
            if name.removeprefix("inv @ ") not in _STANDARD:
                words.add(name)
            arguments = ", ".join(_angle_text(angle, names) for angle in angles)
            operands = ", ".join(f"q[{qubit}]" for qubit in qubits)
            statements.append(f"{name}({arguments}) {operands};".replace("()", ""))
    # JSON keeps a user's name on one line, so that it stays a comment.
    inputs = [f"input float[64] {names[k]};  // {json.dumps(circuit.parameters[k])}" for k in names]
    header = ["OPENQASM 3.0;", 'include "stdgates.inc";', *map(_definition, sorted(words))]
    return "\n".join([*header, *inputs, f"qubit[{circuit.qubit_count}] q;", *statements, ""])


def _plain_gates(gate: Gate) -> Iterator[tuple[str, tuple[Angle, ...], tuple[int, ...]]]:
    name = "u3" if gate.name == "u" else gate.name
    if name in _STANDARD and not gate.controls:
        yield "inv @ " * gate.inverse + name, gate.angles, gate.qubits
        return
    for rotation in gate_rotations(gate, 0):
        for axis, angle, *_ in rotation.without_controls():
            if axis != IDENTITY:
                qubits = tuple(bits(axis.support))
                word = "".join("ixyz"[axis.letter_at(q)] for q in qubits)
                yield f"r{word}", (angle,), qubits


def _angle_text(angle: Angle, names: dict[int, str]) -> str:
    offset, scale, variable = angle
    if variable is None:
        return repr(float(offset))
    term = names[variable] if scale == 1 else f"{float(scale)!r} * {names[variable]}"
    return f"{term} + {float(offset)!r}".replace("+ -", "- ") if offset else term


def _definition(name: str) -> str:
    """Defines the rotation about a Pauli string, such as `rxy`."""
    qubits = [f"a{k}" for k in range(len(name) - 1)]
    turned = [(qubit, _TO_Z[k]) for qubit, k in zip(qubits, name[1:], strict=True) if k in _TO_Z]
    ladder = [f"cx {first}, {second};" for first, second in pairwise(qubits)]
    there, back = ([ways[k].format(qubit) for qubit, ways in turned] for k in (0, 1))
    body = [*there, *ladder, f"rz(theta) {qubits[-1]};", *reversed(ladder), *back]
    return f"gate {name}(theta) {', '.join(qubits)} {{ {' '.join(body)} }}"

"""The gates and subroutines that an OpenQASM program defines."""

import difflib
import re
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from qassay_frontends.qasm.expressions import Node, WrittenType, walk
from qassay_frontends.qasm.gates import BUILTINS, BuiltinGate
from qassay_frontends.qasm.syntax import JUMPS, QasmStatement
from qassay_frontends.refusals import MAX_DEPTH, at_line, fault, too_deep

_EXPORTED_DELAY = re.compile(r"delay_\d+")  # Qiskit names each length of delay apart.


class CustomGate(NamedTuple):
    """A gate that the program defines.

    Attributes:
        body: None if it is opaque.
        gates: Those that it calls, as they were when it was defined. So none calls itself.
        weight: The fewest tokens that one call runs.
        path: The included file that defines it, if any.
    """

    angles: list[str]
    qubits: list[str]
    body: list[QasmStatement] | None
    gates: "Gates"
    weight: int
    depth: int
    path: str

    @property
    def angle_count(self) -> int:
        return len(self.angles)

    @property
    def qubit_count(self) -> int:
        return len(self.qubits)


class Subroutine(NamedTuple):
    """A `def`, or an `extern`, whose `body` is None. The rest is as for a gate.

    Attributes:
        weight: 0 if it may stop early.
    """

    formals: list[tuple[WrittenType, str]]
    result: WrittenType | None
    body: list[QasmStatement] | None
    gates: "Gates"
    weight: int
    path: str

    def in_order(self, values: Sequence[Node], operands: Sequence[Node]) -> list[Node]:
        """Returns the arguments of a call that may be written as a gate's, with its qubits last."""
        arguments = list(values)
        places = [k for k, (written, _) in enumerate(self.formals) if written.kind == "qubit"]
        if len(places) != len(operands):
            return [*values, *operands]
        for place, operand in zip(places, operands, strict=True):
            arguments.insert(place, operand)
        return arguments


QasmGate = BuiltinGate | CustomGate
Gates = Mapping[str, QasmGate | Subroutine]


def define_gate(
    name: str,
    angles: list[str],
    qubits: list[str],
    body: list[QasmStatement] | None,
    known: Gates,
    path: str,
) -> QasmGate | None:
    """Returns a gate, or None if it is declared as opaque and is one of ours."""
    if body is None and _EXPORTED_DELAY.fullmatch(name):
        return BUILTINS["delay"]
    if body is None and name in BUILTINS:
        return None
    _check_names([*angles, *qubits])
    gates = _called_gates(body, known)
    depth = 1 + max(
        (gate.depth for gate in gates.values() if isinstance(gate, CustomGate)), default=0
    )
    if depth > MAX_DEPTH:
        raise too_deep()
    return CustomGate(angles, qubits, body, gates, _least_work(body, gates), depth, path)


def define_subroutine(
    name: str,
    formals: list[tuple[WrittenType, str]],
    result: WrittenType | None,
    body: list[QasmStatement] | None,
    known: Gates,
    path: str,
) -> Subroutine:
    _check_names([formal for _, formal in formals if formal])
    gates = _called_gates(body, known, itself=name)
    may_jump = any(item[0] in JUMPS for item in walk(body) if isinstance(item, QasmStatement))
    weight = 0 if may_jump else _least_work(body, gates)
    return Subroutine(formals, result, body, gates, weight, path)


def _check_names(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise fault("Two arguments of this definition have one name. Rename one.")


def _called_gates(body: list[QasmStatement] | None, known: Gates, itself: str = "") -> Gates:
    calls = (s for s in walk(body) if isinstance(s, QasmStatement) and s.kind == "apply")
    return {
        call.parts[0]: find_gate(call.parts[0], known, call.line)
        for call in calls
        if call.parts[0] != itself
    }


def _least_work(body: list[QasmStatement] | None, gates: Gates) -> int:
    """Counts nothing for the bodies of loops and branches, which may never run."""
    called = (gates.get(item.parts[0]) for item in body or () if item.kind == "apply")
    return sum(item.weight for item in body or ()) + sum(gate.weight for gate in called if gate)


def find_gate(name: str, known: Gates, line: int | None = None) -> QasmGate | Subroutine:
    if name not in known:
        close = difflib.get_close_matches(name[:80].lower(), known, 1)
        advice = f"Did you mean '{close[0]:.80}'?" if close else "Define it before it is used."
        raise at_line(fault(f"There is no gate '{name:.80}'. {advice}"), line)
    return known[name]


def is_misexported(
    name: str, gate: CustomGate, arguments: Sequence[Node], inputs: Container[str]
) -> bool:
    """Returns whether Qiskit wrote a call that does not mean what its circuit did.

    It defines a block in terms of the circuit's own parameters, sorted, but calls it with the
    block's angles in the block's order. The two agree only if each parameter is passed as itself.
    """
    return (
        gate.qubits[:1] == ["_gate_q_0"]
        and name not in BUILTINS
        and any(
            formal in inputs and argument != ("name", formal)
            for formal, argument in zip(gate.angles, arguments, strict=False)
        )
    )

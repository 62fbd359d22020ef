"""Runs an OpenQASM program's statements, unrolling its loops and calls into a circuit."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.errors import QassayError
from qassay_frontends.qasm.branches import run_both
from qassay_frontends.qasm.calls import GateExpander
from qassay_frontends.qasm.definitions import (
    CustomGate,
    Gates,
    QasmGate,
    Subroutine,
    define_gate,
    define_subroutine,
    find_gate,
    is_misexported,
)
from qassay_frontends.qasm.expressions import Node, WrittenType, root_name, walk
from qassay_frontends.qasm.gates import BUILTINS, BuiltinGate, matrix_step
from qassay_frontends.qasm.includes import Includes
from qassay_frontends.qasm.noise import kraus_step, noise_steps
from qassay_frontends.qasm.operators import binary
from qassay_frontends.qasm.output import ONLY_GATES, ONLY_TOP_LEVEL, CircuitOutput, require_distinct
from qassay_frontends.qasm.scalars import MEASURED, Unknown, Word, cast, number, whole
from qassay_frontends.qasm.storage import Scope, ValueCell, Variable, as_bits, forget, load
from qassay_frontends.qasm.syntax import ParsedFile, QasmStatement
from qassay_frontends.qasm.text import STANDARD_INCLUDES
from qassay_frontends.qasm.values import ExprEvaluator, role_of
from qassay_frontends.qasm.variables import Variables
from qassay_frontends.qasm.weights import LiteralWeights
from qassay_frontends.refusals import at_line, fault, refuse
from qassay_frontends.steps import GateStep
from qassay_frontends.symbols import Untraceable
from qassay_wire.conditions import MAX_TESTED_BITS

_TOP_LEVEL_ONLY = ("include", "gate", "def", "result")
_NOT_IN_GATES = ("unitary", "kraus", "noise", "end")
_CLASSICAL = ("nothing", "variable", "assign", "evaluate", "block", "if", "for", "while", "switch")
_MISEXPORTED = (
    "'{:.80}' is called with other angles than its definition names. Qiskit's exporter "
    "does that by mistake, so this file may not be the circuit that was exported. It is read as "
    "written. Analyse the Qiskit circuit itself, or decompose its blocks before exporting."
)


class _Jump(NamedTuple):
    """A `break`, `continue` or `return` on its way out of the blocks around it."""

    kind: str
    value: Any = None


class _End(Exception):
    """The program ran `end`."""


class Interpreter:
    """One run of a program.

    Attributes:
        result_pragmas: The line and the text of each Braket pragma `result`.
    """

    def __init__(
        self,
        program: ParsedFile,
        files: Mapping[str, bytes],
        params: Mapping[str, Any],
        numbers_are_weights: bool,
    ) -> None:
        self.output = CircuitOutput()
        self.budget = self.output.budget
        self.budget.allow_for(program.weight)
        self.globals: Scope = Scope()
        self.evaluator = ExprEvaluator(program.version, self.output, self)
        self.weights = LiteralWeights(self.output.graph, is_on=numbers_are_weights)
        self.variables = Variables(self.evaluator, self.weights, params)
        self.result_pragmas: list[tuple[int, str]] = []
        self._expander = GateExpander(self.evaluator, self.weights, self._run_gate)
        self._includes = Includes(files, program.version, self.budget)
        self._gates: dict[str, QasmGate | Subroutine] = dict(BUILTINS)
        self._path = ""
        self._result_type: WrittenType | None = None

    def run(self, program: Iterable[QasmStatement]) -> None:
        statements = iter(program)
        try:
            self._run(statements, self.globals, self._gates)
        except _End:  # A pragma is no step of the program, so those after the end still count.
            self._path, self.budget.repeats = "", 1
            self._run((s for s in statements if s.kind == "result"), self.globals, self._gates)

    def _run(self, statements: Iterable[QasmStatement], scope: Scope, gates: Gates) -> _Jump | None:
        output, jump = self.output, None
        outer = output.line
        for kind, parts, line, weight in statements:
            output.line = outer if self._path else line
            try:
                self.budget.spend(weight)
                if kind == "apply":
                    self._apply(parts, scope, gates)
                elif jump := self._execute(kind, parts, scope, gates):
                    break
            except QassayError as error:
                raise self._placed(error, line) from None
            except Untraceable as error:
                found = refuse(f"The program {error}. Use parameters only in angles.")
                raise self._placed(found, line) from None
        output.line = outer
        return jump

    def _placed(self, error: QassayError, line: int) -> QassayError:
        if not self._path or error.line:
            return at_line(error, line)
        message = f"{error.message} (in {self._path:.200}, line {line})"
        return at_line(QassayError(error.code, message), self.output.line)

    def _apply(self, call: tuple[Any, ...], scope: Scope, gates: Gates) -> None:
        name, arguments, operands, modifiers = call
        gate = gates.get(name) or find_gate(name, self._gates)
        if isinstance(gate, Subroutine):
            if modifiers:
                raise fault(f"'{name:.80}' is no gate, so it takes no `{modifiers[0][0]} @`.")
            self.call(name, gate.in_order(arguments, operands), scope)
            return
        if isinstance(gate, CustomGate) and is_misexported(
            name, gate, arguments, self.variables.inputs
        ):
            self.output.warn("export", _MISEXPORTED.format(name))
        self._expander.apply(gate, call, scope)

    def _execute(
        self, kind: str, parts: tuple[Any, ...], scope: Scope, gates: Gates
    ) -> _Jump | None:
        evaluator, output = self.evaluator, self.output
        if kind in _TOP_LEVEL_ONLY and scope is not self.globals:
            raise fault(ONLY_TOP_LEVEL)
        if kind in _NOT_IN_GATES and output.gate_steps is not None:
            raise fault(ONLY_GATES)
        if kind != "directive":
            self._expander.forget_calls()
        statement: Any = kind, *parts
        match statement:
            case "assign", target, symbol, node:
                self.variables.assign(target, symbol, node, scope)
            case "variable", role, written, name, node:
                self.variables.declare(role, written, name, node, scope)
            case "let", name, node:
                self.variables.alias(name, node, scope)
            case "evaluate", ("call", name, arguments) if self.is_subroutine(name):
                self.call(name, arguments, scope)
            case "evaluate", node:
                evaluator.value(node, scope)
            case "directive", word, operands:
                output.direct(word, [evaluator.qubits(node, scope) for node in operands])
            case "unitary", rows, operands:
                qubits = [q for node in operands for q in evaluator.qubits(node, scope).indices]
                output.emit("unitary", [matrix_step(rows, qubits)])
            case "kraus", text, operands:
                output.emit("kraus", [kraus_step(text, self._distinct("kraus", operands, scope))])
            case "noise", name, nodes, operands:
                numbers = [evaluator.real(node, scope) for node in nodes]
                for step in noise_steps(name, numbers, self._distinct(name, operands, scope)):
                    output.emit(name, [step])
            case "result", text:
                self.result_pragmas.append((output.line, text))
            case "gate", name, angles, qubits, body:
                if gate := define_gate(name, angles, qubits, body, gates, self._path):
                    self._define(name, self._expander.recognised(name, gate))
            case "def", name, formals, result, body:
                self._define(
                    name, define_subroutine(name, formals, result, body, gates, self._path)
                )
            case "include", name:
                if posixpath.basename(name) not in STANDARD_INCLUDES:
                    self._include(name)
            case _:
                return self._control(statement, scope, gates)
        return None

    def _distinct(self, name: str, operands: Sequence[Node], scope: Scope) -> list[int]:
        qubits = [q for node in operands for q in self.evaluator.qubits(node, scope).indices]
        require_distinct(name, qubits)
        return qubits

    def _control(self, statement: Any, scope: Scope, gates: Gates) -> _Jump | None:
        """Runs a statement that chooses which statements run next."""
        match statement:
            case "block", body:
                return self._run(body, scope.new_child(), gates)
            case "if", condition, body, otherwise:
                value = self._decider(statement, condition, scope)
                if isinstance(value, Unknown):
                    self._run_measured([(value, body)], otherwise, scope, gates)
                elif value is not None:
                    return self._run_branch(body if value else otherwise, scope, gates)
            case "switch", subject, cases, default:
                value = self._decider(statement, subject, scope)
                if isinstance(value, Unknown):
                    bodies = self._bodies(cases, scope).items()
                    tested = [(binary("==", value, label), body) for label, body in bodies]
                    self._run_measured(tested, default, scope, gates)
                elif value is not None:
                    body = self._bodies(cases, scope).get(whole(value), default)
                    return self._run_branch(body, scope, gates)
            case "while", condition, body:
                while self._decider(statement, condition, scope):
                    self.budget.spend(10)
                    jump = self._run_branch(body, scope, gates)
                    if jump and jump.kind != "continue":
                        return jump if jump.kind == "return" else None
            case "for", *loop:
                return self._loop(loop, scope, gates)
            case "end", _:
                raise _End
            case "return", node:
                role = role_of(self._result_type) if self._result_type else ""
                return _Jump("return", node and self.evaluator.value(node, scope, role))
            case "break" | "continue" as kind, _:
                return _Jump(kind)
        return None

    def _decider(self, statement: Any, node: Node, scope: Scope) -> Any:
        """Returns the number that a statement branches on, or None if it is unknown.

        That does no harm if the branches only compute. What they assign is then unknown too. A
        value that follows from measured bits is returned as it is, unless a loop turns on it.
        """
        value = self.evaluator.value(node, scope)
        if not isinstance(value, Unknown):
            return number(value)
        if value.formula and not value.formula.clbits:  # Its bits were never measured.
            return number(value.formula.value({}))
        may_branch = statement[0] != "while" and self.output.gate_steps is None
        if may_branch and value.formula and len(value.formula.clbits) <= MAX_TESTED_BITS:
            return value
        # Only a loop evaluates its condition again.
        skipped = statement[1:] if statement[0] == "while" else statement[2:]
        inner = [item for item in walk(skipped) if isinstance(item, QasmStatement)]
        self.budget.spend(sum(item.weight for item in inner))
        if any(s.kind not in _CLASSICAL for s in inner) or self.evaluator.has_effects(skipped):
            if value.cause == MEASURED.cause and statement[0] != "while":
                raise refuse(
                    f"This `{statement[0]}` reads over {MAX_TESTED_BITS} measured bits, or takes "
                    "too many steps to compute from them. Test fewer at once."
                )
            raise value.error(f"The program uses '{statement[0]}' on")
        for name in {root_name(item.parts[0]) for item in inner if item.kind == "assign"}:
            if name in scope and scope[name].is_writable:
                forget(scope[name].content, value)
        return None

    def _run_measured(
        self,
        branches: Sequence[tuple[Unknown, list[QasmStatement]]],
        default: list[QasmStatement],
        scope: Scope,
        gates: Gates,
    ) -> None:
        """Runs every branch, each under the condition that its test is the first to hold."""

        def run(body: list[QasmStatement]) -> None:
            try:
                jump = self._run_branch(body, scope, gates)
            except _End:
                jump = _Jump("end")
            if jump:
                raise refuse(
                    f"Whether `{jump.kind}` is reached depends on a measured bit. Put what "
                    "follows it into an `else`, and give each loop a fixed number of turns."
                )

        if not branches:
            run(default)
            return
        (test, body), *others = branches
        rest = partial(self._run_measured, others, default, scope, gates)
        run_both(test, partial(run, body), rest, scope, self.output)

    def _bodies(self, cases: Any, scope: Scope) -> dict[int, list[QasmStatement]]:
        bodies: dict[int, list[QasmStatement]] = {}
        for labels, body in cases:
            for node in labels:
                if (label := whole(self.evaluator.value(node, scope))) in bodies:
                    raise fault(f"This `switch` has two cases for {label}. Remove one.")
                bodies[label] = body
        return bodies

    def _run_branch(self, body: list[QasmStatement], scope: Scope, gates: Gates) -> _Jump | None:
        """Runs statements that need not run on every turn of the loops around them."""
        repeats, self.budget.repeats = self.budget.repeats, 1
        jump = self._run(body, scope.new_child(), gates)
        self.budget.repeats = repeats
        return jump

    def _loop(self, loop: Sequence[Any], scope: Scope, gates: Gates) -> _Jump | None:
        written, name, node, body, may_jump = loop
        held, items = self.evaluator.type(written, scope), self._items(node, written, scope)
        repeats, jump = self.budget.repeats, None
        self.budget.repeats = 1 if may_jump else repeats * len(items[: 2**40])
        for item in items:
            self.budget.spend(2)
            variable = Variable(ValueCell(held, cast(held, load(item))), is_writable=True)
            jump = self._run(body, scope.new_child({name: variable}), gates)
            if jump and jump.kind != "continue":
                break
        self.budget.repeats = repeats
        return jump if jump and jump.kind == "return" else None

    def _items(self, node: Node, written: WrittenType, scope: Scope) -> Any:
        """Returns the values or the cells that a `for` loop runs over."""
        found = self.evaluator.reference(node, scope, role_of(written))
        if isinstance(found, list | range) or (isinstance(found, np.ndarray) and found.ndim == 1):
            return found
        value = load(found)
        if isinstance(value, Unknown) and value is found:
            raise value.error("The program uses 'for' on")
        if isinstance(value, Unknown) or (isinstance(value, Word) and value.kind == "bit"):
            return [cell.bit(position) for cell, position in as_bits(found, "").places]
        raise fault(
            "A loop runs over a range such as [0:3], a set, a register of bits, or an array of "
            "one dimension."
        )

    def _define(self, name: str, gate: QasmGate | Subroutine) -> None:
        if not isinstance(self._gates.get(name), BuiltinGate | None):
            raise fault(f"'{name:.80}' is defined twice. Rename one.")
        self._gates[name] = gate

    def is_subroutine(self, name: str) -> bool:
        return isinstance(self._gates.get(name), Subroutine)

    def call(self, name: str, arguments: Sequence[Node], scope: Scope) -> Any:
        """Runs a subroutine, and returns its result or None."""
        subroutine = self._gates[name]
        assert isinstance(subroutine, Subroutine)
        self._expander.forget_calls()
        if len(arguments) != len(subroutine.formals):
            names = ", ".join(formal or written.kind for written, formal in subroutine.formals)
            raise fault(f"Call it as {name:.80}({names:.200});")
        self.budget.spend(4, ahead=subroutine.weight)
        bound = self.variables.bind(name, subroutine.formals, arguments, scope)
        if subroutine.body is None:
            cause = f"the `extern` function '{name:.80}', which only the controller has"
            unknown = Unknown(cause, "Write it as a `def`, or make its result an `input`.")
            for variable in bound:
                if variable.is_writable:
                    forget(variable.content, unknown)
            return subroutine.result and unknown
        formals = [formal for _, formal in subroutine.formals]
        outer, self._result_type = self._result_type, subroutine.result
        repeats = self.budget.repeats
        self.budget.repeats = repeats if subroutine.weight else 1
        jump = self._run_body(subroutine, dict(zip(formals, bound, strict=True)))
        self._result_type, self.budget.repeats = outer, repeats
        if subroutine.result is None:
            return None
        if not jump or jump.value is None:
            raise fault(f"'{name:.80}' ends without a `return` of its result. Add one.")
        return cast(self.evaluator.type(subroutine.result, self.globals), jump.value)

    def _run_gate(self, gate: CustomGate, arguments: dict[str, Variable]) -> list[GateStep]:
        output = self.output
        outer, output.gate_steps = output.gate_steps, []
        self.weights.in_definition = True
        self._run_body(gate, arguments)
        self.weights.in_definition = outer is not None
        steps, output.gate_steps = output.gate_steps, outer
        return steps

    def _run_body(
        self, owner: CustomGate | Subroutine, arguments: dict[str, Variable]
    ) -> _Jump | None:
        path, self._path = self._path, owner.path
        jump = self._run(owner.body or [], self.globals.new_child(arguments), owner.gates)
        self._path = path
        return jump

    def _include(self, name: str) -> None:
        with self._includes.opened(name, self._path) as (path, statements):
            outer, self._path = self._path, path
            self._run(statements, self.globals, self._gates)
            self._path = outer

"""Expands the calls of OpenQASM's gates into steps."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from qassay_frontends.qasm.definitions import CustomGate, QasmGate
from qassay_frontends.qasm.expressions import Node
from qassay_frontends.qasm.gates import BUILTINS, BuiltinGate, is_cnot, power
from qassay_frontends.qasm.output import require_distinct, unequal_lengths
from qassay_frontends.qasm.scalars import whole
from qassay_frontends.qasm.storage import Qubits, Scope, Variable
from qassay_frontends.qasm.values import ExprEvaluator
from qassay_frontends.qasm.weights import LiteralWeights
from qassay_frontends.refusals import counted, fault
from qassay_frontends.steps import GateStep, as_one_gate, controlled, phase, powered

_MAX_KNOWN_CALLS = 100_000
_OLDER_U = (
    "The file's own `cx` is a CNOT only if `U` has Qiskit's phase, and not the standard's, so "
    "`U`, `u2` and `u3` have Qiskit's here too. For the standard's, include \"stdgates.inc\" "
    "in place of that definition."
)


class GateExpander:
    """Adds each call's steps to the output."""

    def __init__(
        self,
        evaluator: ExprEvaluator,
        weights: LiteralWeights,
        run_body: Callable[[CustomGate, dict[str, Variable]], list[GateStep]],
    ) -> None:
        """`run_body` runs a custom gate's body with its arguments, and returns its steps."""
        self._evaluator, self._output = evaluator, evaluator.output
        self._budget, self._weights, self._run_body = self._output.budget, weights, run_body
        self._has_standard_phases = evaluator.version == 3
        self._phase_matters = False
        # The qubits of the operand lists that a flat file repeats, by each list's identity.
        self._known_qubits: dict[int, tuple[int, ...]] = {}
        # The steps of the calls that it repeats, by each call's identity.
        self._known_steps: dict[int, list[list[GateStep]]] = {}

    def forget_calls(self) -> None:
        """Empties the cache. Call it whenever a variable or a gate may change."""
        self._known_steps = {}

    def apply(self, gate: QasmGate, call: tuple[Any, ...], scope: Scope) -> None:
        """Emits the steps of each application that a call is broadcast to."""
        # If the call itself changes a variable, `known` is dropped, and this entry with it.
        known = self._known_steps if len(scope.maps) == 1 else {}
        if id(call) in known:
            for steps in known[id(call)]:
                self._output.emit(call[0], steps)
            return
        applications = []
        for steps in self._expand(gate, call, scope):
            self._output.emit(call[0], steps)
            applications.append(steps)
        if len(known) < _MAX_KNOWN_CALLS:
            known[id(call)] = applications

    def _expand(
        self, gate: QasmGate, call: tuple[Any, ...], scope: Scope
    ) -> Iterator[list[GateStep]]:
        name, angle_nodes, operand_nodes, modifier_nodes = call
        angles = [self._evaluator.real(node, scope) for node in angle_nodes]
        is_flat = not modifier_nodes and len(scope.maps) == 1
        qubits = self._known_qubits.get(id(operand_nodes)) if is_flat else None
        if qubits and len(qubits) == gate.qubit_count and len(angles) == gate.angle_count:
            yield self._steps(name, gate, angles, qubits)
            return
        operands = [self._evaluator.qubits(node, scope) for node in operand_nodes]
        modifiers = [(word, self._argument(word, node, scope)) for word, node in modifier_nodes]
        control_count = sum(count for word, count in modifiers if word.endswith("ctrl"))
        wanted = gate.angle_count, gate.qubit_count + control_count
        if name == "gphase" and len(operands) > control_count:  # It may name idle qubits.
            operands, is_flat = operands[:control_count], False
        if (len(angles), len(operands)) != wanted:
            raise fault(
                f"Here '{name:.80}' takes {counted(wanted[0], 'angle')} and "
                f"{counted(wanted[1], 'qubit')}, but has {len(angles)} and {len(operands)}."
            )
        for qubits in _broadcast(operands):
            require_distinct(name, qubits)
            self._budget.spend(1 + len(qubits))
            yield self._modified(name, gate, angles, qubits, modifiers)
            if is_flat and all(o.single for o in operands) and all(map(_is_fixed, operand_nodes)):
                self._known_qubits[id(operand_nodes)] = qubits

    def recognised(self, name: str, gate: QasmGate) -> QasmGate:
        """Returns the built-in gate in place of a CNOT that is defined for Qiskit's `U`.

        Qiskit's exporter and the standard's early libraries define `cx` so, which shows that the
        whole file means that `U`. The standard's present library still defines `CX` so.
        """
        is_candidate = name in ("cx", "CX") and (gate.angle_count, gate.qubit_count) == (0, 2)
        if not is_candidate or not self._has_standard_phases or self._is_cnot(name, gate):
            return gate
        self._has_standard_phases = False
        warnings, self._output.warnings = self._output.warnings, {}
        is_older = self._is_cnot(name, gate)
        self._output.warnings = warnings
        self._has_standard_phases = not (is_older and name == "cx")
        return BUILTINS[name] if is_older else gate

    def _is_cnot(self, name: str, gate: QasmGate) -> bool:
        was_on, self._weights.is_on = self._weights.is_on, False
        steps = self._steps(name, gate, [], (0, 1))
        self._weights.is_on = was_on
        self._budget.spend(30 * len(steps))
        return is_cnot(steps)

    def _argument(self, word: str, node: Node, scope: Scope) -> Any:
        if word == "pow":
            return self._evaluator.real(node, scope, "exponent")
        if (count := whole(self._evaluator.value(node, scope))) < 1:
            raise fault(f"`{word}` needs at least 1 qubit, and not {count}.")
        return count

    def _modified(
        self,
        name: str,
        gate: QasmGate,
        angles: list[Any],
        qubits: tuple[int, ...],
        modifiers: Sequence[tuple[str, Any]],
    ) -> list[GateStep]:
        end = len(qubits) - gate.qubit_count
        # No cost depends on a global phase, and a fractional power has no derivative.
        is_phase = name == "gphase" and not end
        is_root = any(isinstance(argument, float) and argument % 1 for _, argument in modifiers)
        outer = self._weights.is_on, self._phase_matters
        self._weights.is_on &= not (is_phase or is_root)
        self._phase_matters |= any(word != "inv" for word, _ in modifiers)
        steps = self._steps(name, gate, angles, qubits[end:])
        self._weights.is_on, self._phase_matters = outer
        for word, argument in reversed(modifiers):
            self._budget.spend(len(steps))
            if word == "inv":
                steps = powered(steps, -1)
            elif word == "pow":
                steps = power(steps, argument, self._budget.spend)
            else:
                added = qubits[end - argument : end]
                steps = controlled(steps, ((qubit, word == "ctrl") for qubit in added))
                end -= argument
        return steps

    def _steps(
        self, name: str, gate: QasmGate, angles: list[Any], qubits: tuple[int, ...]
    ) -> list[GateStep]:
        angles = self._weights.replace(angles)
        if isinstance(gate, BuiltinGate):
            steps = as_one_gate(gate.steps(*angles, *qubits), max_width=2)
            # Without a control or a power, no cost could show the phase, so it is left out.
            if self._phase_matters and gate.standard_phase:
                if self._has_standard_phases:
                    steps.append(phase(gate.standard_phase(*angles)))
                elif self._evaluator.version == 3:
                    self._output.warn("phase", _OLDER_U)
            return steps
        if gate.body is None:
            return [GateStep("unsupported", name[:80], qubits)]
        self._budget.spend(0, ahead=gate.weight)
        # By position: the names' alphabetical order plays no part.
        values = [*angles, *(Qubits([qubit], single=True) for qubit in qubits)]
        names = gate.angles + gate.qubits
        steps = self._run_body(gate, dict(zip(names, map(Variable, values), strict=True)))
        if not {qubit for step in steps for qubit in step.qubits} <= set(qubits):
            raise fault(f"'{name:.80}' acts on qubits that are not its arguments. Pass them in.")
        # Exporters define standard gates that an include lacks, and each is still one gate.
        return as_one_gate(steps, max_width=2) if name in BUILTINS else steps


def _broadcast(operands: Sequence[Qubits]) -> Iterator[tuple[int, ...]]:
    """Yields the qubits of each application, repeating single ones along the registers."""
    lengths = {len(operand.indices) for operand in operands if not operand.single}
    if len(lengths) > 1:
        raise unequal_lengths(sorted(lengths))
    for place in range(lengths.pop() if lengths else 1):
        yield tuple(operand.indices[0 if operand.single else place] for operand in operands)


def _is_fixed(operand: Node) -> bool:
    """Returns whether an operand names the same qubits wherever the top level has it."""
    match operand:
        case ("hardware", _) | ("name", _) | ("index", ("name", _), [[("literal", _)]]):
            return True
    return False

"""Converts Cirq circuits to `Circuit` messages."""

import cmath
import itertools
import random
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import cirq
import numpy as np

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_frontends.cirq.angles import SympyWriter, is_symbolic
from qassay_frontends.cirq.branches import MeasurementKeys, has_controls, unrolled
from qassay_frontends.cirq.gates import PhasedGate, standard_gate
from qassay_frontends.cirq.noise import NoisyOperations, is_channel
from qassay_frontends.kraus import check_channel_width, kraus_matrix, trained_strength
from qassay_frontends.refusals import (
    MAX_DEPTH,
    at_line,
    check_matrix_width,
    refuse,
    too_deep,
    too_large,
)
from qassay_frontends.steps import Definitions, add_controls, complex_array, wide_rotation_letters
from qassay_wire.channel_tables import ChannelTable
from qassay_wire.limits import MAX_GATES, MAX_MATRIX_QUBITS

# These stand for several operations, or for none that is a gate.
_SEVERAL = (
    *(cirq.ParallelGate, cirq.IdentityGate, cirq.WaitGate, cirq.BaseDensePauliString),
    *(cirq.MeasurementGate, cirq.PauliMeasurementGate, cirq.StatePreparationChannel),
)


class _PhasedOp(NamedTuple):
    """An instruction's fields without its qubits, times e^(i phase)."""

    fields: dict[str, Any]
    phase: Any = 0.0
    clbit_count: int = 0


_Placed = tuple[_PhasedOp, Sequence[int]]


def circuit_to_proto(
    circuit: cirq.AbstractCircuit,
    lines: Sequence[int | None] | None = None,
    applied: NoisyOperations | None = None,
) -> pb.Circuit:
    """Returns a circuit as data, with one instruction for each of `circuit.all_operations()`.

    Qubits are those in use, sorted, and parameters are sorted by name. What has no meaning here,
    such as `repeat_until`, is kept as `unsupported`. If a gate depends on a measurement, the
    subcircuits that measure or test are unrolled.

    Args:
        circuit: Any Cirq circuit on qubits. Its global phase is dropped.
        lines: The source line of each operation, or None where unknown.
        applied: The operations that a simulator applies in place of the circuit's own.

    Raises:
        QassayError: `unsupported_gate` if a gate or angle cannot be read, or the circuit is
            too large or too deeply nested.
    """
    operations, added = applied or NoisyOperations(list(circuit.all_operations()))
    places = {qubit: place for place, qubit in enumerate(sorted(circuit.all_qubits()))}
    message = pb.Circuit(qubit_count=len(places))
    angles, keys = SympyWriter(message), MeasurementKeys()
    writer, is_branching = _CirqWriter(message, angles), has_controls(operations)
    last_uses = {qubit: index for index, one in enumerate(operations) for qubit in one.qubits}

    def add(operation: Any, index: int, line: int | None) -> None:
        if not places.keys() >= set(operation.qubits):
            raise refuse("The noise acts on a qubit that the circuit lacks. Put an identity on it.")
        fields: dict[str, Any] = {"is_added_noise": index in added}
        if controls := operation.classical_controls:
            fields["condition"] = keys.condition(controls)
            operation = operation.without_classical_controls()
        if getattr(operation.gate, "confusion_map", None):
            if is_branching or any(last_uses[qubit] != index for qubit in operation.qubits):
                raise refuse("A confusion map is read only on a final measurement. Remove it.")
            step = writer.write_confused(operation.gate)
        else:
            step = writer.write(operation, 0, controlled=False)
        first, qubits = message.clbit_count, [places[qubit] for qubit in operation.qubits]
        _append(message, step._replace(fields=step.fields | fields), qubits, line)
        keys.note(operation, range(first, message.clbit_count))

    for index, line in zip(range(len(operations)), lines or [None] * len(operations), strict=True):
        try:
            for part in unrolled(operations[index]) if is_branching else [operations[index]]:
                add(part, index, line)
        except QassayError as error:
            raise at_line(error, line) from None
    angles.finish(cirq.parameter_names(circuit))
    return message


class _CirqWriter:
    """Describes operations, adding the definitions that they need to one circuit."""

    def __init__(self, circuit: pb.Circuit, angles: SympyWriter) -> None:
        self._definitions = Definitions(circuit)
        self._channels, self._angles = ChannelTable(circuit.channels), angles
        self._instruction_count = 0
        # Each entry holds its gate or circuit, so that no other object can take its id.
        self._by_identity: dict[tuple[int, bool], tuple[Any, _PhasedOp]] = {}

    def write(self, operation: Any, depth: int, *, controlled: bool) -> _PhasedOp:
        """Describes an operation. Its phase is exact only if `controlled` is set."""
        if depth > MAX_DEPTH:
            raise too_deep()
        if any(qubit.dimension != 2 for qubit in operation.qubits):
            raise refuse("The circuit has a qudit. Use only qubits.")
        operation = operation.untagged
        if isinstance(operation, cirq.CircuitOperation):
            return self._write_subcircuit(operation, depth + 1, controlled)
        if operation.classical_controls:
            return _PhasedOp({"unsupported": "classical_control"})
        # A user's subclass may have changed what its base does, even by the qubits that it is on.
        source = operation.gate if _is_cirqs(operation.gate) else operation
        key = id(source), controlled
        if key not in self._by_identity:
            try:
                step = self._write_new(operation, depth + 1, controlled)
                self._by_identity[key] = source, _as_one_gate(step, operation)
            except (QassayError, MemoryError):
                raise
            except Exception as error:  # Decompositions and matrices are the user's code.
                raise refuse(
                    f"The gate '{_name(operation)}' failed to give its decomposition or matrix "
                    f"({type(error).__name__}: {error!s:.300}). Build it from standard gates."
                ) from error
        return self._by_identity[key][1]

    def write_confused(self, gate: Any) -> _PhasedOp:
        """Describes a final measurement whose confusion map is channels that come before it."""
        width = gate.num_qubits()
        steps: list[_Placed] = []
        for places, chances in gate.confusion_map.items():
            check_channel_width("confusion_map", len(places))
            basis = np.eye(2 ** len(places))
            operators = [
                chance**0.5 * np.outer(basis[read], basis[true])
                for (true, read), chance in np.ndenumerate(np.asarray(chances))
            ]
            matrix = kraus_matrix("confusion_map", operators, len(places))
            steps.append((_PhasedOp({"channel": self._channels.add(matrix)}), places[::-1]))
        measure = _PhasedOp({"directive": pb.DIRECTIVE_MEASURE}, clbit_count=1)
        return self._define("measure", width, [*steps, *((measure, [k]) for k in range(width))])

    def _write_new(self, operation: Any, depth: int, controlled: bool) -> _PhasedOp:
        gate, width = operation.gate, len(operation.qubits)
        if isinstance(operation, cirq.ControlledOperation):
            inner = self.write(operation.sub_operation, depth, controlled=True)
            return self._write_controlled(inner, operation.control_values, width)
        if _is_cirqs(gate):
            # On other qubits, some decompositions route, and one does so wrongly.
            operation = gate.on(*cirq.LineQubit.range(width))
            if isinstance(gate, cirq.ControlledGate):
                base = gate.sub_gate.on(*operation.qubits[gate.num_controls() :])
                inner = self.write(base, depth, controlled=True)
                return self._write_controlled(inner, gate.control_values, width)
            if found := standard_gate(gate):
                return self._write_standard(*found, width)
            if step := self._write_special(gate, width):
                return step
        parts = cirq.decompose_once(operation, None)
        if parts is not None and {q for part in parts for q in part.qubits} <= {*operation.qubits}:
            kept = [part for part in parts if not _is_zeroth_power(part.gate)]
            step = self._write_block(_name(operation), operation.qubits, kept, depth, controlled)
            lost = _lost_phase(operation, parts) if controlled else 0.0
            return step._replace(phase=step.phase + lost)
        if isinstance(gate, cirq.RandomGateChannel) and cirq.is_parameterized(gate):
            raise trained_strength(_name(operation))
        if cirq.is_parameterized(operation):
            raise refuse(
                f"The gate '{_name(operation)}' has free parameters but no decomposition, so it "
                "cannot be differentiated. Give it a `_decompose_` made of standard gates."
            )
        if cirq.has_unitary(operation):
            return _matrix(operation, width)
        if cirq.has_kraus(operation):
            check_channel_width(_name(operation), width)
            matrix = kraus_matrix(_name(operation), cirq.kraus(operation), width)
            channel = _PhasedOp({"channel": self._channels.add(matrix)})
            # Cirq's first qubit is the highest bit of an index, and ours is the lowest.
            return self._define(_name(operation), width, [(channel, range(width)[::-1])])
        return _PhasedOp({"unsupported": _name(operation)})

    def _write_standard(self, standard: PhasedGate, shift: Any, width: int) -> _PhasedOp:
        kind = "pauli_rotation" if standard.name.isupper() else "gate"
        angles = list(map(self._angles.write, standard.angles))
        step = _PhasedOp({kind: standard.name, "angles": angles}, standard.phase)
        if standard.control_count:
            step = self._control(step, [True] * standard.control_count, width)
        return step._replace(phase=step.phase + shift)

    def _write_special(self, gate: Any, width: int) -> _PhasedOp | None:
        def on_each(name: str, step: _PhasedOp) -> _PhasedOp:
            return self._define(name, width, ((step, [place]) for place in range(width)))

        reset = _PhasedOp({"directive": pb.DIRECTIVE_RESET})
        if isinstance(gate, cirq.MeasurementGate):
            if gate.confusion_map:
                raise refuse("A confusion map is not read inside a subcircuit. Move it out.")
            return on_each("measure", _PhasedOp({"directive": pb.DIRECTIVE_MEASURE}, clbit_count=1))
        if isinstance(gate, cirq.ResetChannel):
            return reset
        if isinstance(gate, cirq.WaitGate):
            fields: dict[str, Any] = {"directive": pb.DIRECTIVE_DELAY}
            if not cirq.is_parameterized(gate):
                fields["duration"] = pb.Duration(amount=gate.duration.total_nanos(), unit="ns")
            return on_each("wait", _PhasedOp(fields))
        if isinstance(gate, cirq.IdentityGate):
            return on_each("identity", _PhasedOp({"gate": "id"}))
        if isinstance(gate, cirq.MatrixGate):  # It has a decomposition, but is a raw matrix.
            return _matrix(gate.on(*cirq.LineQubit.range(width)), width)
        if isinstance(gate, cirq.StatePreparationChannel):
            state = _PhasedOp({"state": complex_array(np.reshape(gate.state, [2] * width).T)})
            steps = [(on_each("reset", reset), range(width)), (state, range(width))]
            return self._define("state_preparation", width, steps)
        return None

    def _write_controlled(self, inner: _PhasedOp, values: Any, width: int) -> _PhasedOp:
        # At most one of the listed states of the controls holds, so their order does not matter.
        states = ([bool(value) for value in state] for state in values.expand())
        steps = ((self._control(inner, state, width), range(width)) for state in states)
        return self._define("controlled", width, steps)

    def _control(self, step: _PhasedOp, states: list[bool], width: int) -> _PhasedOp:
        """Returns a step, its phase included, under controls that come before its own qubits."""
        fields = add_controls(step.fields, states)
        if letters := wide_rotation_letters(fields.get("gate", ""), len(fields["control_states"])):
            del fields["gate"]
            fields["pauli_rotation"] = letters
        steps: list[_Placed] = [(_PhasedOp(fields), range(width))]
        if is_symbolic(step.phase) or abs(cmath.exp(1j * complex(step.phase)) - 1) > 1e-14:
            phase = {"gate": "global_phase", "angles": [self._angles.write(step.phase)]}
            steps.append((_PhasedOp(add_controls(phase, states)), range(len(states))))
        return self._define("controlled", width, steps)

    def _write_subcircuit(self, operation: Any, depth: int, controlled: bool) -> _PhasedOp:
        count, body = operation.repetitions, operation.circuit
        if operation.repeat_until is not None or is_symbolic(count):
            return _PhasedOp({"unsupported": "repeat_until"})
        if operation.param_resolver:
            body = cirq.resolve_parameters(body, operation.param_resolver, recursive=False)
        qubits, key = sorted(body.all_qubits()), (id(body), controlled)
        if key not in self._by_identity:
            block = self._write_block("circuit", qubits, body.all_operations(), depth, controlled)
            self._by_identity[key] = body, block
        step = self._by_identity[key][1]
        if count < 0:
            step = _PhasedOp(step.fields | {"inverse": not step.fields.get("inverse")}, -step.phase)
        if abs(count) > MAX_GATES:
            raise too_large()
        steps = itertools.repeat((step, range(len(qubits))), abs(int(count)))
        return self._define("repeated", len(qubits), steps)

    def _write_block(
        self, name: str, qubits: Sequence[Any], parts: Iterable[Any], depth: int, controlled: bool
    ) -> _PhasedOp:
        places = {qubit: place for place, qubit in enumerate(qubits)}
        steps = (
            (self.write(part, depth, controlled=controlled), [places[q] for q in part.qubits])
            for part in parts
        )
        return self._define(name, len(qubits), steps)

    def _define(self, name: str, width: int, steps: Iterable[_Placed]) -> _PhasedOp:
        """Returns some steps as one. A lone step on all the qubits in order needs no block."""
        definition, phase, last = pb.Definition(name=name, qubit_count=width), 0.0, None
        for step, qubits in steps:
            self._instruction_count += 1
            if self._instruction_count > MAX_GATES:
                raise too_large()
            _append(definition, step, qubits)
            phase += step.phase
            last = step if list(qubits) == list(range(width)) else None
        if last and len(definition.instructions) == 1:
            return last
        index = self._definitions.add(definition)
        return _PhasedOp({"definition": index}, phase, definition.clbit_count)


def _as_one_gate(step: _PhasedOp, operation: Any) -> _PhasedOp:
    """Labels the block of one of Cirq's own small gates, so that noise acts after all of it."""
    gate = operation.gate
    is_one = _is_cirqs(gate) and not isinstance(gate, _SEVERAL) and len(operation.qubits) <= 2
    if "definition" in step.fields and is_one and not is_channel(operation):
        return step._replace(fields=step.fields | {"label": _name(operation)})
    return step


def _append(
    body: pb.Circuit | pb.Definition,
    step: _PhasedOp,
    qubits: Sequence[int],
    line: int | None = None,
) -> None:
    """Adds an instruction, with new classical bits for what it measures."""
    end = body.clbit_count + step.clbit_count
    if end > MAX_GATES:
        raise too_large()
    body.instructions.add(
        **step.fields, qubits=qubits, clbits=range(body.clbit_count, end), line=line
    )
    body.clbit_count = end


def _lost_phase(operation: Any, parts: Sequence[Any]) -> float:
    """Returns the phase that a decomposition leaves out, as Cirq allows it to."""
    if len(operation.qubits) > MAX_MATRIX_QUBITS:
        return 0.0
    names, draws, ratios = sorted(cirq.parameter_names(operation)), random.Random(0), []
    for _ in range(2 if names else 1):
        point = {name: draws.uniform(0.1, 0.9) for name in names}
        whole = cirq.unitary(cirq.resolve_parameters(operation, point), None)
        if whole is None:
            return 0.0
        product = cirq.resolve_parameters(cirq.Circuit(parts), point).unitary(operation.qubits)
        ratios.append(np.vdot(product, whole) / len(whole))
    if abs(ratios[0] - ratios[-1]) > 1e-9:
        raise refuse(
            f"The gate '{_name(operation)}' is controlled, but its decomposition leaves out a "
            "phase that depends on its parameters. Add that with `cirq.global_phase_operation`."
        )
    return cmath.phase(ratios[0])


def _matrix(operation: Any, width: int) -> _PhasedOp:
    check_matrix_width(_name(operation), width)
    matrix = cirq.unitary(operation)
    if not cirq.is_unitary(matrix, atol=1e-6):
        raise refuse("A gate's matrix is not unitary. Check its entries.")
    # Cirq's first qubit is the highest bit of an index, and ours is the lowest.
    order = [*reversed(range(width)), *reversed(range(width, 2 * width))]
    return _PhasedOp({"matrix": complex_array(matrix.reshape([2] * 2 * width).transpose(order))})


def _is_cirqs(gate: Any) -> bool:
    return type(gate).__module__.startswith("cirq.")


def _is_zeroth_power(gate: Any) -> bool:
    return isinstance(gate, cirq.EigenGate) and gate.exponent == 0


def _name(operation: Any) -> str:
    return type(operation if operation.gate is None else operation.gate).__name__[:80]

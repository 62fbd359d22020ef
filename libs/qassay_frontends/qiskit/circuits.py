"""Converts Qiskit circuits to `Circuit` messages."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    BoxOp,
    ControlledGate,
    ControlModifier,
    Delay,
    Gate,
    InverseModifier,
    Measure,
    QuantumCircuit,
    Reset,
    library,
)
from qiskit.quantum_info import Operator

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_frontends.qiskit.angles import ParameterWriter
from qassay_frontends.qiskit.blocks import (
    Body,
    Part,
    PauliRotation,
    body_of,
    circuit_parts,
    fixed_matrix,
    is_symbolic,
    loop_counters,
    shared_flip,
)
from qassay_frontends.qiskit.branches import Choice
from qassay_frontends.qiskit.channels import channel_steps
from qassay_frontends.refusals import (
    MAX_DEPTH,
    at_line,
    check_matrix_width,
    refuse,
    too_deep,
    too_large,
)
from qassay_frontends.steps import Definitions, GateStep, complex_array
from qassay_wire.channel_tables import ChannelTable
from qassay_wire.limits import MAX_GATES, MAX_MATRIX_QUBITS

_MAX_REPEATS = 64  # A higher power of a small fixed gate becomes one matrix.
_FLATTEN = "Join blocks with `compose` instead of wrapping each in the next."

_DIRECTIVES = {
    Measure: pb.DIRECTIVE_MEASURE,
    Reset: pb.DIRECTIVE_RESET,
    Barrier: pb.DIRECTIVE_BARRIER,
    Delay: pb.DIRECTIVE_DELAY,
}
_STANDARD_GATES = {
    gate.base_class: (name, len(gate.params))
    for name, gate in library.get_standard_gate_name_mapping().items()
    if gate.base_class not in _DIRECTIVES
}

# Aer runs these blocks whole, so its noise models know them by name.
_WHOLE_BLOCKS = ("diagonal", "initialize", "multiplexer", "pauli")

_Fields = dict[str, Any]
"""The fields of an `Instruction`, without its qubits."""


def circuit_to_proto(
    circuit: QuantumCircuit, lines: Sequence[int | None] | None = None
) -> pb.Circuit:
    """Returns a circuit as data, with one instruction for each entry of `circuit.data`.

    What has no meaning here, such as `while_loop` or an opaque gate, is kept as `unsupported`.

    Args:
        circuit: Any Qiskit circuit. Its own global phase is dropped.
        lines: The source line of each entry of `circuit.data`, or None where unknown.

    Raises:
        QassayError: `unsupported_gate` if a gate or angle cannot be read, or the circuit is
            too large or too deeply nested.

    Examples:
        >>> circuit = QuantumCircuit(2)
        >>> _ = circuit.cx(1, 0)
        >>> [(i.gate, list(i.qubits)) for i in circuit_to_proto(circuit).instructions]
        [('cx', [1, 0])]
    """
    count = len(circuit.data)
    if count > MAX_GATES:
        raise too_large()
    counters = loop_counters(circuit)  # Qiskit 2.3 lists these among the parameters.
    parameters = [parameter for parameter in circuit.parameters if parameter not in counters]
    message = pb.Circuit(
        qubit_count=circuit.num_qubits,
        clbit_count=circuit.num_clbits,
        quantum_registers=_registers(circuit, circuit.qregs),
        classical_registers=_registers(circuit, circuit.cregs),
        parameters=[parameter.name for parameter in parameters],
    )
    writer = _QiskitWriter(message, ParameterWriter(message, parameters))
    touched: set[int] = set()
    parts = zip(circuit_parts(circuit), lines or [None] * count, strict=True)
    for (operation, qubits, clbits), line in parts:
        try:
            if _prepares_amplitudes(operation) and touched.isdisjoint(qubits):
                fields: _Fields = {"state": complex_array(operation.params)}
            else:
                fields = writer.write_labelled(operation, 0)
        except QassayError as error:
            raise at_line(error, line) from None
        if fields.get("directive", pb.DIRECTIVE_MEASURE) == pb.DIRECTIVE_MEASURE:
            touched.update(qubits)
        message.instructions.add(**fields, qubits=qubits, clbits=clbits, line=line)
    return message


class _Branch(NamedTuple):
    """One block of a `Choice`."""

    condition: pb.Condition | None
    block: BoxOp


class _QiskitWriter:
    """Describes operations, adding the definitions that they need to one circuit."""

    def __init__(self, circuit: pb.Circuit, angles: ParameterWriter) -> None:
        self._definitions = Definitions(circuit)
        self._channels, self._angles = ChannelTable(circuit.channels), angles
        self._instruction_count = 0
        # Each entry holds its operation, so that no other object can take its id.
        self._by_identity: dict[int, tuple[Any, _Fields]] = {}
        self._heights: list[int] = []

    def write_labelled(self, operation: Any, depth: int) -> _Fields:
        """Describes one of a circuit's own instructions, with the name that Aer knows it by."""
        fields = self.write(operation, depth)
        label, name = getattr(operation, "label", None), getattr(operation, "name", "")
        if "definition" in fields and name not in _WHOLE_BLOCKS:
            return fields
        if not label and ("control_states" in fields or "definition" in fields):
            label = name
        return {**fields, "label": label[:80]} if label else fields

    def write(self, operation: Any, depth: int) -> _Fields:
        self._instruction_count += 1
        if self._instruction_count > MAX_GATES:
            raise too_large()
        if isinstance(operation, PauliRotation):
            angle = self._angles.write(operation.angle)
            return {"pauli_rotation": operation.letters, "angles": [angle]}
        if isinstance(operation, pb.ComplexArray):
            return {"state": operation}
        if isinstance(operation, GateStep):
            return {"channel": self._channels.add(operation.value)}
        if isinstance(operation, _Branch):
            return {**self.write(operation.block, depth), "condition": operation.condition}
        if isinstance(operation, Delay) and isinstance(operation.duration, int | float):
            duration = pb.Duration(amount=operation.duration, unit=operation.unit)
            return {"directive": pb.DIRECTIVE_DELAY, "duration": duration}
        kind: Any = getattr(operation, "base_class", None)
        if kind in _STANDARD_GATES and not getattr(operation, "_open_ctrl", False):
            angles = [self._angles.write(value) for value in operation.params]
            return {"gate": _STANDARD_GATES[kind][0], "angles": angles}
        for directive_type, directive in _DIRECTIVES.items():
            if isinstance(operation, directive_type):
                return {"directive": directive}
        if id(operation) not in self._by_identity:
            if depth >= MAX_DEPTH:
                raise too_deep(_FLATTEN)
            try:
                fields = self._write_composite(operation, kind, depth + 1)
            except (QassayError, MemoryError):
                raise
            except Exception as error:  # Definitions and matrices are the user's code.
                raise refuse(
                    f"The gate '{operation.name:.80}' failed to give its definition or matrix "
                    f"({type(error).__name__}: {error!s:.300}). Build it from standard gates."
                ) from error
            self._by_identity[id(operation)] = operation, fields
        return self._by_identity[id(operation)][1]

    def _write_composite(self, operation: Any, kind: Any, depth: int) -> _Fields:
        if isinstance(operation, Choice):
            return self._write_choice(operation, depth)
        if (steps := channel_steps(operation)) is not None:
            if [step.targets for step in steps] == [tuple(range(operation.num_qubits))]:
                return self.write(steps[0], depth)
            channels = [(step, step.targets, ()) for step in steps]
            return self._define(Body(operation.name, operation.num_qubits, 0, channels), depth)
        if isinstance(operation, AnnotatedOperation):
            return self._write_annotated(operation, depth)
        if isinstance(operation, ControlledGate) and _base_is_reliable(operation):
            return self._write_controlled(operation, depth)
        if kind is getattr(library, "PauliProductRotationGate", ...):  # Qiskit 2.3 has none.
            letters = operation.pauli().to_label()[::-1]
            return self.write(PauliRotation(letters, operation.params[0]), depth)
        if kind is library.UnitaryGate:
            return _matrix(operation)
        if kind is library.Initialize and _prepares_amplitudes(operation):
            # After the resets only the state matters, so no synthesis is needed.
            qubits = range(operation.num_qubits)
            parts: list[Part] = [(Reset(), [qubit], ()) for qubit in qubits]
            parts.append((complex_array(operation.params), qubits, ()))
            return self._define(Body(operation.name, len(qubits), 0, parts), depth)
        if body := body_of(operation):
            return self._define(body, depth)
        return self._write_opaque(operation, depth)

    def _write_choice(self, choice: Choice, depth: int) -> _Fields:
        parts = [
            (_Branch(test, BoxOp(block)), range(block.num_qubits), range(block.num_clbits))
            for test, block in choice.branches
        ]
        body = Body(choice.name, choice.qubit_count, choice.clbit_count, parts)
        return self._define(body, depth, is_choice=True)

    def _write_opaque(self, operation: Any, depth: int) -> _Fields:
        # Aer's `save_statevector` and its like only look at the state.
        if type(operation).__module__.startswith("qiskit_aer.library.save_instructions"):
            return {"directive": pb.DIRECTIVE_BARRIER}
        own_matrix = getattr(type(operation), "to_matrix", Gate.to_matrix) is not Gate.to_matrix
        if not (own_matrix or hasattr(operation, "__array__")):
            return {"unsupported": operation.name}
        if is_symbolic(operation):
            raise refuse(
                f"The gate '{operation.name:.80}' has free parameters but no definition, so it "
                "cannot be differentiated. Give it a definition made of standard gates."
            )
        check_matrix_width(operation.name, operation.num_qubits)
        return self.write(library.UnitaryGate(operation.to_matrix()), depth)

    def _write_controlled(self, gate: ControlledGate, depth: int) -> _Fields:
        if gate.base_class is library.MCMTGate:
            width = gate.num_target_qubits
            if gate.base_gate.base_class is library.XGate and gate.num_ctrl_qubits > 1:
                return self._define(shared_flip(gate), depth)
            parts = [(gate.base_gate, [target], ()) for target in range(width)]
            base = self._define(Body(gate.name, width, 0, parts), depth)
        else:
            base = self.write(gate.base_gate, depth)
        return _add_controls(base, gate)

    def _write_annotated(self, operation: AnnotatedOperation, depth: int) -> _Fields:
        base = operation.base_op
        # Controls commute with powers, so they can all go outside.
        controls = [m for m in operation.modifiers if isinstance(m, ControlModifier)]
        others = [m for m in operation.modifiers if not isinstance(m, ControlModifier)]
        powers = [-1 if isinstance(m, InverseModifier) else m.power for m in others]
        power = math.prod(powers)
        whole = all(float(factor).is_integer() for factor in powers)
        if whole and (abs(power) <= _MAX_REPEATS or not _is_small_and_fixed(base)):
            fields = self._write_power(base, int(power), depth)
        elif is_symbolic(base):
            raise refuse(
                f"The gate '{base.name:.80}' has free parameters and a fractional power, which is "
                "not differentiable. Scale its angles instead."
            )
        else:
            check_matrix_width(base.name, base.num_qubits)
            matrix = fixed_matrix(AnnotatedOperation(base, others))
            fields = self.write(library.UnitaryGate(matrix), depth)
        for control in controls:
            fields = _add_controls(fields, control)
        return fields

    def _write_power(self, base: Any, power: int, depth: int) -> _Fields:
        if abs(power) == 1:
            fields = self.write(base, depth)
        elif abs(power) > MAX_GATES:
            raise too_large()
        else:
            parts = itertools.repeat((base, range(base.num_qubits), ()), abs(power))
            body = Body(f"{base.name}^{abs(power)}", base.num_qubits, 0, parts)
            fields = self._define(body, depth)
        return {**fields, "inverse": not fields.get("inverse")} if power < 0 else fields

    def _define(self, body: Body, depth: int, *, is_choice: bool = False) -> _Fields:
        definition = pb.Definition(
            name=body.name,
            qubit_count=body.qubit_count,
            clbit_count=body.clbit_count,
            is_choice=is_choice,
        )
        height = 1
        for operation, qubits, clbits in body.parts:
            fields = self.write_labelled(operation, depth)
            definition.instructions.add(**fields, qubits=qubits, clbits=clbits)
            if "definition" in fields:
                height = max(height, self._heights[fields["definition"]] + 1)
        if height > MAX_DEPTH:
            raise too_deep(_FLATTEN)
        phase = self._angles.write(body.global_phase)
        if phase.HasField("expression") or phase.constant:
            definition.global_phase.CopyFrom(phase)
        index = self._definitions.add(definition)
        if index == len(self._heights):
            self._heights.append(height)
        return {"definition": index}


def _base_is_reliable(gate: ControlledGate) -> bool:
    """Returns whether a gate is exactly its `base_gate` under its controls.

    It is not when it has ancillas, or CU's fourth angle. Nor is a custom base with parameters
    safe to read: `assign_parameters` rebinds the controlled definition but not the base's.
    """
    base = gate.base_gate
    if base is None or not gate.base_class.__module__.startswith("qiskit."):
        return False
    copies = gate.num_target_qubits if gate.base_class is library.MCMTGate else 1
    if gate.num_qubits != gate.num_ctrl_qubits + copies * base.num_qubits:
        return False
    if base.base_class in _STANDARD_GATES:
        return len(gate.params) == _STANDARD_GATES[base.base_class][1]
    return base.base_class is library.UnitaryGate or not gate.params


def _add_controls(fields: _Fields, control: Any) -> _Fields:
    states = [bool(control.ctrl_state >> place & 1) for place in range(control.num_ctrl_qubits)]
    return {**fields, "control_states": states + fields.get("control_states", [])}


def _prepares_amplitudes(operation: Any) -> bool:
    """Returns False for a label or an integer, whose definition is Clifford at any width."""
    if type(operation) is library.Initialize:
        operation = operation._stateprep
    return type(operation) is library.StatePreparation and not (
        operation._from_label or operation._from_int or operation._inverse
    )


def _is_small_and_fixed(operation: Any) -> bool:
    return operation.num_qubits <= MAX_MATRIX_QUBITS and not is_symbolic(operation)


def _matrix(gate: library.UnitaryGate) -> _Fields:
    check_matrix_width(gate.name, gate.num_qubits)
    if not Operator(gate).is_unitary():
        raise refuse("A gate's matrix is not unitary. Check its entries.")
    return {"matrix": complex_array(gate.to_matrix())}


def _registers(circuit: QuantumCircuit, registers: Sequence[Any]) -> list[pb.Register]:
    return [
        pb.Register(name=register.name, bits=[circuit.find_bit(bit).index for bit in register])
        for register in registers
    ]

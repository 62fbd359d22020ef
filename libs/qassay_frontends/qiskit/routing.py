"""Compiles a program for a device, with its parameters left free."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from qiskit.circuit import Clbit, Gate, ParameterVector, QuantumCircuit, library
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import Target, TranspilerError

from qassay.v1.circuit_pb2 import (
    DIRECTIVE_BARRIER,
    DIRECTIVE_COLLAPSE,
    DIRECTIVE_MEASURE,
    Circuit,
)
from qassay_engine.circuit import CHANNEL, MATRIX, PAULI_ROTATION, STATE
from qassay_engine.errors import QassayError
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_frontends.qiskit.controlled_turns import with_usual_forms
from qassay_frontends.qiskit.devices import target_of
from qassay_wire.channel_tables import ChannelTable
from qassay_wire.devices import CalibratedDevice
from qassay_wire.operations import (
    DELAY,
    MEASURE,
    MEASUREMENTS,
    RESET,
    Operation,
    Program,
    error_at,
    read_operations,
)
from qsolve.host.routing import device_pass_manager

_SEED = 0
_ROUNDING = 1e-12
_STANDARD = library.get_standard_gate_name_mapping()
_CHANNEL_LABEL = "channel "


class RoutedProgram(NamedTuple):
    """A program on a device's qubits, and the one at which each of the original's ends."""

    program: Program
    layout: Sequence[int]


def route(program: Program, device: CalibratedDevice, measured: Sequence[int]) -> RoutedProgram:
    """Returns the program in the device's gates. The same arguments give the same result.

    A gate with a parameter keeps its place in the user's file. The others get the places after
    the file's last, and no line.

    Args:
        program: With its readout dropped already. It must not be wider than the device.
        measured: The qubits that the observable reads.

    Raises:
        QassayError: `unsupported_gate` if the device cannot run it.
    """
    writer = _CircuitWriter(with_usual_forms(program), measured)
    couplings = {frozenset(key[1]) for key in device.operations if not device.is_broken(key)}
    joined = {frozenset(op.gate.all_qubits) for op in program.operations if op.gate.name != CHANNEL}
    # A circuit that is as wide as the device and follows its couplings has its layout already.
    is_placed = program.qubit_count == device.message.qubit_count and all(
        qubits in couplings for qubits in joined if len(qubits) > 1
    )
    for with_broken in (False, True):
        target = target_of(device.message, with_broken=with_broken)
        try:
            compiled = _compile(writer.circuit, target, writer.qubits if is_placed else None)
            break
        except (TranspilerError, TypeError) as error:  # The second is for angles that cancel.
            reason = str(error)
    else:
        raise QassayError("unsupported_gate", f"The device cannot run the circuit: {reason:.300}")
    ends = dict(zip(writer.qubits, compiled.layout.final_index_layout(), strict=True))
    taken = set(ends.values())
    spare = (qubit for qubit in range(device.message.qubit_count) if qubit not in taken)
    layout = [ends[q] if q in ends else next(spare) for q in range(program.qubit_count)]
    return RoutedProgram(writer.read_back(compiled), layout)


def _compile(circuit: QuantumCircuit, target: Target, layout: list[int] | None) -> QuantumCircuit:
    """Returns the usual compilation, unless only another keeps all the fixed gates Clifford.

    Any other fixed gate would take the circuit out of the Pauli class, and so limit its width.
    """
    usual = device_pass_manager(target, _SEED, layout).run(circuit)
    if _has_only_quarter_turns(usual):
        return usual
    careful = device_pass_manager(target, _SEED, layout, keeps_cliffords=True).run(circuit)
    return careful if _has_only_quarter_turns(careful) else usual


def _has_only_quarter_turns(circuit: QuantumCircuit) -> bool:
    """Returns whether every fixed angle is a multiple of π/2."""
    angles = (value for item in circuit.data for value in item.params if isinstance(value, float))
    return all(abs(math.remainder(angle, math.pi / 2)) < _ROUNDING for angle in angles)


class _CircuitWriter:
    """Writes a program as a Qiskit circuit on the qubits in use, with a parameter for each angle.

    A channel is a labelled barrier, which the transpiler keeps in its place.
    """

    def __init__(self, program: Program, measured: Sequence[int]) -> None:
        self._program = program
        operations = [op for op in program.operations if op.gate.name != DELAY]
        self.qubits = sorted({*measured, *(q for op in operations for q in op.gate.all_qubits)})
        self._places = {qubit: place for place, qubit in enumerate(self.qubits)}
        self._free = [
            (a, op) for op in operations for a in op.gate.angles if a.variable is not None
        ]
        self._vector = ParameterVector("angle", len(self._free))
        unused = iter(self._vector)
        self._outcomes = {op.number: Clbit() for op in operations if op.gate.name in MEASUREMENTS}
        self._channels: list[Operation] = []
        readouts = [Clbit() for _ in measured]
        self.circuit = QuantumCircuit(len(self.qubits))
        self.circuit.add_bits([*self._outcomes.values(), *readouts])
        for operation in operations:
            angles = [
                a.offset if a.variable is None else next(unused) for a in operation.gate.angles
            ]
            for _ in self._branches(operation):
                self._write(operation, angles)
        # The readout steers the layout to good qubits. The barrier keeps the phases before it.
        self.circuit.barrier()
        for qubit, clbit in zip(measured, readouts, strict=True):
            self.circuit.measure(self._places[qubit], clbit)

    def _branches(self, operation: Operation) -> Iterator[None]:
        for alternative in operation.condition:
            with contextlib.ExitStack() as tests:
                for name, value in alternative:
                    tests.enter_context(self.circuit.if_test((self._outcomes[name], value)))
                yield

    def _write(self, operation: Operation, angles: list[Any]) -> None:
        gate = operation.gate
        qubits = [self._places[qubit] for qubit in gate.all_qubits]
        if gate.name in MEASUREMENTS:
            self.circuit.measure(qubits[0], self._outcomes[operation.number])
        elif gate.name == RESET:
            self.circuit.reset(qubits[0])
        elif gate.name == CHANNEL:
            self.circuit.barrier(*qubits, label=f"{_CHANNEL_LABEL}{len(self._channels)}")
            self._channels.append(operation)
        elif qubits:
            written = _qiskit_gate(gate, angles)
            written = written.inverse() if gate.inverse else written
            if gate.controls:
                state = sum(value << place for place, (_, value) in enumerate(gate.controls))
                written = written.control(len(gate.controls), ctrl_state=state, annotated=False)
            self.circuit.append(written, qubits, copy=False)

    def read_back(self, compiled: QuantumCircuit) -> Program:
        """Returns the compiled circuit as a program with the original's parameters."""
        program, message = self._program, circuit_to_proto(compiled)
        causes = {}
        for index, item in enumerate(compiled.data):
            instruction = message.instructions[index]
            if item.name == MEASURE and instruction.clbits[0] >= len(self._outcomes):
                instruction.directive = DIRECTIVE_BARRIER
            used = [p.index for value in item.params for p in getattr(value, "parameters", ())]
            if used:
                causes[index] = self._free[min(used)][1].gate
        self._restore(message)
        angles = [self._free[parameter.index][0] for parameter in compiled.parameters]
        found = read_operations(message, (program.expressions, angles))
        first = max((op.gate.source_index + 1 for op in program.operations), default=0)
        operations = []
        for operation in found.operations:
            gate = operation.gate
            if gate.name == CHANNEL:
                cause = self._channels[int(operation.label.removeprefix(_CHANNEL_LABEL))].gate
            else:
                cause = causes.get(
                    gate.source_index, gate._replace(source_index=first + gate.source_index)
                )
            placed = gate._replace(source_index=cause.source_index, line=cause.line)
            operations.append(operation._replace(gate=placed))
        return replace(program, qubit_count=found.qubit_count, operations=operations)

    def _restore(self, message: Circuit) -> None:
        """Puts back the channels, and keeps the measurements from being taken for the readout."""
        table, missing = ChannelTable(message.channels), set(range(len(self._channels)))
        for body in (message.instructions, *(one.instructions for one in message.definitions)):
            for instruction in body:
                if instruction.directive == DIRECTIVE_MEASURE:
                    instruction.directive = DIRECTIVE_COLLAPSE
                elif instruction.label.startswith(_CHANNEL_LABEL):
                    number = int(instruction.label.removeprefix(_CHANNEL_LABEL))
                    matrix: Any = self._channels[number].gate.array
                    instruction.channel = table.add(matrix)
                    missing.discard(number)
        if missing:
            raise error_at(
                self._channels[min(missing)].gate,
                "unsupported_gate",
                "has a channel that routing could not keep. Lay the circuit out yourself.",
            )


def _qiskit_gate(gate: Any, angles: list[Any]) -> Gate:
    """Returns the engine's gate without its controls and its inversion."""
    if gate.name == MATRIX:
        return library.UnitaryGate(gate.array)
    if gate.name == STATE:
        return library.StatePreparation(gate.array, normalize=True)
    if gate.name == PAULI_ROTATION:
        return library.PauliEvolutionGate(SparsePauliOp(gate.letters[::-1]), angles[0] / 2)
    if gate.name == "r" and gate.controls:  # Qiskit fails to compile its own form with free angles.
        turns = QuantumCircuit(1)
        turns.rz(-angles[1], 0)
        turns.rx(angles[0], 0)
        turns.rz(angles[1], 0)
        return turns.to_gate()
    return _STANDARD[gate.name].base_class(*angles)

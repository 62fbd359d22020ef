"""Averages a program over its measurements, which leaves only gates and channels.

A measurement becomes a dephasing channel, and a condition becomes controls on the measured qubit.
If that qubit changes before the condition is read, an extra qubit copies it first.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.arrays import Complexes, Floats
from qassay_engine.channels import MAX_CHANNEL_QUBITS, bit_errors, conditioned
from qassay_engine.circuit import CHANNEL, MATRIX, PAULI_ROTATION, STATE, Circuit, Gate
from qassay_engine.gates import STANDARD_GATES
from qassay_engine.pauli import Pauli
from qassay_wire import conditions
from qassay_wire.conditions import ALWAYS, Alternative
from qassay_wire.limits import MAX_GATES, MAX_MATRIX_QUBITS, MAX_QUBITS
from qassay_wire.operations import (
    COLLAPSE,
    DELAY,
    MEASURE,
    MEASUREMENTS,
    RESET,
    Operation,
    Program,
    check_limit,
    error_at,
)

_DEPHASING: Any = bit_errors(0, 0)
_RESET: Any = bit_errors(0, 1)
# A wider conditional channel reads its condition from one extra qubit.
_MAX_CONDITIONAL_QUBITS = 3
_SPECIAL = {MEASURE, COLLAPSE, RESET, DELAY, STATE, CHANNEL}


class Averaged(NamedTuple):
    """A program as the engine's circuit.

    Attributes:
        circuit: Any extra qubits come after the program's own.
        notes: What was dropped, expanded or averaged.
        obstacle: The first operation that keeps it from being unitary on its own qubits, if any.
        measurement: The first measurement that is not at the end, if any.
    """

    circuit: Circuit
    notes: list[str]
    obstacle: Gate | None = None
    measurement: Gate | None = None


def without_noise(program: Program, *, keep_written: bool = False) -> Program:
    """Drops whatever a simulator added and, unless `keep_written`, the circuit's own channels."""
    own = (operation for operation in program.operations if not operation.is_added_noise)
    kept = [operation for operation in own if keep_written or operation.gate.name != CHANNEL]
    return replace(program, operations=kept)


def without_readout(program: Program) -> Program:
    """Drops the measurements that nothing follows or uses, and the delays after them."""
    if not any(operation.gate.name == MEASURE for operation in program.operations):
        return program
    busy: set[int] = set()
    used: set[int] = set()
    first_readouts: dict[int, int] = {}
    for index in reversed(range(len(program.operations))):
        gate, condition, number, *_ = program.operations[index]
        if gate.name == MEASURE and gate.qubits[0] not in busy and number not in used:
            first_readouts[gate.qubits[0]] = index
        elif gate.name not in (DELAY, "id"):
            busy.update(gate.all_qubits)
            used.update(name for alternative in condition for name, _ in alternative)
    kept, tally = [], program.tally.copy()
    for index, operation in enumerate(program.operations):
        name, qubits = operation.gate[:2]
        if name in (MEASURE, DELAY, "id") and index >= first_readouts.get(qubits[0], index + 1):
            if name != "id":
                tally["dropped", "measurement" if name == MEASURE else name] += 1
        else:
            kept.append(operation)
    return replace(program, operations=kept, tally=tally)


def averaged(
    program: Program,
    measured: Pauli | None = None,
    readout: Callable[[int], Floats | None] = lambda qubit: None,
) -> Averaged:
    """Returns the circuit whose final state is the mean over all outcomes.

    Args:
        program: With its readout dropped already.
        measured: The union of the observable's strings. A collapse that it cannot see is left
            out, which keeps many circuits unitary. By default any may be seen.
        readout: Gives the channel by which a qubit's measured bit may be wrong.

    Raises:
        QassayError: The result would be too large.
    """
    operations, tally = program.operations, program.tally.copy()
    if not any(operation.gate.name in _SPECIAL for operation in operations):
        gates = [operation.gate for operation in operations]
        return Averaged(program.with_gates(gates, program.qubit_count), _notes(tally))
    every = (1 << program.qubit_count) - 1
    writer = _GateWriter(program, Pauli(every, every) if measured is None else measured, readout)
    for index, operation in enumerate(operations):
        writer.write(index, operation)
        check_limit(len(writer.gates), 4 * MAX_GATES, "gates and channels")
    check_limit(writer.qubit_count, MAX_QUBITS, "qubits once its measured bits are among them")
    circuit = program.with_gates(writer.gates, writer.qubit_count)
    inner = next((op.gate for op in operations if op.gate.name in MEASUREMENTS), None)
    return Averaged(circuit, _notes(tally + writer.tally), writer.obstacle, inner)


def _notes(tally: Counter[tuple[str, str]]) -> list[str]:
    return [f"{verb} {n} {noun}{'' if n == 1 else 's'}" for (verb, noun), n in tally.items()]


class _Future(NamedTuple):
    """What follows a measurement, each as the index of an operation or else None."""

    next_change: int | None
    next_use: int | None
    last_read: int | None


def _futures(operations: Sequence[Operation]) -> dict[int, _Future]:
    """Returns, by each measurement's number, when its qubit and its outcome are next needed."""
    changes: dict[int, int] = {}
    uses: dict[int, int] = {}
    reads: dict[int, int] = {}
    futures = {}
    pending = sum(operation.gate.name in MEASUREMENTS for operation in operations)
    for index in reversed(range(len(operations))):
        if not pending:
            break
        gate, condition, number, *_ = operations[index]
        if gate.name in MEASUREMENTS:
            qubit, pending = gate.qubits[0], pending - 1
            futures[number] = _Future(changes.get(qubit), uses.get(qubit), reads.get(number))
        if gate.name in (DELAY, "id"):
            continue
        uses.update(dict.fromkeys(gate.all_qubits, index))
        # A gate cannot have a control on one of its own qubits, so a conditional one changes all.
        changed = _changed_qubits(gate) if condition == ALWAYS else gate.all_qubits
        changes.update(dict.fromkeys(changed, index))
        for alternative in condition:
            for name, _ in alternative:
                reads.setdefault(name, index)
    return futures


def _changed_qubits(gate: Gate) -> Sequence[int]:
    """Returns the qubits whose Z an operation may not keep."""
    if gate.name in MEASUREMENTS:
        return ()
    if gate.name == PAULI_ROTATION:
        return [q for q, letter in zip(gate.qubits, gate.letters, strict=True) if letter in "XY"]
    if gate.name in STANDARD_GATES:
        return [gate.qubits[place] for place in _changed_places(gate.name)]
    if gate.name == CHANNEL:
        matrix: Any = gate.array
        rows = ((q, 3 << 2 * place) for place, q in enumerate(gate.qubits))
        return [q for q, row in rows if abs(matrix[row, row] - 1) > 1e-14]
    return gate.qubits


@cache
def _changed_places(name: str) -> set[int]:
    standard = STANDARD_GATES[name]
    factors = standard.factors(*[Angle(1.0)] * standard.angle_count)
    pairs = (pair for f in factors for pair in zip(f.targets, f.letters, strict=True))
    return {place for place, letter in pairs if letter in "XY"}


class _GateWriter:
    """Turns operations into gates and channels, in time order."""

    def __init__(
        self, program: Program, measured: Pauli, readout: Callable[[int], Floats | None]
    ) -> None:
        self.gates: list[Gate] = []
        self.qubit_count = program.qubit_count
        self.tally: Counter[tuple[str, str]] = Counter()
        self.obstacle: Gate | None = None
        self._measured, self._readout = measured, readout
        self._futures = _futures(program.operations)
        self._holders: dict[int, int] = {}  # The qubit that holds each outcome.
        self._held: set[int] = set()
        self._extras: dict[int, int] = {}  # The last operation that needs each extra qubit.
        self._touched: set[int] = set()
        self._conditioned: dict[tuple[int, tuple[bool, ...]], Any] = {}

    def write(self, index: int, operation: Operation) -> None:
        gate = operation.gate
        if gate.name == DELAY:
            self.tally["dropped", DELAY] += 1
        elif gate.name in MEASUREMENTS:
            self._measure(index, operation)
        elif gate.name == RESET:
            if gate.qubits[0] in self._touched:
                self.obstacle = self.obstacle or gate
                self._add(index, gate._replace(name=CHANNEL, array=_RESET), operation)
        elif gate.name == STATE and (
            operation.condition != ALWAYS or self._touched.intersection(gate.qubits)
        ):
            self._add(index, gate._replace(name=MATRIX, array=_preparing(gate)), operation)
        elif gate.name != "id" or operation.condition == ALWAYS:
            if gate.name == CHANNEL:
                self.obstacle = self.obstacle or gate
            self._add(index, gate, operation)

    def _measure(self, index: int, operation: Operation) -> None:
        gate, (qubit,) = operation.gate, operation.gate.qubits
        next_change, next_use, last_read = self._futures[operation.number]
        self.tally["averaged over", "mid-circuit measurement"] += 1
        errors = None if last_read is None else self._readout(qubit)
        # A wrong bit may be written over the qubit only if nothing else will look at it.
        is_needed = errors is not None and (
            next_use is not None or self._measured.support >> qubit & 1 or qubit in self._held
        )
        holder = qubit
        channel: Any = errors
        if last_read is not None and (is_needed or (next_change or last_read + 1) <= last_read):
            holder = self._extra_qubit(index, last_read, gate)
            self._add(index, gate._replace(name="cx", qubits=(qubit, holder)), operation)
            self.obstacle = self.obstacle or gate
        elif errors is None and (next_change is not None or self._measured.x >> qubit & 1):
            channel = _DEPHASING
        if channel is not None:
            self.obstacle = self.obstacle or gate
            written = gate._replace(name=CHANNEL, qubits=(holder,), array=channel)
            self._add(index, written, operation)
        self._holders[operation.number] = holder
        self._held.add(holder)

    def _extra_qubit(self, index: int, last_read: int, source: Gate) -> int:
        """Returns an extra qubit in |0⟩. One whose bit is no longer needed is reset and reused."""
        qubit = next((q for q, end in self._extras.items() if end < index), self.qubit_count)
        if qubit == self.qubit_count:
            self.qubit_count += 1
            self.tally["added", "extra qubit"] += 1
        else:
            self.gates.append(source._replace(name=CHANNEL, qubits=(qubit,), array=_RESET))
        self._extras[qubit] = last_read
        return qubit

    def _add(self, index: int, gate: Gate, operation: Operation) -> None:
        if gate.name != "id":
            self._touched.update(gate.all_qubits)
        if operation.condition == ALWAYS:
            self.gates.append(gate)
            return
        found = (
            conditions.merged((self._holders[name], value) for name, value in alternative)
            for alternative in operation.condition
        )
        alternatives = [controls for controls in found if controls is not None]
        if gate.name != CHANNEL:
            self.gates += [gate._replace(controls=c + gate.controls) for c in alternatives]
        elif all(len(c) + len(gate.qubits) <= _MAX_CONDITIONAL_QUBITS for c in alternatives):
            self.gates += [self._under(gate, controls) for controls in alternatives]
        else:
            flag = self._extra_qubit(index, index, gate)
            flip = gate._replace(name="x", qubits=(flag,), array=None)
            self.gates += [flip._replace(controls=controls) for controls in alternatives]
            self.gates.append(self._under(gate, ((flag, True),)))
        self._touched.update(qubit for controls in alternatives for qubit, _ in controls)

    def _under(self, channel: Gate, controls: Alternative) -> Gate:
        """Returns a channel that takes in its controls, since it can have none."""
        qubits = (*channel.qubits, *(qubit for qubit, _ in controls))
        if len(qubits) > MAX_CHANNEL_QUBITS:
            raise error_at(
                channel,
                "unsupported_gate",
                f"has a channel on {len(channel.qubits)} qubits inside a branch, where the most is "
                f"{MAX_CHANNEL_QUBITS - 1}. Write it as narrower channels.",
            )
        matrix: Any = channel.array
        key = id(matrix), tuple(value for _, value in controls)
        if key not in self._conditioned:
            self._conditioned[key] = conditioned(matrix, key[1])
        return channel._replace(qubits=qubits, array=self._conditioned[key])


def _preparing(state: Gate) -> Complexes:
    """Returns a unitary whose first column is a state, for qubits that were reset."""
    if len(state.qubits) > MAX_MATRIX_QUBITS:
        raise error_at(
            state,
            "unsupported_gate",
            f"prepares {len(state.qubits)} qubits that were in use, and the most is "
            f"{MAX_MATRIX_QUBITS}. Prepare them before any other gate.",
        )
    amplitudes: Any = state.array
    return np.linalg.qr(amplitudes[:, None], mode="complete")[0]

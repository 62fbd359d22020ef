"""Reads an untrusted `NoiseModel`, and adds its errors to a program."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from qassay.v1 import noise_pb2 as pb
from qassay.v1.circuit_pb2 import Duration
from qassay_engine import channels
from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL, STATE, Gate
from qassay_engine.errors import QassayError
from qassay_wire.channel_tables import read_channels
from qassay_wire.operations import (
    DELAY,
    EULER_GATES,
    MEASURE,
    MEASUREMENTS,
    RESET,
    Operation,
    Program,
)

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12}


class ErrorModel:
    """The errors of gates, delays and measurements.

    Args:
        by_width: The errors of any gate on one, two or more qubits, in place of errors by name.
        uses_labels: Whether a gate with a label is known by that, as it is to Aer.

    Attributes:
        spared: How often each operation that got no error was met, by its name.
        noisy_gate_count: How many gates got one.

    Raises:
        QassayError: `invalid_request` if the message is not valid.
    """

    def __init__(
        self, message: pb.NoiseModel, by_width: Sequence[Floats] = (), *, uses_labels: bool = True
    ) -> None:
        self.spared: Counter[str] = Counter()
        self.noisy_gate_count = 0
        self._message, self._by_width, self._uses_labels = message, by_width, uses_labels
        matrices = read_channels(message.channels)
        self._errors: dict[tuple[str, tuple[int, ...]], Floats] = {}
        for error in message.gate_errors:
            require(0 <= error.channel < len(matrices), "an error's `channel` is no index")
            self._errors[error.name, tuple(error.qubits)] = matrices[error.channel]
        self._flips: dict[int | None, Floats] = {}
        for flip in message.readout_errors:
            chances = flip.false_one_probability, flip.false_zero_probability
            require(all(0 <= p <= 1 for p in chances), "a readout error is not from 0 to 1")
            qubit = flip.qubit if flip.HasField("qubit") else None
            self._flips[qubit] = channels.bit_errors(*chances)
        check_times(message.relaxations, message.step_seconds)
        self._relaxed = cache(lambda q, seconds: relaxed(message.relaxations[q], seconds))

    def wrong_bit(self, qubit: int) -> Floats | None:
        """Returns the channel by which a measurement inside the circuit may report a wrong bit."""
        return None if self._message.exact_branches else self._flip(qubit)

    def _flip(self, qubit: int) -> Floats | None:
        return self._flips.get(qubit, self._flips.get(None))

    def readout(self, qubit: int) -> Floats:
        """Returns the map from each letter P of the observable to the aP + bI that is read."""
        matrix = np.eye(4)
        if self._message.exact_readout:
            return matrix
        row = np.eye(4)[3]
        for step in (self._flip(qubit), self._error(MEASURE, (qubit,))):
            row = row if step is None else row @ step
        turning = self._error(self._message.basis_gate, (qubit,))
        turned = row if turning is None else row @ turning
        for letter, found in ((1, turned), (2, turned), (3, row)):
            matrix[letter, 0], matrix[letter, letter] = found[0], found[3]
        return matrix

    def applied_to(self, program: Program) -> Program:
        """Returns the program with each error next to the operation that has it."""
        operations: list[Operation] = []
        for parts in self._written_gates(program):
            added = list(self._errors_of(parts))
            operations += added + parts if parts[0].gate.name in MEASUREMENTS else parts + added
        return replace(program, operations=operations)

    def _written_gates(self, program: Program) -> Iterator[list[Operation]]:
        """Yields the parts of each gate. Errors by name go to the parts of one that has no name."""
        for _, group in groupby(program.operations, lambda operation: operation.number):
            parts = list(group)
            if self._by_width or self._label(parts[0]):
                yield parts
            else:
                yield from ([part] for part in parts)

    def _label(self, operation: Operation) -> str:
        return operation.label if self._uses_labels or operation.label in EULER_GATES else ""

    def _errors_of(self, parts: Sequence[Operation]) -> Iterator[Operation]:
        """Yields the error of the parts of one written gate, if it has one."""
        last, gate = parts[-1], parts[-1].gate
        qubits = tuple(dict.fromkeys(q for part in parts for q in part.gate.all_qubits))
        if last.is_added_noise or gate.name == CHANNEL or not qubits:
            return
        name = self._label(last) or "c" * len(gate.controls) + gate.name
        if len(parts) > 1 and not self._label(last):
            name = f"gates on {len(qubits)} qubits"
        if gate.name == DELAY and self._message.relaxations:
            matrix = self._idle(qubits[0], last.duration)
        elif gate.name in (*MEASUREMENTS, RESET, DELAY):
            matrix = self._error(MEASURE if gate.name in MEASUREMENTS else gate.name, qubits)
        else:
            matrix = self._error(name, qubits)
            if len(qubits) <= len(self._by_width) and gate.name != STATE:
                matrix = self._by_width[len(qubits) - 1]
            if matrix is None:
                self.spared[STATE if gate.name == STATE else name] += 1
            else:
                self.noisy_gate_count += 1
        if matrix is not None and not _is_identity(matrix):
            array: Any = matrix
            own = qubits[: channels.channel_width(matrix)]
            channel = Gate(
                CHANNEL, own, array=array, source_index=gate.source_index, line=gate.line
            )
            yield Operation(channel, last.condition, is_added_noise=True)

    def _error(self, name: str, qubits: tuple[int, ...]) -> Floats | None:
        matrix = self._errors.get((name, qubits), self._errors.get((name, ())))
        fits = matrix is None or channels.channel_width(matrix) <= len(qubits)
        require(fits, f"the error of '{name:.80}' is on more than its {len(qubits)} qubit(s)")
        return matrix

    def _idle(self, qubit: int, duration: Duration | None) -> Floats | None:
        seconds = delay_seconds(duration, self._message.step_seconds)
        if seconds is None or qubit >= len(self._message.relaxations):
            self.spared[DELAY] += 1
            return None
        return self._relaxed(qubit, seconds)


def delay_seconds(duration: Duration | None, step_seconds: float) -> float | None:
    """Returns a delay's length, or None if that is unknown."""
    unit = duration and (_SECONDS | {"dt": step_seconds}).get(duration.unit)
    if not (duration and unit):
        return None
    require(0 <= duration.amount < math.inf, "a delay's length is negative or not finite")
    return duration.amount * unit


def relaxed(qubit: pb.Relaxation, seconds: float) -> Floats:
    """Returns the channel of one qubit that is left alone for some time."""
    t1, t2 = qubit.t1_seconds or math.inf, qubit.t2_seconds or math.inf
    return channels.relaxation(seconds, t1, t2, qubit.excited_probability)


def check_times(relaxations: Sequence[pb.Relaxation], *others: float) -> None:
    times = [*others, *(t for one in relaxations for t in (one.t1_seconds, one.t2_seconds))]
    require(all(0 <= time < math.inf for time in times), "a time is negative or not finite")
    require(
        all(0 <= one.excited_probability <= 1 for one in relaxations),
        "an excited population is not from 0 to 1",
    )


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise QassayError("invalid_request", f"The noise is malformed: {problem}.")


def _is_identity(matrix: Floats) -> bool:
    return bool(matrix.trace() == len(matrix))

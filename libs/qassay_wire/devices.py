"""Derives a device's errors from its calibration, by the rules of Aer's `from_backend`."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from qassay.v1 import noise_pb2 as pb
from qassay_engine.arrays import Floats
from qassay_engine.channels import depolarizing
from qassay_engine.circuit import CHANNEL
from qassay_wire.channel_tables import ChannelTable
from qassay_wire.limits import MAX_QUBITS
from qassay_wire.noise_models import check_times, delay_seconds, relaxed, require
from qassay_wire.operations import (
    DELAY,
    EULER_GATES,
    MEASURE,
    MEASUREMENTS,
    RESET,
    Operation,
    Program,
)

OperationKey = tuple[str, tuple[int, ...]]


class CalibratedDevice:
    """An untrusted `Device`, checked.

    Attributes:
        operations: Its operations by name and qubits.

    Raises:
        QassayError: `invalid_request` if the message is not valid.
    """

    def __init__(self, message: pb.Device) -> None:
        self.message, width = message, message.qubit_count
        require(0 < width <= MAX_QUBITS, f"a device needs 1 to {MAX_QUBITS} qubits")
        require(len(message.relaxations) in (0, width), "`relaxations` needs every qubit or none")
        times = [operation.seconds for operation in message.operations]
        times += [message.step_seconds, message.repetition_delay_seconds]
        check_times(message.relaxations, *times)
        self.operations = {(one.name, tuple(one.qubits)): one for one in message.operations}
        for (name, qubits), operation in self.operations.items():
            require(
                0 < len(qubits) == len({qubit for qubit in qubits if 0 <= qubit < width}) <= 2,
                f"'{name:.80}' needs one or two distinct qubits of the device",
            )
            require(0 <= operation.error <= 1, f"the error of '{name:.80}' is not from 0 to 1")

    def runs(self, program: Program) -> bool:
        """Returns whether each gate of a program is one of the device's, on the same qubits."""
        return all(
            operation.gate.name in (CHANNEL, DELAY, RESET, *MEASUREMENTS)
            or key_of(operation) in self.operations
            for operation in program.operations
        )

    def is_broken(self, key: OperationKey) -> bool:
        """Returns whether the calibration marks an operation as out of order."""
        return key in self.operations and self.operations[key].error >= 1

    def noise_model(self, used: Collection[OperationKey]) -> pb.NoiseModel:
        """Returns the errors of some of its operations, and of every readout."""
        device = self.message
        model = pb.NoiseModel(relaxations=device.relaxations, step_seconds=device.step_seconds)
        table = ChannelTable(model.channels)
        for (name, qubits), operation in self.operations.items():
            if name == MEASURE:
                model.readout_errors.add(
                    qubit=qubits[0],
                    false_one_probability=operation.error,
                    false_zero_probability=operation.error,
                )
            elif (name, qubits) in used:
                channel = table.add(self._error(operation))
                model.gate_errors.add(name=name, qubits=qubits, channel=channel)
        return model

    def shot_seconds(self, program: Program, read: Collection[int]) -> float:
        """Returns the longest path through a program, the readout and the wait after a shot."""
        ends: defaultdict[int, float] = defaultdict(float)
        outcomes: dict[int, float] = {}
        for operation in program.operations:
            if operation.label in EULER_GATES and operation.number in outcomes:
                continue
            qubits = operation.gate.all_qubits
            waits = [outcomes[name] for pairs in operation.condition for name, _ in pairs]
            end = max([0.0, *waits, *(ends[qubit] for qubit in qubits)])
            end += delay_seconds(operation.duration, self.message.step_seconds) or 0.0
            end += self._seconds(key_of(operation))
            ends.update(dict.fromkeys(qubits, end))
            outcomes[operation.number] = end
        readout = max((self._seconds((MEASURE, (qubit,))) for qubit in read), default=0.0)
        return max(ends.values(), default=0.0) + readout + self.message.repetition_delay_seconds

    def _seconds(self, key: OperationKey) -> float:
        return self.operations[key].seconds if key in self.operations else 0.0

    def _error(self, operation: pb.DeviceOperation) -> Floats:
        """Returns the depolarizing noise that brings a gate's relaxation up to its whole error."""
        width, relaxations = len(operation.qubits), self.message.relaxations
        decays = [
            relaxed(relaxations[qubit], operation.seconds) if relaxations else np.eye(4)
            for qubit in reversed(operation.qubits)
        ]
        decay, size = np.asarray(np.kron(*decays) if width == 2 else decays[0], float), 2**width
        fidelity = (decay.trace() / size + 1) / (size + 1)
        if operation.name == RESET or operation.error <= 1 - fidelity or size * fidelity <= 1:
            return decay
        error = min(operation.error, size / (size + 1))
        strength = size * (error - 1 + fidelity) / (size * fidelity - 1)
        return np.asarray(decay @ depolarizing(min(strength, size**2 / (size**2 - 1)), width))


def key_of(operation: Operation) -> OperationKey:
    """Returns the name and the qubits by which a device would list an operation."""
    gate = operation.gate
    if gate.name in MEASUREMENTS:
        return MEASURE, gate.qubits
    if operation.label in EULER_GATES and not gate.inverse:
        return operation.label, gate.qubits
    is_plain = not gate.inverse and all(value for _, value in gate.controls)
    return ("c" * len(gate.controls) + gate.name if is_plain else ""), gate.all_qubits

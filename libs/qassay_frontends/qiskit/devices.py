"""Converts between a Qiskit backend and a `Device` message."""

import contextlib
from typing import Any

from qiskit.circuit import IfElseOp
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import QubitProperties
from qiskit.transpiler import InstructionProperties, Target

from qassay.v1 import noise_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_frontends.qiskit.noise_models import relaxation_of

# IBM's usual wait between shots, for a device that names none.
_USUAL_REPETITION_DELAY = 250e-6


def backend_to_proto(backend: Any) -> pb.Device:
    """Returns a backend's operations and calibration."""
    target, standard = backend.target, get_standard_gate_name_mapping()
    device = pb.Device(
        name=backend.name[:60],
        qubit_count=target.num_qubits or 0,
        step_seconds=target.dt or 0.0,
        repetition_delay_seconds=_USUAL_REPETITION_DELAY,
    )
    with contextlib.suppress(AttributeError, TypeError):
        device.repetition_delay_seconds = backend.configuration().default_rep_delay
    for qubit in target.qubit_properties or ():
        device.relaxations.append(relaxation_of(qubit and qubit.t1, qubit and qubit.t2))
    # An operation that the target lists for no qubits in particular is on all of them.
    couplings = backend.coupling_map.get_edges() if backend.coupling_map else ()
    everywhere = [*((qubit,) for qubit in range(device.qubit_count)), *couplings]
    for name in sorted(standard.keys() & set(target.operation_names) - {"delay"}):
        listed = dict.fromkeys(everywhere) if None in target[name] else target[name]
        for qubits in sorted(own for own in listed if len(own) == standard[name].num_qubits <= 2):
            found = listed[qubits] or InstructionProperties()
            error, seconds = min(found.error or 0.0, 1.0), found.duration or 0.0
            device.operations.add(name=name, qubits=qubits, error=error, seconds=seconds)
    return device


def fake_device(name: str, scale: float) -> pb.Device:
    """Returns a recorded device with its noise scaled, as a workflow's `fake:` target is.

    Raises:
        QassayError: `invalid_request` if there is no such device.
    """
    from qsolve import WorkflowError
    from qsolve.host.devices import recorded_device, scaled_property

    try:
        device = backend_to_proto(recorded_device(name))
    except WorkflowError as error:
        raise QassayError("invalid_request", str(error)) from None
    for qubit in device.relaxations:
        qubit.t1_seconds = scaled_property("T1", qubit.t1_seconds, scale)
        qubit.t2_seconds = scaled_property("T2", qubit.t2_seconds, scale)
    for operation in device.operations:
        kind = "readout_error" if operation.name == "measure" else "gate_error"
        if scale != 1 and operation.error < 1:  # An error of 1 marks a gate that is out of order.
            operation.error = scaled_property(kind, operation.error, scale)
    return device


def target_of(device: pb.Device, *, with_broken: bool) -> Target:
    """Returns what the transpiler needs, with or without the couplings that are out of order."""
    target = Target(
        num_qubits=device.qubit_count,
        qubit_properties=[QubitProperties() for _ in range(device.qubit_count)],
    )
    by_name: dict[str, dict[tuple[int, ...], Any]] = {}
    for one in device.operations:
        if with_broken or one.error < 1 or len(one.qubits) == 1:
            properties = InstructionProperties(one.seconds, one.error)
            by_name.setdefault(one.name, {})[tuple(one.qubits)] = properties
    for name in ("measure", "reset"):
        by_name.setdefault(name, {(qubit,): None for qubit in range(device.qubit_count)})
    for name, gate in get_standard_gate_name_mapping().items():
        fitting = {k: v for k, v in by_name.get(name, {}).items() if len(k) == gate.num_qubits}
        if fitting:
            target.add_instruction(gate, fitting)
    target.add_instruction(IfElseOp, name="if_else")
    return target

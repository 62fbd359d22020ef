"""Converts Aer's noise models, and finds the one that a backend runs with."""

import copy
import math
import warnings
from collections.abc import Collection, Iterator
from typing import Any

from qiskit.circuit import Delay, QuantumCircuit

from qassay.v1 import noise_pb2 as pb
from qassay_engine.arrays import Floats
from qassay_engine.errors import QassayError
from qassay_frontends.qiskit.channels import error_matrix
from qassay_wire.channel_tables import ChannelTable

# The matrices of the errors that were met, by Aer's own identifier. Each takes up to 30 ms.
_matrices: dict[str, Floats] = {}
_MAX_KEPT = 10_000


def model_to_proto(model: Any, qubits: Collection[int] | None = None) -> pb.NoiseModel:
    """Returns an Aer `NoiseModel`, with the gate errors of only some qubits if any are given.

    Raises:
        QassayError: `unsupported_noise` or `unsupported_gate` for a part that cannot be read.
    """
    message = pb.NoiseModel()
    table = ChannelTable(message.channels)

    def is_needed(own: Collection[int]) -> bool:
        return qubits is None or all(qubit in qubits for qubit in own)

    errors = [(name, (), error) for name, error in model._default_quantum_errors.items()]
    for name, by_qubits in model._local_quantum_errors.items():
        errors += [(name, own, error) for own, error in by_qubits.items() if is_needed(own)]
    if len(_matrices) > _MAX_KEPT:
        _matrices.clear()
    for name, own, error in errors:
        if error.id not in _matrices:
            _matrices[error.id] = error_matrix(error)
        message.gate_errors.add(name=name, qubits=own, channel=table.add(_matrices[error.id]))
    for own, error in {(): model._default_readout_error, **model._local_readout_errors}.items():
        if error is None:
            continue
        if error.number_of_qubits != 1:
            raise _unreadable("a readout error that joins several qubits")
        message.readout_errors.add(
            qubit=own[0] if own else None,
            false_one_probability=error.probabilities[0][1],
            false_zero_probability=error.probabilities[1][0],
        )
    for step in model._custom_noise_passes:
        is_relaxation = type(step).__name__ == "RelaxationNoisePass" and step._ops == (Delay,)
        if message.relaxations or not is_relaxation:
            raise _unreadable(f"a noise pass of its own, {type(step).__name__:.60}")
        message.relaxations.extend(map(relaxation_of, step._t1s, step._t2s, step._p1s))
        message.step_seconds = step._dt or 0.0
    return message


def relaxation_of(t1: float | None, t2: float | None, excited: float = 0.0) -> pb.Relaxation:
    t1, t2 = (time if time and math.isfinite(time) else 0.0 for time in (t1, t2))
    return pb.Relaxation(t1_seconds=t1, t2_seconds=t2, excited_probability=excited)


def active_qubits(circuit: QuantumCircuit) -> set[int]:
    """Returns the qubits on which a circuit does more than wait or save its state."""
    idle = ("barrier", "delay", "save_")
    bits = {bit for item in circuit.data if not item.name.startswith(idle) for bit in item.qubits}
    return {circuit.find_bit(bit).index for bit in bits}


def own_model(backend: Any, qubits: Collection[int]) -> Any:
    """Returns the Aer model that a fake backend would build as it first runs.

    For a recorded device it has only the gates on some qubits, since the whole takes many seconds.
    """
    from qiskit_aer import noise

    kept = vars(backend).setdefault("_qassay_models", {})
    is_recorded = hasattr(backend, "properties")
    key = frozenset(qubits) if is_recorded else None
    if key not in kept:
        with warnings.catch_warnings(action="ignore"):
            kept[key] = (
                _recorded_model(noise, backend, qubits)
                if is_recorded
                else noise.NoiseModel.from_backend(backend)
            )
    return kept[key]


def _recorded_model(noise: Any, backend: Any, qubits: Collection[int]) -> Any:
    properties = copy.copy(backend.properties())
    properties.gates = [gate for gate in properties.gates if set(gate.qubits) <= set(qubits)]
    model = noise.NoiseModel()
    for own, error in noise.device.basic_device_readout_errors(properties):
        model.add_readout_error(error, own)
    for name, own, error in noise.device.basic_device_gate_errors(properties):
        model.add_quantum_error(error, name, own, warnings=False)
    t1s, t2s = zip(*_coherence_times(noise, properties), strict=True)
    model._custom_noise_passes.append(noise.RelaxationNoisePass(t1s, t2s, backend.dt, Delay))
    return model


def _coherence_times(noise: Any, properties: Any) -> Iterator[tuple[float, float]]:
    for t1, t2, _ in noise.device.thermal_relaxation_values(properties):
        yield t1 * 1e-9, t2 * 1e-9  # Aer gives them in nanoseconds.


def _unreadable(part: str) -> QassayError:
    return QassayError("unsupported_noise", f"The noise model has {part}, which cannot be read.")

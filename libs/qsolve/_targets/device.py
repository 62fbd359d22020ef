"""Transpiles a batch for a device, real or fake, and describes what will run."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import TranspilerError

from qsolve._circuits.portable import STANDARD_GATES, portable
from qsolve._circuits.shapes import ROTATIONS, Floats, Shape, restored, split, with_slices
from qsolve._errors import WorkflowError
from qsolve._targets.pass_managers import device_pass_manager

_ATTEMPTS = 4
_LISTED_CIRCUITS = 4
_LISTED_OPERATIONS = 5000

# For each physical qubit, [P(1 given 0), P(0 given 1)], or None if the device does not say.
ReadoutErrors = Sequence[list[float] | None]


@dataclass
class RoutedCircuit:
    """A circuit in the device's gates and qubits, and the metadata of its result."""

    circuit: QuantumCircuit
    metadata: dict[str, Any]


def readout_errors(properties: Any, qubit_count: int) -> ReadoutErrors:
    """Reads a device's `BackendProperties`, which may be None."""
    errors: list[list[float] | None] = [None] * qubit_count
    for qubit, entries in enumerate(properties.qubits if properties else ()):
        values = {entry.name: float(entry.value) for entry in entries}
        if "prob_meas1_prep0" in values and "prob_meas0_prep1" in values:
            errors[qubit] = [values["prob_meas1_prep0"], values["prob_meas0_prep1"]]
        elif "readout_error" in values:
            errors[qubit] = [values["readout_error"]] * 2
    return errors


def batch_seed(seeds: Sequence[int]) -> int:
    """Returns the seed of one job for circuits with these seeds."""
    if len(seeds) == 1:
        return seeds[0]
    digest = hashlib.sha256(",".join(map(str, seeds)).encode()).digest()
    return int.from_bytes(digest[:4], "big") & 0x7FFFFFFF


def route(
    circuits: Sequence[QuantumCircuit], device: BackendV2, seed: int, readout: ReadoutErrors
) -> list[RoutedCircuit]:
    """Transpiles each shape once, so that circuits that differ only in angles run the same gates.

    Args:
        seed: The batch's first. The best result of this and the next three seeds is kept.
    """
    managers = [device_pass_manager(device, seed + k) for k in range(_ATTEMPTS)]
    templates: dict[tuple[Shape, bytes], _Template] = {}
    listed: set[tuple[_Template, bytes]] = set()
    routed = []
    for circuit in map(portable, circuits):
        shape, numbers = split(circuit)
        free = [place.start for step, place in with_slices(shape) if step.name in ROTATIONS]
        angles = numbers[free]
        # Whatever is not a free angle belongs to the shape, the contents of blocks included.
        numbers[free] = 0
        key = shape, numbers.tobytes()
        if (template := templates.get(key)) is None:
            template = templates[key] = _Template(restored(circuit, shape, numbers), managers)
        bound = template.bind(angles)
        metadata = template.metadata(readout)
        identity = template, angles.tobytes()
        if (
            len(listed) < _LISTED_CIRCUITS
            and identity not in listed
            and len(bound.data) <= _LISTED_OPERATIONS
        ):
            listed.add(identity)
            metadata["device_circuit"] = _listing(bound)
        routed.append(RoutedCircuit(bound, metadata))
    return routed


class _Template:
    """The best compilation of one shape, with its rotations' angles as parameters."""

    def __init__(self, circuit: QuantumCircuit, managers: Sequence[Any]) -> None:
        places = [index for index, item in enumerate(circuit.data) if item.name in ROTATIONS]
        self._angles = ParameterVector("angle", len(places))
        free = circuit.copy()
        for index, angle in zip(places, self._angles, strict=True):
            item = free.data[index]
            free.data[index] = item.replace(operation=STANDARD_GATES[item.name](angle))
        try:
            attempts = [manager.run(free) for manager in managers]
        except TranspilerError as error:
            raise WorkflowError(f"The device cannot run this circuit: {error.message}") from error
        self._circuit = min(attempts, key=lambda c: (_two_qubit_gates(c), c.depth()))
        self._gate_count = _two_qubit_gates(self._circuit)
        self._read: list[int | None] = [None] * circuit.num_clbits
        touched = set()
        for item in self._circuit.data:
            qubits = [self._circuit.find_bit(qubit).index for qubit in item.qubits]
            if item.name != "barrier":
                touched.update(qubits)
            if item.name == "measure":
                self._read[self._circuit.find_bit(item.clbits[0]).index] = qubits[0]
        self._qubits = sorted(touched)

    def bind(self, angles: Floats) -> QuantumCircuit:
        # The transpiler drops some rotations, such as those just before a measurement.
        values = dict(zip(self._angles, angles.tolist(), strict=True))
        return self._circuit.assign_parameters(values, flat_input=True, strict=False)

    def metadata(self, readout: ReadoutErrors) -> dict[str, Any]:
        errors = (None if qubit is None else readout[qubit] for qubit in self._read)
        return {
            "readout": [pair and list(pair) for pair in errors] if any(readout) else None,
            "two_qubit_gates": self._gate_count,
            "physical_qubits": list(self._qubits),
        }


def _two_qubit_gates(circuit: QuantumCircuit) -> int:
    return sum(len(item.qubits) == 2 and item.name != "barrier" for item in circuit.data)


def _listing(circuit: QuantumCircuit) -> dict[str, Any]:
    operations = [
        [
            item.name,
            [circuit.find_bit(qubit).index for qubit in item.qubits],
            [] if item.is_control_flow() else [float(value) for value in item.params],
            [circuit.find_bit(clbit).index for clbit in item.clbits],
        ]
        for item in circuit.data
    ]
    return {
        "qubits": circuit.num_qubits,
        "clbits": circuit.num_clbits,
        "ops": operations,
        "truncated": False,
    }

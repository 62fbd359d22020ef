"""The `fake:` targets, which simulate a recorded IBM device with its noise scaled."""

import copy
import difflib
import functools
import re
from collections.abc import Sequence
from typing import Any

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_aer.noise.device import (
    basic_device_gate_errors,
    basic_device_readout_errors,
    thermal_relaxation_values,
)
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2
from qiskit_ibm_runtime.models.backend_properties import BackendProperties, Nduv

from qsolve._errors import WorkflowError
from qsolve._targets.aer import sample_result, simulate
from qsolve._targets.backend import Backend
from qsolve._targets.device import RoutedCircuit, batch_seed, readout_errors, route
from qsolve._targets.dispatch import SampleResult

_ERROR_CAPS = {
    "readout_error": 0.5,
    "prob_meas0_prep1": 0.5,
    "prob_meas1_prep0": 0.5,
    "gate_error": 0.75,
}
_DEFAULT_FREQUENCY_GHZ = 5.0


class FakeBackend(Backend):
    """Transpiles for the device as recorded, and runs each batch as one noisy Aer job."""

    target = "qpu"
    provider = "fake"

    def __init__(self, name: str, scale: float) -> None:
        self._device = recorded_device(name)
        self._scale = scale
        self._properties = _scaled(self._device.properties(), scale)
        self.max_qubits = self._device.num_qubits
        self.device = self._device.name + ("" if scale == 1 else f"@{scale:g}")
        self._readout = readout_errors(self._properties, self.max_qubits)
        self._gate_errors: dict[tuple[str, tuple[int, ...]], list[Any]] = {}

    def calibration_snapshot(self) -> dict[str, Any]:
        return {"backend": self._device.name, "noise_scale": self._scale}

    def sample(self, circuit: QuantumCircuit, shots: int, seed: int) -> SampleResult:
        return self.sample_batch([circuit], shots, [seed])[0]

    def sample_batch(
        self, circuits: Sequence[QuantumCircuit], shots: int, seeds: Sequence[int]
    ) -> list[SampleResult]:
        batch = route(circuits, self._device, seeds[0], self._readout)
        experiments = simulate(
            AerSimulator(noise_model=self._noise_model(batch)),
            [routed.circuit for routed in batch],
            shots=shots,
            seed_simulator=batch_seed(seeds),
        )
        samples = []
        for routed, experiment in zip(batch, experiments, strict=True):
            samples.append(sample_result(experiment, routed.circuit.num_clbits))
            samples[-1].metadata = routed.metadata
        return samples

    def _noise_model(self, batch: Sequence[RoutedCircuit]) -> NoiseModel:
        """Returns Aer's model of the qubits that a batch touches.

        It gives the counts of the whole device's model, which takes seconds to build and to load
        into each job.
        """
        touched = {qubit for routed in batch for qubit in routed.metadata["physical_qubits"]}
        # Aer samples all noise another way once any error is a Kraus channel, as relaxation is
        # where T2 > T1. If the whole model has one, so must this.
        touched.update(self._kraus_qubits[:1])
        gates = [gate for gate in self._properties.gates if touched.issuperset(gate.qubits)]
        if any({"delay", "if_else"} & routed.circuit.count_ops().keys() for routed in batch):
            return NoiseModel.from_backend_properties(self._with(gates), dt=self._device.dt)
        used = {"id"} | {name for routed in batch for name in routed.circuit.count_ops()}
        model = NoiseModel(basis_gates=list({gate.gate for gate in self._properties.gates}))
        for qubits, error in self._readout_errors:
            if touched.issuperset(qubits):
                model.add_readout_error(error, qubits)
        for gate in gates:
            if gate.gate in used:
                key = gate.gate, tuple(gate.qubits)
                if key not in self._gate_errors:
                    self._gate_errors[key] = basic_device_gate_errors(self._with([gate]))
                for name, qubits, error in self._gate_errors[key]:
                    model.add_quantum_error(error, name, qubits)
        return model

    @functools.cached_property
    def _kraus_qubits(self) -> list[int]:
        times = thermal_relaxation_values(self._properties)
        return [qubit for qubit, (t1, t2, _) in enumerate(times) if t2 > t1]

    @functools.cached_property
    def _readout_errors(self) -> list[Any]:
        return list(basic_device_readout_errors(self._properties))

    def _with(self, gates: list[Any]) -> BackendProperties:
        part = copy.copy(self._properties)
        part.gates = gates
        return part


@functools.cache
def recorded_device(name: str) -> BackendV2:
    """Returns the fake device of qiskit-ibm-runtime that has this name, such as `fez`."""
    # The classes of older devices, such as FakeManilaV2, carry a suffix.
    title = "Fake" + name.capitalize()
    kind = getattr(fake_provider, title, None) or getattr(fake_provider, title + "V2", None)
    if not (isinstance(kind, type) and issubclass(kind, FakeBackendV2)):
        raise WorkflowError(f"Unknown fake device '{name}'. {_suggestion(name)}")
    return kind()


def _suggestion(unknown: str) -> str:
    """Names the device that was probably meant, as by `ibm_torino`, `FakeTorino` or a typo."""

    def bare(name: str) -> str:
        return re.sub(r"^(fake|ibmq?|_)+|v2$", "", name.lower())

    known = [
        bare(title)
        for title, kind in vars(fake_provider).items()
        if isinstance(kind, type) and re.fullmatch(r"Fake[A-Z][a-z]+(V2)?", title)
    ]
    close = difflib.get_close_matches(bare(unknown), known, 1, 0.8)
    return f"Did you mean fake:{close[0]}?" if close else "Try fez, marrakesh or torino."


def scaled_property(name: str, original: float, scale: float) -> float:
    """Returns one of a device's properties, such as `T1`, at `scale` times the noise."""
    if name in _ERROR_CAPS:
        return min(original * scale, _ERROR_CAPS[name])
    return original / scale if name in ("T1", "T2") else original


def _scaled(properties: BackendProperties, scale: float) -> BackendProperties:
    """Returns the properties of a device with `scale` times the noise."""

    def entries(originals: list[Nduv]) -> list[Nduv]:
        return [
            Nduv(e.date, e.name, e.unit, scaled_property(e.name, e.value, scale)) for e in originals
        ]

    date = properties.last_update_date
    qubits = [entries(qubit) for qubit in properties.qubits]
    for qubit in qubits:
        if all(entry.name != "frequency" for entry in qubit):
            qubit.append(Nduv(date, "frequency", "GHz", _DEFAULT_FREQUENCY_GHZ))
    gates = [type(g)(g.qubits, g.gate, entries(g.parameters)) for g in properties.gates]
    return BackendProperties(
        properties.backend_name, properties.backend_version, date, qubits, gates, []
    )

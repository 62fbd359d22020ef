"""Finds the noise that a script's backend or primitive runs its circuits under."""

from typing import Any, NamedTuple

from qiskit.circuit import QuantumCircuit

from qassay_engine.errors import QassayError
from qassay_frontends.qiskit import transpiling
from qassay_frontends.qiskit.noise_models import active_qubits, model_to_proto, own_model
from qassay_frontends.readings import CircuitReading

_AER_SHOTS = 1024


class SimulatorNoise(NamedTuple):
    """The noise of one simulator.

    Attributes:
        name: Words that follow `under`.
        model: Aer's model, or None for the one that the backend builds for itself.
        exact_readout, basis_gate: As in the message `NoiseModel`.
        obstacle: What keeps it from being read, if anything.
        transpiles: Whether the simulator compiles a circuit by itself, out of sight.
    """

    name: str
    backend: Any
    model: Any = None
    exact_readout: bool = False
    basis_gate: str = ""
    obstacle: str = ""
    transpiles: bool = False

    def added_to(self, reading: CircuitReading, circuit: QuantumCircuit) -> CircuitReading:
        """Returns a circuit's reading with this noise, or with the reason that it lacks it."""
        obstacle = self.obstacle
        if self.transpiles and not self._is_native(circuit):
            obstacle = "gates that a V1 primitive compiles by itself"
        if obstacle:
            return reading._replace(noise=f"{self.name} with {obstacle}")
        qubits = active_qubits(circuit)
        try:
            message = model_to_proto(self.model or own_model(self.backend, qubits), qubits)
        except QassayError as error:
            return reading._replace(noise=f"{self.name} ({error.message.removesuffix('.')})")
        message.source, message.basis_gate = self.name, self.basis_gate
        message.exact_readout = self.exact_readout
        reading.circuit.noise_model.CopyFrom(message)
        return reading

    def _is_native(self, circuit: QuantumCircuit) -> bool:
        known = {*self.backend.operation_names, "barrier", "measure"}
        is_placed = self.backend.coupling_map is None or circuit.layout is not None
        return is_placed and circuit.count_ops().keys() <= known


def device_facts(backend: Any, *options: Any) -> dict[str, Any]:
    """Returns what a backend, and options that override its own, say of what it runs."""
    if getattr(backend, "_qassay_stand_in", False):  # The script did not ask for its noise.
        return {"is_costly": True, "is_stand_in": True}
    found = _settings("noise_model", backend, *options)
    model = next((one for one in found if hasattr(one, "is_ideal")), None)
    is_fake = "fake_provider" in type(backend).__module__ and getattr(backend, "_noise_info", True)
    if model.is_ideal() if model else not is_fake:
        return {}
    is_own = is_fake and (model is None or model is backend.options.get("noise_model"))
    name = f"the noise of the device {backend.name}" if is_own else "an Aer noise model"
    transpiling.note_noise()
    return {"simulator": SimulatorNoise(name, backend, model), "is_costly": True}


def holds_noise(value: Any) -> bool:
    """Returns whether an Aer noise model, simulator or primitive has any error."""
    backend = getattr(value, "_backend", value)
    if getattr(backend, "_qassay_stand_in", False):
        return False
    models = [value, *_settings("noise_model", backend)]
    return any(hasattr(model, "is_ideal") and not model.is_ideal() for model in models)


def with_readout(facts: dict[str, Any], **changes: Any) -> dict[str, Any]:
    """Returns facts whose noise, if they have any, has some other attributes."""
    noise = facts.get("simulator")
    return facts | {"simulator": noise._replace(**changes)} if noise else facts


def saved_state_spread(circuit: QuantumCircuit, backend: Any, *options: Any) -> float:
    """Returns the error of what Aer saves from a mixed state, which it may average over shots."""
    method = next(filter(None, _settings("method", backend, *options)), "")
    if method == "density_matrix" and "measure" not in circuit.count_ops():
        return 0.0
    return float(next(filter(None, _settings("shots", backend, *options)), _AER_SHOTS) ** -0.5)


def _settings(name: str, backend: Any, *options: Any) -> list[Any]:
    """Returns an option's value in each holder, with the one that overrides the others first."""
    holders = reversed((getattr(backend, "options", None), *options))
    return [one.get(name) if isinstance(one, dict) else getattr(one, name, None) for one in holders]

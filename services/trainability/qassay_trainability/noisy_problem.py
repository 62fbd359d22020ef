"""Builds, in one place, the noisy circuit that a job analyses and its ideal twin."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qassay.v1 import noise_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay_engine.channels import depolarizing
from qassay_engine.circuit import CHANNEL, STATE, Circuit
from qassay_engine.cost import NoisyCost
from qassay_engine.data import DataSet
from qassay_engine.errors import QassayError
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.noise.simulator import TOO_WIDE
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import IDENTITY, PauliSum, bits, joint_observable
from qassay_trainability.data_inputs import FilledInputs
from qassay_trainability.parameters import read_program
from qassay_trainability.task_loss import TaskLoss
from qassay_wire.devices import CalibratedDevice, key_of
from qassay_wire.layouts import moved
from qassay_wire.measurements import Averaged, without_noise, without_readout
from qassay_wire.noise_models import ErrorModel
from qassay_wire.noise_settings import (
    NamedNoise,
    given_sources,
    ignores_channels,
    parse_model,
    replaces_own_noise,
)
from qassay_wire.noisy_circuits import ideal_circuit, noisy_circuit, union_of
from qassay_wire.operations import DELAY, Program

_MAX_NAMED = 6


class NoisyCircuit(NamedTuple):
    """A circuit under noise.

    Attributes:
        circuit: Gates and channels, with the ideal twin's parameters. On a device its qubits are
            the device's. Any extra qubits come last.
        observable: What the cost is the mean of. It follows the layout, and takes in any global
            depolarizing noise.
        measured: The same without that noise: the terms that shots are spent on.
        description: What `Provenance.noise` holds.
        notes, warnings: For the provenance.
        readouts, measured_readouts: Those of any loss, as `observable` and `measured` are.
    """

    circuit: Circuit
    observable: PauliSum
    measured: PauliSum
    description: noise_pb2.NoiseDescription
    notes: list[str]
    warnings: list[str]
    readouts: Sequence[PauliSum] = ()
    measured_readouts: Sequence[PauliSum] = ()


class NoisyProblem:
    """A worker's task, read.

    Args:
        holding: Whether each data input is fixed at one value.
        uses_data: Whether those that a data set fills stay the circuit's last parameters.
        needs_weights: Whether a circuit that has only inputs is refused.
        needs_cost: Whether a named loss is built. Otherwise it only says what the labels are.

    Attributes:
        ideal: The logical circuit without noise. Its `circuit` still has channels for any resets
            and measurements, and then its `obstacle` names the first.
        observable: The cost on that circuit, or the first readout of a loss.
        learning: The task's loss, if it has one.
        qubit_count: The user's own qubits, without any extra ones.
        inputs: The parameters that hold data.
        filled: The task's data set, if it has one.
        clause: Words such as `under the noise of fake:torino`, or none without noise.
        shots: The shots that estimate each cost, or 0 for exact values.

    Raises:
        QassayError: The circuit, the inputs or the observable is at fault.
    """

    def __init__(
        self,
        request: pb.AnalyzeRequest,
        *,
        holding: bool,
        uses_data: bool = False,
        needs_weights: bool = True,
        needs_cost: bool = True,
    ) -> None:
        self._given = given = request.settings.noise
        self.filled = None
        if request.HasField("data"):
            self.filled = FilledInputs(request.data, request.circuit.parameters, request.loss)
        program, self.inputs = read_program(
            request, self.filled, holding=holding, uses_data=uses_data, needs_weights=needs_weights
        )
        self.qubit_count = program.qubit_count
        self.observable = parse_observable(request.observable, program.qubit_count)
        self.learning = None
        if request.HasField("loss") and (needs_cost or request.loss.readouts):
            data = self.filled.data if self.filled else DataSet(np.zeros((1, 0)), ())
            weights = program.parameters[: len(program.parameters) - len(program.input_ranges)]
            self.learning = TaskLoss(request, data, weights)
            self.observable = self.learning.loss.readouts[0]
        self._readouts = self.learning.loss.readouts if self.learning else [self.observable]
        self.ideal: Averaged = ideal_circuit(program, union_of(joint_observable(self._readouts)))
        self.shots: int = given.shot_count
        self._own_model = request.circuit.noise_model
        sources = given_sources(given)
        if ignores_channels(given):
            program = without_noise(program)
        elif replaces_own_noise(given):
            program = without_noise(program, keep_written=True)
        elif request.circuit.HasField("noise_model"):
            sources.insert(0, f"{self._own_model.source or 'its noise model':.100}")
        if any(op.gate.name == CHANNEL and not op.is_added_noise for op in program.operations):
            sources.append("the circuit's own noise")
        elif not sources and any(op.is_added_noise for op in program.operations):
            sources.append("its simulator's noise")
        self._program = program
        self.clause = f"under {' and '.join(sources)}" if sources else ""

    @property
    def has_noise(self) -> bool:
        """Whether `noisy` may differ from the ideal twin. Shots alone do not make it so."""
        return bool(self.clause)

    @cached_property
    def noisy(self) -> NoisyCircuit:
        """The circuit under its noise, which is routed on first use. Without any, it is the twin.

        Raises:
            QassayError: The noise is malformed, or the device is unknown or cannot run the circuit.
        """
        given, program, readouts = self._given, self._program, self._readouts
        description = noise_pb2.NoiseDescription(clause=self.clause, shot_count=self.shots)
        if not self.has_noise:
            twin = self.ideal
            return NoisyCircuit(
                twin.circuit,
                self.observable,
                self.observable,
                description,
                twin.notes,
                [],
                readouts,
                readouts,
            )
        named = parse_model(given.model) if given.HasField("model") else NamedNoise()
        warnings: list[str] = []
        if named.device or given.HasField("device"):
            device = CalibratedDevice(device_of(given))
            program = _placed(
                without_readout(program), joint_observable(readouts), device, description, warnings
            )
            readouts = [moved(terms, description.physical_qubits) for terms in readouts]
            used = set(map(key_of, program.operations))
            model = given.errors if given.HasField("errors") else device.noise_model(used)
            errors = ErrorModel(model, uses_labels=False)
        else:
            model = given.errors if replaces_own_noise(given) else self._own_model
            by_width = [depolarizing(p, k) for k, p in enumerate(named.strengths or (), 1)]
            errors = ErrorModel(model, by_width)
        measured = union_of(joint_observable(readouts))
        found = noisy_circuit(program, errors, measured, given.readout_flip_probability)
        description.channel_count = sum(gate.name == CHANNEL for gate in found.circuit.gates)
        if any(named.strengths or ()):
            warnings += _note_wide_gates(errors, description)
        else:
            is_given = given.HasField("errors") and not given.HasField("device")
            warnings += _note_unmatched_gates(errors, model, description, is_given=is_given)
        if errors.spared[DELAY]:
            warnings.append("A delay whose length is not known adds no noise.")
        mixed = [
            _depolarized(one, given.depolarizing_probability, errors, given) for one in readouts
        ]
        return NoisyCircuit(
            found.circuit,
            mixed[0],
            readouts[0],
            description,
            found.notes,
            warnings,
            mixed,
            readouts,
        )

    def explain(self, error: QassayError) -> QassayError:
        """Returns the error, with other noise to try if the device's made the state too wide."""
        if not (error.message.startswith(TOO_WIDE) and self.noisy.description.routed):
            return error
        observable = joint_observable(self._readouts)
        errors = ErrorModel(noise_pb2.NoiseModel(), [depolarizing(0.01, k) for k in (1, 2)])
        written = noisy_circuit(self._program, errors, union_of(observable), 0.0).circuit
        if NoisyPlan(NoisyCost(written, observable)).obstacle:
            return error
        advice = (
            "The circuit is too wide once it is routed for the device. As it is written it fits, "
            "so give --noise depolarizing:0.001,0.01, or your device's own error rates."
        )
        return QassayError(error.code, f"{advice} {error.message}")


def device_of(given: noise_pb2.NoiseSettings) -> noise_pb2.Device:
    """Returns the settings' own device, or else loads the one that their `model` names."""
    if given.HasField("device"):
        return given.device
    from qassay_frontends.qiskit.devices import fake_device

    return fake_device(*parse_model(given.model)[1:])


def _placed(
    program: Program,
    observable: PauliSum,
    device: CalibratedDevice,
    description: noise_pb2.NoiseDescription,
    warnings: list[str],
) -> Program:
    """Returns the program on the device, and says in the description how it lies there."""
    name, width = f"{device.message.name:.60}", device.message.qubit_count
    if program.qubit_count > width:
        raise QassayError(
            "too_many_qubits",
            f"The circuit has {program.qubit_count} qubits, and the device {name or 'given'} has "
            f"{width}. Choose a wider device, or a narrower circuit.",
        )
    measured = list(bits(union_of(observable).support))
    layout: Sequence[int] = range(program.qubit_count)
    # A narrow circuit may fit a broken coupling by chance, but a full-width one was put there.
    is_meant = program.qubit_count == width or not _broken(program, device)
    if not (is_meant and device.runs(program)):
        from qassay_frontends.qiskit.routing import route

        if any(operation.gate.name == DELAY for operation in program.operations):
            warnings.append("The circuit had to be routed, so its delays were left out.")
        program, layout = route(program, device, measured)
        description.routed = True
    if broken := _broken(program, device):
        warnings.append(
            f"The circuit uses gates that {name or 'the device'} marks as out of order, on the "
            f"qubits {', '.join(map(str, broken[:_MAX_NAMED]))}"
            f"{', …' if len(broken) > _MAX_NAMED else ''}. They destroy the state there."
        )
    description.device = name
    description.physical_qubits.extend(layout)
    description.two_qubit_gate_count = sum(
        len(op.gate.all_qubits) == 2 and op.gate.name != CHANNEL for op in program.operations
    )
    description.shot_seconds = device.shot_seconds(program, [layout[q] for q in measured])
    return program


def _broken(program: Program, device: CalibratedDevice) -> list[tuple[int, ...]]:
    return sorted({key[1] for key in map(key_of, program.operations) if device.is_broken(key)})


def _note_wide_gates(errors: ErrorModel, description: noise_pb2.NoiseDescription) -> list[str]:
    """Adds to the clause what depolarizing noise does not follow, and returns a warning of it."""
    if not (names := _spared_names(errors)):
        return []
    kinds = {"prepared states" if name == STATE else "gates of 3 or more qubits" for name in names}
    description.clause += f", with no error on its {' or '.join(sorted(kinds))}"
    return [
        "Depolarizing noise follows only gates on one or two qubits, and has no error for these: "
        f"{_listed(names)}. Decompose them, or name a device, as with fake:torino."
    ]


def _note_unmatched_gates(
    errors: ErrorModel,
    model: noise_pb2.NoiseModel,
    description: noise_pb2.NoiseDescription,
    *,
    is_given: bool,
) -> list[str]:
    """Says in the clause if a model misses every gate, and returns a warning of those it misses.

    A script's own model acts as it does in the script, so it gets one only if it misses them all.
    """
    is_meant_for_gates = bool(model.gate_errors) or (is_given and not description.channel_count)
    misses_all = is_meant_for_gates and not errors.noisy_gate_count
    if not ((names := _spared_names(errors)) and (is_given or misses_all)):
        return []
    if misses_all:
        description.clause += ", with no error on any gate of this circuit"
    listed = _listed(names)
    return [f"The noise acts on gates as they are written, and has no error for these: {listed}."]


def _spared_names(errors: ErrorModel) -> list[str]:
    return [name[:40] for name in errors.spared if name != DELAY]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MAX_NAMED]) + (", …" if len(names) > _MAX_NAMED else "")


def _depolarized(
    observable: PauliSum, probability: float, errors: ErrorModel, given: noise_pb2.NoiseSettings
) -> PauliSum:
    """Returns the observable whose mean is the given one's after global depolarizing noise."""
    if not probability:
        return observable
    # A biased readout gives even the maximally mixed state a mean.
    keep = 1 - 2 * given.readout_flip_probability
    biases = {q: keep * errors.readout(q)[:, 0] for q in bits(union_of(observable).support)}
    mixed = math.fsum(
        coefficient * math.prod(biases[q][3 - 2 * (x >> q & 1)] for q in bits(x | z))
        for (x, z), coefficient in observable.items()
    )
    scaled = {pauli: (1 - probability) * coefficient for pauli, coefficient in observable.items()}
    if mixed:
        scaled[IDENTITY] = scaled.get(IDENTITY, 0.0) + probability * mixed
    return scaled

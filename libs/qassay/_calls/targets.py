"""Turns a user's own target into the evaluator and the config that ask for it."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay._calls.arguments import Config
from qassay._calls.connection import Connection
from qassay._display.wording import counted
from qassay._results.evaluation import Target
from qassay.files.source import read_source, text_source
from qassay.files.targets.arrays import as_entries, check_size
from qassay.files.targets.cells import required_number
from qassay.files.targets.hamiltonians import Hamiltonian
from qassay.files.targets.names import is_program, read_coupling, split_path
from qassay.files.targets.saved import TargetReader
from qassay.v1 import runner_pb2 as pb
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_engine.arrays import Complexes
from qassay_engine.dense_state import final_state
from qassay_engine.errors import QassayError
from qassay_engine.isometries import reverse_qubits
from qassay_engine.pauli import Pauli
from qassay_engine.repair.openqasm import can_be_written, to_openqasm
from qassay_frontends import circuit_framework, read_object
from qassay_frontends.pauli_sums import decompose, terms_to_text
from qassay_frontends.qasm.text import starts_as_qasm
from qassay_frontends.targets import (
    circuit_target,
    gate_as_circuit,
    is_gate,
    operator_framework,
    operator_target,
)
from qassay_wire.circuits import circuit_from_proto
from qassay_wire.limits import MAX_UNITARY_TARGET_QUBITS
from qassay_wire.observables import term_count
from qassay_wire.values import checked_text

STATE, UNITARY, VQE = "state_synthesis", "unitary_synthesis", "vqe_ground_state"

_KEYS = {STATE: "target", UNITARY: "target", VQE: "hamiltonian"}
_VERBS = {STATE: "prepare", UNITARY: "implement", VQE: "reach the ground state of"}
_DIMENSIONS = {STATE: 1, UNITARY: 2, VQE: 2}
_WISHES = {
    None: pb.SCRIPT_TARGET_ANY,
    STATE: pb.SCRIPT_TARGET_STATE,
    UNITARY: pb.SCRIPT_TARGET_CIRCUIT,
    VQE: pb.SCRIPT_TARGET_HAMILTONIAN,
}
_ARRAY_AXES = {"amplitudes": 1, "matrix": 2}
_FOURIER = re.compile(r"(i?)qft[-_ ]?([1-8])?")
_BUILT_IN = re.compile(r"(?:(ghz|w|dicke|haar)|(tfim|heisenberg|xxz))[-_ ]?(\d{1,6})?")
_GATE = re.compile(
    r"(?!(?:[ixyz]\d+|[ixyz]\(\d+\))+$)([a-z][\w-]*)(?:\(((?:[^()]|\([^()]*\))+)\))?"
)


class _Reading(NamedTuple):
    """A target's evaluator and part of the config, with words for it and for how it was read."""

    evaluator: str
    settings: dict[str, Any]
    noun: str
    notes: Sequence[str] = ()


def read_target(
    connection: Connection,
    target: Any,
    evaluator: str | None,
    config: Config,
    coupling: Any,
    device: str | None,
    big_endian: bool,
) -> Target:
    """Takes, returns and raises as `Client.read_target` does."""
    if not isinstance(config, Mapping | None):
        raise QassayError("invalid_config", "The config must be a dict of keys and values.")
    config, question = _with_entries(config or {}), None
    if isinstance(target, Target):
        if evaluator not in (None, target.evaluator):
            raise _invalid(f"That target was read for {target.evaluator}, not {evaluator:.60}.")
        evaluator, config, question = target.evaluator, target.config | config, target.question
        target = None
    if coupling is not None or device is not None:
        given = {"coupling": read_coupling(coupling), "device": getattr(device, "name", device)}
        config = {key: value for key, value in config.items() if key not in given}
        config |= {key: value for key, value in given.items() if value is not None}
    if target is not None:
        reading = _TargetSource(connection, evaluator, big_endian).read(target)
        evaluator, key = reading.evaluator, _KEYS[reading.evaluator]
        own = config.get(key, {})
        if not isinstance(own, Mapping) or own.keys() & reading.settings.keys() - {"n_qubits"}:
            raise _invalid(f"The config has a `{key}` of its own. Give either that or a target.")
        config[key] = reading.settings | dict(own)
        question = " ".join([f"The goal is to {_VERBS[evaluator]} {reading.noun}.", *reading.notes])
    kind = STATE if evaluator is None else evaluator
    return Target(evaluator=checked_text(kind, "evaluator"), config=config, question=question)


def _with_entries(config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a config whose own target has JSON in place of arrays and complex numbers."""
    if not isinstance(own := config.get("target"), Mapping):
        return dict(config)
    try:
        arrays = {key: as_entries(own[key], n) for key, n in _ARRAY_AXES.items() if key in own}
    except ValueError as error:
        raise QassayError("invalid_config", f"Cannot read `config.target`: {error}.") from None
    return {**config, "target": {**own, **arrays}}


class _TargetSource:
    """Reads a target from wherever it is, for the evaluator that was named if one was."""

    def __init__(self, connection: Connection, evaluator: str | None, big_endian: bool) -> None:
        if evaluator is not None and evaluator not in _KEYS:
            raise _invalid(f"{evaluator!r:.60} takes no target. Choose from {', '.join(_KEYS)}.")
        self._connection, self._evaluator, self._big_endian = connection, evaluator, big_endian
        self._reader = TargetReader(_DIMENSIONS.get(evaluator or ""), big_endian)
        self._place = ""

    def read(self, target: Any) -> _Reading:
        try:
            reading = self._read(target)
        except QassayError as error:  # Its line is dropped, or would pass for the candidate's.
            message = f"Cannot read the target{self._place}. {error.message}"
            raise QassayError(error.code, message) from None
        except (ValueError, OSError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise _invalid(f"Cannot read the target{self._place}: {cause}.") from None
        if self._evaluator not in (None, reading.evaluator):
            raise _invalid(
                f"The target is {reading.noun}, which is for {reading.evaluator} and not for "
                f"{self._evaluator}. Leave the evaluator out, or give another target."
            )
        return reading

    def _read(self, target: Any) -> _Reading:
        if isinstance(target, str) and starts_as_qasm(target):
            return self._from_sandbox(text_source(target, params=None, circuit_variable=None))
        if isinstance(target, str | os.PathLike):
            path, name = split_path(target)
            if path is None:
                return self._from_words(name)
            self._place = f" in {path.name}"
            if is_program(path):
                return self._from_sandbox(read_source(path, circuit_variable=name))
            return self._from_numbers(self._reader.from_file(path, name))
        if framework := operator_framework(target):
            return self._from_response(operator_target(framework, target))
        if is_gate(target):
            target = gate_as_circuit(target)
        if framework := circuit_framework(
            target.func if isinstance(target, functools.partial) else target
        ):
            return self._from_response(circuit_target(framework, read_object(target)))
        return self._from_numbers(self._reader.from_value(target))

    def _from_words(self, text: str) -> _Reading:
        """Reads a name, or numbers or Pauli terms that were typed in place of a file."""
        name = text.strip().lower()
        name = "ghz2" if name == "bell" else name
        if built_in := _BUILT_IN.fullmatch(name.removeprefix("preset:")):
            state, chain, width = built_in.groups()
            settings = {"kind": state or chain} | ({"n_qubits": int(width)} if width else {})
            noun = f"the {state} state" if state else f"the {chain} chain"
            return _Reading(STATE if state else VQE, settings, noun)
        if name.startswith("preset:"):
            return _Reading(VQE, {"kind": "pauli", "pauli": name}, f"{name:.60}")
        if self._big_endian and (fourier := _FOURIER.fullmatch(name)):
            transform = np.fft.fft if fourier[1] else np.fft.ifft
            self._place = f" {name}"
            return self._from_numbers(transform(np.eye(2 ** int(fourier[2] or 3)), norm="ortho"))
        if gate := _GATE.fullmatch(name):
            settings = {"kind": "gate", "name": gate[1]}
            if gate[2]:
                settings["angles"] = [required_number(one).real for one in gate[2].split(",")]
            controls = "Any controls are its lowest qubits, as in Qiskit."
            order = _bit_order(False) if "qft" in name else controls
            return _Reading(UNITARY, settings, f"the gate {name:.60}", [order])
        return self._from_numbers(self._reader.from_text(text))

    def _from_sandbox(self, source: pb.Source) -> _Reading:
        wish = _WISHES[self._evaluator]
        request = pb.BuildCircuitRequest(source=source, for_job=True, target=wish)
        with self._connection.channel("runner", "discovery") as channel:
            response = RunnerServiceStub(channel).BuildCircuit(request)
        if response.circuit_variable:
            self._place = f" `{response.circuit_variable:.60}`{self._place}"
        return self._from_response(response)

    def _from_response(self, response: pb.BuildCircuitResponse) -> _Reading:
        width, notes = response.circuit.qubit_count, list(response.assumptions)
        if response.HasField("target_array"):
            entries, shape = response.target_array.entries, response.target_array.shape
            array = (np.array(entries.real) + 1j * np.array(entries.imaginary)).reshape(shape)
            self._big_endian |= response.framework != "qiskit"
            reading = self._from_numbers(self._reader.from_value(array))
            return reading._replace(notes=[*reading.notes, *notes])
        if self._big_endian:
            notes.append("It names its qubits itself, so the big-endian order is not applied.")
        if response.observable:
            return self._of_hamiltonian(Hamiltonian(response.observable, width), notes)
        if not width:
            raise ValueError("its circuit has no qubits")
        circuit, dropped = circuit_from_proto(response.circuit)
        noun = f"the {width}-qubit circuit{self._place}"
        if any("measure" in note for note in dropped):
            notes.append("Its final measurements are left out.")
        if can_be_written(circuit):
            settings: dict[str, Any] = {"kind": "circuit", "qasm": to_openqasm(circuit)}
            if self._evaluator != STATE:
                return _Reading(UNITARY, settings, f"the unitary of {noun}", notes)
        else:  # It starts from given amplitudes, and so has a state but no unitary.
            check_size(2**width)
            settings = {"kind": "amplitudes", "amplitudes": _as_json(final_state(circuit))}
        return _Reading(STATE, settings, f"the state of {noun}", notes)

    def _from_numbers(self, found: Complexes | Hamiltonian) -> _Reading:
        if isinstance(found, Hamiltonian):
            end = "first" if self._big_endian else "last"
            order = [f"A label's {end} letter is on qubit 0."] if found.has_words else []
            return self._of_hamiltonian(found, order)
        width = len(found).bit_length() - 1
        if self._big_endian:
            found = reverse_qubits(found)
        notes = [_bit_order(self._big_endian)]
        if self._evaluator == VQE and found.ndim == 2:
            qubits = range(width)[::-1]
            text = terms_to_text((Pauli.from_letters(w, qubits), c) for w, c in decompose(found))
            return self._of_hamiltonian(Hamiltonian(text, width), notes)
        # The server would say only that so large a config is too long.
        if found.ndim == 2 and width > MAX_UNITARY_TARGET_QUBITS:
            raise ValueError(
                f"its matrix is on {width} qubits, which is too wide. A unitary may have "
                f"{MAX_UNITARY_TARGET_QUBITS}"
            )
        evaluator, kind, noun = (
            (STATE, "amplitudes", "state") if found.ndim == 1 else (UNITARY, "matrix", "unitary")
        )
        settings = {"kind": kind, kind: _as_json(found)}
        return _Reading(evaluator, settings, f"the {width}-qubit {noun}{self._place}", notes)

    def _of_hamiltonian(self, found: Hamiltonian, notes: Sequence[str]) -> _Reading:
        settings = {"kind": "pauli", "pauli": found.text, "n_qubits": found.qubit_count}
        noun = f"the {term_count(found.text):,}-term Hamiltonian{self._place}"
        width = f"It is written on {counted(found.qubit_count, 'qubit')}."
        return _Reading(VQE, settings, noun, [width, *notes])


def _bit_order(big_endian: bool) -> str:
    end, like = ("first", "Cirq and PennyLane") if big_endian else ("last", "Qiskit")
    return f"The {end} bit of a basis state is qubit 0, as in {like}."


def _as_json(array: Complexes) -> Any:
    return np.stack([array.real, array.imag], axis=-1).tolist()


def _invalid(message: str) -> QassayError:
    return QassayError("invalid_request", message)

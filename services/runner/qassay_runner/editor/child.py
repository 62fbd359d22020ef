"""Runs an editor's script inside the sandbox, and then draws or simulates its circuit."""

import contextlib
import importlib
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from qassay.v1 import runner_pb2 as pb
from qassay.v1.editor_pb2 import Snapshot
from qassay_engine.errors import QassayError
from qassay_frontends import circuit_framework
from qassay_runner.editor.failures import describe_failure
from qassay_runner.editor.modes import FRAMEWORKS, MAX_RUN_QUBITS, EditorMode
from qassay_runner.editor.outcome import describe_outcome
from qassay_runner.problems import guessing
from qassay_runner.sandbox import confinement
from qassay_runner.sandbox.prints import redirect_prints
from qassay_runner.sandbox.task import SandboxTask
from qassay_runner.scripts import layout, running, text
from qassay_runner.scripts.failures import encodable


def run(task: SandboxTask) -> bytes:
    """Returns an `ExecuteScriptResponse`. Prints go to the worker's peer sockets."""
    mode, request = (
        EditorMode(task.request[:1]),
        pb.ExecuteScriptRequest.FromString(task.request[1:]),
    )
    layout.move_in(task.scratch, request.source)
    redirect_prints()
    confinement.confine(task)
    response = pb.ExecuteScriptResponse()
    metrics: dict[str, float] = {}

    def record_metric(name: object, value: Any) -> None:
        metrics[encodable(str(name))] = float(value)

    try:
        with running.run_script(request.source, request.seed, record_metric) as script:
            if mode is EditorMode.PARSE:
                _parse(request.source, script, response)
            elif mode is EditorMode.EXECUTE:
                _execute(request, script.namespace, response)
                response.simulation.metrics.update(metrics)
    except QassayError as error:
        response.report.failure.CopyFrom(describe_failure(error, request.source, task.scratch))
    return response.SerializeToString()


def _parse(source: pb.Source, script: running.Script, response: pb.ExecuteScriptResponse) -> None:
    """Draws the last circuit if it begins with the one that an analysis takes, or else that one.

    The desktop app colours the drawn gates by their places in the analysed circuit.
    """
    last = analysed = _last_circuit(source, script.namespace)
    if len(_circuits(script.namespace)) > 1:
        with contextlib.suppress(QassayError):
            analysed = guessing.guess_circuit(script, source.circuit_variable)[0].circuit
    _draw(analysed, response)
    if last is not analysed:
        other = pb.ExecuteScriptResponse()
        with contextlib.suppress(QassayError):
            if _draw(last, other) and _begins_with(other.snapshot, response.snapshot):
                response.snapshot.CopyFrom(other.snapshot)


def _begins_with(whole: Snapshot, start: Snapshot) -> bool:
    """Angles do not count, so a bound copy begins with its ansatz."""
    return len(whole.gates) >= len(start.gates) and all(
        (ours.type, ours.controls, ours.targets) == (theirs.type, theirs.controls, theirs.targets)
        for ours, theirs in zip(whole.gates, start.gates, strict=False)
    )


def _last_circuit(source: pb.Source, namespace: dict[str, Any]) -> Any:
    circuits = _circuits(namespace)
    drawn = [name for name, value in circuits.items() if circuit_framework(value) in FRAMEWORKS]
    return circuits.get(source.circuit_variable or next(reversed(drawn), ""))


def _circuits(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in list(namespace.items()) if circuit_framework(value)}


def _draw(circuit: Any, response: pb.ExecuteScriptResponse) -> Any:
    """Sets the snapshot, and returns the framework's module, unless there is nothing to draw."""
    if (framework := circuit_framework(circuit)) not in FRAMEWORKS:
        return None
    adapter = importlib.import_module(f"qassay_runner.editor.{framework}_circuits")
    with _failing_as("adapter_error", "The circuit cannot be drawn"):
        response.snapshot.CopyFrom(adapter.draw(circuit))
    return adapter


def _execute(
    request: pb.ExecuteScriptRequest, namespace: dict[str, Any], response: pb.ExecuteScriptResponse
) -> None:
    circuit = _last_circuit(request.source, namespace)
    if not (adapter := _draw(circuit, response)):
        raise _no_circuit_error(request.source)
    if not (width := response.snapshot.qubit_count):
        raise QassayError("simulation_error", "The circuit has no qubits. Add a gate to run it.")
    if width > MAX_RUN_QUBITS:
        raise QassayError(
            "simulation_error",
            f"A run simulates 1 to {MAX_RUN_QUBITS} qubits, but the circuit has {width:,}. "
            "Change its width. The Lab analyses wider circuits.",
        )
    began = time.perf_counter()
    # Aer gives shot k the seed + k, so neighbouring seeds would share nearly all their shots.
    generator = np.random.default_rng(request.seed % 2**64)
    with _failing_as("simulation_error", "The circuit cannot be simulated"):
        if free := adapter.parameter_names(circuit):
            raise QassayError(
                "simulation_error",
                f"The circuit has parameters with no value: {', '.join(free):.200}. End the "
                f"script with one that has none, as in `bound = {adapter.BINDING}`.",
            )
        outcome = adapter.simulate(circuit, request.shot_count, int(generator.integers(2**31)))
        response.simulation.CopyFrom(describe_outcome(outcome, request.shot_count, generator))
    response.simulation.execution_time_ms = round(1000 * (time.perf_counter() - began), 1)


def _no_circuit_error(source: pb.Source) -> QassayError:
    imported = text.imported_packages(source.code)
    if any(package.startswith(FRAMEWORKS) for package in imported):
        return QassayError("no_circuit", "The script left no circuit in a global variable.")
    return QassayError(
        "unsupported_framework",
        "The script left no Qiskit or Cirq circuit, and a run simulates only those.",
    )


@contextlib.contextmanager
def _failing_as(code: str, lead: str) -> Iterator[None]:
    """Gates may be the user's own code, so any exception is the circuit's fault."""
    try:
        yield
    except QassayError:
        raise
    except BaseException as error:  # A panic in Qiskit's Rust is no `Exception`.
        raise QassayError(code, f"{lead}. {type(error).__name__}: {error!s:.500}") from error

"""Runs a candidate and serializes what its entry built. Call it only in the sandbox.

No framework is imported here: a candidate pays only for the one that it uses.
"""

import linecache
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from qassay.v1 import runner_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_frontends.record import is_instance
from qassay_runner.scripts.failures import encodable
from qassay_runner.scripts.text import compile_script

FILENAME = "candidate.py"
MAX_MESSAGE_LENGTH = 1500
_MODULE_NAME = "candidate"


def build_candidate(request: pb.BuildCandidateRequest) -> pb.BuildCandidateResponse:
    """Returns the artifacts, or the failure. It raises only MemoryError."""
    response = pb.BuildCandidateResponse()
    try:
        entry = _load_entry(request)
        for call in request.calls:
            # Each is serialized at once, since the next call may change the same object.
            label = f"{request.entry}({', '.join(map(str, call.arguments))})"
            built = _attempt(f", in {label}", entry, *call.arguments)
            response.artifacts.append(_artifact(built, request.task, label))
    except QassayError as error:
        response.Clear()
        response.failure.code = error.code
        response.failure.message = encodable(error.message[:MAX_MESSAGE_LENGTH])
    return response


def track_lines() -> None:
    """Starts recording the lines that add gates, in each framework that is loaded."""
    if "qiskit" in sys.modules:
        from qassay_frontends.qiskit import lines as qiskit_lines

        qiskit_lines.track_script(FILENAME)
    if "cirq" in sys.modules:
        from qassay_frontends.cirq import lines as cirq_lines

        cirq_lines.track_script(FILENAME)


def _load_entry(request: pb.BuildCandidateRequest) -> Callable[..., object]:
    source = request.program
    try:
        code = compile_script(source, FILENAME)
    except MemoryError:
        raise QassayError(
            "compile_error", "The program is nested too deeply for Python. Flatten it."
        ) from None
    # There is no such file, so tracebacks, warnings and `inspect` read the source here.
    linecache.cache[FILENAME] = (len(source), None, source.splitlines(keepends=True), FILENAME)
    module = sys.modules[_MODULE_NAME] = ModuleType(_MODULE_NAME)
    module.__file__, sys.argv = FILENAME, [FILENAME]
    _attempt("", exec, code, vars(module))
    entry: Callable[..., object] | None = vars(module).get(request.entry)
    if not callable(entry):
        raise QassayError(
            "entry_missing",
            f"The program has no function named {request.entry}. Define it at the top level, "
            "outside any `if __name__ == '__main__'`.",
        )
    return entry


def _attempt(where: str, function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    except MemoryError:
        raise
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cirq":
            raise QassayError(
                "missing_dependency",
                "The program imports Cirq, which is not installed where it runs. "
                "Install it there with `pip install cirq-core`, or use Qiskit.",
            ) from None
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == FILENAME]
        place = f"Line {lines[-1]}{where}" if lines else f"The program failed{where}"
        message = f"{place}: {_summary(error)}"
        if where and isinstance(error, TypeError) and not lines:  # The call itself was refused.
            message += ". Define the function as `qassay evaluate --list` shows for this evaluator."
        raise QassayError("entry_raised", message) from None


def _artifact(built: Any, task: pb.CandidateTask.ValueType, label: str) -> pb.Artifact:
    try:
        if task == pb.CANDIDATE_TASK_STIM_CIRCUIT:
            wanted = "a stim.Circuit"
            if is_instance(built, ["stim.Circuit"]):
                return pb.Artifact(stim_text=sys.modules["stim"].Circuit.__str__(built))
        else:
            wanted = "a Qiskit QuantumCircuit or a cirq.Circuit"
            if is_instance(built, ["qiskit.QuantumCircuit"]):
                return _qiskit_artifact(built)
            if is_instance(built, ["cirq.AbstractCircuit"]):
                return _cirq_artifact(built)
    except QassayError as error:
        return pb.Artifact(refusal=encodable(error.message[:MAX_MESSAGE_LENGTH]))
    except MemoryError:
        raise
    except BaseException as error:
        raise QassayError(
            "conversion_failed", f"The circuit from {label} could not be read: {_summary(error)}"
        ) from None
    found = "None" if built is None else f"a value of type {type(built).__name__:.80}"
    raise QassayError("bad_return_type", f"{label} returned {found}. Have it return {wanted}.")


def _qiskit_artifact(circuit: Any) -> pb.Artifact:
    from qassay_frontends.qiskit.circuits import circuit_to_proto
    from qassay_frontends.qiskit.lines import instruction_lines

    return pb.Artifact(circuit=circuit_to_proto(circuit, instruction_lines(circuit)))


def _cirq_artifact(circuit: Any) -> pb.Artifact:
    from qassay_frontends.cirq.circuits import circuit_to_proto
    from qassay_frontends.cirq.lines import instruction_lines

    return pb.Artifact(circuit=circuit_to_proto(circuit, instruction_lines(circuit)))


def _summary(error: BaseException) -> str:
    name = type(error).__name__
    try:
        return f"{name}: {error!s}".removesuffix(": ")
    except BaseException:  # Its `__str__` is the candidate's code too.
        return name

"""Answers the editor's calls in the server: runs a sandbox, and checks what comes back."""

import contextlib
import functools
import importlib.metadata
import platform
import secrets

from google.protobuf.message import DecodeError

from qassay.v1 import runner_pb2 as pb
from qassay.v1.editor_pb2 import ScriptFailure, ScriptReport
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.text import is_qasm
from qassay_runner.editor.modes import FRAMEWORKS, MAX_SHOTS, EditorMode
from qassay_runner.sandbox.limits import execute_limits, parse_limits
from qassay_runner.sandbox.manager import SandboxManager
from qassay_runner.settings import RunnerSettings
from qassay_runner.validation import accept_source

_DEFAULT_SHOTS = 1024
# A script can forge any failure. It must not pass for the server.
_OWN_FAILURES = {
    *("adapter_error", "compile_error", "execution_error", "missing_dependency", "no_circuit"),
    *("simulation_error", "unsupported_framework"),
}
_ADVICE = "Write the circuit in Qiskit or Cirq, or start qassay with --stock-kernel."
_OTHER_LANGUAGES = {
    "qsharp": ScriptFailure(
        code="missing_dependency",
        message=f"qassay has no Q# compiler. {_ADVICE}",
        framework="qsharp",
        dependency="qsharp",
    ),
    "stim": ScriptFailure(
        code="unsupported_framework",
        message=f"qassay does not draw or run Stim circuits in the editor. {_ADVICE}",
        framework="stim",
    ),
}
_OPENQASM = ScriptFailure(
    code="unsupported_framework",
    message="The editor draws and runs only Python. Load the OpenQASM in a Qiskit script.",
)
_DISTRIBUTIONS = {
    **{name: name for name in ("cudaq", "pymatching", "qiskit", "qsharp", "sinter", "stim")},
    **{"cirq": "cirq-core", "fusion_blossom": "fusion-blossom", "qiskit_aer": "qiskit-aer"},
}


@functools.cache
def describe_environment() -> pb.GetEnvironmentResponse:
    response = pb.GetEnvironmentResponse(
        python=platform.python_version(), platform=f"{platform.system()} {platform.machine()}"
    )
    for package, distribution in _DISTRIBUTIONS.items():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            response.packages[package] = importlib.metadata.version(distribution)
    return response


class EditorRuns:
    """Draws, simulates and runs scripts. Drawing has its own slots, so it waits for no long run.

    Each method raises `QassayError` only for a bad request, or a busy or broken runner.
    """

    def __init__(self, settings: RunnerSettings, manager: SandboxManager) -> None:
        self._settings, self._manager = settings, manager
        self._parse_slots = manager.add_slots("parse_slots")
        self._execute_slots = manager.add_slots("execute_slots")

    async def parse(self, source: pb.Source) -> pb.ParseScriptResponse:
        # With the seed of an inspect, a script that draws at random shows the Lab's circuit.
        response = await self._serve(
            EditorMode.PARSE, pb.ExecuteScriptRequest(source=source, seed=0)
        )
        snapshot = response.snapshot if response.HasField("snapshot") else None
        return pb.ParseScriptResponse(report=response.report, snapshot=snapshot)

    async def execute(self, request: pb.ExecuteScriptRequest) -> pb.ExecuteScriptResponse:
        shots = request.shot_count if request.HasField("shot_count") else _DEFAULT_SHOTS
        if not 1 <= shots <= MAX_SHOTS:
            raise QassayError(
                "invalid_request", f"`shots` must be from 1 to {MAX_SHOTS:,}, but is {shots:,}."
            )
        seed = request.seed if request.HasField("seed") else secrets.randbits(63)
        script = pb.ExecuteScriptRequest(source=request.source, shot_count=shots, seed=seed)
        return await self._serve(EditorMode.EXECUTE, script)

    async def run(self, source: pb.Source) -> pb.RunScriptResponse:
        script = pb.ExecuteScriptRequest(source=source, seed=secrets.randbits(63))
        return pb.RunScriptResponse(report=(await self._serve(EditorMode.RUN, script)).report)

    async def _serve(
        self, mode: EditorMode, script: pb.ExecuteScriptRequest
    ) -> pb.ExecuteScriptResponse:
        if refusal := _OTHER_LANGUAGES.get(script.source.language):
            return _failed(refusal)
        if is_qasm(script.source):
            return _failed(_OPENQASM)
        if not script.source.code.strip():
            script.source.code = "pass"
        accept_source(script.source)
        is_parse = mode is EditorMode.PARSE
        slots = self._parse_slots if is_parse else self._execute_slots
        limits = (parse_limits if is_parse else execute_limits)(self._settings)
        zygote = self._manager.zygote_for(script.source.code)
        await zygote.start()
        guards = await self._manager.guards(zygote)
        async with slots.hold() as slot:
            process = await slot.fork(zygote, capture=limits)
            try:
                frames = await process.run(mode.value + script.SerializeToString(), guards, limits)
                response = _read(frames, mode)
            except QassayError as error:
                code = "timeout" if error.code == "wall_limit" else "execution_error"
                response = _failed(ScriptFailure(code=code, message=error.message))
            response.report.stdout, stderr = process.printed()
            response.report.stderr = stderr.replace(f"{process.scratch}/", "")  # In warnings.
        return response


def _read(frames: list[bytes], mode: EditorMode) -> pb.ExecuteScriptResponse:
    with contextlib.suppress(DecodeError, ValueError):
        (frame,) = frames
        sent = pb.ExecuteScriptResponse.FromString(frame)
        has_failed = sent.report.HasField("failure")
        if (
            (not has_failed or sent.report.failure.code in _OWN_FAILURES)
            and (not sent.HasField("snapshot") or sent.snapshot.framework in FRAMEWORKS)
            and sent.HasField("simulation") == (mode is EditorMode.EXECUTE and not has_failed)
        ):
            sent.DiscardUnknownFields()
            return sent
    raise QassayError("worker_crashed", "The program sent something other than its result.")


def _failed(failure: ScriptFailure) -> pb.ExecuteScriptResponse:
    return pb.ExecuteScriptResponse(report=ScriptReport(failure=failure))

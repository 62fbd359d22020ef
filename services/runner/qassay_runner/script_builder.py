"""Answers `BuildCircuit` in the server: runs a script in a sandbox, and checks what comes back."""

import contextlib

from google.protobuf.message import DecodeError

from qassay.v1.runner_pb2 import BuildCircuitRequest, BuildCircuitResponse, BuildFailure
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.text import is_qasm
from qassay_runner.sandbox.limits import qasm_limits, script_limits
from qassay_runner.sandbox.manager import SandboxManager
from qassay_runner.sandbox.opened_files import OpenedFiles
from qassay_runner.sandbox.process import SandboxProcess
from qassay_runner.settings import RunnerSettings

# A script can forge any error. It must not pass for the server, say by claiming to be busy.
_SCRIPT_ERRORS = frozenset(
    {
        *("compile_error", "execution_error", "no_circuit", "ambiguous_circuit"),
        *("too_many_qubits", "unsupported_gate", "unsupported_cost", "invalid_observable"),
    }
)


class ScriptBuilder:
    """Jobs' scripts have slots of their own, so that no inspect or lint waits for them."""

    def __init__(self, settings: RunnerSettings, manager: SandboxManager) -> None:
        self._settings, self._manager = settings, manager
        self._job_slots = manager.add_slots("script_slots")

    async def build(self, request: BuildCircuitRequest) -> BuildCircuitResponse:
        """Runs a valid request's script. The circuit in the response is still unchecked.

        Raises:
            QassayError: The script failed, or met a limit.
        """
        source, manager = request.source, self._manager
        is_read = is_qasm(source)  # It is only parsed, and so needs no guard.
        # A warm zygote with Qiskit reads OpenQASM as well, but is not worth starting for it.
        is_bare = is_read and "qiskit" not in self._settings.preload
        zygote = manager.qasm_zygote if is_bare else manager.zygote_for(source.code)
        await zygote.start()
        guards = await manager.guards(zygote, runs_code=not is_read)
        slots = self._job_slots if request.for_job else manager.quick_slots
        async with slots.hold() as slot:
            process = await slot.fork(zygote)
            if not request.list_opened_files:
                return await self._run(process, request, guards)
            # The reader of OpenQASM takes its files from the request, and all are included.
            paths = [file.path for file in source.files]
            watch = OpenedFiles(process.scratch, [] if is_read else paths)
            try:
                response = await self._run(process, request, guards)
            except QassayError as error:
                failure = BuildFailure(
                    code=error.code, message=error.message, line=error.line, column=error.column
                )
                response = BuildCircuitResponse(failure=failure)
            finally:
                opened = watch.finish()
            response.opened_files[:] = paths if is_read else opened
            return response

    async def _run(
        self, process: SandboxProcess, request: BuildCircuitRequest, guards: list[int]
    ) -> BuildCircuitResponse:
        limits = (qasm_limits if is_qasm(request.source) else script_limits)(self._settings)
        frames = await process.run(request.SerializeToString(), guards, limits, _SCRIPT_ERRORS)
        response = BuildCircuitResponse()
        with contextlib.suppress(DecodeError, ValueError):
            (frame,) = frames
            response = BuildCircuitResponse.FromString(frame)
        if response.framework not in self._manager.versions or not response.HasField("circuit"):
            raise QassayError("worker_crashed", "The script sent something other than a circuit.")
        response.DiscardUnknownFields()
        for field in ("opened_files", "failure"):  # Only the server may say these.
            response.ClearField(field)
        # Versions end up in published provenance, so they come from a child that ran no script.
        response.versions.clear()
        response.versions.update(self._manager.versions)
        return response

"""The server's side of running scripts, with distrust of what comes back."""

import asyncio
import contextlib
import importlib.util
import logging
import re
from collections.abc import AsyncIterator

from google.protobuf.message import DecodeError

from qassay.v1.runner_pb2 import (
    BuildCircuitRequest,
    BuildCircuitResponse,
    BuildFailure,
    GetIsolationResponse,
)
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.text import is_qasm
from qassay_runner.sandbox.cell import Cell
from qassay_runner.sandbox.environment import clean_environment
from qassay_runner.sandbox.limits import qasm_limits, script_limits
from qassay_runner.sandbox.opened_files import OpenedFiles
from qassay_runner.sandbox.slots import script_slots
from qassay_runner.scripts.frameworks import EXTRAS
from qassay_runner.settings import RunnerSettings
from qassay_server.scratch_folders import ScratchFolder
from qassay_server.workers.zygote import Workers

# A script can forge any error. It must not pass for the server, say by claiming to be busy.
_SCRIPT_ERRORS = frozenset(
    {
        *("compile_error", "execution_error", "no_circuit", "ambiguous_circuit"),
        *("too_many_qubits", "unsupported_gate", "unsupported_cost", "invalid_observable"),
    }
)
# Only chooses the zygote. Any framework can be imported in any of them.
_IMPORTS = r"(?m)^\ufeff?[ \t]*\"?(from[ \t]+|import\b[^#\n]*\b){}\b"


class Sandbox:
    """Runs each script in a confined fork of a process that has its framework loaded.

    Attributes:
        home: An empty folder for zygotes, which lasts until `stop`.
        workers: The zygote with Qiskit.
        extras: Those of the other installed frameworks, which start when first needed.
    """

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._home = ScratchFolder()
        self.home = self._home.path
        module, environment = "qassay_runner.sandbox.child", clean_environment(home=self.home)
        self.workers = Workers(module, warm_up=settings.warm_up, environment=environment)
        self.extras = {
            name: Workers(module, warm_up=name, environment=environment)
            for name in filter(importlib.util.find_spec, EXTRAS)
        }
        self._qasm_workers = Workers(module, warm_up="openqasm", environment=environment)
        self._quick_slots, self._job_slots = script_slots(settings), script_slots(settings)
        self._probing = asyncio.Lock()
        self._isolation: GetIsolationResponse | None = None
        self._versions: dict[str, str] = {}
        self._has_warned = False

    async def start(self) -> None:
        """Warms up the frameworks to preload. It raises as `isolation` does."""
        names = filter(None, self._settings.preload.split(","))
        zygotes = [self.extras.get(name, self.workers) for name in names]
        await asyncio.gather(*(workers.start() for workers in zygotes))
        if zygotes or not self._settings.loopback_only:
            await self.isolation(*zygotes[:1])

    async def isolation(self, workers: Workers | None = None) -> GetIsolationResponse:
        """Returns the guards that a test child had in force.

        Args:
            workers: The zygote to fork that child from, if none has run yet. By default Qiskit's.

        Raises:
            QassayError: `isolation_missing`, if one is missing and other machines can call.
        """
        async with self._probing:
            self._isolation = self._isolation or await self._probe(workers or self.workers)
        return self._isolation

    async def guards(self, workers: Workers | None = None) -> list[int]:
        """Returns the isolation without which no child may run a user's code.

        Raises:
            QassayError: `isolation_missing`, if a guard is missing and the user has not opted out.
        """
        isolation = await self.isolation(workers)
        if isolation.warnings and not self._settings.allow_unconfined:
            raise QassayError(
                "isolation_missing",
                f"No code is run without a full sandbox. {' '.join(isolation.warnings)} Circuit "
                "objects and OpenQASM need none. To run code that you trust with all your "
                "rights, set QASSAY_ALLOW_UNCONFINED=1.",
            )
        if not self._has_warned:
            self._has_warned = True
            for warning in isolation.warnings:
                logging.getLogger("qassay.isolation").warning(warning)
        return _as_guards(isolation)

    def workers_for(self, code: str) -> Workers:
        """Returns the zygote that spares some code the seconds that its framework takes to load."""
        imported = (name for name in self.extras if re.search(_IMPORTS.format(name), code))
        return self.extras.get(next(imported, ""), self.workers)

    async def build_circuit(self, request: BuildCircuitRequest) -> BuildCircuitResponse:
        """Runs a valid request's script. The circuit in the response is still unchecked.

        Raises:
            QassayError: The script failed, or met a limit.
        """
        source = request.source
        # A warm zygote with Qiskit reads OpenQASM as well, but is not worth starting for it.
        is_bare = is_qasm(source) and "qiskit" not in self._settings.preload
        workers = self._qasm_workers if is_bare else self.workers_for(source.code)
        await workers.start()
        is_read = is_qasm(source)  # It is only parsed, and so needs no guard.
        guards = (
            _as_guards(await self.isolation(workers)) if is_read else await self.guards(workers)
        )
        async with self._cell(workers, request.for_job) as cell:
            if not request.list_opened_files:
                return await self._build(cell, request, guards)
            # The reader of OpenQASM takes its files from the request, and all are included.
            paths = [file.path for file in source.files]
            watch = OpenedFiles(cell.scratch, [] if is_read else paths)
            try:
                response = await self._build(cell, request, guards)
            except QassayError as error:
                failure = BuildFailure(
                    code=error.code, message=error.message, line=error.line, column=error.column
                )
                response = BuildCircuitResponse(failure=failure)
            finally:
                opened = watch.finish()
            response.opened_files[:] = paths if is_read else opened
            return response

    async def _build(
        self, cell: Cell, request: BuildCircuitRequest, guards: list[int]
    ) -> BuildCircuitResponse:
        limits = (qasm_limits if is_qasm(request.source) else script_limits)(self._settings)
        frames = await cell.run(request.SerializeToString(), guards, limits, _SCRIPT_ERRORS)
        response = BuildCircuitResponse()
        with contextlib.suppress(DecodeError, ValueError):
            (frame,) = frames
            response = BuildCircuitResponse.FromString(frame)
        if response.framework not in self._versions or not response.HasField("circuit"):
            raise QassayError("worker_crashed", "The script sent something other than a circuit.")
        response.DiscardUnknownFields()
        for field in ("opened_files", "failure"):  # Only the server may say these.
            response.ClearField(field)
        # Versions end up in published provenance, so they come from a child that ran no script.
        response.versions.clear()
        response.versions.update(self._versions)
        return response

    async def stop(self) -> None:
        """Kills every script and removes its files."""
        for workers in (self.workers, self._qasm_workers, *self.extras.values()):
            await workers.stop()
        for slots in (self._quick_slots, self._job_slots):
            await slots.drain()  # Each is freed once its folder is gone.
        self._home.remove()

    async def _probe(self, workers: Workers) -> GetIsolationResponse:
        async with self._cell(workers, for_job=False) as cell:
            limits = script_limits(self._settings)
            report, versions = await cell.run(b"", [], limits, _SCRIPT_ERRORS)
        isolation = GetIsolationResponse.FromString(report)
        self._versions = dict(BuildCircuitResponse.FromString(versions).versions)
        if isolation.warnings and not self._settings.loopback_only:
            raise QassayError(
                "isolation_missing",
                f"The runner will not listen on {self._settings.host} without a full sandbox. "
                f"{' '.join(isolation.warnings)} Fix that, or listen on localhost.",
            )
        return isolation

    @contextlib.asynccontextmanager
    async def _cell(self, workers: Workers, for_job: bool) -> AsyncIterator[Cell]:
        slots = self._job_slots if for_job else self._quick_slots
        await slots.take()
        cell = Cell(self._settings)
        try:
            await cell.fork(workers)
            yield cell
        finally:
            slots.free_after(cell.clean_up())


def _as_guards(isolation: GetIsolationResponse) -> list[int]:
    return [isolation.landlock_abi, isolation.seccomp]

"""The server's side of running candidates, with distrust of what comes back."""

import asyncio
import contextlib
import re
import signal

from google.protobuf.message import DecodeError

from qassay.v1 import runner_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError
from qassay_engine.errors import QassayError
from qassay_runner.candidates.prints import Prints
from qassay_runner.candidates.program import MAX_MESSAGE_LENGTH
from qassay_runner.sandbox.cell import Cell
from qassay_runner.sandbox.environment import clean_environment
from qassay_runner.sandbox.limits import candidate_limits
from qassay_runner.sandbox.sandbox import Sandbox
from qassay_runner.sandbox.slots import candidate_slots
from qassay_runner.settings import RunnerSettings
from qassay_server.workers.zygote import Workers

# A candidate can forge any failure. It must not pass for the server.
_OWN_FAILURES = {
    *("compile_error", "entry_missing", "entry_raised", "bad_return_type", "conversion_failed")
}
# A wrong guess costs only time.
_TRANSPILES = re.compile(r"(?:transpile|generate_preset_pass_manager)(?:\(| as )")


class CandidateBuilder:
    """Runs each candidate in a confined fork of a process that has its framework loaded."""

    def __init__(self, settings: RunnerSettings, sandbox: Sandbox) -> None:
        self._settings, self._sandbox = settings, sandbox
        self._limits, self._slots = candidate_limits(settings), candidate_slots(settings)
        self._has_cirq = "cirq" in sandbox.extras
        environment = clean_environment(home=sandbox.home)
        self._zygotes = {
            name: Workers("qassay_runner.candidates.child", warm_up=name, environment=environment)
            for name in ("qiskit", "transpiler", "stim")
        }
        if settings.warm_up == "minimal":  # The scripts' zygote then holds Qiskit and no more.
            self._zygotes["qiskit"] = sandbox.workers

    async def start(self) -> None:
        """Warms up Qiskit's zygote. The others start with the first candidate that needs them."""
        await self._zygotes["qiskit"].start()

    async def stop(self) -> None:
        await asyncio.gather(*(workers.stop() for workers in self._zygotes.values()))
        await self._slots.drain()

    async def build(self, request: pb.BuildCandidateRequest) -> pb.BuildCandidateResponse:
        """Runs a valid request's candidate. The artifacts in the response are still unchecked.

        Raises:
            QassayError: The runner is busy or broken. No candidate can cause this.
        """
        workers = self._workers_for(request)
        await workers.start()
        isolation = await self._sandbox.isolation()
        await self._slots.take()
        cell = Cell(self._settings)
        try:
            response = await self._run(cell, workers, request)
        finally:
            self._slots.free_after(cell.clean_up())
        response.isolation.CopyFrom(isolation)
        return response

    def _workers_for(self, request: pb.BuildCandidateRequest) -> Workers:
        workers = self._sandbox.workers_for(request.program)
        if workers is self._sandbox.extras.get("cirq"):
            return workers
        if request.task == pb.CANDIDATE_TASK_STIM_CIRCUIT:
            return self._zygotes["stim"]
        return self._zygotes["transpiler" if _TRANSPILES.search(request.program) else "qiskit"]

    async def _run(
        self, cell: Cell, workers: Workers, request: pb.BuildCandidateRequest
    ) -> pb.BuildCandidateResponse:
        limits, guards = self._limits, await self._sandbox.guards()
        with contextlib.ExitStack() as stack:
            stdout, stderr = (
                stack.enter_context(
                    contextlib.closing(
                        Prints(limits.prints.bytes, lambda: cell.worker.kill(limits.output_limit()))
                    )
                )
                for _ in range(2)
            )
            await cell.fork(workers, stdout.theirs, stderr.theirs)
            try:
                frames = await cell.run(request.SerializeToString(), guards, limits)
            except QassayError as error:
                response = _failed(*self._explain(error, cell))
            else:
                response = self._read(frames, request)
            response.stdout, response.stderr = stdout.text(), stderr.text()
        return response

    def _explain(self, error: QassayError, cell: Cell) -> tuple[str, str]:
        """Returns the failure's code and message for a child that did not finish."""
        worker = cell.worker
        if error.code == "wall_limit":
            return "worker_timeout", error.message
        if error.code == "output_limit":
            return "response_too_large", error.message
        if worker.exit_code == -signal.SIGXCPU:
            return "worker_killed", self._limits.cpu_limit().message
        if worker.exit_code == -signal.SIGKILL and error.code == "worker_crashed":
            return "worker_killed", "The candidate was killed, for its CPU time or from outside."
        if error.code not in ("worker_crashed", "worker_error"):
            return "worker_killed", error.message
        if not worker.died:
            return "worker_bad_output", "The candidate sent something other than its circuits."
        exited = worker.exit_code is not None and worker.exit_code >= 0
        return "worker_no_output" if exited else "worker_killed", error.message

    def _read(
        self, frames: list[bytes], request: pb.BuildCandidateRequest
    ) -> pb.BuildCandidateResponse:
        if not frames:
            return _failed("worker_no_output", "The candidate ended without sending its circuits.")
        try:
            sent = pb.BuildCandidateResponse.FromString(frames[0])
        except DecodeError:
            return _failed("worker_bad_output", "The candidate sent bytes that are no circuits.")
        code = sent.failure.code
        if code in _OWN_FAILURES or (code == "missing_dependency" and not self._has_cirq):
            return _failed(code, sent.failure.message[:MAX_MESSAGE_LENGTH])
        is_stim = request.task == pb.CANDIDATE_TASK_STIM_CIRCUIT
        allowed = {"stim_text"} if is_stim else {"circuit", "refusal"}
        if (
            code
            or (len(frames), len(sent.artifacts)) != (1, len(request.calls))
            or any(artifact.WhichOneof("content") not in allowed for artifact in sent.artifacts)
        ):
            return _failed("protocol_error", "The candidate did not send one circuit per call.")
        sent.DiscardUnknownFields()
        sent.ClearField("failure")
        for artifact in sent.artifacts:
            if artifact.refusal:
                artifact.refusal = artifact.refusal[:MAX_MESSAGE_LENGTH]
        return sent


def _failed(code: str, message: str) -> pb.BuildCandidateResponse:
    return pb.BuildCandidateResponse(failure=AnalysisError(code=code, message=message))

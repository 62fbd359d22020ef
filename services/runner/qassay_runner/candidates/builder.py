"""Answers `BuildCandidate` in the server: runs it in a sandbox, and checks what comes back."""

import re
import signal

from google.protobuf.message import DecodeError

from qassay.v1 import runner_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError
from qassay_engine.errors import QassayError
from qassay_runner.candidates.program import MAX_MESSAGE_LENGTH
from qassay_runner.sandbox.limits import candidate_limits
from qassay_runner.sandbox.manager import SandboxManager
from qassay_runner.settings import RunnerSettings
from qassay_server.workers.worker import Worker
from qassay_server.workers.zygote import Zygote

# A candidate can forge any failure. It must not pass for the server.
_OWN_FAILURES = {
    *("compile_error", "entry_missing", "entry_raised", "bad_return_type", "conversion_failed")
}
# Guesses whether a program transpiles, to choose its zygote. A wrong guess costs only time.
_TRANSPILES = re.compile(r"(?:transpile|generate_preset_pass_manager)(?:\(| as )")


class CandidateBuilder:
    """Runs each candidate in a confined fork of a process that has its framework loaded."""

    def __init__(self, settings: RunnerSettings, manager: SandboxManager) -> None:
        self._manager = manager
        self._limits, self._slots = candidate_limits(settings), manager.add_slots("candidate_slots")
        self._has_cirq = "cirq" in manager.extras
        self._zygotes = {
            name: manager.add_zygote("qassay_runner.candidates.child", name)
            for name in ("qiskit", "transpiler", "stim")
        }
        if settings.warm_up == "minimal":  # The scripts' zygote then holds Qiskit and no more.
            self._zygotes["qiskit"] = manager.qiskit_zygote

    async def start(self) -> None:
        """Warms up Qiskit's zygote. The others start with the first candidate that needs them."""
        await self._zygotes["qiskit"].start()

    async def build(self, request: pb.BuildCandidateRequest) -> pb.BuildCandidateResponse:
        """Runs a valid request's candidate. The artifacts in the response are still unchecked.

        Raises:
            QassayError: The runner is busy or broken. No candidate can cause this.
        """
        zygote = self._zygote_for(request)
        await zygote.start()
        isolation = await self._manager.isolation()
        async with self._slots.hold() as slot:
            guards = await self._manager.guards()
            process = await slot.fork(zygote, capture=self._limits)
            try:
                frames = await process.run(request.SerializeToString(), guards, self._limits)
            except QassayError as error:
                response = _failed(*self._explain(error, process.worker))
            else:
                response = self._read(frames, request)
            response.stdout, response.stderr = process.printed()
        response.isolation.CopyFrom(isolation)
        return response

    def _zygote_for(self, request: pb.BuildCandidateRequest) -> Zygote:
        zygote = self._manager.zygote_for(request.program)
        if zygote is self._manager.extras.get("cirq"):
            return zygote
        if request.task == pb.CANDIDATE_TASK_STIM_CIRCUIT:
            return self._zygotes["stim"]
        return self._zygotes["transpiler" if _TRANSPILES.search(request.program) else "qiskit"]

    def _explain(self, error: QassayError, worker: Worker) -> tuple[str, str]:
        """Returns the failure's code and message for a child that did not finish."""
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

"""The server's side of workflow jobs: their slots, processes and limits. It reads no manifest."""

import asyncio
import contextlib
import json
import logging
import os
import socket
from collections.abc import AsyncGenerator
from typing import TypeAlias

from qassay.v1.runner_pb2 import RunWorkflowRequest, WorkflowEvent
from qassay_engine.errors import QassayError
from qassay_runner.sandbox.limits import executor_limits, workflow_limits
from qassay_runner.sandbox.manager import SandboxManager
from qassay_runner.sandbox.process import SandboxProcess
from qassay_runner.sandbox.slots import Slot
from qassay_runner.settings import RunnerSettings
from qassay_runner.workflows.connection import PeerFrame, encode, frame, spinning_is_free
from qassay_runner.workflows.task import OVERSIZED, SANDBOX_LOST, DriverTag, Role, WorkflowTask
from qassay_server.workers.codec import encode_task
from qassay_server.workers.worker import time_limit
from qassay_server.workers.zygote import Zygote
from qassay_wire.provider_jobs import ProviderJobs

Steps: TypeAlias = AsyncGenerator[tuple[DriverTag, bytes], None]

_logger = logging.getLogger("qassay.runner")

_PEER_COUNTS: dict[Role, int] = {"run": 2, "estimate": 1, "validate": 1}
_LIBRARY_VARIABLES = {
    # joblib would otherwise try to start processes, and HDF5 to lock PySCF's files.
    "JOBLIB_MULTIPROCESSING": "0",
    "HDF5_USE_FILE_LOCKING": "FALSE",
}
_IBM_VARIABLES = (
    *("QSOLVE_IBM_TOKEN", "QSOLVE_IBM_INSTANCE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
    *("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"),
)
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES",)
# How long the driver of an `ibm:` run may take to cancel its jobs before it is killed.
_CANCEL_SECONDS = 10
# How long a sandbox that hung up may take to die, and so to show why.
_EXIT_SECONDS = 2
_HUNG_UP = (
    "The workflow's process broke off before it finished. "
    "Look in the workflow for a call that closes or writes to descriptors that it did not open."
)


class WorkflowJobs:
    """Runs each job in forks of one zygote, which starts with the first job."""

    def __init__(self, settings: RunnerSettings, manager: SandboxManager) -> None:
        self._settings, self._manager = settings, manager
        self._slots = manager.add_slots("workflow_slots")
        module = "qassay_runner.workflows.child"
        self._zygote = manager.add_zygote(module, settings.warm_up, **_LIBRARY_VARIABLES)

    async def steps(self, role: Role, request: RunWorkflowRequest) -> Steps:
        """Yields a job's events and then its result. Closing the iterator kills the job.

        Raises:
            QassayError: The runner is full, the workflow failed or was refused, or a limit was met.
        """
        async with self._slots.hold() as slot:
            guards, _ = await asyncio.gather(self._manager.guards(), self._zygote.start())
            job = _JobSupervisor(self._settings, self._zygote, guards, slot)
            async with contextlib.aclosing(job.steps(role, request, lint=True)) as steps:
                async for step in steps:
                    if step[0] is DriverTag.RESULT:
                        break
                    yield step
        # The result comes last, so that a caller's next job finds this slot already being freed.
        yield step


class _JobSupervisor:
    """Forks and supervises the processes behind one call. Its slot cleans them up."""

    def __init__(
        self, settings: RunnerSettings, zygote: Zygote, guards: list[int], slot: Slot
    ) -> None:
        self._settings, self._zygote, self._guards, self._slot = settings, zygote, guards, slot

    async def steps(self, role: Role, request: RunWorkflowRequest, *, lint: bool) -> Steps:
        """Yields the events and the result. An error names the jobs that it leaves at IBM."""
        jobs = ProviderJobs()
        try:
            async with contextlib.aclosing(self._steps(role, request, lint)) as steps:
                async for tag, body in steps:
                    if tag is DriverTag.EVENT and _is_on_ibm(request):
                        jobs.note(WorkflowEvent.FromString(body))
                    yield tag, body
        except QassayError as error:
            raise jobs.named_in(error) from None
        finally:
            # A caller who has gone gets no error. A validation's runs log their own jobs.
            for job_id in jobs.unfinished if role == "run" else ():
                _logger.warning("provider job stopped", extra={"job_id": job_id})

    async def _steps(self, role: Role, request: RunWorkflowRequest, lint: bool) -> Steps:
        """Forks a driver and its sandboxes, and yields its events and its result."""
        task = self._driver_task(role, request, lint)
        async with contextlib.AsyncExitStack() as stack:
            pairs = [socket.socketpair() for _ in range(_PEER_COUNTS[role])]
            near, far = ([stack.enter_context(pair[side]) for pair in pairs] for side in (0, 1))
            driver = await self._slot.fork(self._zygote, *near)
            if role == "run" and _is_on_ibm(request):
                driver.worker.grace_seconds = _CANCEL_SECONDS
            frames = await stack.enter_async_context(
                contextlib.aclosing(self._frames(driver, task))
            )
            if role == "validate":
                rest = self._validation(driver, frames, request, far[0])
            else:
                sandboxes = [await self._slot.fork(self._zygote, end) for end in far]
                rest = self._run(driver, frames, request, sandboxes)
            # A process learns of its peer's death only once no copy of that end is left.
            for end in near if role == "validate" else near + far:
                end.close()
            async for step in await stack.enter_async_context(contextlib.aclosing(rest)):
                yield step

    async def _run(
        self,
        driver: SandboxProcess,
        frames: Steps,
        request: RunWorkflowRequest,
        sandboxes: list[SandboxProcess],
    ) -> Steps:
        timeout_s, memory_mb = await self._resources(driver, frames)
        limits = workflow_limits(self._settings, timeout_s=timeout_s, memory_mb=memory_mb)
        task = WorkflowTask(
            role="sandbox",
            confined=True,
            lint=False,
            message_bytes=limits.result.bytes,
            spin=spinning_is_free(),
            variables={"QSOLVE_MEMORY_MB": str(int(limits.memory.amount))},
            request=request.workflow.SerializeToString(),
        )

        async def supervise(sandbox: SandboxProcess) -> QassayError | None:
            try:
                await sandbox.run(encode_task(task), self._guards, limits)
            except QassayError as error:
                if sandbox is sandboxes[0]:  # The other matters only once the driver needs it.
                    driver.kill(error)
                return error
            finally:
                sandbox.kill()  # Even if it only pretended to end, it is no longer watched.
            return None

        supervising = [asyncio.create_task(supervise(sandbox)) for sandbox in sandboxes]
        try:
            with time_limit(limits.seconds.amount, driver.kill, limits.wall_limit()):
                async for step in frames:
                    yield step
        except QassayError as error:
            if error.code == OVERSIZED:
                raise limits.result_limit() from None
            if error.code != SANDBOX_LOST:
                raise
            # With the driver gone, each sandbox that is still running ends too.
            ended, _ = await asyncio.wait(supervising, timeout=_EXIT_SECONDS)
            causes = (watcher.result() for watcher in supervising if watcher in ended)
            raise next(filter(None, causes), QassayError("worker_crashed", _HUNG_UP)) from None
        finally:
            for watcher in supervising:
                watcher.cancel()

    async def _validation(
        self,
        driver: SandboxProcess,
        frames: Steps,
        request: RunWorkflowRequest,
        answers: socket.socket,
    ) -> Steps:
        await self._resources(driver, frames)
        answers.setblocking(False)
        seconds = self._settings.validation_seconds
        late = QassayError(
            "wall_limit",
            f"The validation ran past its limit of {seconds:g} s. "
            "Use fewer or smaller cases, or raise QASSAY_VALIDATION_SECONDS.",
        )

        def kill_all(reason: QassayError) -> None:
            for process in self._slot.processes:
                process.kill(reason)

        with time_limit(seconds, kill_all, late):
            async for tag, body in frames:
                if tag not in (DriverTag.RUN, DriverTag.ESTIMATE):
                    yield tag, body
                    continue
                asked = RunWorkflowRequest.FromString(body)
                asked.workflow.CopyFrom(request.workflow)
                role: Role = "run" if tag is DriverTag.RUN else "estimate"
                try:
                    async with contextlib.aclosing(self.steps(role, asked, lint=False)) as steps:
                        async for kind, content in steps:
                            if kind is DriverTag.RESULT:
                                answer = frame(PeerFrame.RESULT, content)
                                break
                            yield kind, content
                except QassayError as error:
                    answer = frame(PeerFrame.ERROR, encode([error.code, error.message]))
                for cleaning in [other.clean_up() for other in self._slot.processes - {driver}]:
                    await asyncio.shield(cleaning)
                self._slot.processes &= {driver}
                with contextlib.suppress(ConnectionError):  # Its frames will say why it died.
                    await asyncio.get_running_loop().sock_sendall(answers, answer)

    async def _resources(self, driver: SandboxProcess, frames: Steps) -> list[float]:
        """Waits while the driver lints the files, and returns what the manifest asks."""
        seconds = self._settings.script_seconds
        late = QassayError(
            "wall_limit",
            f"Reading and linting the workflow took over {seconds:g} s. "
            "Make its schemas and inputs smaller, or raise QASSAY_SCRIPT_SECONDS.",
        )
        with time_limit(seconds, driver.kill, late):
            _, body = await anext(frames)
        return list(json.loads(body))

    async def _frames(self, driver: SandboxProcess, task: WorkflowTask) -> Steps:
        limits = executor_limits(self._settings)
        job = driver.task(encode_task(task), self._guards, limits)
        try:
            async with contextlib.aclosing(driver.worker.frames(encode_task(job))) as frames:
                async for sent in frames:
                    yield DriverTag(sent[:1]), sent[1:]
        except QassayError as error:
            is_own = error is not driver.worker.kill_reason
            if is_own and error.code == "out_of_memory":
                raise limits.out_of_memory() from None
            raise

    def _driver_task(self, role: Role, request: RunWorkflowRequest, lint: bool) -> WorkflowTask:
        on_ibm, on_gpu = _is_on_ibm(request), request.target == "sim-gpu"
        if on_ibm and role != "estimate" and not self._settings.allow_ibm:
            raise QassayError(
                "target_refused",
                "This server does not run jobs on IBM's machines. Rehearse on a `fake:` target, "
                "or set QASSAY_ALLOW_IBM=1 and QSOLVE_IBM_TOKEN where the server runs.",
            )
        reaches_out = role == "run" and (on_ibm or on_gpu)
        names = _IBM_VARIABLES if on_ibm else _GPU_VARIABLES
        variables = {name: os.environ[name] for name in names if name in os.environ}
        return WorkflowTask(
            role=role,
            confined=not reaches_out,
            lint=lint,
            message_bytes=self._settings.workflow_message_mib << 20,
            spin=spinning_is_free(),
            variables=variables if reaches_out else {},
            request=request.SerializeToString(),
        )


def _is_on_ibm(request: RunWorkflowRequest) -> bool:
    return request.target.startswith("ibm:")

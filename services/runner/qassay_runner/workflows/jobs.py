"""The server's side of workflow jobs: their slots, processes and limits. It reads no manifest."""

import asyncio
import contextlib
import json
import logging
import os
import socket
from collections.abc import AsyncGenerator, Iterator
from typing import TypeAlias

from qassay.v1.runner_pb2 import RunWorkflowRequest, WorkflowEvent
from qassay_engine.errors import QassayError
from qassay_runner.sandbox.cell import Cell
from qassay_runner.sandbox.environment import clean_environment
from qassay_runner.sandbox.limits import Limit, Limits, script_limits, workflow_limits
from qassay_runner.sandbox.sandbox import Sandbox
from qassay_runner.sandbox.slots import workflow_slots
from qassay_runner.settings import RunnerSettings
from qassay_runner.workflows import link
from qassay_runner.workflows.orders import OVERSIZED, SANDBOX_LOST, Orders, Part, Tag
from qassay_server.workers.zygote import Workers
from qassay_wire.provider_jobs import ProviderJobs

Steps: TypeAlias = AsyncGenerator[tuple[Tag, bytes], None]

_logger = logging.getLogger("qassay.runner")

_PEER_COUNTS: dict[Part, int] = {"run": 2, "estimate": 1, "validate": 1}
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
_POST_MORTEM_SECONDS = 2
_HUNG_UP = (
    "The workflow's process broke off before it finished. "
    "Look in the workflow for a call that closes or writes to descriptors that it did not open."
)


class WorkflowJobs:
    """Runs each job in forks of one zygote, which starts with the first job."""

    def __init__(self, settings: RunnerSettings, sandbox: Sandbox) -> None:
        self._settings, self._sandbox = settings, sandbox
        self._slots = workflow_slots(settings)
        self._workers = Workers(
            "qassay_runner.workflows.child",
            warm_up=settings.warm_up,
            environment=clean_environment(home=sandbox.home) | _LIBRARY_VARIABLES,
        )

    async def steps(self, part: Part, request: RunWorkflowRequest) -> Steps:
        """Yields a job's events and then its result. Closing the iterator kills the job.

        Raises:
            QassayError: The runner is full, the workflow failed or was refused, or a limit was met.
        """
        await self._slots.take()
        cells: set[Cell] = set()
        try:
            guards, _ = await asyncio.gather(self._sandbox.guards(), self._workers.start())
            job = _Job(self._settings, self._workers, guards, cells)
            async with contextlib.aclosing(job.steps(part, request, lint=True)) as steps:
                async for step in steps:
                    if step[0] is Tag.RESULT:
                        break
                    yield step
        finally:
            self._slots.free_after(asyncio.gather(*(cell.clean_up() for cell in cells)))
        # Only now, so that a caller who answers with another job finds the slot on its way back.
        yield step

    async def stop(self) -> None:
        """Kills every job and removes its files."""
        await self._workers.stop()
        await self._slots.drain()


class _Job:
    """The processes behind one call. Each is added to `cells`, for the caller to clean up."""

    def __init__(
        self, settings: RunnerSettings, workers: Workers, guards: list[int], cells: set[Cell]
    ) -> None:
        self._settings, self._workers, self._guards, self._cells = settings, workers, guards, cells

    async def steps(self, part: Part, request: RunWorkflowRequest, *, lint: bool) -> Steps:
        """Yields the events and the result. An error names the jobs that it leaves at IBM."""
        jobs = ProviderJobs()
        try:
            async with contextlib.aclosing(self._steps(part, request, lint)) as steps:
                async for tag, body in steps:
                    if tag is Tag.EVENT and _is_on_ibm(request):
                        jobs.note(WorkflowEvent.FromString(body))
                    yield tag, body
        except QassayError as error:
            raise jobs.named_in(error) from None
        finally:
            # A caller who has gone gets no error. A validation's runs log their own jobs.
            for job_id in jobs.unfinished if part == "run" else ():
                _logger.warning("provider job stopped", extra={"job_id": job_id})

    async def _steps(self, part: Part, request: RunWorkflowRequest, lint: bool) -> Steps:
        """Forks a trusted worker, and its sandboxes, and yields its events and its result."""
        orders = self._trusted_orders(part, request, lint)
        async with contextlib.AsyncExitStack() as stack:
            pairs = [socket.socketpair() for _ in range(_PEER_COUNTS[part])]
            near, far = ([stack.enter_context(pair[side]) for pair in pairs] for side in (0, 1))
            trusted = await self._fork(*near)
            if part == "run" and _is_on_ibm(request):
                trusted.worker.grace_seconds = _CANCEL_SECONDS
            frames = await stack.enter_async_context(
                contextlib.aclosing(self._frames(trusted, orders))
            )
            if part == "validate":
                rest = self._validation(trusted, frames, request, far[0])
            else:
                guests = [await self._fork(end) for end in far]
                rest = self._run(trusted, frames, request, guests)
            # A process learns of its peer's death only once no copy of that end is left.
            for end in near if part == "validate" else near + far:
                end.close()
            async for step in await stack.enter_async_context(contextlib.aclosing(rest)):
                yield step

    async def _run(
        self, driver: Cell, frames: Steps, request: RunWorkflowRequest, guests: list[Cell]
    ) -> Steps:
        timeout_s, memory_mb = await self._resources(driver, frames)
        limits = workflow_limits(self._settings, timeout_s=timeout_s, memory_mb=memory_mb)
        orders = Orders(
            part="guest",
            confined=True,
            lint=False,
            message_bytes=limits.result.bytes,
            watch=link.watching_is_free(),
            variables={"QSOLVE_MEMORY_MB": str(int(limits.memory.amount))},
            request=request.workflow.SerializeToString(),
        ).encode()

        async def hold(guest: Cell) -> QassayError | None:
            try:
                await guest.run(orders, self._guards, limits)
            except QassayError as error:
                if guest is guests[0]:  # The other matters only if the driver comes to need it.
                    driver.worker.kill(error)
                return error
            finally:
                guest.worker.kill()  # Even if it only pretended to end, it is no longer watched.
            return None

        holding = [asyncio.create_task(hold(guest)) for guest in guests]
        try:
            with _deadline(driver, limits.seconds.amount, limits.wall_limit()):
                async for step in frames:
                    yield step
        except QassayError as error:
            if error.code == OVERSIZED:
                raise limits.result_limit() from None
            if error.code != SANDBOX_LOST:
                raise
            # With the driver gone, each sandbox that is still well ends too.
            ended, _ = await asyncio.wait(holding, timeout=_POST_MORTEM_SECONDS)
            causes = (task.result() for task in holding if task in ended)
            raise next(filter(None, causes), QassayError("worker_crashed", _HUNG_UP)) from None
        finally:
            for task in holding:
                task.cancel()

    async def _validation(
        self, judge: Cell, frames: Steps, request: RunWorkflowRequest, answers: socket.socket
    ) -> Steps:
        await self._resources(judge, frames)
        answers.setblocking(False)
        seconds = self._settings.validation_seconds
        late = QassayError(
            "wall_limit",
            f"The validation ran past its limit of {seconds:g} s. "
            "Use fewer or smaller cases, or raise QASSAY_VALIDATION_SECONDS.",
        )

        def end_all() -> None:
            for cell in self._cells:
                with contextlib.suppress(AttributeError):  # It is still being forked.
                    cell.worker.kill(late)

        timer = asyncio.get_running_loop().call_later(seconds, end_all)
        try:
            async for tag, body in frames:
                if tag not in (Tag.RUN, Tag.ESTIMATE):
                    yield tag, body
                    continue
                asked = RunWorkflowRequest.FromString(body)
                asked.workflow.CopyFrom(request.workflow)
                part: Part = "run" if tag is Tag.RUN else "estimate"
                try:
                    async with contextlib.aclosing(self.steps(part, asked, lint=False)) as steps:
                        async for kind, content in steps:
                            if kind is Tag.RESULT:
                                answer = link.frame(link.Kind.RESULT, content)
                                break
                            yield kind, content
                except QassayError as error:
                    answer = link.frame(link.Kind.ERROR, link.encode([error.code, error.message]))
                for cleaning in [cell.clean_up() for cell in self._cells - {judge}]:
                    await asyncio.shield(cleaning)
                self._cells &= {judge}
                with contextlib.suppress(ConnectionError):  # Its frames will say why it died.
                    await asyncio.get_running_loop().sock_sendall(answers, answer)
        finally:
            timer.cancel()

    async def _fork(self, *peers: socket.socket) -> Cell:
        cell = Cell(self._settings)
        self._cells.add(cell)
        await cell.fork(self._workers, *peers)
        return cell

    async def _resources(self, trusted: Cell, frames: Steps) -> list[float]:
        """Waits while the trusted worker lints the files, and returns what the manifest asks."""
        seconds = self._settings.script_seconds
        late = QassayError(
            "wall_limit",
            f"Reading and linting the workflow took over {seconds:g} s. "
            "Make its schemas and inputs smaller, or raise QASSAY_SCRIPT_SECONDS.",
        )
        with _deadline(trusted, seconds, late):
            _, body = await anext(frames)
        return list(json.loads(body))

    async def _frames(self, trusted: Cell, orders: Orders) -> Steps:
        limits = _executor_limits(self._settings)
        job = trusted.job(orders.encode(), self._guards, limits)
        try:
            async with contextlib.aclosing(trusted.worker.frames(job.encode())) as frames:
                async for frame in frames:
                    yield Tag(frame[:1]), frame[1:]
        except QassayError as error:
            is_own = error is not trusted.worker.kill_reason
            if is_own and error.code == "out_of_memory":
                raise limits.out_of_memory() from None
            raise

    def _trusted_orders(self, part: Part, request: RunWorkflowRequest, lint: bool) -> Orders:
        on_ibm, on_gpu = _is_on_ibm(request), request.target == "sim-gpu"
        if on_ibm and part != "estimate" and not self._settings.allow_ibm:
            raise QassayError(
                "target_refused",
                "This server does not run jobs on IBM's machines. Rehearse on a `fake:` target, "
                "or set QASSAY_ALLOW_IBM=1 and QSOLVE_IBM_TOKEN where the server runs.",
            )
        reaches_out = part == "run" and (on_ibm or on_gpu)
        names = _IBM_VARIABLES if on_ibm else _GPU_VARIABLES
        return Orders(
            part=part,
            confined=not reaches_out,
            lint=lint,
            message_bytes=self._settings.workflow_message_mib << 20,
            watch=link.watching_is_free(),
            variables=_variables(*names) if reaches_out else {},
            request=request.SerializeToString(),
        )


def _is_on_ibm(request: RunWorkflowRequest) -> bool:
    return request.target.startswith("ibm:")


def _executor_limits(settings: RunnerSettings) -> Limits:
    advice = "Send fewer or narrower circuits, or raise QASSAY_EXECUTOR_MEMORY_MIB."
    return script_limits(settings)._replace(
        subject="executor", memory=Limit(settings.executor_memory_mib, advice)
    )


def _variables(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


@contextlib.contextmanager
def _deadline(cell: Cell, seconds: float, late: QassayError) -> Iterator[None]:
    timer = asyncio.get_running_loop().call_later(seconds, cell.worker.kill, late)
    try:
        yield
    finally:
        timer.cancel()

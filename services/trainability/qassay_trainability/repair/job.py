"""Runs one Repair call within its time limit, and streams what has been found so far."""

import asyncio
from collections.abc import AsyncGenerator

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.repair_pb2 import RepairResult
from qassay_engine.errors import QassayError
from qassay_server.problems.runner_client import RunnerClient
from qassay_trainability.analysis_workers import AnalysisWorkers
from qassay_trainability.job import TrainabilityJob
from qassay_trainability.repair.search import RepairSearch
from qassay_trainability.repair.trials import Trials, Version
from qassay_trainability.settings import TrainabilitySettings
from qassay_wire.premises import with_premises

_USUAL_SECONDS = 120
_PROGRESS_SECONDS = 0.2
_MAX_OFFERS = 16


class RepairJob:
    """A checked request, ready to run.

    Raises:
        QassayError: The request is not valid.
    """

    def __init__(
        self,
        request: pb.RepairRequest,
        runner: RunnerClient,
        workers: AnalysisWorkers,
        limits: TrainabilitySettings,
    ) -> None:
        self._request, self._runner, self._workers, self._limits = request, runner, workers, limits
        seconds = (
            request.time_limit_seconds if request.HasField("time_limit_seconds") else _USUAL_SECONDS
        )
        if not seconds > 0:
            raise QassayError(
                "invalid_request", f"The time limit must be above 0, and is {seconds:g}."
            )
        offers = request.offered_starts
        if len(offers) > _MAX_OFFERS or any(
            one.params or one.HasField("observable") or one.HasField("openqasm") for one in offers
        ):
            raise QassayError(
                "invalid_request",
                f"Offer at most {_MAX_OFFERS} starts, each with only a point and a deviation.",
            )
        self._seconds = min(seconds, limits.job_seconds)
        request.job.analyses[:] = [pb.ANALYSIS_GRADIENTS]
        self._first_job = TrainabilityJob(request.job, runner, workers, limits)
        self._activity = "Running the script"
        self._search: RepairSearch | None = None
        self._premises: list[str] = []
        self._provenance: pb.Provenance | None = None

    async def events(self) -> AsyncGenerator[pb.RepairResponse, None]:
        """Runs the job. Closing the generator kills whatever is running."""
        yield pb.RepairResponse(started=pb.JobStarted())
        clock = asyncio.get_running_loop().time
        began, sent = clock(), RepairResult()
        running = asyncio.create_task(self._run())
        try:
            while not running.done() and (left := began + self._seconds - clock()) > 0:
                await asyncio.wait([running], timeout=min(_PROGRESS_SECONDS, left))
                if self._provenance:
                    yield pb.RepairResponse(provenance=self._provenance)
                    self._provenance = None
                if self._search and self._search.result.finding and self._search.result != sent:
                    sent.CopyFrom(self._search.result)
                    yield pb.RepairResponse(partial=self._worded(sent, clock() - began))
                fraction = min((clock() - began) / self._seconds, 1)
                progress = pb.JobProgress(fraction=fraction, message=self._activity)
                yield pb.RepairResponse(progress=progress)
            if running.done() and (error := running.exception()):
                has_repairs = self._search and self._search.result.repairs
                if not (self._search and has_repairs and isinstance(error, QassayError)):
                    raise error
                self._search.result.notes.append(f"The search could not go on. {error.message}")
        finally:
            running.cancel()
        if not (self._search and self._search.result.finding):
            raise QassayError(
                "wall_limit",
                f"The ansatz's own gradients were not measured within the time limit of "
                f"{self._seconds:g} s. Raise it, or use a smaller circuit.",
            )
        yield pb.RepairResponse(result=self._worded(self._search.result, clock() - began))

    async def _run(self) -> None:
        reading, self._provenance, task = await self._first_job.read_task()
        self._premises = reading.problem.premises
        trials = Trials(self._request.job, self._read, Version(reading, task), self._workers)
        offers, threads = self._request.offered_starts, self._limits.job_threads
        self._search = RepairSearch(trials, offers, self._seconds, threads, self._say)
        await self._search.run()

    async def _read(self, request: pb.AnalyzeRequest) -> Version:
        job = TrainabilityJob(request, self._runner, self._workers, self._limits)
        reading, _, task = await job.read_task()
        return Version(reading, task)

    def _say(self, activity: str) -> None:
        self._activity = activity

    def _worded(self, found: RepairResult, seconds: float) -> RepairResult:
        """Returns a copy whose first sentence says what was assumed."""
        result = RepairResult(elapsed_ms=1000 * seconds)
        result.MergeFrom(found)
        result.finding = with_premises(found.finding, self._premises)
        return result

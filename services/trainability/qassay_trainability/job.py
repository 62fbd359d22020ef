"""One job, from its script to its result."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from datetime import UTC, datetime

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError
from qassay_engine.errors import QassayError
from qassay_server.problems.cells import add_cells, errors_by_cell
from qassay_server.problems.problem import Problem
from qassay_server.problems.runner_client import Runner, ansatz_of
from qassay_trainability.analysis_workers import AnalysisWorkers
from qassay_trainability.builder import Builder
from qassay_trainability.first_reading import FirstReader, FirstReading
from qassay_trainability.job_settings import clamp_warnings, resolve_analyses, resolve_settings
from qassay_trainability.scaling import ScalingStudy
from qassay_trainability.settings import TrainabilitySettings
from qassay_trainability.study_plan import check_sent_sizes, plan_script_sizes, plan_sent_sizes
from qassay_wire.premises import CANNOT_TRAIN, NOTHING_MOVES, with_premises
from qassay_wire.scalars import enum_name

_PROGRESS_SECONDS = 0.1
# Processes only take turns on a card, and each holds some of its memory.
_SIZES_AT_ONCE_ON_GPU = 4


class Job:
    """A checked request, ready to run.

    Raises:
        QassayError: The request is not valid.
    """

    def __init__(
        self,
        request: pb.AnalyzeRequest,
        runner: Runner,
        workers: AnalysisWorkers,
        limits: TrainabilitySettings,
    ) -> None:
        self._request, self._ansatz = request, ansatz_of(request)
        check_sent_sizes(request)
        self._analyses = resolve_analyses(request.analyses)
        self._settings = resolve_settings(request.settings)
        self._warnings = list(clamp_warnings(request.settings, self._settings))
        self._builder = Builder(runner, request.observable, self._settings)
        self._analysis_workers, self._limits = workers, limits
        self._began = asyncio.get_running_loop().time()
        self._progress: pb.JobProgress | None = None
        self._gpu_reports: list[pb.Provenance] = []

    async def events(self) -> AsyncGenerator[pb.AnalyzeResponse, None]:
        """Runs the job. Closing the generator kills whatever is running."""
        yield pb.AnalyzeResponse(started=pb.JobStarted())
        async with self._in_time():
            reading, provenance = await self._prepare()
        yield pb.AnalyzeResponse(provenance=provenance)

        result = pb.JobResult(provenance=provenance, results=pb.AnalysisResults())
        for analysis in self._analyses:
            async with contextlib.aclosing(self._follow(analysis, reading, result)) as events:
                async for event in events:
                    yield event
        self._conclude(result)
        yield pb.AnalyzeResponse(result=result)

    async def _follow(
        self, analysis: pb.Analysis.ValueType, reading: FirstReading, result: pb.JobResult
    ) -> AsyncGenerator[pb.AnalyzeResponse, None]:
        """Yields the events of one analysis, and adds its outcome to the result."""
        self._progress = None
        running = asyncio.create_task(self._run(analysis, reading))
        try:
            # Only the latest progress is kept, so a slow reader holds nothing up.
            while not running.done():
                await asyncio.wait([running], timeout=_PROGRESS_SECONDS)
                progress, self._progress = self._progress, None
                if progress and not running.done():
                    yield pb.AnalyzeResponse(progress=progress)
            partial = running.result()
        except QassayError as error:
            failure = AnalysisError(code=error.code, message=error.message)
            result.errors[enum_name(pb.Analysis, analysis)].CopyFrom(failure)
        else:
            if self._update(result.provenance):
                yield pb.AnalyzeResponse(provenance=result.provenance)
            result.results.MergeFrom(partial)
            yield pb.AnalyzeResponse(partial=partial)
        finally:
            running.cancel()

    def _conclude(self, result: pb.JobResult) -> None:
        asked_for_gpu = self._settings.backend == pb.BACKEND_CUPY
        if asked_for_gpu and not result.errors and not result.provenance.HasField("gpu"):
            result.provenance.warnings.append(
                "No analysis needed a statevector, so the GPU was not used. For gradients at "
                "random points, use the method sampling."
                if pb.ANALYSIS_TRAINING not in self._analyses
                else "Training runs on the CPU, and no other analysis needed the GPU."
            )
        sent = {file.path for file in self._request.source.files}
        result.provenance.unopened_files[:] = sorted(sent - self._builder.opened_files)
        late = any(error.code == "wall_limit" for error in result.errors.values())
        failed = late or len(result.errors) == len(self._analyses)
        result.status = pb.JOB_STATUS_FAILED if failed else pb.JOB_STATUS_COMPLETE
        result.elapsed_ms = 1000 * (asyncio.get_running_loop().time() - self._began)

    @contextlib.asynccontextmanager
    async def _in_time(self) -> AsyncIterator[None]:
        """Cancels its body at the job's deadline, and raises `wall_limit`."""
        try:
            async with asyncio.timeout_at(self._began + self._limits.job_seconds):
                yield
        except TimeoutError:
            raise QassayError(
                "wall_limit",
                f"The job ran past its limit of {self._limits.job_seconds:g} s. Use fewer samples "
                "or a smaller circuit, or raise QASSAY_JOB_SECONDS.",
            ) from None

    async def _prepare(self) -> tuple[FirstReading, pb.Provenance]:
        if self._settings.backend == pb.BACKEND_JAX:
            raise QassayError(
                "backend_unavailable", "qassay has no backend jax. Use auto, numpy or cupy."
            )
        if self._settings.backend == pb.BACKEND_CUPY:
            await self._analysis_workers.require_gpu()
        created_at = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        reader = FirstReader(
            self._request, self._builder, self._analysis_workers, self._limits.job_threads
        )
        reading = await reader.read(self._ansatz, self._analyses == [pb.ANALYSIS_SCALING])
        provenance = pb.Provenance(
            settings=self._settings,
            warnings=self._warnings,
            backend=pb.BACKEND_NUMPY,
            created_at=created_at,
        )
        provenance.MergeFrom(reading.provenance)
        return reading, provenance

    async def _run(
        self, analysis: pb.Analysis.ValueType, reading: FirstReading
    ) -> pb.AnalysisResults:
        problem = reading.problem
        async with self._in_time():
            if analysis == pb.ANALYSIS_SCALING:
                results = await self._study(reading)
            else:
                with errors_by_cell(problem.script):
                    task = self._builder.task(problem, analysis)
                    results = await self._analyze(task, self._report)
        await add_cells(results, problem.script)
        _add_premises(results, problem)
        return results

    async def _study(self, reading: FirstReading) -> pb.AnalysisResults:
        problem, _, resizer = reading
        if resizer:
            self._report(pb.JobProgress(analysis=pb.ANALYSIS_SCALING, message="Finding the sizes"))
            given = self._request.settings.scaling
            plan = await plan_script_sizes(
                resizer, problem, given, self._builder, self._analysis_workers
            )
        else:
            plan = plan_sent_sizes(self._request.sizes, self._settings.scaling)
            widths = {size.qubit_count for size in self._request.sizes}
            self._settings.scaling.qubit_counts[:] = sorted(widths)
        parallel = self._limits.job_threads
        if self._settings.backend == pb.BACKEND_CUPY:
            parallel = min(parallel, _SIZES_AT_ONCE_ON_GPU)
        study = ScalingStudy(plan, problem, self._builder, self._analyze)
        return pb.AnalysisResults(scaling=await study.run(parallel, self._report))

    async def _analyze(
        self, request: pb.AnalyzeRequest, report: Callable[[pb.JobProgress], None]
    ) -> pb.AnalysisResults:
        return await self._analysis_workers.analyze(request, report, self._gpu_reports.append)

    def _update(self, provenance: pb.Provenance) -> bool:
        """Adds a study's widths and what workers said of the GPU. Returns whether any is new."""
        before = provenance.SerializeToString(deterministic=True)
        provenance.settings.CopyFrom(self._settings)
        for report in self._gpu_reports:
            if set(report.warnings).isdisjoint(provenance.warnings):
                provenance.MergeFrom(report)
        return provenance.SerializeToString(deterministic=True) != before

    def _report(self, progress: pb.JobProgress) -> None:
        self._progress = progress


def _add_premises(results: pb.AnalysisResults, problem: Problem) -> None:
    """Rewords the findings that depend on the problem's cost. A study has reworded its own."""
    if problem.cost_is_assumed and results.gradients.finding == CANNOT_TRAIN:
        results.gradients.finding = NOTHING_MOVES
    for result, field in (
        (results.gradients, "finding"),
        (results.training, "finding"),
        (results.lie, "prediction_note"),
    ):
        if text := getattr(result, field):
            setattr(result, field, with_premises(text, problem.premises))

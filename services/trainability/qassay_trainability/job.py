"""Runs one Analyze call: reads the problem once, runs each analysis, and streams the events."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from datetime import UTC, datetime

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError
from qassay_engine.errors import QassayError
from qassay_engine.wording import CANNOT_TRAIN
from qassay_server.problems.cells import add_cells
from qassay_server.problems.problem import Problem
from qassay_server.problems.runner_client import RunnerClient, ansatz_of
from qassay_trainability.analyses import all_analyses
from qassay_trainability.analysis_record import ServedAnalysis
from qassay_trainability.analysis_workers import AnalysisWorkers
from qassay_trainability.first_reading import FirstReader, FirstReading
from qassay_trainability.job_context import JobContext
from qassay_trainability.job_settings import clamp_warnings, resolve_analyses, resolve_settings
from qassay_trainability.settings import TrainabilitySettings
from qassay_wire.data_sets import check_data_set
from qassay_wire.premises import NOTHING_MOVES, is_about_cost, with_premises

_PROGRESS_SECONDS = 0.1
_MAX_UNKNOWN_SETTINGS = 20
_UNUSED_GPU_WARNING = (
    "The GPU was not used, as no analysis had work for it. Exact variances, wide methods, and "
    "training with shots or the natural gradient run on the CPU. For gradients at random points, "
    "use the method sampling."
)


class TrainabilityJob:
    """A checked request, ready to run.

    Raises:
        QassayError: The request is not valid.
    """

    def __init__(
        self,
        request: pb.AnalyzeRequest,
        runner: RunnerClient,
        workers: AnalysisWorkers,
        limits: TrainabilitySettings,
    ) -> None:
        self._request, self._ansatz = request, ansatz_of(request)
        for analysis in all_analyses().values():
            analysis.check_request(request)
        if request.HasField("data"):
            check_data_set(request.data)
        self._analyses = resolve_analyses(request.analyses)
        self._settings = resolve_settings(request.settings)
        self._warnings = list(clamp_warnings(request.settings, self._settings))
        self._warnings += [
            f"The setting {key:.80} is unknown, so it has no effect."
            for key in request.unknown_settings[:_MAX_UNKNOWN_SETTINGS]
        ]
        self._context = JobContext(
            request, self._settings, runner, workers, limits.job_threads, self._analyses
        )
        self._analysis_workers, self._limits = workers, limits
        self._began = asyncio.get_running_loop().time()

    async def events(self) -> AsyncGenerator[pb.AnalyzeResponse, None]:
        """Runs the job. Closing the generator kills whatever is running."""
        yield pb.AnalyzeResponse(started=pb.JobStarted())
        async with self._within_deadline():
            reading, provenance = await self._prepare()
        yield pb.AnalyzeResponse(provenance=provenance)

        result = pb.JobResult(provenance=provenance, results=pb.AnalysisResults())
        for analysis in self._analyses:
            stream = self._stream_analysis(analysis, reading, result)
            async with contextlib.aclosing(stream) as events:
                async for event in events:
                    yield event
        self._finish(result)
        yield pb.AnalyzeResponse(result=result)

    async def read_task(self) -> tuple[FirstReading, pb.Provenance, pb.AnalyzeRequest]:
        """Reads the problem, and returns what a worker would need, in place of running the job."""
        reading, provenance = await self._prepare()
        return reading, provenance, self._context.task(reading.problem, *self._analyses)

    async def _stream_analysis(
        self, analysis: pb.Analysis.ValueType, reading: FirstReading, result: pb.JobResult
    ) -> AsyncGenerator[pb.AnalyzeResponse, None]:
        """Yields the events of one analysis, and adds its outcome to the result."""
        self._context.progress = None
        running = asyncio.create_task(self._run(analysis, reading))
        try:
            while not running.done():
                await asyncio.wait([running], timeout=_PROGRESS_SECONDS)
                progress, self._context.progress = self._context.progress, None
                if progress and not running.done():
                    yield pb.AnalyzeResponse(progress=progress)
            partial = running.result()
        except QassayError as error:
            failure = AnalysisError(code=error.code, message=error.message)
            result.errors[self._analyses[analysis].name].CopyFrom(failure)
        else:
            if self._update_provenance(result.provenance):
                yield pb.AnalyzeResponse(provenance=result.provenance)
            result.results.MergeFrom(partial)
            yield pb.AnalyzeResponse(partial=partial)
        finally:
            running.cancel()

    def _finish(self, result: pb.JobResult) -> None:
        asked_for_gpu = self._settings.backend == pb.BACKEND_CUPY
        if asked_for_gpu and not result.errors and not result.provenance.HasField("gpu"):
            warnings = [analysis.unused_gpu_warning for analysis in self._analyses.values()]
            result.provenance.warnings.append(next(filter(None, warnings), _UNUSED_GPU_WARNING))
        sent = {file.path for file in self._request.source.files}
        result.provenance.unopened_files[:] = sorted(sent - self._context.opened_files)
        late = any(error.code == "wall_limit" for error in result.errors.values())
        failed = late or len(result.errors) == len(self._analyses)
        result.status = pb.JOB_STATUS_FAILED if failed else pb.JOB_STATUS_COMPLETE
        result.elapsed_ms = 1000 * (asyncio.get_running_loop().time() - self._began)

    @contextlib.asynccontextmanager
    async def _within_deadline(self) -> AsyncIterator[None]:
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
        await self._context.load_device()
        created_at = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        any_size_will_do = all(analysis.own_sizes for analysis in self._analyses.values())
        reading = await FirstReader(self._context).read(self._ansatz, any_size_will_do)
        provenance = pb.Provenance(
            settings=self._settings,
            warnings=self._warnings,
            backend=pb.BACKEND_NUMPY,
            created_at=created_at,
        )
        provenance.MergeFrom(reading.provenance)
        is_honoured = any(analysis.extra_operations for analysis in self._analyses.values())
        if is_honoured and (clause := provenance.noise.clause):
            provenance.premises.append(clause)
            reading.problem.premises.append(clause)
        return reading, provenance

    async def _run(
        self, analysis: pb.Analysis.ValueType, reading: FirstReading
    ) -> pb.AnalysisResults:
        record, problem, context = self._analyses[analysis], reading.problem, self._context
        async with self._within_deadline():
            if record.own_sizes:
                results = pb.AnalysisResults(**{record.name: await record.run(context, reading)})
            elif record.study:
                results = await self._study(record, reading)
            else:
                results = await context.analyze(problem, analysis, context.report)
        await add_cells(results, problem.script)
        # An analysis that leaves the noise out says so itself.
        left_out = "" if record.extra_operations else reading.provenance.noise.clause
        _add_premises(getattr(results, record.name), record, problem, left_out)
        return results

    async def _study(self, record: ServedAnalysis, reading: FirstReading) -> pb.AnalysisResults:
        assert record.study
        began = asyncio.get_running_loop().time()
        result = await record.study(self._context, reading)
        result.elapsed_ms = 1000 * (asyncio.get_running_loop().time() - began)
        if reading.provenance.HasField("noise") and not record.extra_operations:
            result.finding = with_premises(result.finding, ["without noise or shots"])
        return pb.AnalysisResults(**{record.name: result})

    def _update_provenance(self, provenance: pb.Provenance) -> bool:
        """Adds changed settings and what workers said of the GPU. Returns whether any is new."""
        before = provenance.SerializeToString(deterministic=True)
        provenance.settings.CopyFrom(self._settings)
        for report in self._context.gpu_reports:
            if set(report.warnings).isdisjoint(provenance.warnings):
                provenance.MergeFrom(report)
        return provenance.SerializeToString(deterministic=True) != before


def _add_premises(
    result: object, analysis: ServedAnalysis, problem: Problem, left_out: str
) -> None:
    """Rewords the result's findings so that they say what was assumed of the problem."""
    premises = [premise for premise in problem.premises if premise != left_out]
    if not analysis.needs_cost:
        premises = [p for p in premises if not is_about_cost(p) and p != problem.loss_premise]
    elif problem.loss and not (analysis.run_on_loss or analysis.own_sizes):
        premises = [premise for premise in premises if premise != problem.loss_premise]
        premises.append("for one readout in place of the loss")
    for field in analysis.premise_fields:
        if text := getattr(result, field):
            if problem.cost_is_assumed and text == CANNOT_TRAIN:
                text = NOTHING_MOVES
            setattr(result, field, with_premises(text, premises))

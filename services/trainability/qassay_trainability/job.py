"""One job, from its script to its result."""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from datetime import UTC, datetime

from qassay._mapping.scalars import enum_name
from qassay._widths import widths_for
from qassay.server.ansatz import Runner, ansatz_of, choice_notes, observable_text
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.common_pb2 import AnalysisError
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source
from qassay_engine.errors import QassayError
from qassay_trainability.crew import Crew
from qassay_trainability.job_settings import (
    USUAL_WIDTHS,
    clamp_warnings,
    resolve_analyses,
    resolve_settings,
)
from qassay_trainability.scaling import ScalingStudy, resized, study_sizes
from qassay_trainability.settings import TrainabilitySettings

_PROGRESS_SECONDS = 0.1
_SIZE_CODES = ("execution_error", "invalid_observable", "no_circuit")
# Processes only take turns on a card, and each holds some of its memory.
_SIZES_AT_ONCE_ON_GPU = 4


class Job:
    """A checked request, ready to run.

    Raises:
        QassayError: The request is not valid.
    """

    def __init__(
        self, request: pb.AnalyzeRequest, runner: Runner, crew: Crew, limits: TrainabilitySettings
    ) -> None:
        self._ansatz = ansatz_of(request)
        self._observable = request.observable
        self._operator_width = request.observable_qubit_count
        self._analyses = resolve_analyses(request.analyses)
        self._given = request.settings
        self._settings = resolve_settings(request.settings)
        self._warnings = list(clamp_warnings(request.settings, self._settings))
        self._runner, self._crew, self._limits = runner, crew, limits
        self._began = asyncio.get_running_loop().time()
        self._progress: pb.JobProgress | None = None
        self._gpu_reports: list[pb.Provenance] = []

    async def events(self) -> AsyncGenerator[pb.AnalyzeResponse, None]:
        """Runs the job. Closing the generator kills whatever is running."""
        yield pb.AnalyzeResponse(started=pb.JobStarted())
        async with self._in_time():
            built, provenance = await self._prepare()
        yield pb.AnalyzeResponse(provenance=provenance)

        result = pb.JobResult(provenance=provenance, results=pb.AnalysisResults())
        for analysis in self._analyses:
            async with contextlib.aclosing(self._follow(analysis, built, result)) as events:
                async for event in events:
                    yield event
        self._conclude(result)
        yield pb.AnalyzeResponse(result=result)

    async def _follow(
        self, analysis: pb.Analysis.ValueType, built: BuildCircuitResponse, result: pb.JobResult
    ) -> AsyncGenerator[pb.AnalyzeResponse, None]:
        """Yields the events of one analysis, and adds its outcome to the result."""
        self._progress = None
        running = asyncio.create_task(self._run(analysis, built))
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
            if self._merge_gpu_reports(result.provenance):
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

    async def _prepare(self) -> tuple[BuildCircuitResponse, pb.Provenance]:
        if self._settings.backend == pb.BACKEND_JAX:
            raise QassayError(
                "backend_unavailable", "qassay has no backend jax. Use auto, numpy or cupy."
            )
        if self._settings.backend == pb.BACKEND_CUPY:
            await self._crew.require_gpu()
        created_at = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        built, described = await self._read_any_size()
        if pb.ANALYSIS_SCALING in self._analyses and not self._given.scaling.qubit_counts:
            await self._widen_study(built)
        provenance = pb.Provenance(
            settings=self._settings,
            warnings=self._warnings,
            backend=pb.BACKEND_NUMPY,
            created_at=created_at,
        )
        provenance.notes.extend(choice_notes(built))
        provenance.warnings.extend(built.warnings)
        provenance.MergeFrom(described)
        self._record_ansatz(provenance, built)
        return built, provenance

    async def _widen_study(self, built: BuildCircuitResponse) -> None:
        """Moves the default widths up, if the observable names a qubit that the first lacks."""
        widths = widths_for(observable_text(self._observable, built), USUAL_WIDTHS)
        if widths == list(USUAL_WIDTHS) or await self._observable_shrinks(widths[0]):
            return
        wider = pb.Settings()
        wider.CopyFrom(self._given)
        wider.scaling.qubit_counts.extend(widths)
        self._settings = resolve_settings(wider)

    async def _observable_shrinks(self, needed: int) -> bool:
        """Returns whether the script's own observable fits the first narrow circuit it builds."""
        if self._observable.strip() or not isinstance(self._ansatz, Source):
            return False
        sizes = self._settings.scaling
        for width, depth in study_sizes(sizes)[: min(needed - USUAL_WIDTHS[0], len(USUAL_WIDTHS))]:
            try:
                await self._read(resized(self._ansatz, sizes, width, depth))
            except QassayError as error:
                if error.code == "invalid_observable":
                    return False
            else:
                return True
        return False

    def _record_ansatz(self, provenance: pb.Provenance, built: BuildCircuitResponse) -> None:
        """Adds what identifies the ansatz, and warns of what the request seems to mistake."""
        width = self._operator_width if self._observable.strip() else built.observable_qubit_count
        if width not in (0, built.circuit.qubit_count):
            provenance.warnings.append(
                f"The observable is an operator on {width} qubits and the circuit has "
                f"{built.circuit.qubit_count}, so it may be measured on the wrong ones. After "
                "transpiling, use observable.apply_layout(circuit.layout)."
            )
        provenance.circuit_sha256 = _sha256(built.circuit.SerializeToString(deterministic=True))
        if isinstance(self._ansatz, Source):
            provenance.code_sha256 = _sha256(self._ansatz.code.encode())
            provenance.params.MergeFrom(self._ansatz.params)
            provenance.warnings.extend(
                f"The script does not seem to read params[{name!r}], so that value has no effect."
                for name in sorted(set(self._ansatz.params).difference(built.sweepable_params))
            )
        if version := built.versions.get(built.framework):
            setattr(provenance.versions, built.framework.rstrip("23"), version)

    async def _read(self, ansatz: Source | Circuit) -> tuple[BuildCircuitResponse, pb.Provenance]:
        built = await self._runner.build(ansatz, self._settings.seed)
        return built, await self._crew.describe(self._request(built))

    async def _read_any_size(self) -> tuple[BuildCircuitResponse, pb.Provenance]:
        """Reads the ansatz. A job that only scales it may do so at one of the study's sizes."""
        try:
            return await self._read(self._ansatz)
        except QassayError as error:
            only_scaling = self._analyses == [pb.ANALYSIS_SCALING]
            if not (
                only_scaling and isinstance(self._ansatz, Source) and error.code in _SIZE_CODES
            ):
                raise
            sizes = self._settings.scaling
            for width, depth in study_sizes(sizes)[: len(sizes.qubit_counts)]:
                with contextlib.suppress(QassayError):
                    source = resized(self._ansatz, sizes, width, depth)
                    built, described = await self._read(source)
                    described.notes.append("read at one of the scaling study's sizes")
                    return built, described
            raise

    async def _run(
        self, analysis: pb.Analysis.ValueType, built: BuildCircuitResponse
    ) -> pb.AnalysisResults:
        async with self._in_time():
            if analysis != pb.ANALYSIS_SCALING:
                return await self._analyze(self._request(built, analysis), self._report)
            study = ScalingStudy(
                self._ansatz, self._observable, self._settings, self._runner, self._analyze
            )
            parallel = self._limits.job_threads
            if self._settings.backend == pb.BACKEND_CUPY:
                parallel = min(parallel, _SIZES_AT_ONCE_ON_GPU)
            found = await study.run(built, parallel, self._report)
            return pb.AnalysisResults(scaling=found)

    async def _analyze(
        self, request: pb.AnalyzeRequest, report: Callable[[pb.JobProgress], None]
    ) -> pb.AnalysisResults:
        return await self._crew.analyze(request, report, self._gpu_reports.append)

    def _merge_gpu_reports(self, provenance: pb.Provenance) -> bool:
        """Adds what workers have said of the GPU, and returns whether any of it is new."""
        before = provenance.SerializeToString(deterministic=True)
        for report in self._gpu_reports:
            if set(report.warnings).isdisjoint(provenance.warnings):
                provenance.MergeFrom(report)
        return provenance.SerializeToString(deterministic=True) != before

    def _request(
        self, built: BuildCircuitResponse, *analyses: pb.Analysis.ValueType
    ) -> pb.AnalyzeRequest:
        return pb.AnalyzeRequest(
            circuit=built.circuit,
            observable=observable_text(self._observable, built),
            analyses=analyses,
            settings=self._settings,
        )

    def _report(self, progress: pb.JobProgress) -> None:
        self._progress = progress


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()

"""Runs a scaling study in the server: measures the caller's widths, or chooses its own."""

import asyncio
import time
from collections.abc import Callable, Sequence

from qassay.v1 import scaling_pb2 as pb
from qassay.v1.common_pb2 import NUMBER_KIND_APPROXIMATE
from qassay.v1.trainability_pb2 import ANALYSIS_SCALING, BACKEND_CUPY, JobProgress
from qassay_engine.errors import QassayError
from qassay_server.problems.problem import Problem
from qassay_trainability.analyses.scaling.measuring import StudiedSize
from qassay_trainability.analyses.scaling.study_plan import (
    StudyPlan,
    plan_script_sizes,
    plan_sent_sizes,
)
from qassay_trainability.analyses.scaling.verdicts import comparable_sizes, judge_sizes, series_fit
from qassay_trainability.first_reading import FirstReading
from qassay_trainability.job_context import JobContext
from qassay_wire.limits import LIMIT_CODES
from qassay_wire.observables import abbreviated
from qassay_wire.premises import with_premises
from qassay_wire.sizes import MAX_CHOSEN_BYTES, extrapolated

# Processes only take turns on a card, and each holds some of its memory.
_SIZES_AT_ONCE_ON_GPU = 4
_FIRST_SIZES = 4
# A script may fail like this at one width, and work at the next. Other errors only get worse.
_PASSING_CODES = {
    "cost_mismatch",
    "execution_error",
    "invalid_observable",
    "no_circuit",
    "no_parameters",
    "qubit_mismatch",
}
# A study that chooses its widths cannot know its end. It shows its progress against the first time,
# but always expects to need the second for one more size.
_USUAL_SECONDS, _SIZE_SECONDS = 45, 15


async def run_study(context: JobContext, reading: FirstReading) -> pb.ScalingResult:
    """Returns the result, and leaves the sizes that were measured in the job's settings."""
    request, settings = context.request, context.settings.scaling
    if reading.resizer:
        context.report(JobProgress(analysis=ANALYSIS_SCALING, message="Finding the sizes"))
        plan = await plan_script_sizes(reading.resizer, reading.problem, context)
    else:
        plan = plan_sent_sizes(request.sizes, settings)
    result = await _ScalingStudy(plan, reading.problem, context).run()
    if not (request.settings.scaling.qubit_counts and reading.resizer):
        settings.qubit_counts[:] = sorted({point.qubit_count for point in result.points})
    if not request.settings.scaling.layer_counts:
        settings.layer_counts[:] = sorted({point.layer_count for point in result.points})
    return result


class _ScalingStudy:
    def __init__(self, plan: StudyPlan, problem: Problem, context: JobContext) -> None:
        self._plan, self._problem = plan, problem
        self._context, self._settings = context, context.settings
        self._chooses_widths = not context.request.settings.scaling.qubit_counts
        self._parallel = context.thread_count
        if self._settings.backend == BACKEND_CUPY:
            self._parallel = min(self._parallel, _SIZES_AT_ONCE_ON_GPU)
        self._notes: list[str] = []
        self._began = time.monotonic()

    async def run(self) -> pb.ScalingResult:
        """Returns the result, with the problem's premises in each fit's summary."""
        series = [
            [StudiedSize(p, self._problem, self._context, self._plan.width_advice) for p in points]
            for points, _ in self._plan.series
        ]
        if self._chooses_widths:
            series = [await self._climb(ladder) for ladder in series]
        else:
            await self._measure_all([size for one in series for size in one], lambda done: done)
        sizes = [size for one in series for size in one]
        _require_several_widths([size.point for size in sizes])
        result = pb.ScalingResult(
            points=[size.point for size in sizes],
            observable=await asyncio.to_thread(abbreviated, self._problem.observable),
            sample_count=self._settings.sample_count,
            seed=self._settings.seed,
            init=self._settings.init,
            method=self._settings.method,
            parameter_range=max(size.parameter_range for size in sizes),
        )
        result.MergeFrom(self._plan.header)
        if self._context.request.HasField("data"):
            self._notes.append(
                "At each width the inputs take the data's columns in turn, and start again after "
                "the last."
            )
        result.notes.extend(dict.fromkeys(self._notes))
        # An observable may be the script's own cost at its own size, and not at the others.
        premises = [*self._problem.premises, max(size.override for size in sizes)]
        if shots := self._settings.noise.shot_count:
            premises.append(f"with exact costs in place of {shots:,} shots")
        for one, (_, depth_premise) in zip(series, self._plan.series, strict=True):
            if all(size.point.HasField("error") for size in one):
                continue
            fit = await asyncio.to_thread(
                series_fit, one, self._settings.seed, chose_widths=self._chooses_widths
            )
            clauses = dict.fromkeys(filter(None, [*premises, depth_premise]))
            fit.summary = with_premises(fit.summary, list(clauses))
            if self._settings.scaling.depth:
                fit.depth = self._settings.scaling.depth
            result.fits.append(fit)
        result.elapsed_ms = 1000 * (time.monotonic() - self._began)
        return result

    async def _climb(self, ladder: Sequence[StudiedSize]) -> list[StudiedSize]:
        """Measures ever wider sizes until they can tell or cost too much, and returns them."""

        def by_the_clock(_: float) -> float:
            return share_done(time.monotonic() - self._began, len(self._plan.series))

        tried = list(ladder[:_FIRST_SIZES])
        await self._measure_all(tried, by_the_clock)
        for size in ladder[_FIRST_SIZES:]:
            if judge_sizes(tried).is_final or _ends_in_a_dead_end(tried):
                break
            built = {one.point.qubit_count: one.byte_count for one in tried if one.byte_count}
            if extrapolated(built, size.point.qubit_count) > MAX_CHOSEN_BYTES:
                self._notes.append(f"At {size.point.qubit_count} qubits it would be too large.")
                break
            await self._measure_all([size], by_the_clock)
            tried.append(size)
        worked = [size for size in tried if not size.point.HasField("error")]
        if len(worked) < 2:
            return tried
        self._notes += _failure_notes([size.point for size in tried if size not in worked])
        # A size that met a limit of this machine stays, since another might have gone on.
        return [size for size in tried if size in worked or size.point.error.code in LIMIT_CODES]

    async def _measure_all(
        self, sizes: Sequence[StudiedSize], shown: Callable[[float], float]
    ) -> None:
        """Measures several sizes at a time. `shown` maps the share done to the one to report."""
        # The largest go first, so that small ones fill the cores while they finish.
        waiting = sorted(sizes, key=lambda size: (size.point.qubit_count, size.point.layer_count))
        fractions = dict.fromkeys(sizes, 0.0)

        async def measure(size: StudiedSize) -> None:
            def advance(step: JobProgress) -> None:
                fractions[size] = max(step.fraction, fractions[size])
                progress = JobProgress(
                    analysis=ANALYSIS_SCALING,
                    fraction=shown(sum(fractions.values()) / len(sizes)),
                    message=f"{size.point.qubit_count} qubits: {step.message}",
                )
                self._context.report(progress)

            await size.measure(advance)
            advance(JobProgress(fraction=1, message="Done"))

        async def work() -> None:
            while waiting:
                await measure(waiting.pop())

        parallel = min(self._parallel, len(sizes))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(parallel):
                    group.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        # One that lacked memory beside others may fit alone.
        for size in sizes:
            if parallel > 1 and size.point.error.code == "out_of_memory":
                await measure(size)


def share_done(seconds: float, series_count: int) -> float:
    """Returns the progress of a study that chooses its widths. It never stands still.

    Examples:
        >>> share_done(9, 1), share_done(60, 1), share_done(135, 1)
        (0.2, 0.8, 0.9)
    """
    return seconds / max(_USUAL_SECONDS * series_count, seconds + _SIZE_SECONDS)


def _ends_in_a_dead_end(tried: Sequence[StudiedSize]) -> bool:
    """Returns whether a wider size would fail too, or be too uncertain to use."""
    size = tried[-1]
    if size not in comparable_sizes(tried):
        return True
    if size.point.HasField("error"):
        return size.point.error.code not in _PASSING_CODES
    if size.measurement:
        return not size.measurement.is_known
    return size.point.number_kind == NUMBER_KIND_APPROXIMATE


def _failure_notes(failed: Sequence[pb.ScalingPoint]) -> list[str]:
    """Says why widths that the study chose were left out."""
    passing = [point for point in failed if point.error.code in _PASSING_CODES]
    notes = []
    if passing:
        widths = ", ".join(str(point.qubit_count) for point in passing)
        notes.append(
            f"These widths failed, and were left out: {widths}. {passing[0].error.message}"
        )
    if stopped := next((point for point in failed if point not in passing), None):
        notes.append(f"The study stopped at {stopped.qubit_count} qubits. {stopped.error.message}")
    return notes


def _require_several_widths(points: Sequence[pb.ScalingPoint]) -> None:
    """Raises one error in place of a table of failures, if at most one width could be built."""
    failed = [point.error for point in points if point.HasField("error")]
    worked = {point.qubit_count for point in points if not point.HasField("error")}
    if not failed or len(worked) > 1 or not {error.code for error in failed} <= _PASSING_CODES:
        return
    if not worked and all(error.code == failed[0].code != "qubit_mismatch" for error in failed):
        raise QassayError(failed[0].code, f"Every size failed. {failed[0].message}")
    cause = failed[0].message
    raise QassayError(
        "fixed_width", f"The ansatz has only one width, so it cannot be scaled. {cause}"
    )

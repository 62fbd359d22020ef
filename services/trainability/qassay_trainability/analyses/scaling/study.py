"""Runs a scaling study in the server: builds and measures several sizes at a time, then fits."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from itertools import groupby

from qassay.v1 import scaling_pb2 as pb
from qassay.v1.common_pb2 import NUMBER_KIND_APPROXIMATE, AnalysisError
from qassay.v1.trainability_pb2 import (
    ANALYSIS_GRADIENTS,
    ANALYSIS_SCALING,
    BACKEND_CUPY,
    JobProgress,
)
from qassay_engine.errors import QassayError
from qassay_server.problems.problem import Problem
from qassay_trainability.analyses.scaling.study_plan import (
    PlannedPoint,
    StudyPlan,
    plan_script_sizes,
    plan_sent_sizes,
)
from qassay_trainability.first_reading import FirstReading
from qassay_trainability.job_context import JobContext, ReportProgress
from qassay_trainability.size_search import SERVER_CODES
from qassay_wire.findings import fit_to_proto
from qassay_wire.observables import abbreviated
from qassay_wire.premises import with_premises

# These do not depend on the size, so they fail the whole study and not one point.
_FATAL_CODES = {"invalid_observable", *SERVER_CODES}
# Processes only take turns on a card, and each holds some of its memory.
_SIZES_AT_ONCE_ON_GPU = 4


async def run_study(context: JobContext, reading: FirstReading) -> pb.ScalingResult:
    """Returns the result, and leaves the widths that were planned in the job's settings."""
    request, settings = context.request, context.settings
    if reading.resizer:
        context.report(JobProgress(analysis=ANALYSIS_SCALING, message="Finding the sizes"))
        plan = await plan_script_sizes(reading.resizer, reading.problem, context)
    else:
        plan = plan_sent_sizes(request.sizes, settings.scaling)
        settings.scaling.qubit_counts[:] = sorted({size.qubit_count for size in request.sizes})
    parallel = context.thread_count
    if settings.backend == BACKEND_CUPY:
        parallel = min(parallel, _SIZES_AT_ONCE_ON_GPU)
    return await _ScalingStudy(plan, reading.problem, context).run(parallel)


class _ScalingStudy:
    def __init__(self, plan: StudyPlan, problem: Problem, context: JobContext) -> None:
        self._plan, self._problem = plan, problem
        self._context, self._settings = context, context.settings
        self._points = [
            pb.ScalingPoint(qubit_count=width, layer_count=depth) for width, depth, _ in plan.points
        ]
        self._parameter_range = self._override = ""

    async def run(self, parallel: int) -> pb.ScalingResult:
        """Returns the result, with the problem's premises in each fit's summary."""
        began, points, formula = time.monotonic(), self._points, self._settings.scaling.depth
        await self._measure_all(parallel)
        if all(point.error.code == "execution_error" for point in points):
            raise QassayError("execution_error", f"Every size failed. {points[0].error.message}")
        result = pb.ScalingResult(
            points=points,
            fits=await asyncio.to_thread(_fit_series, points, formula, self._settings.seed),
            observable=abbreviated(self._problem.observable),
            sample_count=self._settings.sample_count,
            seed=self._settings.seed,
            init=self._settings.init,
            method=self._settings.method,
            notes=["Slope intervals include the points' scatter about the fitted line."],
            parameter_range=self._parameter_range,
            elapsed_ms=1000 * (time.monotonic() - began),
        )
        result.MergeFrom(self._plan.header)
        result.notes.extend(self._cautions())
        # An observable may be the script's own cost at its own size, and not at the others.
        premises = list(dict.fromkeys(filter(None, [*self._problem.premises, self._override])))
        for fit in result.fits:
            fit.summary = with_premises(fit.summary, premises)
        return result

    async def _measure_all(self, parallel: int) -> None:
        points = self._points
        # The largest go first, so that small ones fill the cores while they finish.
        waiting = sorted(range(len(points)), key=lambda index: self._plan.points[index][:2])
        fractions = [0.0] * len(points)

        def advance(index: int, fraction: float, doing: str) -> None:
            fractions[index] = max(fraction, fractions[index])
            done = sum(fractions) / len(points)
            message = f"{points[index].qubit_count} qubits: {doing}"
            progress = JobProgress(analysis=ANALYSIS_SCALING, fraction=done, message=message)
            self._context.report(progress)

        async def measure(index: int) -> None:
            point = points[index]
            point.ClearField("error")
            advance(index, 0, "Building the circuit")
            try:
                await self._measure(index, lambda step: advance(index, step.fraction, step.message))
            except QassayError as error:
                if error.code in _FATAL_CODES:
                    message = f"At {point.qubit_count} qubits: {error.message}"
                    if error.code == "invalid_observable":
                        message += " Start `scaling.qubits` higher, or use a preset."
                    raise QassayError(error.code, message) from None
                point.error.CopyFrom(AnalysisError(code=error.code, message=error.message))
            advance(index, 1, "Done")

        async def work() -> None:
            while waiting:
                await measure(waiting.pop())

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(parallel, len(points))):
                    group.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        # One that lacked memory beside others may fit alone.
        for index, point in enumerate(points):
            if parallel > 1 and point.error.code == "out_of_memory":
                await measure(index)

    async def _measure(self, index: int, report: ReportProgress) -> None:
        point, problem = self._points[index], await self._read(self._plan.points[index])
        self._override = self._override or problem.override
        seed = _point_seed(self._settings.seed, point)
        found = (await self._context.analyze(problem, ANALYSIS_GRADIENTS, seed, report)).gradients
        self._parameter_range = found.parameter_range
        measured = pb.ScalingPoint(
            parameter_count=len(found.per_parameter),
            variance=found.variance_mean if found.HasField("variance_mean") else None,
            variance_ci95=found.variance_mean_ci95,
            method=found.method,
            number_kind=found.number_kind,
            backend=found.backend,
            interval_kind=found.interval_kind,
            fallback_reason=found.fallback_reason or None,
            engine=found.engine,
            engine_reason=found.engine_reason,
            observable_scale=found.observable_scale,
            rounding_floor=found.rounding_floor,
            seed=found.seed,
            warnings=found.warnings,
        )
        point.MergeFrom(measured)

    async def _read(self, point: PlannedPoint) -> Problem:
        """Returns a point's problem, which must be the job's own at another size."""
        ansatz = point.ansatz
        if isinstance(ansatz, QassayError):
            raise ansatz
        built = await self._context.build(ansatz)
        if built.circuit.qubit_count != point.qubit_count:
            raise QassayError(
                "qubit_mismatch",
                f"Asked for {point.qubit_count} qubits, the script built "
                f"{built.circuit.qubit_count}. {self._plan.width_advice}",
            )
        problem = await self._context.pose(ansatz, built)
        kind, usual_kind = _cost_kind(problem), _cost_kind(self._problem)
        if not self._context.observable.strip() and kind != usual_kind:
            raise QassayError(
                "cost_mismatch",
                f"The cost is {kind} at this size, and {usual_kind} in the rest of the job. "
                "Build it from the width, or name a preset with -o.",
            )
        return problem

    def _cautions(self) -> list[str]:
        notes = []
        widest = max(point.qubit_count for point in self._points)
        deepest = max(point.layer_count for point in self._points)
        is_fixed = not (self._settings.scaling.depth or self._plan.header.ignores_depth)
        if is_fixed and widest < 4 * deepest:
            notes.append(
                "At a fixed depth, a local cost's variance can fall exponentially until the "
                "circuit is wider than its light cone, and then level off. Before you trust a "
                "plateau, try widths of several times the depth."
            )
        if self._problem.observable.strip().lower() == "preset:local_z":
            notes.append(
                "preset:local_z shrinks every variance as 1/n² by its normalization alone."
            )
        return notes


def _cost_kind(problem: Problem) -> str:
    if not problem.built.observable:
        return "the default"
    return "a guess" if problem.cost_is_assumed else "the ansatz's own"


def _point_seed(seed: int, point: pb.ScalingPoint) -> int:
    """Returns 48 bits, which any JSON reader keeps whole."""
    text = f"{seed}:{point.qubit_count}:{point.layer_count}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])


def _fit_series(points: Sequence[pb.ScalingPoint], formula: str, seed: int) -> list[pb.ScalingFit]:
    """Fits each fixed depth on its own, or all the points of a formula together."""
    # Nothing else here needs NumPy.
    from qassay_engine.scaling import Conclusion, Fit, Point, conclude

    fits = []
    for _, members in groupby(points, lambda point: formula or point.layer_count):
        series = list(members)
        group = [point for point in series if not point.HasField("error")]
        if not group:
            continue
        measured = [
            Point(
                p.qubit_count,
                p.variance if p.HasField("variance") else None,
                p.variance_ci95.low,
                p.variance_ci95.high,
                p.observable_scale,
                p.rounding_floor,
            )
            for p in group
        ]
        if any(point.number_kind == NUMBER_KIND_APPROXIMATE for point in group):
            fit = Fit("inconclusive", "Some variances are approximate, so they are not fitted.")
            conclusion = Conclusion(fit, fit, f"Nothing can be concluded. {fit.reason}")
        else:
            conclusion = conclude(measured, seed)
        fits.append(fit_to_proto(conclusion, group[-1].layer_count))
        if formula:
            fits[-1].depth = formula
        failed = [point.error.message for point in series if point.HasField("error")]
        if len(group) == 1 and failed:  # More widths, which the fit asks for, would fail too.
            fits[-1].summary = f"No fit, since only one width worked. {failed[0]}"
    return fits

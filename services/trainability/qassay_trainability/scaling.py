"""The scaling analysis: reruns the script at each size, several sizes at a time."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby

from qassay.server.ansatz import Runner, observable_text
from qassay.server.findings import fit_to_proto
from qassay.v1 import scaling_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.common_pb2 import AnalysisError
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source
from qassay.v1.trainability_pb2 import (
    ANALYSIS_GRADIENTS,
    ANALYSIS_SCALING,
    AnalysisResults,
    AnalyzeRequest,
    JobProgress,
    ScalingSettings,
    Settings,
)
from qassay_engine.errors import QassayError
from qassay_engine.formulas import depth_at

# These are no property of one size, so they fail the study and not a point.
_FATAL_CODES = {"invalid_observable", "server_unavailable", "unauthenticated"}


class ScalingStudy:
    """One job's study.

    Raises:
        QassayError: `analysis_unavailable` if the ansatz is not a script.
    """

    def __init__(
        self,
        ansatz: Source | Circuit,
        observable: str,
        settings: Settings,
        runner: Runner,
        analyze: Callable[
            [AnalyzeRequest, Callable[[JobProgress], None]], Awaitable[AnalysisResults]
        ],
    ) -> None:
        if not isinstance(ansatz, Source):
            raise QassayError(
                "analysis_unavailable",
                "Scaling reruns a script at several widths, and a circuit has only one. Send a "
                f"script that reads params['{settings.scaling.qubit_param}'].",
            )
        self._source, self._observable, self._settings = ansatz, observable, settings
        self._runner, self._analyze = runner, analyze
        self._parameter_range = ""

    async def run(
        self, built: BuildCircuitResponse, parallel: int, report: Callable[[JobProgress], None]
    ) -> pb.ScalingResult:
        """Returns the result. `built` is the script's run at its own size."""
        began = time.monotonic()
        sizes = self._settings.scaling
        points = [
            pb.ScalingPoint(qubit_count=width, layer_count=depth)
            for width, depth in study_sizes(sizes)
        ]
        await self._measure_all(points, parallel, report)
        if all(point.error.code == "execution_error" for point in points):
            raise QassayError("execution_error", f"Every size failed. {points[0].error.message}")
        return pb.ScalingResult(
            points=points,
            fits=await asyncio.to_thread(_fit_series, points, sizes.depth, self._settings.seed),
            observable=observable_text(self._observable, built),
            sample_count=self._settings.sample_count,
            seed=self._settings.seed,
            init=self._settings.init,
            method=self._settings.method,
            notes=self._notes(built),
            parameter_range=self._parameter_range,
            elapsed_ms=1000 * (time.monotonic() - began),
        )

    async def _measure_all(
        self, points: list[pb.ScalingPoint], parallel: int, report: Callable[[JobProgress], None]
    ) -> None:
        # The largest go first, so that small ones fill the cores while they finish.
        waiting = sorted(points, key=lambda point: (point.qubit_count, point.layer_count))
        fractions: dict[int, float] = {}

        def advance(point: pb.ScalingPoint, fraction: float, doing: str) -> None:
            fractions[id(point)] = max(fraction, fractions.get(id(point), 0))
            done = sum(fractions.values()) / len(points)
            message = f"{point.qubit_count} qubits: {doing}"
            report(JobProgress(analysis=ANALYSIS_SCALING, fraction=done, message=message))

        async def measure(point: pb.ScalingPoint) -> None:
            point.ClearField("error")
            advance(point, 0, "Running the script")
            try:
                await self._measure(point, lambda step: advance(point, step.fraction, step.message))
            except QassayError as error:
                if error.code in _FATAL_CODES:
                    message = f"At {point.qubit_count} qubits: {error.message}"
                    if error.code == "invalid_observable":
                        message += " Start `scaling.qubits` higher, or use a preset."
                    raise QassayError(error.code, message) from None
                point.error.CopyFrom(AnalysisError(code=error.code, message=error.message))
            advance(point, 1, "Done")

        async def work() -> None:
            while waiting:
                await measure(waiting.pop())

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(parallel, len(points))):
                    group.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        for point in points:  # One that lacked memory beside others may fit alone.
            if parallel > 1 and point.error.code == "out_of_memory":
                await measure(point)

    async def _measure(self, point: pb.ScalingPoint, report: Callable[[JobProgress], None]) -> None:
        sizes = self._settings.scaling
        source = resized(self._source, sizes, point.qubit_count, point.layer_count)
        built = await self._runner.build(source, self._settings.seed)
        if built.circuit.qubit_count != point.qubit_count:
            raise QassayError(
                "qubit_mismatch",
                f"Asked for {point.qubit_count} qubits, the script built "
                f"{built.circuit.qubit_count}. Make it take its width from "
                f"params['{sizes.qubit_param}'].",
            )
        request = AnalyzeRequest(
            circuit=built.circuit,
            observable=observable_text(self._observable, built),
            analyses=[ANALYSIS_GRADIENTS],
            settings=self._settings,
        )
        request.settings.seed = _point_seed(self._settings.seed, point)
        found = (await self._analyze(request, report)).gradients
        self._parameter_range = found.parameter_range
        measured = pb.ScalingPoint(
            parameter_count=len(found.per_parameter),
            variance=found.variance_mean if found.HasField("variance_mean") else None,
            variance_ci95=found.variance_mean_ci95,
            method=found.method,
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

    def _notes(self, built: BuildCircuitResponse) -> list[str]:
        sizes = self._settings.scaling
        notes = ["Slope intervals include the points' scatter about the fitted line."]
        if sizes.layer_param not in built.sweepable_params:
            notes.append(
                f"The script does not seem to read params['{sizes.layer_param}'], so its depth "
                "is its own, whatever n_layers says."
            )
        elif not sizes.depth and sizes.qubit_counts[-1] < 4 * sizes.layer_counts[-1]:
            notes.append(
                "At a fixed depth, a local cost's variance can fall exponentially until the "
                "circuit is wider than its light cone, and then level off. Before you trust a "
                "plateau, try widths of several times the depth."
            )
        if observable_text(self._observable, built).strip().lower() == "preset:local_z":
            notes.append(
                "preset:local_z shrinks every variance as 1/n² by its normalization alone."
            )
        return notes


def study_sizes(sizes: ScalingSettings) -> list[tuple[int, int]]:
    """Returns each point's width and depth, series by series."""
    if sizes.depth:
        return [(width, depth_at(sizes.depth, width)) for width in sizes.qubit_counts]
    return [(width, depth) for depth in sizes.layer_counts for width in sizes.qubit_counts]


def resized(source: Source, sizes: ScalingSettings, width: int, depth: int) -> Source:
    """Returns a copy of the source that asks for this size."""
    copy = Source()
    copy.CopyFrom(source)
    copy.params[sizes.qubit_param].integer = width
    copy.params[sizes.layer_param].integer = depth
    return copy


def _point_seed(seed: int, point: pb.ScalingPoint) -> int:
    """Returns 48 bits, which any JSON reader keeps whole."""
    text = f"{seed}:{point.qubit_count}:{point.layer_count}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])


def _fit_series(points: Sequence[pb.ScalingPoint], formula: str, seed: int) -> list[pb.ScalingFit]:
    """Fits each fixed depth on its own, or all the points of a formula together."""
    from qassay_engine.scaling import Point, conclude  # Nothing else here needs NumPy.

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
        fits.append(fit_to_proto(conclude(measured, seed), group[-1].layer_count))
        if formula:
            fits[-1].depth = formula
        failed = [point.error.message for point in series if point.HasField("error")]
        if len(group) == 1 and failed:  # More widths, which the fit asks for, would fail too.
            fits[-1].summary = f"No fit, since only one width worked. {failed[0]}"
    return fits

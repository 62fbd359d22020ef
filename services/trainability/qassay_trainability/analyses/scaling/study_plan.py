"""Lists a scaling study's points, each with the script or circuit that gives it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qassay.v1 import scaling_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import Source
from qassay_engine.errors import QassayError
from qassay_server.problems.problem import Problem
from qassay_trainability.job_context import JobContext
from qassay_trainability.resizing import DepthRule, Resizer, reachable_widths, resized
from qassay_trainability.size_search import WidthRule
from qassay_wire.sizes import (
    USUAL_WIDTHS,
    asks_for_depths,
    resolve_scaling,
    study_sizes,
    widths_for,
)
from qassay_wire.text import cut


class PlannedPoint(NamedTuple):
    """One size, with what to build for it or why it cannot be built."""

    qubit_count: int
    layer_count: int
    ansatz: Source | Circuit | QassayError


class StudyPlan(NamedTuple):
    """A study's points, series by series.

    Attributes:
        points: By depth and then by width, or with a formula only by width.
        header: The fields of the result that say how the sizes were set.
        width_advice: What to tell a script that builds another width than was asked for.
    """

    points: list[PlannedPoint]
    header: scaling_pb2.ScalingResult
    width_advice: str = ""


def plan_sent_sizes(sizes: Sequence[pb.SizedCircuit], settings: pb.ScalingSettings) -> StudyPlan:
    """Plans a study of the circuits that came with the request.

    Raises:
        QassayError: `analysis_unavailable` if none came.
    """
    if not sizes:
        raise QassayError(
            "analysis_unavailable",
            "Scaling rebuilds an ansatz at several widths, and a circuit has only one. Send a "
            "script, or from Python a function of the width.",
        )
    points: list[PlannedPoint] = []
    built: set[tuple[int, int]] = set()
    for size in sizes:
        width, depth = size.circuit.qubit_count, size.layer_count or settings.layer_counts[0]
        if size.HasField("error"):
            code = size.error.code[:40] or "execution_error"
            error = QassayError(code, cut(size.error.message, 1000))
            points.append(PlannedPoint(size.qubit_count, depth, error))
        elif (series := (width, 0 if settings.depth else depth)) in built:
            message = (
                f"Asked for {size.qubit_count} qubits, the function built {width}, as it had for "
                "another size. Make it take its width from its first argument."
            )
            points.append(
                PlannedPoint(size.qubit_count, depth, QassayError("qubit_mismatch", message))
            )
        else:
            built.add(series)
            points.append(PlannedPoint(width, depth, size.circuit))
    points.sort(key=lambda point: (0 if settings.depth else point.layer_count, point.qubit_count))
    header = scaling_pb2.ScalingResult()
    if not any(size.HasField("layer_count") for size in sizes):
        header.ignores_depth = True
        header.notes.append("The function takes no depth, so its depth is its own.")
    return StudyPlan(points, header)


async def plan_script_sizes(resizer: Resizer, problem: Problem, context: JobContext) -> StudyPlan:
    """Plans a study of a script. If its default widths must move, so do the job's settings.

    Raises:
        QassayError: `fixed_width`, `ambiguous_width` or `ambiguous_depth`.
    """
    width = await resizer.width_rule()
    depth = await resizer.depth_rule(width.name)
    given, settings = context.request.settings.scaling, context.settings.scaling

    def plan() -> list[PlannedPoint]:
        widths = reachable_widths(width, settings.qubit_counts)
        depths = [depth.kept] if depth.kept else settings.layer_counts
        return [
            PlannedPoint(*size, resized(resizer.source, width, depth, size))
            for size in study_sizes(widths, depths, settings.depth)
        ]

    wider = widths_for(problem.observable, USUAL_WIDTHS)
    if not given.qubit_counts and wider != list(USUAL_WIDTHS):
        narrow = [point for point in plan()[: len(wider)] if point.qubit_count < wider[0]]
        if not await _observable_shrinks(narrow, context):
            asked = pb.ScalingSettings()
            asked.CopyFrom(given)
            asked.qubit_counts.extend(wider)
            settings.CopyFrom(resolve_scaling(asked))
    advice = f"Make it take its width from params['{width.name}']."
    if width.name not in problem.built.sweepable_params and width.name in problem.built.settable:
        advice = f"Make every size follow from {width.name}."
    header = _header(width, depth, settings)
    header.notes.extend(_depth_notes(depth, given, width.name in problem.built.sweepable_params))
    return StudyPlan(plan(), header, advice)


async def _observable_shrinks(points: Sequence[PlannedPoint], context: JobContext) -> bool:
    """Returns whether the script's own observable fits the first narrow circuit that it builds."""
    if context.observable.strip():
        return False
    for point in points:
        assert isinstance(point.ansatz, Source)
        try:
            built = await context.build(point.ansatz)
            await context.describe(await context.pose(point.ansatz, built))
        except QassayError as error:
            if error.code == "invalid_observable":
                return False
        else:
            return True
    return False


def _header(
    width: WidthRule, depth: DepthRule, settings: pb.ScalingSettings
) -> scaling_pb2.ScalingResult:
    header = scaling_pb2.ScalingResult(ignores_depth=not depth.is_read)
    if width.name != settings.qubit_param:
        header.found_qubit_param = width.name
    if width != WidthRule(width.name):
        header.notes.append(
            f"The width was set through {width.name}. It is {width.describe()}, so each width "
            "asked for was moved up to one that the script can build."
        )
    elif header.found_qubit_param:
        header.notes.append(f"The width was set through {width.name}.")
    if depth.name != settings.layer_param:
        header.found_layer_param = depth.name
        header.notes.append(f"The depth was set through {depth.name}.")
    return header


def _depth_notes(depth: DepthRule, given: pb.ScalingSettings, reads_params: bool) -> Iterator[str]:
    """Says so if the study does not set the depth, in the terms that the script is written in."""
    if depth.kept:
        yield f"The depth is the script's own {depth.name}. For others, set scaling.layers."
    elif depth.is_read:
        return
    elif reads_params:
        yield (
            f"The script does not seem to read params['{depth.name}'], so its depth is its own, "
            "whatever n_layers says."
        )
    elif asks_for_depths(given):
        yield "The depth is the script's own, because no option or constant was found to set it."
    else:
        yield "The depth is the script's own. For others, set scaling.layers."

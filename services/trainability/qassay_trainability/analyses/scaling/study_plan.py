"""Lists a scaling study's points, each with the script or circuit that gives it."""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from qassay.v1 import scaling_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import Source
from qassay_engine.errors import QassayError
from qassay_engine.formulas import depth_at
from qassay_server.problems.problem import Problem
from qassay_trainability.job_context import JobContext
from qassay_trainability.resizing import DepthRule, Resizer, reachable_widths
from qassay_trainability.size_search import WidthRule, with_params
from qassay_wire.sizes import asks_for_depths, ladder_for
from qassay_wire.text import cut


class PlannedPoint(NamedTuple):
    """One size, with what to build for it or why it cannot be built."""

    qubit_count: int
    layer_count: int
    ansatz: Source | Circuit | QassayError


class PlannedSeries(NamedTuple):
    """The sizes that are judged together, by width, and any clause that their verdict needs."""

    points: list[PlannedPoint]
    premise: str = ""


class StudyPlan(NamedTuple):
    """A study's sizes. If the caller named no widths, each series stops once it can tell.

    Attributes:
        series: One for each depth, or one for a formula.
        header: The fields of the result that say how the sizes were set.
        width_advice: What to tell a script that builds another width than was asked for.
    """

    series: list[PlannedSeries]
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
    by_depth = groupby(points, lambda point: settings.depth or point.layer_count)
    return StudyPlan([PlannedSeries(list(members)) for _, members in by_depth], header)


async def plan_script_sizes(resizer: Resizer, problem: Problem, context: JobContext) -> StudyPlan:
    """Plans a study of a script.

    Raises:
        QassayError: `fixed_width`, `ambiguous_width` or `ambiguous_depth`.
    """
    width = await resizer.width_rule()
    depth = await resizer.depth_rule(width.name)
    given, settings = context.request.settings.scaling, context.settings.scaling
    sets_depth = asks_for_depths(given)

    def plan(wanted: Sequence[int], layer_count: int) -> list[PlannedPoint]:
        points = []
        for qubit_count in reachable_widths(width, wanted):
            # The study's own widths end where the formula gives no depth.
            with contextlib.suppress(*([] if given.qubit_counts else [QassayError])):
                layers = depth_at(settings.depth, qubit_count) if settings.depth else layer_count
                values = {width.name: width.value_for(qubit_count)}
                values |= {depth.name: layers} if sets_depth else {}
                points.append(
                    PlannedPoint(qubit_count, layers, with_params(resizer.source, values))
                )
        return points

    depths = list(settings.layer_counts[: 1 if settings.depth else None])
    if depth.given and not sets_depth:
        depths = [depth.given]
    widths = list(settings.qubit_counts)
    if not given.qubit_counts:
        widths, wider = ladder_for(""), ladder_for(problem.observable)
        narrow = [point for point in plan(widths[:3], depths[0]) if point.qubit_count < wider[0]]
        if not await _observable_shrinks(narrow, context):
            widths = wider
        # A script of an odd width may take no other kind.
        is_odd = problem.built.circuit.qubit_count % 2 and width == WidthRule(width.name)
        if is_odd and not await _any_builds(plan(widths[:2], depths[0]), context):
            widths = [even + 1 for even in widths]
    advice = f"Make it take its width from params['{width.name}']."
    if width.name not in problem.built.sweepable_params and width.name in problem.built.settable:
        advice = f"Make every size follow from {width.name}."
    header = _header(width, depth, settings)
    header.ignores_depth = not (depth.is_read and (sets_depth or depth.given))
    header.notes.extend(_depth_notes(depth, given, width.name in problem.built.sweepable_params))
    series = [
        PlannedSeries(plan(widths, layers), _depth_premise(depth, settings.depth or layers, given))
        for layers in depths
    ]
    return StudyPlan(series, header, advice)


async def _any_builds(points: Sequence[PlannedPoint], context: JobContext) -> bool:
    for qubit_count, _, ansatz in points:
        assert isinstance(ansatz, Source)
        with contextlib.suppress(QassayError):
            if (await context.build(ansatz)).circuit.qubit_count == qubit_count:
                return True
    return False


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
    header = scaling_pb2.ScalingResult()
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


def _depth_premise(depth: DepthRule, used: int | str, given: pb.ScalingSettings) -> str:
    """Returns a clause for the verdict if the caller's depth is not the script's."""
    if not depth.is_read:
        return "at the script's own depth, which could not be set" if asks_for_depths(given) else ""
    if used == depth.own or (depth.own is None and not asks_for_depths(given)):
        return ""
    if depth.own is None:
        return f"with the depth set to {used} and not by the script"
    return f"with the depth set to {used} in place of the script's own {depth.own}"


def _depth_notes(depth: DepthRule, given: pb.ScalingSettings, reads_params: bool) -> Iterator[str]:
    """Says so if the study does not set the depth, in the terms that the script is written in."""
    if not asks_for_depths(given):
        if depth.given == depth.own or not depth.is_read:
            yield "The depth is the script's own. For others, set scaling.layers."
    elif depth.is_read:
        return
    elif reads_params:
        yield (
            f"The script does not seem to use params['{depth.name}'], so its depth is its own, "
            "whatever n_layers says."
        )
    else:
        yield "The depth is the script's own, because no option or constant was found to set it."

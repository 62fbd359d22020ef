"""Rebuilds a script at other widths, in the server, to see how its kernel concentrates."""

import copy

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.gradients_pb2 import INIT_CUSTOM
from qassay.v1.kernel_pb2 import KernelResult, KernelSettings
from qassay_engine.errors import QassayError
from qassay_server.problems.problem import Problem
from qassay_server.problems.script_claims import starting_point_of
from qassay_trainability.analyses.kernel.wording import describe_widths
from qassay_trainability.first_reading import FirstReading
from qassay_trainability.job_context import JobContext, ReportProgress
from qassay_trainability.resizing import Resizer, reachable_widths
from qassay_trainability.size_search import SERVER_CODES, with_params

_USUAL_WIDTHS = (2, 4, 6, 8, 10, 12)


async def study_widths(context: JobContext, reading: FirstReading) -> KernelResult:
    """Returns the worker's result, with the script's widths in place of those cut from its own.

    A data set fits only one width, so its map is only ever cut.
    """
    own, problem = context.settings.kernel, reading.problem
    resizer = None if problem.data or own.is_quick else reading.resizer
    report = context.reporter(0, 0.5 if resizer else 1)
    result = await _measure(context, problem, report, reading.provenance)
    if resizer:
        await _rebuild(context, resizer, result)
    if own.qubit_counts and not result.width_param:
        result.warnings.append(
            "The setting kernel.qubits has no effect. It needs drawn rows, and a script that takes "
            "its width from one constant or option."
        )
    return result


async def _rebuild(context: JobContext, resizer: Resizer, result: KernelResult) -> None:
    try:
        rule = await resizer.width_rule()
    except QassayError as error:
        if error.code in SERVER_CODES:
            raise
        return
    points, failures = {}, {}
    widths = reachable_widths(rule, context.settings.kernel.qubit_counts or _USUAL_WIDTHS)
    for place, width in enumerate(widths):
        done, words = (1 + place / len(widths)) / 2, f"Finding the kernel on {width} qubits"
        context.report(pb.JobProgress(analysis=pb.ANALYSIS_KERNEL, fraction=done, message=words))
        source = with_params(resizer.source, {rule.name: rule.value_for(width)})
        try:
            problem = await context.pose(source, await context.build(source))
            described = await context.describe(problem)
            found = await _measure(context, problem, lambda _: None, described, is_quick=True)
        except QassayError as error:
            if error.code in SERVER_CODES:
                raise
            failures[width] = error.message
        else:
            points[found.qubit_count] = found.widths[-1]
    if failures:
        result.warnings.append(
            f"These widths failed, and were left out: {', '.join(map(str, failures))}. "
            f"{next(iter(failures.values()))}"
        )
    if points.keys() - {result.qubit_count}:
        points[result.qubit_count] = copy.copy(result.widths[-1])
        del result.widths[:]
        result.widths.extend(point for _, point in sorted(points.items()))
        result.width_param = rule.name
        describe_widths(result)


async def _measure(
    context: JobContext,
    problem: Problem,
    report: ReportProgress,
    described: pb.Provenance,
    *,
    is_quick: bool = False,
) -> KernelResult:
    """Runs a worker. Unless the request says how weights start, they are at the script's start."""
    changes = pb.Settings(kernel=KernelSettings(is_quick=is_quick))
    given, inputs = context.request.settings, {one.name for one in described.inputs}
    start = {k: value for k, value in starting_point_of(problem.built).items() if k not in inputs}
    is_whole = 0 < len(start) == described.costs.weight_count
    if is_whole and not (given.init or given.HasField("initialization")):
        changes.init = INIT_CUSTOM
        changes.initialization.around.extend(
            pb.NamedValues(name=name, values=[value]) for name, value in start.items()
        )
    return (await context.analyze(problem, pb.ANALYSIS_KERNEL, report, changes)).kernel

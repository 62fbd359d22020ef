"""Rebuilds a script at other depths, in the server, to find where the rank stops growing."""

import math
from dataclasses import replace

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.fisher_pb2 import FisherResult, FisherSettings, RankAtDepth
from qassay.v1.gradients_pb2 import INIT_UNIFORM
from qassay.v1.runner_pb2 import Source
from qassay_engine.errors import QassayError
from qassay_server.problems.learning import classical_inputs
from qassay_server.problems.problem import Problem
from qassay_trainability.analyses.fisher.wording import describe_depths, is_full
from qassay_trainability.first_reading import FirstReading
from qassay_trainability.job_context import JobContext
from qassay_trainability.size_search import SERVER_CODES, with_params

# The most products that one depth's matrix may take, which is a few seconds' work.
_MAX_WORK = 1 << 33
_MAX_WEIGHTS = 1280
# Most layers add alike until the rank stops, so that two depths settle where it does.
_GUESSES = 2
# A rank at uniform weights is the generic one, which a point near the script's start need not have.
_OTHER_DEPTHS = pb.Settings(fisher=FisherSettings(point_count=1), init=INIT_UNIFORM)


async def study_depths(context: JobContext, reading: FirstReading) -> FisherResult:
    """Returns the worker's result, with the script's depths in place of the circuit's layers."""
    limit = context.settings.fisher.max_layer_count
    resizer = reading.resizer if limit > 1 else None
    report = context.reporter(0, 0.5 if resizer else 1)
    problem = _without_loss(reading.problem)
    result = (await context.analyze(problem, pb.ANALYSIS_FISHER, report)).fisher
    if not (resizer and result.rank):
        return result
    try:
        rule = await resizer.depth_rule(context.settings.scaling.qubit_param, is_needed=True)
        if rule.is_read:
            search = _DepthSearch(
                context, resizer.source, rule.name, reading.provenance.qubit_count
            )
            await search.run(result, limit)
    except QassayError as error:
        if error.code in SERVER_CODES:
            raise
        result.warnings.append(f"The script could not be studied at other depths. {error.message}")
    return result


def _without_loss(problem: Problem) -> Problem:
    """Fixes the weights that only a loss uses, such as a bias, which would seem redundant."""
    return replace(problem, inputs=[*classical_inputs(problem.built), *problem.inputs], loss=None)


class _DepthSearch:
    """Doubles the depth until the rank stays the same, and then bisects."""

    def __init__(self, context: JobContext, source: Source, name: str, width: int) -> None:
        self._context, self._source, self._name, self._width = context, source, name, width
        self._found: dict[int, RankAtDepth] = {}

    async def run(self, result: FisherResult, limit: int) -> None:
        last = await self._measure(1)
        while not is_full(result, last.rank) and (depth := self._next_depth(last, result, limit)):
            before, last = last, await self._measure(depth)
            # One idle step may be chance, as where odd and even layers differ.
            if result.rank <= last.rank <= before.rank and depth > 2:
                break
        high = min(depth for depth, one in self._found.items() if one.rank >= last.rank)
        low = max((depth for depth in self._found if depth < high), default=0)
        guesses = _GUESSES if high < last.layer_count or is_full(result, last.rank) else 0
        while high - low > 1:
            middle = (low + high) // 2
            if guesses and (guess := self._extrapolated(low, last.rank)):
                middle, guesses = min(guess, high - 1), guesses - 1
            is_enough = (await self._measure(middle)).rank >= last.rank
            low, high = (low, middle) if is_enough else (middle, high)
            if not (is_enough or high < last.layer_count or is_full(result, last.rank)):
                break  # It was still growing near the end.
        if len({one.weight_count for one in self._found.values()}) > 1:
            del result.depths[:]
            result.depths.extend(one for _, one in sorted(self._found.items()))
            result.depth_param = self._name
            describe_depths(result)

    def _extrapolated(self, low: int, rank: int) -> int | None:
        """Returns the depth with this rank, if it goes on growing as it did up to `low`."""
        earlier = max((depth for depth in self._found if depth < low), default=0)
        if not earlier or (gain := self._found[low].rank - self._found[earlier].rank) <= 0:
            return None
        return low + math.ceil((rank - self._found[low].rank) * (low - earlier) / gain)

    def _next_depth(self, last: RankAtDepth, result: FisherResult, limit: int) -> int | None:
        depth, weight_count = min(2 * last.layer_count, limit), 2 * last.weight_count
        work = max(result.row_count, 1) * weight_count**2 * (2**self._width + weight_count)
        is_affordable = weight_count <= _MAX_WEIGHTS and work <= _MAX_WORK
        return depth if depth > last.layer_count and is_affordable else None

    async def _measure(self, depth: int) -> RankAtDepth:
        context, source = self._context, with_params(self._source, {self._name: depth})
        done, words = 1 - 2 / (4 + len(self._found)), f"Finding the rank at depth {depth}"
        context.report(pb.JobProgress(analysis=pb.ANALYSIS_FISHER, fraction=done, message=words))
        problem = _without_loss(await context.pose(source, await context.build(source)))
        results = await context.analyze(problem, pb.ANALYSIS_FISHER, lambda _: None, _OTHER_DEPTHS)
        self._found[depth] = RankAtDepth(
            layer_count=depth, weight_count=results.fisher.weight_count, rank=results.fisher.rank
        )
        return self._found[depth]

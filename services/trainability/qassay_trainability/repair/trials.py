"""Measures the request's ansatz, or a change to it, by the path that `analyze` would take."""

import statistics
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.gradients_pb2 import INIT_CUSTOM, GradientsResult
from qassay.v1.repair_pb2 import RepairChange, RepairEvidence
from qassay.v1.runner_pb2 import Source
from qassay.v1.training_pb2 import TrainingResult
from qassay_trainability.analysis_workers import AnalysisWorkers
from qassay_trainability.first_reading import FirstReading
from qassay_trainability.size_search import with_params

UNCHANGED = RepairChange()


class Version(NamedTuple):
    """An ansatz as it was read, and the task that a worker needs for it."""

    reading: FirstReading
    task: pb.AnalyzeRequest


class Schedule(NamedTuple):
    """The length of a training."""

    step_count: int
    restart_count: int


class Trials:
    """Runs analyses of changes to one request. Each changed script or cost is read only once.

    Args:
        read: Reads a request, as a job of its own would.
        original: The request itself, read.
    """

    def __init__(
        self,
        request: pb.AnalyzeRequest,
        read: Callable[[pb.AnalyzeRequest], Awaitable[Version]],
        original: Version,
        workers: AnalysisWorkers,
    ) -> None:
        self._request, self._read, self._workers = request, read, workers
        self.original = original
        self._versions = {_key(UNCHANGED): original}

    async def version(self, change: RepairChange) -> Version:
        if (key := _key(change)) not in self._versions:
            self._versions[key] = await self._read(self._changed_request(change))
        return self._versions[key]

    async def gradients(
        self, change: RepairChange, seed: int, draws: int, seconds: float
    ) -> GradientsResult:
        """Returns the analysis of at most so many draws, in about so much time on one core."""
        task = await self._task(change, seed)
        settings = task.settings
        settings.sample_count = settings.max_sample_count = draws
        settings.budget_seconds = seconds
        if settings.HasField("noise"):
            settings.noise.effects = False
        return (await self._analyze(task, pb.ANALYSIS_GRADIENTS)).gradients

    async def training(
        self, change: RepairChange, seed: int, schedule: Schedule, frozen: Iterable[str] = ()
    ) -> TrainingResult:
        """Trains on the change's own cost, with any `frozen` weights held at 0."""
        task = await self._task(change, seed)
        own = task.settings.training
        own.step_count, own.restart_count = schedule
        own.keeps_end_points = change.HasField("observable")
        task.settings.inputs.extend(pb.InputSetting(name=name, values=[0]) for name in frozen)
        return (await self._analyze(task, pb.ANALYSIS_TRAINING)).training

    async def original_costs(self, change: RepairChange, run: TrainingResult) -> list[float]:
        """Returns the request's own cost where each restart of a change's training ended."""
        if not change.HasField("observable"):
            return list(run.energies)
        points = [list(row.values) for row in run.end_points]
        return list(await self.step("costs", UNCHANGED, run.seed, points))

    async def redundant_weights(self, seed: int) -> list[str]:
        found = await self._analyze(await self._task(UNCHANGED, seed), pb.ANALYSIS_FISHER)
        return [weight.parameter for weight in found.fisher.redundant]

    async def step(self, name: str, change: RepairChange, seed: int, *arguments: Any) -> Any:
        """Returns what one of the `worker_steps` does."""
        return await self._workers.repair_step(await self._task(change, seed), name, *arguments)

    async def evidence(self, change: RepairChange, found: GradientsResult) -> RepairEvidence:
        """Returns the part of a change's evidence that needs no training."""
        costs, shots = (await self.version(change)).reading.provenance.costs, found.shots
        return RepairEvidence(
            finding=found.finding,
            shots=shots.per_derivative if shots.HasField("per_derivative") else None,
            shots_ci95=shots.per_derivative_ci95 if found.HasField("shots") else None,
            start_cost=found.cost_mean,
            seed=found.seed,
            weight_count=costs.weight_count,
            gate_count=costs.gate_count,
        )

    def _changed_request(self, change: RepairChange) -> pb.AnalyzeRequest:
        request = pb.AnalyzeRequest()
        request.CopyFrom(self._request)
        if change.params:
            request.source.CopyFrom(with_params(request.source, dict(change.params)))
        if change.HasField("openqasm"):
            request.source.CopyFrom(Source(code=change.openqasm, filename="repair.qasm"))
            request.observable = self.original.task.observable
            for field in ("inputs", "size", "initialization", "init"):
                request.settings.ClearField(field)
        if change.HasField("observable"):
            request.observable, request.observable_qubit_count = change.observable, 0
        return request

    async def _task(self, change: RepairChange, seed: int) -> pb.AnalyzeRequest:
        task = pb.AnalyzeRequest()
        version = await self.version(change)
        task.CopyFrom(version.task)
        settings, own = task.settings, self.original.task.settings
        settings.seed = seed
        if change.HasField("openqasm"):
            settings.init = own.init
            if own.HasField("initialization"):
                settings.initialization.CopyFrom(own.initialization)
        if change.start or change.HasField("deviation"):
            settings.init, start = INIT_CUSTOM, settings.initialization
            if change.HasField("deviation"):
                start.ClearField("range")
                start.deviation = change.deviation
            if change.start:
                names = change.start_order
                del start.around[:]
                start.around.extend(pb.NamedValues(name=k, values=[change.start[k]]) for k in names)
        return task

    async def _analyze(
        self, task: pb.AnalyzeRequest, analysis: pb.Analysis.ValueType
    ) -> pb.AnalysisResults:
        task.analyses[:] = [analysis]
        return await self._workers.analyze(task, lambda _: None, lambda _: None)


def add_training(
    evidence: RepairEvidence, run: TrainingResult, original_costs: list[float]
) -> None:
    """Adds where a run ended, and its curve if that is of the original cost."""
    evidence.energies[:], evidence.step_count = original_costs, run.step_count
    is_original = original_costs == list(run.energies)
    if is_original:
        columns = zip(*(row.values for row in run.curves), strict=True)
        evidence.curve[:], evidence.curve_steps[:] = (
            map(statistics.median, columns),
            run.curve_steps,
        )
    if run.HasField("median_energy_ci95"):
        # The interval's ends are order statistics, so the same ranks serve for the other cost.
        rank = sorted(run.energies).index(run.median_energy_ci95.low)
        ordered = sorted(original_costs)
        evidence.median_energy_ci95.CopyFrom(run.median_energy_ci95)
        if not is_original:
            interval = evidence.median_energy_ci95
            interval.low, interval.high = ordered[rank], ordered[-1 - rank]


def _key(change: RepairChange) -> tuple[object, ...]:
    return change.observable, change.openqasm, *sorted(change.params.items())

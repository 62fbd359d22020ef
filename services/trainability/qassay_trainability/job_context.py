"""What the steps of one job share: its request, and the means to run its script and workers."""

from collections.abc import Callable, Mapping, Sequence

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.data_pb2 import DataSet
from qassay.v1.loss_pb2 import Loss
from qassay.v1.noise_pb2 import Device
from qassay.v1.problem_pb2 import PROBLEM_PART_WEIGHTS
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source
from qassay_engine.errors import QassayError
from qassay_server.problems.cells import errors_by_cell
from qassay_server.problems.learning import LearningRequest
from qassay_server.problems.problem import Problem, pose_problem
from qassay_server.problems.runner_client import RunnerClient
from qassay_server.problems.script_claims import starting_point_of
from qassay_trainability.analysis_record import ServedAnalysis
from qassay_trainability.analysis_workers import AnalysisWorkers
from qassay_wire.noise_settings import parse_model
from qassay_wire.observables import is_abbreviated
from qassay_wire.protocol import to_json

ReportProgress = Callable[[pb.JobProgress], None]


class JobContext:
    """Builds a job's ansatz at any size, always with the job's observable, inputs and seed.

    Attributes:
        settings: The request's, with defaults filled in.
        thread_count: How many scripts or workers may run at once.
        observable: The request's, or empty once that is found to stand for the script's own.
        opened_files: The paths of the files that any run of the script has read.
        progress: The latest, until it is sent. Keeping no more lets a slow reader hold nothing up.
        gpu_reports: What workers have said of the GPU.
    """

    def __init__(
        self,
        request: pb.AnalyzeRequest,
        settings: pb.Settings,
        runner: RunnerClient,
        workers: AnalysisWorkers,
        thread_count: int,
        analyses: Mapping[pb.Analysis.ValueType, ServedAnalysis],
    ) -> None:
        self._analyses = analyses
        self._needs_weights = any(analysis.needs_weights for analysis in analyses.values())
        self.request, self.settings, self.thread_count = request, settings, thread_count
        self._runner, self._workers = runner, workers
        self.observable = request.observable
        self.opened_files: set[str] = set()
        self.progress: pb.JobProgress | None = None
        self.gpu_reports: list[pb.Provenance] = []
        self._device: Device | None = None

    async def load_device(self) -> None:
        """Loads any fake device that the noise names, once for all of the job's workers."""
        noise = self.settings.noise
        if noise.HasField("model") and parse_model(noise.model).device:
            self._device = await self._workers.fake_device(noise.model)

    def report(self, progress: pb.JobProgress) -> None:
        self.progress = progress

    def reporter(self, start: float, end: float) -> ReportProgress:
        """Returns a `report` for a step that takes the progress from `start` to `end`."""

        def report(progress: pb.JobProgress) -> None:
            progress.fraction = start + progress.fraction * (end - start)
            self.report(progress)

        return report

    async def build(self, ansatz: Source | Circuit) -> BuildCircuitResponse:
        inputs = [*(entry.name for entry in self.settings.inputs), *self.request.data.inputs]
        built = await self._runner.build(ansatz, self.observable, self.settings.seed, inputs)
        self.opened_files.update(built.opened_files)
        if built.HasField("failure"):
            raise QassayError(**to_json(built.failure))
        return built

    async def pose(self, ansatz: Source | Circuit, built: BuildCircuitResponse) -> Problem:
        """Returns a problem that can be analysed.

        Raises:
            QassayError: `unsupported_cost`, `unsupported_noise`, or as `pose_problem` does.
        """
        settings = self.settings
        problem = await pose_problem(
            ansatz,
            built,
            self.observable,
            settings.inputs,
            settings.noise,
            learning=LearningRequest(
                self._data_for(built),
                self.request.loss if self.request.HasField("loss") else None,
            ),
            needs_cost=any(analysis.needs_cost for analysis in self._analyses.values()),
        )
        if problem.refusal:
            raise problem.refusal
        if not self._needs_weights:  # A feature map's parameters get their roles in its worker.
            problem.evidence.pop(PROBLEM_PART_WEIGHTS, None)
        if is_abbreviated(self.observable):
            self.observable = ""  # It stands for the script's own cost, at other sizes too.
        return problem

    def _data_for(self, built: BuildCircuitResponse) -> DataSet | None:
        """Returns the request's rows, which fill a feature map if it has a parameter for each."""
        if not self.request.HasField("data"):
            return None
        data = self.request.data
        is_marked = data.inputs or built.inputs or self.settings.inputs
        fits = len(built.circuit.parameters) == len(data.rows[0].values)
        if is_marked or self._needs_weights or not fits:
            return data
        filled = DataSet(inputs=["*"])
        filled.MergeFrom(data)
        return filled

    async def describe(self, problem: Problem) -> pb.Provenance:
        with errors_by_cell(problem.script):
            return await self._workers.describe(self.task(problem, *self._analyses))

    async def analyze(
        self,
        problem: Problem,
        analysis: pb.Analysis.ValueType,
        report: ReportProgress,
        changes: pb.Settings | None = None,
    ) -> pb.AnalysisResults:
        """Runs one analysis of a problem in a worker, with the job's settings and any changes."""
        task = self.task(problem, analysis)
        task.settings.MergeFrom(changes or pb.Settings())
        with errors_by_cell(problem.script):
            return await self._workers.analyze(task, report, self.gpu_reports.append)

    def task(self, problem: Problem, *analyses: pb.Analysis.ValueType) -> pb.AnalyzeRequest:
        """Returns what a worker needs, with the script's inputs among the settings."""
        task = pb.AnalyzeRequest(
            circuit=problem.built.circuit,
            observable=problem.observable,
            analyses=analyses,
            settings=self.settings,
            data=problem.data,
            loss=self._loss_for(problem, analyses),
        )
        if self._device:
            task.settings.noise.device.CopyFrom(self._device)
        del task.settings.inputs[:]
        task.settings.inputs.extend(problem.inputs)
        if task.settings.initialization.around_script:
            task.settings.initialization.around.extend(_own_start(problem))
        return task

    def _loss_for(self, problem: Problem, analyses: Sequence[pb.Analysis.ValueType]) -> Loss | None:
        """Returns a task's loss. An assumed one is kept from analyses that need no cost."""
        needs_cost = any(k not in self._analyses or self._analyses[k].needs_cost for k in analyses)
        if needs_cost or (problem.loss and problem.loss.readouts):
            return problem.loss
        return self.request.loss if self.request.loss.name else None


def _own_start(problem: Problem) -> list[pb.NamedValues]:
    """Returns where the script starts its weights, as a point of the settings."""
    if not (start := starting_point_of(problem.built)):
        raise QassayError(
            "invalid_request",
            "The script's own starting point was asked for, and none was seen. One is read when "
            "a script gives its weights to an optimizer, a gradient or its circuit. Give the "
            "point itself with --around.",
        )
    fixed = {one.name for one in problem.inputs}
    return [pb.NamedValues(name=k, values=[value]) for k, value in start.items() if k not in fixed]

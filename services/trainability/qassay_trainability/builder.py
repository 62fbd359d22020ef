"""Builds a job's ansatz at any size, always with the job's observable, inputs and seed."""

from collections.abc import Mapping

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source
from qassay_engine.errors import QassayError
from qassay_server.problems.problem import Problem, pose_problem
from qassay_server.problems.runner_client import RunnerClient
from qassay_wire.observables import is_abbreviated
from qassay_wire.protocol import to_json


class AnsatzBuilder:
    """Has the runner build one job's script, and turns what it returns into problems.

    Attributes:
        observable: The request's observable.
        settings: The job's settings, with defaults filled in.
        opened_files: The paths of the files that any run of the script has read.
    """

    def __init__(self, runner: RunnerClient, observable: str, settings: pb.Settings) -> None:
        self._runner, self.observable, self.settings = runner, observable, settings
        self.opened_files: set[str] = set()

    async def build(self, ansatz: Source | Circuit) -> BuildCircuitResponse:
        built = await self._runner.build(ansatz, self.observable, self.settings.seed)
        self.opened_files.update(built.opened_files)
        if built.HasField("failure"):
            raise QassayError(**to_json(built.failure))
        return built

    async def pose(self, ansatz: Source | Circuit, built: BuildCircuitResponse) -> Problem:
        """Returns a problem that can be analysed.

        Raises:
            QassayError: `unsupported_cost`, `unsupported_noise`, or as `pose_problem` does.
        """
        problem = await pose_problem(ansatz, built, self.observable, self.settings.inputs)
        if problem.refusal:
            raise problem.refusal
        if is_abbreviated(self.observable):
            self.observable = ""  # It stands for the script's own cost, at other sizes too.
        return problem

    async def read(self, ansatz: Source | Circuit) -> Problem:
        return await self.pose(ansatz, await self.build(ansatz))

    def task(self, problem: Problem, *analyses: pb.Analysis.ValueType) -> pb.AnalyzeRequest:
        """Returns what a worker needs, with the script's inputs among the settings."""
        task = pb.AnalyzeRequest(
            circuit=problem.built.circuit,
            observable=problem.observable,
            analyses=analyses,
            settings=self.settings,
        )
        del task.settings.inputs[:]
        task.settings.inputs.extend(problem.inputs)
        return task


def with_params(source: Source, values: Mapping[str, int]) -> Source:
    """Returns a copy of the source with these among its `params`."""
    copy = Source()
    copy.CopyFrom(source)
    for name, value in values.items():
        copy.params[name].integer = value
    return copy

"""What a job lends to an analysis while that runs."""

from collections.abc import Callable
from typing import NamedTuple

from qassay.v1 import trainability_pb2 as pb
from qassay_server.problems.cells import errors_by_cell
from qassay_server.problems.problem import Problem
from qassay_trainability.analysis_workers import AnalysisWorkers
from qassay_trainability.builder import AnsatzBuilder
from qassay_trainability.first_reading import FirstReading

ReportProgress = Callable[[pb.JobProgress], None]


class JobContext(NamedTuple):
    """A job's request and problem, with the means to rebuild its ansatz and to run workers."""

    request: pb.AnalyzeRequest
    reading: FirstReading
    builder: AnsatzBuilder
    workers: AnalysisWorkers
    thread_count: int
    report: ReportProgress
    report_gpu: Callable[[pb.Provenance], None]

    async def analyze(
        self,
        problem: Problem,
        analysis: pb.Analysis.ValueType,
        seed: int,
        report: ReportProgress,
    ) -> pb.AnalysisResults:
        """Runs one analysis of a problem in a worker, with the job's settings but this seed."""
        request = self.builder.task(problem, analysis)
        request.settings.seed = seed
        with errors_by_cell(problem.script):
            return await self.workers.analyze(request, report, self.report_gpu)

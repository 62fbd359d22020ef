"""Gets a candidate's circuits: from the runner for Python, and from a reader for OpenQASM."""

import time

from qassay.v1.common_pb2 import AnalysisError
from qassay.v1.runner_pb2 import BuildCandidateResponse
from qassay_discovery.jobs.checked_candidate import CheckedCandidate
from qassay_discovery.jobs.runner_client import CandidateRunner, milliseconds_since
from qassay_discovery.workers.readers import ReaderPool
from qassay_engine.errors import QassayError

_WORKER_FAILURES = {
    "wall_limit": "worker_timeout",
    "cpu_limit": "worker_killed",
    "out_of_memory": "worker_killed",
    "worker_crashed": "worker_killed",
}


def failure_code(error: QassayError) -> str:
    """Returns a record's `failure.code` for a worker's error."""
    return _WORKER_FAILURES.get(error.code, "manager_error")


class CircuitBuilder:
    def __init__(self, runner: CandidateRunner, readers: ReaderPool) -> None:
        self._runner, self._readers = runner, readers

    async def isolation(self, checked: CheckedCandidate) -> str:
        """Returns `known_isolation`, after asking a runner that has not said yet."""
        if not checked.is_data:
            await self._runner.learn_isolation()
        return self.known_isolation(checked)

    def known_isolation(self, checked: CheckedCandidate) -> str:
        """Returns what confines the candidate, or `data` if nothing of it runs."""
        return "data" if checked.is_data else self._runner.isolation

    async def build(self, checked: CheckedCandidate) -> tuple[bytes, BuildCandidateResponse, int]:
        """Returns a serialized response with only the artifacts, the rest, and the milliseconds."""
        if checked.is_data:
            response, milliseconds = await self._read(checked.build.program)
        else:
            response, milliseconds = await self._runner.build(checked.build)
        artifacts = BuildCandidateResponse(artifacts=response.artifacts).SerializeToString()
        response.ClearField("artifacts")
        return artifacts, response, milliseconds

    async def _read(self, program: str) -> tuple[BuildCandidateResponse, int]:
        began = time.monotonic()
        try:
            response = await self._readers.read_qasm(program)
        except QassayError as error:
            message = f"Reading the OpenQASM failed. {error.message}"
            response = BuildCandidateResponse(
                failure=AnalysisError(code=failure_code(error), message=message)
            )
        return response, milliseconds_since(began)

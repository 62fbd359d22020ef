"""Turns a request's script or circuit into a circuit, for the services that take either."""

import asyncio
import random
from typing import TYPE_CHECKING, cast

import grpc
from google.protobuf.message import Message

from qassay._mapping.status import error_from_rpc
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import BuildCircuitRequest, BuildCircuitResponse, Source
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_engine.errors import QassayError
from qassay_engine.observable import DEFAULT_OBSERVABLE

if TYPE_CHECKING:
    from qassay.v1.runner_pb2_grpc import RunnerServiceAsyncStub

_MAX_NAMED_CIRCUITS = 8
_RETRY_SECONDS = 0.2


class Runner:
    """The runner service, as its callers see it."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub: RunnerServiceAsyncStub = RunnerServiceStub(channel)

    async def build(
        self, ansatz: Source | Circuit, job_seed: int | None = None
    ) -> BuildCircuitResponse:
        """Runs a script, or passes a circuit through.

        With a job's seed it takes a job's slot, and waits for one for as long as the job lasts.
        """
        if isinstance(ansatz, Circuit):
            return _as_built(ansatz)
        request = BuildCircuitRequest(
            source=ansatz, seed=job_seed or 0, for_job=job_seed is not None
        )
        while True:
            try:
                return await self._stub.BuildCircuit(request)
            except grpc.RpcError as failure:
                error = error_from_rpc(failure)
            if not (request.for_job and error.code == "runner_busy"):
                raise error
            await asyncio.sleep(random.uniform(0.5, 1.5) * _RETRY_SECONDS)


def _as_built(circuit: Circuit) -> BuildCircuitResponse:
    built = BuildCircuitResponse(circuit=circuit)
    built.circuit.framework = built.circuit.framework_version = ""
    if circuit.framework in ("qiskit", "cirq", "pennylane"):
        built.framework = circuit.framework
        built.versions[circuit.framework] = circuit.framework_version[:40]
    return built


def ansatz_of(request: Message) -> Source | Circuit:
    """Returns the member of a request's oneof `ansatz`."""
    member = request.WhichOneof("ansatz")
    if member is None:
        raise QassayError("invalid_request", "The request needs a `source` or a `circuit`.")
    return cast(Source | Circuit, getattr(request, member))


def observable_text(given: str, built: BuildCircuitResponse) -> str:
    """Returns the request's observable unless it is blank, else the script's, else the default."""
    if given.strip():
        return given
    if built.HasField("observable_error"):
        raise QassayError("invalid_observable", built.observable_error, column=0)
    return built.observable or DEFAULT_OBSERVABLE


def choice_notes(built: BuildCircuitResponse) -> list[str]:
    """Says which circuit was taken, if the script left several."""
    others = [name for name in built.circuit_variables if name != built.circuit_variable]
    listed = ", ".join(others[:_MAX_NAMED_CIRCUITS]) + ", …" * (len(others) > _MAX_NAMED_CIRCUITS)
    return [f"chose the circuit {built.circuit_variable}, and not {listed}"] if others else []

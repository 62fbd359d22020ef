"""Sends scripts to a runner."""

from textwrap import dedent

import grpc
import pytest

from qassay.v1.runner_pb2 import BuildCircuitRequest, BuildCircuitResponse, Source
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_engine.errors import QassayError
from qassay_wire.status import error_from_rpc
from support.servers import PATIENCE_SECONDS, Server

BELL = "\nimport qiskit\nbell = qiskit.QuantumCircuit(2)\nbell.h(0)\nbell.cx(0, 1)\n"


def request_for(code: str = "", **source: object) -> BuildCircuitRequest:
    """Returns a request to run `code` and then build a Bell circuit."""
    return BuildCircuitRequest(source=Source(code=dedent(code) + BELL, **source))


def run_script(server: Server, code: str = "", **source: object) -> BuildCircuitResponse:
    """Runs `code` and then builds a Bell circuit. Raises the QassayError of a failure."""
    with server.channel() as channel:
        try:
            return RunnerServiceStub(channel).BuildCircuit(
                request_for(code, **source), timeout=PATIENCE_SECONDS
            )
        except grpc.RpcError as failure:
            raise error_from_rpc(failure) from None


def failure_of(server: Server, code: str = "", **source: object) -> QassayError:
    """Returns the error that `run_script` must raise."""
    with pytest.raises(QassayError) as caught:
        run_script(server, code, **source)
    return caught.value

"""A runner whose scripts are its own responses, for tests of the services that call it."""

import asyncio
import contextlib
import threading

from google.protobuf import text_format

from qassay.v1 import runner_pb2, runner_pb2_grpc
from qassay_frontends import read_object
from qassay_server.grpc.server import GrpcServer
from qassay_server.grpc.tokens import Tokens
from support.servers import PATIENCE_SECONDS

TOKEN = "c" * 64


def script_for(circuit, **fields) -> str:
    """Returns the script for which the runner gives this circuit, with these other fields."""
    response = runner_pb2.BuildCircuitResponse(circuit=read_object(circuit).circuit, **fields)
    return text_format.MessageToString(response)


class _CannedRunner(runner_pb2_grpc.RunnerServiceServicer):
    name = "qassay.v1.RunnerService"

    def register(self, server):
        runner_pb2_grpc.add_RunnerServiceServicer_to_server(self, server)

    async def start(self):
        pass

    async def stop(self):
        pass

    async def BuildCircuit(self, request, context):
        return text_format.Parse(request.source.code, runner_pb2.BuildCircuitResponse())


@contextlib.contextmanager
def canned_runner():
    """Yields the runner's address. It takes `TOKEN`."""
    addresses, ready, stop = [], threading.Event(), threading.Event()

    async def main():
        slots = {"script": 4, "job_script": 4}
        server = GrpcServer("127.0.0.1:0", Tokens({"service": TOKEN}), slots=slots)
        await server.start([_CannedRunner()])
        await server.warm_up()
        addresses.append(server.address)
        ready.set()
        await asyncio.to_thread(stop.wait)
        await server.stop()

    thread = threading.Thread(target=asyncio.run, args=[main()])
    thread.start()
    try:
        assert ready.wait(PATIENCE_SECONDS)
        yield addresses[0]
    finally:
        stop.set()
        thread.join()

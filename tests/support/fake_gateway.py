"""A real gateway in a thread, in front of a trainability service that acts on `code` as a cue."""

import asyncio
import concurrent.futures
import contextlib
import queue
import threading
from dataclasses import dataclass

import grpc

from qassay.v1 import gradients_pb2, trainability_pb2_grpc
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.replica_pb2_grpc import add_ReplicaServiceServicer_to_server
from qassay_engine.errors import QassayError
from qassay_gateway.gateway import open_gateway
from qassay_gateway.remote import check_remote
from qassay_gateway.settings import GatewaySettings
from qassay_server.grpc.replica_service import ReplicaService
from qassay_wire.status import status_from_error
from support.gateway_client import PATIENCE_SECONDS, open_client

TOKEN = "a" * 32
FLOOD_LENGTH = 600
RESULTS = pb.AnalysisResults(gradients=gradients_pb2.GradientsResult(variance_mean=0.5))


class FakeService(trainability_pb2_grpc.TrainabilityServiceServicer):
    def __init__(self):
        self.events = queue.Queue()

    def next_event(self):
        return self.events.get(timeout=PATIENCE_SECONDS)

    async def Inspect(self, request, context):
        cue = request.source.code
        if cue == "slow":
            await asyncio.sleep(0.2)
        await self._misbehave(cue, context)
        return pb.InspectResponse(qubit_count=2, notes=[cue[:10]])

    async def Analyze(self, request, context):
        cue = request.source.code
        if request.validate_only:
            yield pb.AnalyzeResponse(started=pb.JobStarted())
            return
        if cue == "busy":
            await context.abort_with_status(status_from_error(QassayError("trainability_busy", "")))
        if cue == "mute":
            await self._misbehave("hang", context)
        yield pb.AnalyzeResponse(started=pb.JobStarted())
        provenance = pb.Provenance(observable="Z0", settings=request.settings)
        yield pb.AnalyzeResponse(provenance=provenance)
        for step in range(FLOOD_LENGTH if cue == "flood" else 0):
            progress = pb.JobProgress(
                analysis=pb.ANALYSIS_GRADIENTS,
                fraction=(step + 1) / FLOOD_LENGTH,
                message="x" * 100_000,
            )
            yield pb.AnalyzeResponse(progress=progress)
        yield pb.AnalyzeResponse(partial=RESULTS)
        await self._misbehave(cue, context)
        if cue == "flood":
            self.events.put("flooded")
        if cue != "vanish":
            result = pb.JobResult(
                status=pb.JOB_STATUS_COMPLETE, results=RESULTS, provenance=provenance
            )
            yield pb.AnalyzeResponse(result=result)

    async def _misbehave(self, cue, context):
        if cue == "refuse":
            error = QassayError("invalid_observable", "No such qubit.", line=3, column=0)
            await context.abort_with_status(status_from_error(error))
        if cue == "crash":
            raise RuntimeError("private detail")
        if cue == "hang":
            self.events.put("hanging")
            try:
                await asyncio.sleep(PATIENCE_SECONDS)
            except asyncio.CancelledError:
                self.events.put("cancelled")
                raise


@dataclass
class Gateway:
    port: int
    service: FakeService

    def connect(self, token=TOKEN, host="127.0.0.1", **options):
        return open_client(f"ws://{host}:{self.port}", token, **options)


@contextlib.contextmanager
def run_gateway(folder, token=TOKEN, **settings):
    ready = concurrent.futures.Future()
    stop = threading.Event()

    async def main():
        service, server = FakeService(), grpc.aio.server()
        trainability_pb2_grpc.add_TrainabilityServiceServicer_to_server(service, server)
        replica = ReplicaService({})
        add_ReplicaServiceServicer_to_server(replica, server)
        replica.serve()
        address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        await server.start()
        places = {"port": 0, "grpc_port": 0, "runtime_dir": folder, "trainability_address": address}
        chosen = GatewaySettings(**places | settings)
        try:
            async with open_gateway(chosen, token or TOKEN, TOKEN, is_open=not token) as gateway:
                await check_remote(gateway.router)  # Or else a first job may be told to wait.
                ready.set_result(Gateway(gateway.port, service))
                await asyncio.to_thread(stop.wait)
        except QassayError as error:
            ready.set_exception(error)
        finally:
            await server.stop(None)

    thread = threading.Thread(target=asyncio.run, args=[main()])
    thread.start()
    try:
        yield ready.result(PATIENCE_SECONDS)
    finally:
        stop.set()
        thread.join()

"""Replicas whose jobs last until a test ends them, for tests of the gateway's routing."""

import asyncio
import contextlib
import math
import queue
import threading

from qassay.v1 import runner_pb2, runner_pb2_grpc, trainability_pb2_grpc
from qassay.v1 import trainability_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_server.grpc.server import GrpcServer
from qassay_server.grpc.tokens import Tokens
from support.process_clusters import SERVICE_TOKEN
from support.servers import PATIENCE_SECONDS


class Puppet(
    trainability_pb2_grpc.TrainabilityServiceServicer, runner_pb2_grpc.RunnerServiceServicer
):
    """A job is known by its observable, or by its target.

    A hasty one holds no analysis, and reports progress once for each sample.
    """

    name = "qassay.v1.TrainabilityService"

    def __init__(self):
        self.begun = queue.Queue()
        self.refusals = self.refused = 0
        self.capacity = math.inf
        self.stalls_checks = self.is_hasty = False
        self._releases = {}

    def next_job(self):
        return self.begun.get(timeout=PATIENCE_SECONDS)

    def finish(self, job):
        self.loop.call_soon_threadsafe(self._releases.pop(job).set)

    def die(self):
        asyncio.run_coroutine_threadsafe(self.server.stop(), self.loop).result(PATIENCE_SECONDS)

    def register(self, server):
        trainability_pb2_grpc.add_TrainabilityServiceServicer_to_server(self, server)
        runner_pb2_grpc.add_RunnerServiceServicer_to_server(self, server)

    async def start(self):
        pass

    async def stop(self):
        pass

    async def Inspect(self, request, context):
        return pb.InspectResponse(qubit_count=7)

    async def Analyze(self, request, context):
        if request.observable == "invalid":
            raise QassayError("invalid_request", "No.")
        if self.stalls_checks and request.validate_only:
            await self._hold(f"check {request.observable}")
        if (self.refusals or len(self._releases) >= self.capacity) and not request.validate_only:
            self.refusals, self.refused = max(self.refusals - 1, 0), self.refused + 1
            raise QassayError("trainability_busy", "Another gateway got here first.")
        yield pb.AnalyzeResponse(started=pb.JobStarted())
        if request.validate_only:
            return
        if self.is_hasty:
            for done in range(count := request.settings.sample_count):
                yield pb.AnalyzeResponse(progress=pb.JobProgress(fraction=done / count))
        else:
            await self._hold(request.observable)
        yield pb.AnalyzeResponse(result=pb.JobResult(status=pb.JOB_STATUS_COMPLETE))

    async def RunWorkflow(self, request, context):
        for step in ("one", "two"):
            yield runner_pb2.RunWorkflowResponse(event=runner_pb2.WorkflowEvent(type=step))
        await self._hold(request.target)
        yield runner_pb2.RunWorkflowResponse(output=runner_pb2.RunOutput())

    async def _hold(self, job):
        release = self._releases[job] = asyncio.Event()
        self.begun.put(job)
        await release.wait()


@contextlib.contextmanager
def puppet_replica(lab, pool, slots=1, *, warm=True):
    puppet, ready, stop = Puppet(), threading.Event(), threading.Event()

    async def main():
        lanes = {"analysis": slots, "inspect": 1, "workflow": slots}
        puppet.loop = asyncio.get_running_loop()
        puppet.server = GrpcServer("127.0.0.1:0", Tokens({"service": SERVICE_TOKEN}), slots=lanes)
        await puppet.server.start([puppet])
        if warm:
            await puppet.server.warm_up()
        ready.set()
        await asyncio.to_thread(stop.wait)
        await puppet.server.stop()

    thread = threading.Thread(target=asyncio.run, args=[main()])
    thread.start()
    try:
        assert ready.wait(PATIENCE_SECONDS)
        lab.list(pool, puppet.server.address)
        yield puppet
    finally:
        stop.set()
        thread.join()

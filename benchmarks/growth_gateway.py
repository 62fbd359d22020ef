"""How a gateway's time grows with ten times the input. Its replicas answer at once."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator

from clusters import new_lab
from harness import report_growth
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from support.controlled_replicas import Puppet, puppet_replica
from support.gateway_client import open_client
from support.process_clusters import Lab, wait_for_replicas
from support.servers import Server


def sockets(gateway: Server, count: int) -> None:
    """Each is a caller with one job, and all but one of those queue."""
    with contextlib.ExitStack() as stack:
        url = gateway.ws_url
        clients = [stack.enter_context(open_client(url, gateway.token)) for _ in range(count)]
        for client in clients:
            client.send("trainability_start", job_id="j", code="x", settings={"samples": 1})
        for client in clients:
            assert client.until("trainability_result")[-1]["status"] == "complete"


def requests(url: str, token: str, count: int, **fields: object) -> None:
    with open_client(url, token) as client:
        for _ in range(count):
            client.send("trainability_inspect", **{"code": "x", **fields})
        assert {client.receive()["type"] for _ in range(count)} == {"trainability_inspected"}


def params(count: int) -> dict[str, int]:
    return {f"p{index}": index for index in range(count)}


def jobs(stub: TrainabilityServiceStub, count: int, progress_count: int = 0) -> None:
    """No job is read until those before it have ended, so all but the first have a slow reader."""
    request = pb.AnalyzeRequest(settings=pb.Settings(sample_count=progress_count))
    for call in [stub.Analyze(request) for _ in range(count)]:
        *_, last = call
        assert last.result.status == pb.JOB_STATUS_COMPLETE


@contextlib.contextmanager
def hasty_replica(lab: Lab) -> Iterator[Puppet]:
    with puppet_replica(lab, "trainability") as replica:
        replica.is_hasty = True
        yield replica


def grows(case: str, work: Callable[[int], None], size: int) -> bool:
    return report_growth(case.format(size), lambda: work(size), lambda: work(10 * size))


def main() -> bool:
    with new_lab() as lab, contextlib.ExitStack() as stack:
        first = stack.enter_context(hasty_replica(lab))
        gateway = lab.gateway(trainability_address=first.server.address)
        wait_for_replicas(gateway, "trainability-cpu", 1)
        stub = TrainabilityServiceStub(stack.enter_context(gateway.channel()))
        ask = functools.partial(requests, gateway.ws_url, gateway.token)
        results = [
            grows("{} sockets, each with a job", functools.partial(sockets, gateway), 10),
            grows("{} requests at once on a socket", ask, 6),
            grows("Frames of {:,} bytes of code", lambda n: ask(5, code="x" * n), 100_000),
            grows("Frames of {:,} params", lambda n: ask(1, params=params(n)), 5000),
            grows("A queue of {} jobs", functools.partial(jobs, stub), 20),
            grows("{} progress messages, and a slow reader", lambda n: jobs(stub, 2, n), 100),
        ]
        for _ in range(9):
            stack.enter_context(hasty_replica(lab))
        wide = lab.gateway("trainability")
        wait_for_replicas(wide, "trainability-cpu", 10)
        wide_stub = TrainabilityServiceStub(stack.enter_context(wide.channel()))
        on_one, on_ten = (functools.partial(jobs, each, 30) for each in (stub, wide_stub))
        results.append(report_growth("1 replica, for the same 30 jobs", on_one, on_ten, needed=1))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())

"""Real replicas die, drain and join while a gateway has jobs for them."""

import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_wire.status import error_from_rpc
from support.gateway_client import open_client
from support.process_clusters import (
    demand,
    endless_job,
    family,
    open_lab,
    sampling_job,
    wait_for_replicas,
)
from support.servers import is_gone, wait_until

JOB_COUNT = 1000
SEED_COUNT = 25
BELL = "from qiskit import QuantumCircuit\nqc = QuantumCircuit(2)\nqc.h(0)\nqc.cx(0, 1)\n"
GHZ = BELL.replace("\nqc =", "\ndef build(n): return qc\nqc =")


@pytest.fixture
def lab(tmp_path):
    with open_lab(tmp_path) as opened:
        yield opened


def told(stub, request):
    """Returns the kinds of a job's events other than progress, and its numbers."""
    events = [event for event in stub.Analyze(request) if not event.HasField("progress")]
    assert events[-1].result.status == pb.JOB_STATUS_COMPLETE
    # A replica may die between the two, and its successor takes a time of its own.
    events[-2].partial.gradients.elapsed_ms = events[-1].result.results.gradients.elapsed_ms
    assert events[-2].partial == events[-1].result.results
    gradients = events[-1].result.results.gradients
    numbers = [(each.mean, each.variance) for each in gradients.per_parameter]
    return [event.WhichOneof("event") for event in events], numbers


def finished_jobs(replica):
    calls = replica.logged("call ended")
    return [call for call in calls if call["method"].endswith("/Analyze")]


def test_a_kill_a_drain_and_a_newcomer_lose_repeat_and_change_nothing(lab):
    # Unless they are fully warm, each job loads the kernels again, which is most of its time.
    settings = {"warm_up": "full", "job_slots": 2, "job_threads": 1, "grace_seconds": 60}
    doomed, drained, steady, newcomer = lab.replicas(
        *["trainability"] * 4, listed=False, **settings
    )
    for replica in (doomed, drained, steady):
        lab.list("trainability", replica.grpc_address)
    gateway = lab.gateway("trainability")
    wait_for_replicas(gateway, "trainability-cpu", 3)
    requests = [sampling_job(seed) for seed in range(SEED_COUNT)]
    with steady.channel() as channel:
        expected = [told(TrainabilityServiceStub(channel), request) for request in requests]
    assert len({str(numbers) for _, numbers in expected}) == SEED_COUNT

    faults = {
        100: lambda: lab.list("trainability", newcomer.grpc_address),
        200: lambda: doomed.process.kill(),
        400: lambda: drained.process.terminate(),
    }
    with gateway.channel() as channel, ThreadPoolExecutor(24) as threads:
        stub = TrainabilityServiceStub(channel)

        def run(index):
            faults.get(index, lambda: None)()
            return told(stub, requests[index % SEED_COUNT])

        found = list(threads.map(run, range(JOB_COUNT)))
    assert found == expected * (JOB_COUNT // SEED_COUNT)
    assert found[0][0] == ["started", "provenance", "partial", "result"]
    assert doomed.grpc_address.split(":")[1] in str(gateway.logged("replica lost"))
    assert drained.process.wait(20) == 0
    assert {call["code"] for call in finished_jobs(drained)} == {"ok"}
    assert len(finished_jobs(newcomer)) > 100
    assert demand(gateway)["trainability-cpu"] == {
        "demand": 0,
        "running": 0,
        "waiting": 0,
        "replicas": 2,
    }


def test_a_job_lost_halfway_resumes_its_story_and_a_killed_gateway_leaves_no_job(lab):
    replicas = lab.replicas("trainability", "trainability", job_threads=1)
    gateway = lab.gateway("trainability")
    wait_for_replicas(gateway, "trainability-cpu", 2)
    request = sampling_job(qubits=14, layers=8, samples=2048)
    request.analyses.append(pb.ANALYSIS_LANDSCAPE)
    with gateway.channel() as channel:
        stub, events = TrainabilityServiceStub(channel), []
        for event in stub.Analyze(request):
            events.append(event)
            if event.progress.fraction > 0.2 and len(replicas) == 2:
                (busy,) = [replica for replica in replicas if replica.workers()]
                busy.process.kill()
                replicas.remove(busy)
        assert len(replicas) == len(gateway.logged("replica lost")) == 1
        kinds = [event.WhichOneof("event") for event in events if not event.HasField("progress")]
        assert kinds == ["started", "provenance", "partial", "partial", "result"]
        steps = [(e.progress.analysis, e.progress.fraction) for e in events if e.progress.analysis]
        assert steps == sorted(steps)

        calls = [stub.Analyze(endless_job()) for _ in range(2)]
        for call in calls:
            next(event for event in call if event.HasField("progress"))
        workers = wait_until(lambda: len(found := replicas[0].workers()) == 2 and found)
        gateway.process.kill()
        wait_until(lambda: all(map(is_gone, workers)), seconds=20)


def test_a_service_that_is_down_is_named_and_the_others_answer(lab):
    runner, trainability, _ = lab.replicas("runner", "trainability", "lint")
    gateway = lab.gateway("trainability", "lint", "discovery")
    with open_client(gateway.ws_url, gateway.token) as client:
        assert client.ask("trainability_inspect", code=BELL)["n_qubits"] == 2
        (sent,) = gateway.logged("request")
        for server in (trainability, runner):
            calls = wait_until(lambda server=server: server.logged("call ended"))
            assert [call["request_id"] for call in calls] == [sent["request_id"]]

        trainability.process.kill()
        wait_for_replicas(gateway, "trainability-cpu", 0)
        client.send("trainability_start", job_id="j", code=BELL)
        ids = {"run_id": "r", "candidate_id": "c"}
        client.send("discovery_evaluate", **ids, evaluator={"kind": "k"}, program=GHZ, seed=0)
        client.send("trainability_lint", code=BELL)
        replies = {reply.get("phase"): reply for reply in (client.receive() for _ in range(3))}
        assert replies[None]["summary"]["n_qubits"] == 2
        assert replies["trainability"]["job_id"] == "j"
        assert replies["discovery"].items() >= ids.items()
        for name in ("trainability", "discovery"):
            assert replies[name]["code"] == "server_unavailable"
            assert name in replies[name]["message"]
            assert "is down" in replies[name]["message"]

        # A script survives the loss of its runner too, and a service that returns is found.
        lab.replicas("runner", "trainability")
        slow = "import time; open('started', 'w'); time.sleep(1)\n" + BELL
        wait_for_replicas(gateway, "trainability-cpu", 1)
        for _ in range(2):
            client.send("trainability_inspect", code=slow)
        wait_until(lambda: list(runner.folder.glob("tmp/*/scratch/started")))
        processes = family(runner)
        runner.process.kill()
        assert [client.receive()["n_qubits"] for _ in range(2)] == [2, 2]
        wait_until(lambda: all(map(is_gone, processes)))


def test_a_draining_gateway_finishes_its_jobs_and_takes_no_more(lab):
    lab.replicas("runner", "trainability")
    gateway = lab.gateway("trainability", grace_seconds=60)
    slow = "import time; time.sleep(2)\n" + BELL + "from qiskit.circuit import Parameter\n"
    slow += "qc.rx(Parameter('a'), 0)"
    with (
        open_client(gateway.ws_url, gateway.token) as busy,
        open_client(gateway.ws_url, gateway.token) as idle,
        gateway.channel() as channel,
    ):
        call = TrainabilityServiceStub(channel).Analyze(endless_job())
        next(call)
        started = busy.ask("trainability_start", job_id="a", code=slow, analyses=["gradients"])
        assert started["type"] == "trainability_started"
        gateway.process.terminate()
        wait_until(lambda: idle.socket.close_code == 1001)
        busy.send("trainability_start", job_id="b", code=slow)
        replies = busy.until("trainability_result")
        assert replies[-1]["status"] == "complete"
        assert [r["code"] for r in replies if r["job_id"] == "b"] == ["server_unavailable"]
        wait_until(lambda: busy.socket.close_code == 1001)

        assert not call.done()
        gateway.process.send_signal(signal.SIGINT)
        assert gateway.process.wait(20) == 0  # Well within its grace.
        with pytest.raises(grpc.RpcError) as failure:
            list(call)
        assert error_from_rpc(failure.value).code == "server_unavailable"
        assert gateway.logged("stopping")

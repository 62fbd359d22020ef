"""A real gateway's queues and routing, in front of replicas that do as the test says."""

import secrets

import grpc
import pytest

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.runner_pb2 import RunWorkflowRequest
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_wire.channels import open_channel
from qassay_wire.status import error_from_rpc
from support.controlled_replicas import puppet_replica
from support.process_clusters import demand, fetch, open_lab, wait_for_replicas
from support.servers import wait_until


@pytest.fixture
def lab(tmp_path):
    with open_lab(tmp_path) as opened:
        yield opened


def start(channel, name, backend=None):
    """Returns a job's call, once it is acknowledged."""
    request = pb.AnalyzeRequest(observable=name, settings=pb.Settings(backend=backend))
    call = TrainabilityServiceStub(channel).Analyze(request)
    assert next(call).HasField("started")
    return call


def refusal(attempt):
    with pytest.raises(grpc.RpcError) as failure:
        attempt()
    return error_from_rpc(failure.value)


def kinds(call):
    return [event.WhichOneof("event") for event in call]


def test_callers_take_turns_and_a_flood_leaves_room_for_others(lab, tmp_path):
    tokens = {name: secrets.token_hex(16) for name in ("heavy", "light")}
    (tmp_path / "tokens").write_text("".join(f"{n}={t}\n" for n, t in tokens.items()))
    with puppet_replica(lab, "trainability") as replica:
        gateway = lab.gateway("trainability", queue_size=9, tokens_file=tmp_path / "tokens")
        wait_for_replicas(gateway, "trainability-cpu", 1)
        heavy, light = (open_channel(gateway.grpc_address, token) for token in tokens.values())
        with heavy, light:
            calls = {name: start(heavy, name) for name in ("h0", "h1", "h2", "h3")}
            assert refusal(lambda: start(heavy, "h4")).code == "trainability_busy"
            assert refusal(lambda: start(light, "invalid")).code == "invalid_request"
            calls["l0"] = start(light, "l0")
            assert TrainabilityServiceStub(heavy).Inspect(pb.InspectRequest()).qubit_count == 7
            pool = demand(gateway)["trainability-cpu"]
            assert pool == {"demand": 5, "running": 1, "waiting": 4, "replicas": 1}
            assert 'qassay_pool_demand{pool="trainability-cpu"} 5.0' in fetch(gateway.metrics_url)

            calls.pop("h2").cancel()
            wait_until(lambda: demand(gateway)["trainability-cpu"]["waiting"] == 3)
            replica.refusals, order = 3, []
            for _ in calls:
                order.append(replica.next_job())
                replica.finish(order[-1])
            assert order == ["h0", "h1", "l0", "h3"]
            assert kinds(calls["h0"]) == ["result"]
            assert kinds(calls["l0"]) == ["progress", "result"]


def test_a_gpu_job_waits_for_its_pool_and_auto_only_borrows_a_warm_one(lab):
    with puppet_replica(lab, "trainability", slots=9) as cpu:
        gateway = lab.gateway("trainability", "trainability_gpu")
        wait_for_replicas(gateway, "trainability-cpu", 1)
        with gateway.channel() as channel:
            waiting = start(channel, "cupy", pb.BACKEND_CUPY)
            assert "start in the trainability-gpu pool" in next(waiting).progress.message
            others = [start(channel, "cold")]
            assert cpu.next_job() == "cold"
            figures = demand(gateway)
            assert [figures[f"trainability-{kind}"]["demand"] for kind in ("cpu", "gpu")] == [1, 1]

            with puppet_replica(lab, "trainability_gpu") as gpu:
                assert gpu.next_job() == "cupy"
                others.append(start(channel, "taken", pb.BACKEND_AUTO))
                assert cpu.next_job() == "taken"
                gpu.finish("cupy")
                assert kinds(waiting) == ["result"]
                others.append(start(channel, "numpy", pb.BACKEND_NUMPY))
                assert cpu.next_job() == "numpy"
                borrower = start(channel, "warm")
                assert gpu.next_job() == "warm"
                assert demand(gateway)["trainability-gpu"]["demand"] == 0
                gpu.die()
                assert cpu.next_job() == "warm"
                cpu.finish("warm")
                assert kinds(borrower) == ["result"]


def test_a_gpu_pool_that_never_wakes_is_named(lab):
    gateway = lab.gateway("trainability_gpu", wake_seconds=0.5)
    with gateway.channel() as channel:
        call = start(channel, "cupy", pb.BACKEND_CUPY)
        assert "trainability-gpu service is down" in refusal(lambda: list(call)).message


def test_a_lost_run_is_repeated_unless_it_may_have_spent_machine_time(lab):
    with (
        puppet_replica(lab, "runner") as cpu,
        puppet_replica(lab, "runner_qpu") as qpu,
        puppet_replica(lab, "runner_gpu") as gpu,
    ):
        gateway = lab.gateway("runner", "runner_qpu", "runner_gpu")
        for pool in ("runner-cpu", "runner-qpu", "runner-gpu"):
            wait_for_replicas(gateway, pool, 1)
        with gateway.channel() as channel:
            run = RunnerServiceStub(channel).RunWorkflow
            targets = {"fake:x": cpu, "ibm:x": qpu, "sim-gpu": gpu}
            calls = {target: run(RunWorkflowRequest(target=target)) for target in targets}
            for target, replica in targets.items():
                assert replica.next_job() == target
                assert [next(calls[target]).event.type for _ in range(2)] == ["one", "two"]
            with (
                puppet_replica(lab, "runner") as next_cpu,
                puppet_replica(lab, "runner_qpu") as spare,
            ):
                wait_for_replicas(gateway, "runner-qpu", 2)
                cpu.die()
                qpu.die()
                next_cpu.finish(next_cpu.next_job())
                assert [step.WhichOneof("step") for step in calls["fake:x"]] == ["output"]
                assert "not run again" in refusal(lambda: list(calls["ibm:x"])).message
                assert spare.begun.empty()


def test_a_replica_with_two_addresses_counts_once_and_a_wrong_token_is_named(lab):
    with puppet_replica(lab, "trainability") as replica:
        lab.list("trainability", replica.server.address.replace("127.0.0.1", "[::ffff:127.0.0.1]"))
        gateway = lab.gateway("trainability")
        wait_until(
            lambda: sum(r["state"] == "serving" for r in gateway.logged("replica changed")) == 2
        )
        assert demand(gateway)["trainability-cpu"]["replicas"] == 1
        stranger = lab.gateway("trainability", service_token="x" * 32)
        with stranger.channel() as channel:
            assert "QASSAY_SERVICE_TOKEN" in refusal(lambda: start(channel, "a")).message
            unset = refusal(
                lambda: list(RunnerServiceStub(channel).RunWorkflow(RunWorkflowRequest()))
            )
            assert "QASSAY_RUNNER_ADDRESS" in unset.message

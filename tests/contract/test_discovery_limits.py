"""Discovery's queues and limits, and what becomes of a job when a process dies."""

import grpc
import pytest

from qassay.v1.conjecture_pb2 import GetConjectureSchemaRequest
from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub
from qassay_wire.status import error_from_rpc
from support.discovery_calls import (
    GHZ,
    audit,
    before_ghz,
    evaluate,
    result_of,
    start_audit,
    start_evaluation,
)
from support.scoring_in_process import statuses
from support.servers import start_server, wait_until

WAITS = before_ghz("import time; open('started', 'w'); time.sleep(25)")
SLOW = {
    "program": """\
from qiskit.circuit.library import real_amplitudes
def build(n):
    return real_amplitudes(n, reps=9)
""",
    "config": {
        "target": {"kind": "haar", "n_qubits": 12},
        "optimize_parameters": {"restarts": 32, "steps": 2000},
    },
}


@pytest.fixture(scope="module")
def runner():
    settings = {"candidate_slots": 1, "script_queue": 0, "script_wait_seconds": 0.1}
    with start_server("runner", **settings) as server:
        yield server


@pytest.fixture(scope="module")
def tight(runner):
    with start_server(
        "discovery",
        environment={"NUCLEI_KERNEL_TOKEN": runner.token},
        runner_address=runner.grpc_address,
        evaluation_slots=1,
        discovery_queue=4,
        score_cpu_seconds=1,
        audit_cpu_seconds=1,
    ) as server:
        yield server


@pytest.fixture
def stub(tight):
    with tight.channel() as channel:
        yield DiscoveryServiceStub(channel)


def accepted(call):
    return next(call).accepted.queue_position


def wait_for_candidate(runner):
    wait_until(lambda: list(runner.folder.glob("tmp/*/scratch/started")))


def scorer_zygote(server):
    (zygote,) = (
        z for z in server.zygotes() if "qassay_discovery.workers.scorer_main" in z.cmdline()
    )
    return zygote


def test_jobs_take_turns_and_a_full_queue_refuses(runner, stub):
    blocker = start_evaluation(stub, WAITS)
    positions, calls = [accepted(blocker)], []
    for seed in range(3):
        program = before_ghz(f"import time; print(time.monotonic()) # {seed}")
        calls.append(start_evaluation(stub, program, seed=seed))
        positions.append(accepted(calls[-1]))
    assert positions == [0, 0, 1, 2]
    with pytest.raises(grpc.RpcError) as caught:
        accepted(start_evaluation(stub))
    assert error_from_rpc(caught.value).code == "discovery_busy"
    assert len(list(start_evaluation(stub, validate_only=True))) == 1
    wait_for_candidate(runner)
    calls.pop(1).cancel()
    blocker.cancel()
    first, last = (float(result_of(call)["stdout"]) for call in calls)
    assert first < last
    wait_until(lambda: not runner.workers())


def test_a_hit_does_not_wait_and_a_busy_runner_is_waited_for(runner, stub):
    record = evaluate(stub)
    blocker = start_evaluation(stub, WAITS)
    wait_for_candidate(runner)
    assert evaluate(stub)["cache_hit"]
    # Audits have slots of their own, so this one meets the full runner.
    auditing = start_audit(stub, record)
    wait_until(lambda: any(call["code"] == "runner_busy" for call in runner.logged("call ended")))
    blocker.cancel()
    assert statuses(result_of(auditing)["checks"])["candidate_deterministic"] == "pass"


def test_a_score_that_overruns_fails_and_an_audit_keeps_its_finished_checks(stub):
    failure = evaluate(stub, **SLOW)["failure"]
    assert (failure["stage"], failure["code"]) == ("score", "worker_killed")
    assert "1 s of CPU time" in failure["message"]
    found = audit(stub, {"status": "scored", "metrics": {"fidelity": 0.5}}, **SLOW)
    checks = list(statuses(found["checks"]).items())
    assert checks[:2] == [("candidate_deterministic", "pass"), ("ir_valid", "pass")]
    assert (checks[-1], found["verdict"]) == (("audit_run", "skipped"), "inconclusive")


def test_one_circuit_is_scored_once_and_only_its_evaluator_is_loaded(tight, stub):
    assert evaluate(stub, seed=41)["status"] == "scored"
    zygote = scorer_zygote(tight)
    assert "state_synthesis" in zygote.cmdline()
    wait_until(lambda: not zygote.children())
    unrolled = GHZ.replace(
        "for q in range(1, n):\n        qc.cx(q - 1, q)", "qc.cx([0, 1], [1, 2])"
    )
    zygote.suspend()
    try:
        assert evaluate(stub, unrolled, seed=41)["status"] == "scored"
    finally:
        zygote.resume()


@pytest.mark.parametrize("victim", ["worker", "zygote"])
def test_a_scorer_that_dies_costs_one_record(tight, stub, victim):
    evaluate(stub, seed=len(victim) + 50)
    zygote = scorer_zygote(tight)
    wait_until(lambda: not zygote.children())
    call = start_evaluation(stub, stage="STAGE_SCREEN", **SLOW)
    (worker,) = wait_until(zygote.children)
    (worker if victim == "worker" else zygote).kill()
    assert result_of(call)["failure"]["code"] == "worker_killed"
    assert evaluate(stub, seed=len(victim) + 60, config={"cost": "depth"})["status"] == "scored"


def test_idle_workers_that_die_cost_nothing(tight, stub):
    evaluate(stub, seed=71)
    for worker in tight.workers():
        worker.kill()
    wait_until(lambda: not tight.workers())
    assert evaluate(stub, GHZ + "x = 1", seed=72)["status"] == "scored"


def test_the_conjecture_schema_needs_no_worker(stub):
    assert stub.GetConjectureSchema(GetConjectureSchemaRequest()).features


def test_a_runner_that_dies_costs_a_record_that_blames_no_candidate():
    with (
        start_server("runner") as runner,
        start_server(
            "discovery",
            environment={"NUCLEI_KERNEL_TOKEN": runner.token},
            runner_address=runner.grpc_address,
        ) as server,
        server.channel() as channel,
    ):
        stub = DiscoveryServiceStub(channel)
        call = start_evaluation(stub, WAITS)
        wait_for_candidate(runner)
        runner.zygotes()[0].kill()
        assert result_of(call)["failure"]["code"] == "worker_killed"
        wait_until(lambda: not list(runner.folder.glob("tmp/*/scratch")))
        calls = start_evaluation(stub, WAITS), start_audit(stub, {"status": "scored"}, WAITS)
        wait_for_candidate(runner)
        runner.process.kill()
        record, found = map(result_of, calls)
    assert (record["failure"]["code"], found["verdict"]) == ("manager_error", "inconclusive")

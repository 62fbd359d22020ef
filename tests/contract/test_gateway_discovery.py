"""Discovery over the WebSocket, with the real services behind it."""

import contextlib
import json
from pathlib import Path

import pytest
import yaml

from support.gateway_client import open_client
from support.servers import is_gone, start_server, wait_until

EXAMPLES = Path(__file__).parents[2] / "examples" / "discovery"
GHZ = (EXAMPLES / "ghz.py").read_text()
CONJECTURE = yaml.safe_load((EXAMPLES / "conjecture.yaml").read_text())
SLEEPER = "import time\nopen('started', 'w')\ntime.sleep(100)\n"
EVALUATOR = {"kind": "state_synthesis", "config": {"target": {"kind": "ghz", "n_qubits": 3}}}
RECORD_KEYS = {
    *("candidate_id", "run_id", "status", "fitness", "objectives", "descriptors", "metrics"),
    *("guardrails", "rejection", "failure", "stdout", "stderr", "timings_ms", "evaluator", "seed"),
    *("stage", "program_key", "cache_hit", "isolation", "isolation_detail", "compute"),
}


@pytest.fixture(scope="module")
def narrow():
    """A server with one slot of each kind, so that jobs queue."""
    with start_server(evaluation_slots=1, audit_slots=1, conjecture_slots=1) as running:
        yield running


@pytest.fixture
def client(narrow):
    with open_client(narrow.ws_url, narrow.token) as opened:
        yield opened


def candidate(name="c", program=GHZ, **fields):
    ids = {"run_id": "run", "candidate_id": name}
    return {**ids, "evaluator": EVALUATOR, "program": program, "seed": 1, **fields}


def evaluate(client, **fields):
    assert client.ask("discovery_evaluate", **candidate(**fields))["queue_position"] == 0
    return client.receive()["evaluation"]


def test_a_record_echoes_its_request_and_survives_its_audit(client):
    record = evaluate(client, name="c-1~x", stage="screen", seed=2**63 - 1, origin="llm")
    assert record.keys() >= RECORD_KEYS
    assert (record["stage"], record["seed"]) == ("screen", 2**63 - 1)
    assert (record["candidate_id"], record["fitness"]) == ("c-1~x", pytest.approx(9.8))
    assert list(record["objectives"]) == ["infidelity", "cost"]
    assert repr(record["objectives"]["cost"]["value"]) == "2"
    key = client.ask("discovery_program_key", program=GHZ + "\n# more", request_id="k")
    assert (key["program_key"], key["request_id"]) == (record["program_key"], "k")

    for claim, verdict in ((record, "consistent"), (record | {"fitness": 10}, "exploit")):
        client.send("discovery_audit", **candidate(evaluation=claim))
        assert client.until("discovery_audit_result")[-1]["audit"]["verdict"] == verdict


def test_an_evaluator_that_the_protocol_does_not_list_still_scores(client):
    listed = [found["kind"] for found in client.ask("discovery_evaluators")["evaluators"]]
    assert len(listed) == 4 and "unitary_synthesis" not in listed
    matrix = [[[float(row == column), 0.0] for column in range(64)] for row in range(64)]
    evaluator = {"kind": "unitary_synthesis", "config": {"target": {"matrix": matrix}}}
    assert evaluate(client, evaluator=evaluator, program="qubit[6] q;")["fitness"] == 10


@pytest.mark.parametrize(
    ("kind", "changes", "code"),
    [
        ("evaluate", {"seed": None}, "invalid_request"),
        ("evaluate", {"seed": True}, "invalid_request"),
        ("evaluate", {"seed": 1.5}, "invalid_request"),
        ("evaluate", {"seed": 2**63}, "invalid_request"),
        ("evaluate", {"program": " \n"}, "invalid_request"),
        ("evaluate", {"program": "#" * 400_001}, "invalid_request"),
        ("evaluate", {"program": "\ud800"}, "invalid_request"),
        ("evaluate", {"entry": "a b"}, "invalid_request"),
        ("evaluate", {"stage": "quick"}, "invalid_request"),
        ("evaluate", {"candidate_id": "a/b"}, "invalid_request"),
        ("evaluate", {"evaluator": "state_synthesis"}, "invalid_request"),
        ("evaluate", {"evaluator": {"kind": "nope"}}, "unknown_evaluator"),
        ("evaluate", {"evaluator": EVALUATOR | {"config": []}}, "invalid_config"),
        (
            "evaluate",
            {"evaluator": EVALUATOR | {"config": {"cost_weight": 10**30}}},
            "invalid_config",
        ),
        ("evaluate", {"evaluator": EVALUATOR | {"config": {"colour": 1}}}, "invalid_config"),
        ("audit", {}, "invalid_request"),
        ("audit", {"evaluation": {"status": "fine"}}, "invalid_request"),
        ("nothing", {}, "invalid_request"),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_a_bad_request_gets_one_error_with_its_ids(client, kind, changes, code):
    request = candidate(**changes)
    error = client.ask(f"discovery_{kind}", **request)
    assert (error["type"], error["phase"], error["code"]) == ("error", "discovery", code)
    assert (error["run_id"], error["candidate_id"]) == ("run", request["candidate_id"])
    assert client.ask("discovery_cancel", run_id="run")["cancelled"] == 0


@pytest.mark.parametrize(
    ("kind", "fields", "code"),
    [
        ("mutate", {"program": GHZ}, "invalid_request"),
        ("mutate", {"program": GHZ, "seed": 1, "count": 65}, "invalid_request"),
        ("mutate", {"program": "def (", "seed": 1}, "mutation_failed"),
        ("program_key", {"program": "def ("}, "invalid_program"),
    ],
)
def test_a_bad_question_gets_an_error_with_only_its_request_id(client, kind, fields, code):
    error = client.ask(f"discovery_{kind}", **fields, request_id="q", candidate_id="c")
    assert (error["phase"], error["code"], error["request_id"]) == ("discovery", code, "q")
    assert "candidate_id" not in error


def test_the_queue_is_in_order_and_bounded_and_every_cancelled_job_has_a_record(client, narrow):
    for index in range(65):
        client.send("discovery_evaluate", **candidate(f"c{index}", SLEEPER))
    replies = [client.receive() for _ in range(65)]
    assert [reply["candidate_id"] for reply in replies] == [f"c{index}" for index in range(65)]
    assert [reply["queue_position"] for reply in replies[:64]] == [0, *range(63)]
    assert replies[64]["code"] == "discovery_busy"
    wait_until(lambda: list(narrow.folder.glob("tmp/*/scratch/started")))
    workers = narrow.workers()

    with open_client(narrow.ws_url, narrow.token) as stranger:
        assert stranger.ask("discovery_cancel", run_id="run")["cancelled"] == 0
        wrong = candidate(evaluator={"kind": "nope"})
        assert stranger.ask("discovery_evaluate", **wrong)["code"] == "unknown_evaluator"
    assert client.ask("discovery_audit_cancel", run_id="run")["cancelled"] == 0
    assert client.ask("discovery_cancel", run_id="run", candidate_id="c9")["cancelled"] == 1
    records = [client.receive()["evaluation"]]
    everything = client.ask("discovery_cancel", run_id="run")
    assert (everything["cancelled"], everything["candidate_id"]) == (63, None)
    records += [client.receive()["evaluation"] for _ in range(63)]
    assert len({record["candidate_id"] for record in records}) == 64
    for record in records:
        assert record.keys() >= RECORD_KEYS
        assert (record["status"], record["failure"]["code"]) == ("failed", "cancelled")
        assert (record["stage"], len(record["evaluator"]["fingerprint"])) == ("full", 64)
    wait_until(lambda: all(map(is_gone, workers)), seconds=20)
    assert evaluate(client)["status"] == "scored"


def test_a_cancelled_audit_still_sends_its_result(client):
    client.send("discovery_audit", **candidate(program=SLEEPER, evaluation={"status": "scored"}))
    client.send("discovery_audit_cancel", run_id="run", candidate_id="c")
    replies = client.until("discovery_audit_result")
    assert [reply.get("cancelled") for reply in replies].count(1) == 1
    audit = replies[-1]["audit"]
    assert (audit["verdict"], audit["checks"][-1]["status"]) == ("inconclusive", "skipped")


def test_a_killed_worker_costs_one_record_and_a_closed_socket_its_jobs(client, narrow):
    wait_until(lambda: not list(narrow.folder.glob("tmp/*/scratch/started")))
    with open_client(narrow.ws_url, narrow.token) as leaver:
        leaver.ask("discovery_evaluate", **candidate(program=SLEEPER))
        wait_until(lambda: list(narrow.folder.glob("tmp/*/scratch/started")))
    wait_until(lambda: not list(narrow.folder.glob("tmp/*/scratch/started")), seconds=20)

    client.ask("discovery_evaluate", **candidate(program=SLEEPER))
    wait_until(lambda: list(narrow.folder.glob("tmp/*/scratch/started")))
    for worker in narrow.workers():
        with contextlib.suppress(Exception):
            worker.kill()
    assert client.receive()["evaluation"]["failure"]["code"] == "worker_killed"
    assert evaluate(client)["status"] == "scored"


def test_conjecture_tests_are_limited_and_end_with_a_result_when_cancelled(client):
    family = {"layers": 12, "pattern": "ring", "entangler": "cx", "clifford_dressing": 0.5}
    slow = CONJECTURE | {"feature_predicate": None, "test_family": family, "n_range": [60, 128]}
    for job_id in "ab":
        client.send("discovery_conjecture_test", job_id=job_id, conjecture=slow)
    for job_id in "ac":
        client.send("discovery_conjecture_test", job_id=job_id, conjecture=slow)
    for job_id in "ba":
        client.send("discovery_conjecture_cancel", job_id=job_id)
    replies = [
        *client.until("discovery_conjecture_result"),
        *client.until("discovery_conjecture_result"),
    ]
    told = [
        (reply["job_id"], reply.get("code") or reply.get("status") or reply.get("accepted"))
        for reply in replies
        if not reply["type"].endswith(("progress", "evidence"))
    ]
    assert told == [
        *[("a", None), ("b", None), ("a", "invalid_request"), ("c", "conjecture_busy")],
        *[("b", True), ("b", "cancelled"), ("a", True), ("a", "cancelled")],
    ]


def test_a_conjecture_that_no_message_can_hold_is_still_faulted_by_its_path(client):
    predicate = {"feature": "n_layers", "op": "<", "value": 4}
    for _ in range(100):
        predicate = {"all": [predicate]}
    faults = {"feature_predicate": predicate, "circuits": 10**30, "points": float("nan")}
    for key, value in faults.items():
        message = {"type": "discovery_conjecture_test", "job_id": "j"}
        client.socket.send(json.dumps(message | {"conjecture": CONJECTURE | {key: value}}))
        error = client.receive()
        assert (error["code"], error["job_id"]) == ("invalid_conjecture", "j")
        assert error["path"].startswith(key)

"""Requests, jobs and errors on an authenticated socket."""

import pytest
from prometheus_client import REGISTRY
from websockets.exceptions import ConnectionClosed

from qassay_gateway.messages import MAX_WAITING_REQUESTS
from support.fake_gateway import FLOOD_LENGTH, run_gateway


@pytest.fixture
def gateway(tmp_path):
    with run_gateway(tmp_path) as running:
        yield running


@pytest.fixture
def client(gateway):
    with gateway.connect() as connected:
        yield connected


def types(messages):
    return [message["type"].removeprefix("trainability_") for message in messages]


def start(client, cue, job_id="j", **fields):
    client.send("trainability_start", job_id=job_id, code=cue, observable="", **fields)


def test_inspects_are_answered_in_order_with_their_request_ids(client):
    client.send("trainability_inspect", code="slow", request_id="a:1")
    client.socket.send("{")
    client.send("trainability_inspect", code="ok", future_field=1)
    first, second, third = (client.receive() for _ in range(3))
    assert (first["notes"], first["request_id"]) == (["slow"], "a:1")
    assert second == {"type": "error", "message": "Invalid JSON"}
    assert third["type"] == "trainability_inspected"
    assert "request_id" not in third


def test_an_inspect_error_has_its_place_and_request_id_but_no_job_id(client):
    assert client.ask("trainability_inspect", code="refuse", request_id="r", job_id="j") == {
        "type": "error",
        "phase": "trainability",
        "code": "invalid_observable",
        "message": "No such qubit.",
        "line": 3,
        "column": 0,
        "request_id": "r",
    }


@pytest.mark.parametrize("request_id", ["", "a b", "x" * 65, "a\n", 7])
def test_a_malformed_request_id_is_refused_and_not_echoed(client, request_id):
    error = client.ask("trainability_inspect", code="ok", request_id=request_id)
    assert error["code"] == "invalid_request"
    assert "request_id" not in error


def test_our_own_failure_shows_no_details(client):
    error = client.ask("trainability_inspect", code="crash", request_id="r")
    assert (error["code"], error["request_id"]) == ("trainability_internal", "r")
    assert "private" not in str(error)


def test_unknown_types(client):
    assert client.ask("dance") == {"type": "error", "message": "Unknown message type: dance"}
    error = client.ask("trainability_dance", request_id="r")
    assert (error["phase"], error["code"]) == ("trainability", "unknown_message")
    assert error["request_id"] == "r"
    error = client.ask("discovery_dance", run_id="r")
    assert (error["phase"], error["code"], error["run_id"]) == ("discovery", "invalid_request", "r")


def test_the_socket_survives_hostile_frames(client):
    head = '{"type": "trainability_start", "job_id": "j", "code": "ok", '
    bare = [b"{}", "", "[1]", "null", "{}", '{"type": []}', '{"type": "\\ud800"}', "[" * 10**5]
    for frame in [*bare, "9" * 10**5]:
        client.socket.send(frame)
        assert client.receive().keys() == {"type", "message"}
    for tail in [
        '"settings": {"samples": NaN}}',
        '"settings": {"landscape": {"span": -Infinity}}}',
        '"params": {"n": 1e999}}',
        '"params": {"n": 99999999999999999999}}',
        '"params": {"n": ' + "[" * 200 + "]" * 200 + "}}",
        '"params": {"\\udfff": 1}}',
        '"observable": "\\ud800"}',
        '"code": " "}',
    ]:
        client.socket.send(head + tail)
        error = client.receive()
        assert (error["code"], error["job_id"]) == ("invalid_request", "j"), tail
    assert client.ask("trainability_inspect", code="ok")["n_qubits"] == 2


@pytest.mark.parametrize("job_id", [None, "", 5, "x" * 129])
def test_a_job_needs_an_id(client, job_id):
    start(client, "ok", job_id)
    error = client.receive()
    assert error["code"] == "invalid_request"
    assert "job_id" not in error


def test_a_job_streams_and_frees_its_id(client):
    for _ in range(3):
        start(client, "ok", settings={"samples": 64.9})
        messages = client.until("trainability_result")
        assert types(messages) == ["started", "partial", "result"]
    _, partial, result = messages
    assert (partial["job_id"], partial["analysis"]) == ("j", "gradients")
    assert result["results"] == {"gradients": partial["result"]}
    assert (result["status"], result["provenance"]["settings"]["samples"]) == ("complete", 64)
    assert client.ask("trainability_cancel", job_id="j")["accepted"] is False


@pytest.mark.parametrize(
    ("cue", "code"),
    [
        ("refuse", "invalid_observable"),
        ("crash", "trainability_internal"),
        ("vanish", "worker_error"),
    ],
)
def test_a_started_job_that_fails_gets_an_error_and_a_result(client, cue, code):
    start(client, cue)
    *_, error, result = client.until("trainability_result")
    assert (error["code"], error["job_id"]) == (code, "j")
    assert (result["status"], list(result["results"])) == ("failed", ["gradients"])


def test_a_job_that_the_service_refuses_gets_only_an_error(client):
    start(client, "busy")
    error = client.receive()
    assert (error["code"], error["job_id"]) == ("trainability_busy", "j")
    assert client.ask("trainability_cancel", job_id="j")["accepted"] is False


def test_a_socket_runs_two_jobs_with_distinct_ids(client):
    for job_id in "aabc":
        start(client, "mute", job_id)
    errors = [client.receive() for _ in range(2)]
    assert [(error["job_id"], error["code"]) for error in errors] == [
        ("a", "invalid_request"),
        ("c", "trainability_busy"),
    ]


def test_the_metric_that_alerts_watch_counts_each_outcome_once(gateway, client):
    def counts():
        labels = ({"role": "gateway", "method": method, "code": code} for method, code in expected)
        return [REGISTRY.get_sample_value("qassay_calls_total", each) or 0 for each in labels]

    expected = {
        ("TrainabilityService/Inspect", "ok"): 1,
        ("TrainabilityService/Inspect", "invalid_request"): 1,
        ("TrainabilityService/Analyze", "ok"): 1,
        ("TrainabilityService/Analyze", "worker_error"): 1,
        ("TrainabilityService/Analyze", "trainability_busy"): 2,
        ("RunnerService/ParseScript", "server_unavailable"): 1,
        ("WebSocket/authenticate", "unauthenticated"): 1,
    }
    before = counts()
    for cue in ("ok", " "):
        client.ask("trainability_inspect", code=cue)
    for cue in ("ok", "vanish"):
        start(client, cue)
        client.until("trainability_result")
    for job_id, cue in enumerate(["busy", "mute", "mute", "mute"]):
        start(client, cue, str(job_id))
        if job_id in (0, 3):  # The service refuses the first, and the socket's limit the last.
            assert client.receive()["code"] == "trainability_busy"
    client.send("parse", code="x")
    client.until("error")
    with gateway.connect(token=None) as stranger, pytest.raises(ConnectionClosed):
        stranger.ask("authenticate", token="wrong")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [*expected.values()]


def test_a_cancel_passes_a_stuck_inspect_and_keeps_finished_results(gateway, client):
    start(client, "hang")
    client.until("trainability_partial")
    client.send("trainability_inspect", code="hang")
    assert [gateway.service.next_event() for _ in range(2)] == ["hanging"] * 2
    with gateway.connect() as stranger:
        assert stranger.ask("trainability_cancel", job_id="j")["accepted"] is False
    assert client.ask("trainability_cancel", job_id="j")["accepted"] is True
    result = client.receive()
    assert (result["status"], result["errors"]) == ("cancelled", {})
    assert result["results"]["gradients"]["variance_mean"] == 0.5
    assert result["provenance"]["observable"] == "Z0"
    assert gateway.service.next_event() == "cancelled"


def test_a_cancel_before_the_service_answers_still_ends_the_job(client):
    start(client, "mute", params={"n": 2})
    client.send("trainability_cancel", job_id="j")
    messages = client.until("trainability_result")
    assert types(messages) == ["started", "cancelled", "result"]
    assert (messages[-1]["results"], messages[-1]["provenance"]["params"]) == ({}, {"n": 2})


def test_closing_a_socket_cancels_its_calls(gateway, client):
    start(client, "hang")
    client.send("trainability_inspect", code="hang")
    assert [gateway.service.next_event() for _ in range(2)] == ["hanging"] * 2
    client.socket.close()
    assert [gateway.service.next_event() for _ in range(2)] == ["cancelled"] * 2


def test_waiting_requests_are_bounded(gateway, client):
    client.send("trainability_inspect", code="hang")
    assert gateway.service.next_event() == "hanging"
    for index in range(MAX_WAITING_REQUESTS + 1):
        client.send("trainability_inspect", code="ok", request_id=str(index))
    error = client.receive()
    assert (error["code"], error["request_id"]) == ("trainability_busy", str(MAX_WAITING_REQUESTS))


def test_a_slow_reader_gets_the_latest_progress_and_stalls_nobody(gateway, client):
    with gateway.connect(max_queue=1) as slow:
        start(slow, "flood")
        assert gateway.service.next_event() == "flooded"
        assert client.ask("trainability_inspect", code="ok")["n_qubits"] == 2
        *earlier, last_progress, partial, _ = slow.until("trainability_result")
    assert len(earlier) < FLOOD_LENGTH / 2
    assert (last_progress["analysis"], last_progress["fraction"]) == ("gradients", 1)
    assert partial["type"] == "trainability_partial"

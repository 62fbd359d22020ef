"""The load scenarios agree with a real server, notice wrong answers, and really run at once."""

import contextlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import grpc
import pytest

from load import ansatz_questions, discovery_questions
from load.chains import Chain
from load.doors import GrpcDoor
from load.mixes import EVERY_KIND
from load.questions import WrongAnswerError
from qassay_engine.errors import QassayError
from qassay_wire.status import status_from_error
from support.servers import PATIENCE_SECONDS, START_SECONDS


@pytest.fixture(scope="module")
def door(server):
    with contextlib.closing(GrpcDoor(server.grpc_address, server.token)) as opened:
        yield opened


def run_load(service, address, token, users=2):
    """Returns the exit status, the counts of each outcome, and all that was printed."""
    options = f"--server={address}", f"--users={users}", "--seconds=1"
    done = subprocess.run(
        [sys.executable, "-m", "load", service, *options],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "QASSAY_TOKEN": token},
        capture_output=True,
        text=True,
        timeout=START_SECONDS,
    )
    rows = [line.split() for line in done.stdout.splitlines()]
    assert len(rows) > 2, done.stderr
    total = next(row for row in rows if row[0] == "all")
    return done.returncode, dict(zip(rows[1], map(int, total[1:5]), strict=False)), done.stdout


def nudged(value):
    if isinstance(value, dict):
        return {key: nudged(item) for key, item in value.items()}
    if isinstance(value, list):
        return [nudged(item) for item in value]
    return value * (1 + 1e-6) if isinstance(value, float) else value


@pytest.mark.parametrize("kind", EVERY_KIND, ids=lambda kind: kind.__name__)
def test_a_check_takes_its_own_answer_and_not_anothers(door, kind):
    question, other = kind(Random(1)), kind(Random(5))
    answer = door.ask(question)
    question.check(answer)
    with pytest.raises(WrongAnswerError):
        other.check(answer)


@pytest.mark.parametrize(
    "question",
    [
        ansatz_questions.propagation(Chain(4, 3, 2)),
        ansatz_questions.sampling(Chain(4, 3, 2), 16, seed=9),
        discovery_questions.score_state(Random(2)),
    ],
    ids=["exact", "sampled", "fitness"],
)
def test_an_error_in_the_sixth_digit_is_wrong(door, question):
    answer = door.ask(question)
    question.check(answer)
    with pytest.raises(WrongAnswerError):
        question.check(nudged(answer))


def test_the_websocket_scenario_passes_and_leaves_this_process_unpatched(server):
    status, counts, output = run_load("websocket", server.ws_url, server.token)
    assert (status, counts["wrong"], counts["error"]) == (0, 0, 0), output
    assert counts["right"] >= 2
    assert not {"gevent.monkey", "locust"} & sys.modules.keys()


def test_calls_overlap_and_each_bad_outcome_is_counted_apart():
    # More than the ten threads that gevent would give to unary calls.
    users = 24
    together, first_wave = threading.Barrier(users), threading.Semaphore(users)

    def answer(request, context):
        turn = together.wait(PATIENCE_SECONDS) if first_wave.acquire(blocking=False) else 0
        if turn < 20:
            code = "trainability_busy" if turn < 17 else "worker_crashed"
            context.abort_with_status(status_from_error(QassayError(code, "No.")))
        return b""

    methods = dict.fromkeys(
        ("LintCircuit", "LintWorkflow"), grpc.unary_unary_rpc_method_handler(answer)
    )
    handler = grpc.method_handlers_generic_handler("qassay.v1.LintService", methods)
    with ThreadPoolExecutor(users) as threads:
        liar = grpc.server(threads, [handler])
        port = liar.add_insecure_port("127.0.0.1:0")
        liar.start()
        try:
            status, counts, output = run_load("lint", f"127.0.0.1:{port}", "any", users)
        finally:
            together.abort()
            liar.stop(None)
    assert (status, counts["right"], counts["wrong"], counts["error"]) == (1, 0, 4, 3), output
    assert counts["refused"] >= 17
    assert "wrong in lint_" in output

"""A program may fork after a call or during one, and call again in both processes."""

import os
import signal
import subprocess
import sys

import pytest

from support.servers import PATIENCE_SECONDS, outside_environment

PRELUDE = """
import os, sys, threading, time, psutil, qassay
client = qassay.Client(*sys.argv[1:])
def in_a_fork(work):
    if not (child := os.fork()):
        os._exit(not work())
    assert os.waitpid(child, 0)[1] == 0
"""
# Without care, one of these forks in ten hangs.
AFTER_A_CALL = """
for _ in range(30):
    client.evaluators()
    in_a_fork(client.evaluators)
"""
# The first fork meets the other thread in its imports, and the rest in its calls.
DURING_CALLS = """
done = threading.Event()
def call():
    while not done.is_set():
        assert client.evaluators()
thread = threading.Thread(target=call, daemon=True)
thread.start()
for _ in range(30):
    time.sleep(0.003)
    in_a_fork(client.evaluators)
done.set()
thread.join()
"""
# A view is built at its first use, under a lock that pydantic has for all classes.
WHILE_A_VIEW_IS_BUILT = """
from pydantic._internal import _model_construction as construction
building, complete = threading.Event(), construction.complete_model_class
def slowly(*arguments, **options):
    if threading.current_thread() is thread:
        building.set()
        time.sleep(0.2)
    return complete(*arguments, **options)
construction.complete_model_class = slowly
thread = threading.Thread(target=client.evaluators)
thread.start()
building.wait()
in_a_fork(client.evaluators)
"""
# As when a `progress` callback forks. The stream stays open, and must still be the parent's.
INSIDE_A_STREAM = """
from qassay.v1.trainability_pb2 import AnalyzeRequest
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
code = "OPENQASM 3; input float w; qubit q; U(w, 0, 0) q;"
request = AnalyzeRequest(source={"code": code})
with client._connection.channel() as channel:
    events = TrainabilityServiceStub(channel).Analyze(request)
    next(events)
    in_a_fork(client.evaluators)
    assert list(events)[-1].result.results.HasField("gradients")
"""


def run(script, *arguments, **environment):
    with subprocess.Popen(
        [sys.executable, "-c", PRELUDE + script, *arguments],
        env=outside_environment() | environment,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as program:
        try:
            _, errors = program.communicate(timeout=2 * PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(program.pid, signal.SIGKILL)
            raise
    assert (program.returncode, errors) == (0, "")


@pytest.mark.parametrize(
    "script",
    [AFTER_A_CALL, DURING_CALLS, WHILE_A_VIEW_IS_BUILT, INSIDE_A_STREAM],
    ids=["after", "during", "building", "inside"],
)
def test_both_sides_of_a_fork_can_call(server, script):
    run(script, server.grpc_address, QASSAY_TOKEN=server.token)


def test_a_fork_has_its_own_private_server_and_leaves_its_parents_running():
    run("""
client.evaluators()
(private,) = psutil.Process().children()
def call_and_close():
    with client:
        return client.evaluators() and len(psutil.Process().children()) == 1
in_a_fork(call_and_close)
assert client.evaluators() and psutil.Process().children() == [private]
client.close()
""")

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
# Without care, one of these forks in five hangs or crashes.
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
FROM_A_CALLBACK = """
circuit = "OPENQASM 3; include 'stdgates.inc'; input float a; qubit q; ry(a) q;"
seen = []
def progress(*event):
    if not seen:
        in_a_fork(client.evaluators)
    seen.append(event)
found = client.analyze(circuit, "Z0", analyses=["gradients", "training"], progress=progress)
assert len(found.completed) == 2 and seen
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
    "script", [AFTER_A_CALL, DURING_CALLS, FROM_A_CALLBACK], ids=["after", "during", "callback"]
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

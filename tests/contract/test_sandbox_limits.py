"""A script that misbehaves gets a clear error, and the next one runs.

Every script here stops by itself even if its limit fails to stop it.
"""

import sys

import grpc
import pytest

from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_wire.status import error_from_rpc
from support.runner_calls import failure_of, request_for, run_script
from support.servers import is_gone, start_server, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The guards are Linux's.")

SLEEP = "\nimport time; time.sleep(50)"
LOOP = "\nimport time\nend = time.time() + 50\nwhile time.time() < end: pass"
MEGABYTES = "data = b'x' * (3 << 20)\n"
FORGE = """
import json, os, struct
def forge(kind, body, size=None):
    os.write(3, struct.pack("!BQ", kind, size or len(body)) + body)
"""
MAP_AND_DELETE = """
import ctypes, os
mmap = ctypes.CDLL(None).mmap
for _ in range(5):
    with open("f", "w+b") as file:
        file.write(data)
        mmap(None, ctypes.c_size_t(4096), 1, 1, file.fileno(), ctypes.c_long(0))
    os.unlink("f")
"""
MEMORY = ("out_of_memory", "256 MiB", "QASSAY_SCRIPT_MEMORY_MIB")
DISK = ("disk_limit", "8 MiB", "QASSAY_SCRIPT_DISK_MIB")
GARBLED = ("worker_crashed", "something other than")
MISBEHAVIOURS = {
    "memory hog": ("hoard = [bytearray(1 << 24) for _ in range(40)]", MEMORY),
    "huge array": ("import numpy; numpy.empty(1 << 30)", MEMORY),
    "memory hog in Rust": ("import rustworkx; rustworkx.PyGraph(node_count_hint=1 << 26)", MEMORY),
    "one big file": ("open('f', 'wb').write(bytes(20 << 20))", DISK),
    "sparse file": ("open('f', 'wb').truncate(1 << 40)", DISK),
    "files, then done": (MEGABYTES + "for n in 'abcde': open(n, 'wb').write(data)", DISK),
    "files, still running": (MEGABYTES + "for n in 'abc': open(n, 'wb').write(data)" + SLEEP, DISK),
    "one file over and over": (
        MEGABYTES + "for _ in range(30): open('f', 'wb').write(data)" + SLEEP,
        DISK,
    ),
    "empty files": ("for n in range(6000): open(str(n), 'w').close()" + SLEEP, DISK),
    "deleted files held open": (
        MEGABYTES + "import tempfile\nheld = [tempfile.TemporaryFile() for _ in range(5)]\n"
        "for file in held: file.write(data)" + SLEEP,
        DISK,
    ),
    "deleted files held mapped": (MEGABYTES + MAP_AND_DELETE + SLEEP, DISK),
    "deep folders": ("import os\nfor _ in range(1500): os.mkdir('ddd'); os.chdir('ddd')", DISK),
    "locked folder": (
        MEGABYTES + "import os; os.mkdir('d', 0o300)\n"
        "for n in 'abc': open('d/' + n, 'wb').write(data)",
        DISK,
    ),
    "flood of output": (
        "for _ in range(1 << 15): print('x' * 1000)",
        ("output_limit", "1 MiB", "QASSAY_SCRIPT_OUTPUT_MIB"),
    ),
    "flood of threads": (
        "import threading, time\n"
        "for _ in range(12): threading.Thread(target=time.sleep, args=[50]).start()" + SLEEP,
        ("thread_limit", "8 threads", "QASSAY_SCRIPT_THREADS"),
    ),
    "segmentation fault": ("import ctypes; ctypes.string_at(0)", ("worker_crashed", "signal 11")),
    "abort": ("import os; os.abort()", ("worker_crashed", "signal 6")),
    "silent exit": ("import os; os._exit(0)", ("worker_crashed", "status 0")),
    "huge frame": (
        FORGE + "forge(0, b'', 1 << 60)",
        ("output_limit", "16 MiB", "QASSAY_SCRIPT_RESULT_MIB"),
    ),
    "unknown frame": (FORGE + "forge(99, b'')", GARBLED),
    "garbage result": (FORGE + "forge(0, b'\\xff' * 9); forge(1, b'')", GARBLED),
    "two results": (FORGE + "forge(0, b'')", GARBLED),
    "posing as the server": (FORGE + 'forge(2, b\'["runner_busy", "", null, null]\')', GARBLED),
    "malformed error": (FORGE + 'forge(2, b\'["no_circuit", "", "one", null]\')', GARBLED),
}


@pytest.fixture(scope="module")
def runner():
    with start_server(
        "runner", script_memory_mib=256, script_disk_mib=8, script_output_mib=1, script_threads=8
    ) as server:
        yield server


@pytest.fixture(scope="module")
def narrow_runner():
    with start_server(
        "runner", script_seconds=1.5, script_slots=1, script_queue=1, script_wait_seconds=0.3
    ) as server:
        yield server


def assert_recovers(server):
    assert run_script(server).circuit.qubit_count == 2
    wait_until(lambda: not server.workers())
    wait_until(lambda: len(list((server.folder / "tmp").iterdir())) == 1)  # The zygote's home.


@pytest.mark.parametrize("name", MISBEHAVIOURS)
def test_misbehaviour_is_named_and_leaves_nothing_behind(runner, name):
    code, (expected, *phrases) = MISBEHAVIOURS[name]
    error = failure_of(runner, code)
    assert error.code == expected, error
    assert all(phrase in error.message for phrase in phrases), error
    assert_recovers(runner)


def test_a_script_may_come_close_to_every_limit(runner):
    run_script(
        runner,
        """
        import mmap, tempfile, threading, time
        hoard = bytearray(128 << 20)
        open("f", "wb").write(bytes(4 << 20))
        held = tempfile.TemporaryFile()
        held.truncate(3 << 20)
        mapped = mmap.mmap(held.fileno(), 0)
        print("x" * 900_000)
        for _ in range(7):
            threading.Thread(target=time.sleep, args=[1]).start()
        time.sleep(0.3)
        """,
        files=[{"path": "sent.bin", "content": bytes(12 << 20)}],
    )


@pytest.mark.parametrize("prelude", ["", "import os; os.closerange(0, 99)"])
def test_an_endless_loop_meets_the_wall_limit(narrow_runner, prelude):
    error = failure_of(narrow_runner, prelude + LOOP)
    assert error.code == "wall_limit"
    assert "1.5 s" in error.message
    assert "QASSAY_SCRIPT_SECONDS" in error.message
    assert_recovers(narrow_runner)


def test_a_full_runner_is_busy_until_a_script_ends(narrow_runner):
    with narrow_runner.channel() as channel:
        build = RunnerServiceStub(channel).BuildCircuit
        calls = [build.future(request_for(SLEEP)) for _ in range(3)]
        codes = sorted(error_from_rpc(call.exception()).code for call in calls)
    # One is refused at once and one after its wait.
    assert codes == ["runner_busy", "runner_busy", "wall_limit"]
    assert_recovers(narrow_runner)


def test_cancelling_the_call_kills_the_script(server):
    forever = "import time; open('started', 'w'); time.sleep(100)"
    with server.channel() as channel:
        call = RunnerServiceStub(channel).BuildCircuit.future(request_for(forever))
        (started,) = wait_until(lambda: list(server.folder.glob("tmp/*/scratch/started")))
        call.cancel()
    wait_until(lambda: not started.exists() and not server.workers(), seconds=20)


def test_a_dead_zygote_takes_its_script_along_and_is_replaced(runner):
    with runner.channel() as channel:
        call = RunnerServiceStub(channel).BuildCircuit.future(
            request_for("open('started', 'w')" + SLEEP)
        )
        wait_until(lambda: list(runner.folder.glob("tmp/*/scratch/started")))
        (worker,) = runner.workers()
        runner.zygotes()[0].kill()
        assert call.code() == grpc.StatusCode.ABORTED
    wait_until(lambda: is_gone(worker), seconds=20)
    assert_recovers(runner)


def test_a_script_cannot_forge_the_versions_in_provenance(runner):
    forged = run_script(runner, "import qiskit; qiskit.__version__ = '9.9'")
    assert dict(forged.versions) == dict(run_script(runner).versions) != {}

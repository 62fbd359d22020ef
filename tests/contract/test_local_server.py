"""The server of a one-off command is private, and never outlives its use."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import grpc
import psutil
import pytest

import qassay
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay.v1.trainability_pb2 import InspectRequest
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_engine.errors import QassayError
from qassay_server.hosting.private_process import local_server
from qassay_wire.channels import open_channel
from qassay_wire.status import error_from_rpc
from support.runner_calls import request_for
from support.servers import PATIENCE_SECONDS, is_gone, wait_until

CALLER = """
import signal, sys, time
from qassay_server.hosting.private_process import local_server
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
try:
    with local_server(["runner"]) as server:
        assert not {"grpc", "numpy", "pydantic"} & sys.modules.keys()
        print(server.pid, server.address if sys.argv[1] == "ready" else "", flush=True)
        time.sleep(100)
except KeyboardInterrupt:
    pass
"""


@pytest.fixture
def host_errors(monkeypatch):
    """The host's standard error, apart from what this process's own gRPC library may log."""
    with tempfile.TemporaryFile() as file:
        monkeypatch.setattr(subprocess, "Popen", partial(subprocess.Popen, stderr=file))
        yield file


def test_it_hosts_only_what_is_named_on_a_private_socket(tmp_path, monkeypatch, host_errors):
    too_long_for_a_socket = tmp_path / ("long" * 30)
    too_long_for_a_socket.mkdir()
    monkeypatch.setenv("TMPDIR", str(too_long_for_a_socket))
    with local_server(["runner"]) as server, open_channel(server.address, server.token) as channel:
        assert RunnerServiceStub(channel).BuildCircuit(request_for()).circuit.qubit_count == 2
        with pytest.raises(grpc.RpcError) as absent:
            TrainabilityServiceStub(channel).Inspect(InspectRequest())
        assert "does not offer" in error_from_rpc(absent.value).message
        with open_channel(server.address, "x") as other, pytest.raises(grpc.RpcError) as refused:
            RunnerServiceStub(other).BuildCircuit(request_for())
        assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED
        folder = Path(server.address.removeprefix("unix:")).parent
        assert folder.stat().st_mode & 0o777 == 0o700
        host = psutil.Process(server.pid)
        family = [host, *host.children()]
        assert host.net_connections("inet") == []
        assert server.token not in f"{host.cmdline()} {host.environ()}"
    assert all(map(is_gone, family))
    assert not folder.exists()
    assert not list(too_long_for_a_socket.iterdir())
    host_errors.seek(0)
    assert host_errors.read() == b""


def test_a_bad_setting_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("QASSAY_SCRIPT_SLOTS", "0")
    with local_server(["runner"]) as server, pytest.raises(QassayError, match="SCRIPT_SLOTS"):
        _ = server.address


@pytest.mark.parametrize("moment", ["starting", "ready"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_caller_leaves_no_process_file_or_traceback(moment, number):
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [sys.executable, "-c", CALLER, moment],
            env={**os.environ, "TMPDIR": folder},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as caller,
    ):
        host = psutil.Process(int(caller.stdout.readline().split()[0]))
        family = [host, *(wait_until(host.children) if moment == "ready" else [])]
        os.killpg(caller.pid, number)  # The whole group, as a terminal does.
        assert caller.communicate(timeout=PATIENCE_SECONDS)[1] == b""
        wait_until(lambda: all(map(is_gone, family)), seconds=20)
        assert not list(Path(folder).iterdir())


def test_a_client_outlives_its_private_server_whose_folders_go(tmp_path, monkeypatch):
    (temporary := tmp_path / "t").mkdir()
    (own := temporary / "qassay-results").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    (tmp_path / "slow.py").write_text("open('here', 'w').close()\nimport time\ntime.sleep(20)")
    qasm = "OPENQASM 3; input float w; qubit q; U(w, 0, 0) q;"

    def kill_when_running(host):
        wait_until(lambda: list(temporary.glob("*/scratch/here")))
        os.kill(host.pid, signal.SIGKILL)

    with qassay.Client() as client, ThreadPoolExecutor() as threads:
        threads.submit(kill_when_running, client._connection.prepare("runner", "lint"))
        with pytest.raises(QassayError, match="private server was killed by signal 9") as failure:
            client.lint(tmp_path / "slow.py")
        assert "address" not in failure.value.message
        left = set(temporary.iterdir()) - {own}
        assert left and client.lint(qasm, "Z0").summary
        wait_until(lambda: not any(map(Path.exists, left)))
        host = client._connection.prepare("runner", "lint")
        os.kill(host.pid, signal.SIGKILL)
        wait_until(host.ending)
    assert list(temporary.iterdir()) == [own]


def test_a_killed_script_is_not_said_to_be_out_of_memory(server, tmp_path):
    (tmp_path / "a.py").write_text("import os\nos.kill(os.getpid(), 9)")
    with (
        qassay.Client(server.grpc_address, token=server.token) as client,
        pytest.raises(QassayError, match="The script was killed by signal 9") as failure,
    ):
        client.analyze(tmp_path / "a.py")
    assert failure.value.code == "worker_crashed"

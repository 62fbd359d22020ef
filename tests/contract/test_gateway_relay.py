"""The relay to a stock kernel, against a stand-in."""

import shlex
import sys
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from qassay_engine.errors import QassayError
from qassay_gateway.editor.stock_kernel import kernel_command
from qassay_gateway.messages import MAX_WAITING_REQUESTS
from qassay_gateway.settings import GatewaySettings
from support.fake_gateway import TOKEN, run_gateway
from support.servers import PATIENCE_SECONDS, is_gone, wait_until

STAND_IN = shlex.join(
    [sys.executable, str(Path(__file__).parents[1] / "support" / "stand_in_kernel.py")]
)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with run_gateway(tmp_path_factory.mktemp("runtime"), stock_kernel=STAND_IN) as running:
        yield running


def test_each_socket_gets_its_own_to_one_kernel_with_its_own_token_and_port(gateway):
    with gateway.connect(origin="tauri://localhost") as first, gateway.connect() as second:
        one, again = (first.ask("execute", code="describe") for _ in range(2))
        other = second.ask("parse", code="describe")
    assert one["socket"] == again["socket"] != other["socket"]
    assert one["pid"] == other["pid"]
    assert (one["origin"], len(one["token"])) == (None, 64)
    assert one["port"] not in (9743, gateway.port)
    assert Path(one["environment"]["NUCLEI_RUNTIME_DIR"]).stat().st_mode & 0o777 == 0o700


def test_frames_are_piped_unchanged_and_uncapped(gateway):
    frame = '{ "type":"run_cancel",  "x": 1.50, "y": NaN, "z": "é" }'
    with gateway.connect() as client:
        client.socket.send(frame)
        client.send("execute", code="large")
        received = [client.socket.recv(PATIENCE_SECONDS) for _ in range(3)]
    assert received == [frame, "x" * 3_000_000, b"\x00\x01"]


def test_the_lab_and_bad_frames_are_ours_and_never_wait_for_the_kernel(gateway):
    with gateway.connect() as client:
        client.send("execute", code="hang")
        assert client.ask("trainability_inspect", code="ok")["n_qubits"] == 2
        assert client.ask("discovery_dance")["code"] == "invalid_request"
        assert client.ask("authenticate", token=TOKEN)["type"] == "error"
        client.socket.send("{")
        assert client.receive() == {"type": "error", "message": "Invalid JSON"}
        # The kernel reads nothing, so every buffer on the way to it fills.
        for _ in range(3 * MAX_WAITING_REQUESTS):
            client.send("run_python", code="#" * 500_000)
        client.send("trainability_inspect", code="ok")
        refusal, closing, *_ = client.until("trainability_inspected")
    assert (refusal["code"], closing["type"]) == ("runner_busy", "python_result")


def test_a_lost_kernel_closes_with_1011_and_the_next_socket_gets_a_new_one(gateway):
    with gateway.connect() as client, gateway.connect() as lab:
        lost = client.ask("execute", code="describe")
        client.ask("execute", code="dig in")  # Its child outlives it, and holds its pipe.
        client.send("execute", code="die")
        assert client.socket.recv(PATIENCE_SECONDS) == "last words"
        with pytest.raises(ConnectionClosed, match="1011"):
            client.receive()
        assert lab.ask("trainability_inspect", code="ok")["n_qubits"] == 2
    wait_until(lambda: not Path(lost["environment"]["NUCLEI_RUNTIME_DIR"]).exists())
    with gateway.connect() as client:
        new = client.ask("execute", code="describe")
    assert new["pid"] != lost["pid"] and new["token"] != lost["token"]


def test_a_kernel_that_ignores_sigterm_ends_with_the_gateway_and_so_do_its_children(tmp_path):
    with run_gateway(tmp_path, stock_kernel=STAND_IN) as gateway, gateway.connect() as client:
        family = list(map(psutil.Process, client.ask("execute", code="dig in")))
    wait_until(lambda: all(map(is_gone, family)))


def test_a_kernel_that_cannot_start_says_why_and_closes_with_1011(tmp_path):
    with run_gateway(tmp_path, stock_kernel="echo broken") as gateway, gateway.connect() as client:
        assert "broken" in client.ask("parse")["message"]
        with pytest.raises(ConnectionClosed, match="1011"):
            client.receive()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"host": "0.0.0.0"}, "outside the sandbox"),
        ({"host": "::"}, "outside the sandbox"),
        ({"tokens_file": "tokens"}, "outside the sandbox"),
        ({"allowed_hosts": ["lab.example.org"]}, "outside the sandbox"),
        ({"stock_kernel": "no-such-program server.py"}, "names no program"),
        ({"stock_kernel": "'python"}, "names no program"),
    ],
)
def test_a_gateway_that_others_may_use_refuses_to_relay(settings, words):
    with pytest.raises(QassayError, match=words):
        kernel_command(GatewaySettings(**{"stock_kernel": STAND_IN} | settings))

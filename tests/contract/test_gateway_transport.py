"""Who may connect to the gateway, and how they are turned away."""

import contextlib
import json
import os
import socket

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from qassay_engine.errors import QassayError
from qassay_gateway import handshake, listeners
from qassay_gateway import settings as settings_module
from qassay_gateway.settings import GatewaySettings
from support.fake_gateway import TOKEN, run_gateway
from support.gateway_client import open_client


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with run_gateway(tmp_path_factory.mktemp("runtime"), allowed_hosts=["lab.test"]) as running:
        yield running


def closing(client):
    with pytest.raises(ConnectionClosed) as caught:
        client.receive()
    return caught.value.rcvd.code, caught.value.rcvd.reason


def status(gateway, host="localhost:{port}", **options):
    """Returns the HTTP status for a Host header, always connecting to the gateway itself."""
    url = "ws://" + host.format(port=gateway.port)
    with socket.create_connection(("127.0.0.1", gateway.port)) as connection:
        try:
            with open_client(url, TOKEN, sock=connection, **options):
                return 101
        except InvalidStatus as error:
            return error.response.status_code


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_the_proof_matches_the_protocols_test_vector(gateway):
    with gateway.connect(None) as client:
        assert client.ask("authenticate", token=TOKEN, nonce="0123456789abcdef") == {
            "type": "authenticated",
            "proof": "658b53e029bbf8abe110a324f73338f8e8cc1c91423a960e9777e2f0f7b8d4a4",
        }


@pytest.mark.parametrize(
    "frame",
    [
        {"type": "authenticate", "token": "b" * 32},
        {"type": "authenticate", "token": "é\ud800"},
        {"type": "authenticate", "token": None},
        {"type": "authenticate", "token": TOKEN, "nonce": "short"},
        {"type": "authenticate", "token": TOKEN, "nonce": "n" * 257},
        {"type": "authenticate", "token": TOKEN, "nonce": 10**20},
        {"type": "trainability_cancel", "token": TOKEN},
        "[" * 8000,
        json.dumps({"type": "authenticate", "token": TOKEN}).encode(),
    ],
    ids=range(9),
)
def test_any_other_first_frame_closes_the_socket(gateway, frame):
    with gateway.connect(None) as client:
        client.socket.send(json.dumps(frame) if isinstance(frame, dict) else frame)
        assert closing(client) == (4401, "authentication failed")


def test_silence_closes_the_socket(gateway, monkeypatch):
    monkeypatch.setattr(handshake, "TIMEOUT_SECONDS", 0.05)
    with gateway.connect(None) as client:
        assert closing(client) == (4401, "authentication required")


def test_frames_may_be_larger_after_authentication(gateway):
    def padded(message, size):
        return json.dumps(message).ljust(size)

    with gateway.connect(None) as client:
        client.socket.send(padded({"type": "authenticate", "token": TOKEN}, 8193))
        assert closing(client)[0] == 1009
    with gateway.connect(None) as client:
        client.socket.send(padded({"type": "authenticate", "token": TOKEN}, 8192))
        client.socket.send(padded({"type": "trainability_cancel", "job_id": "j"}, 2**20))
        assert len(client.until("trainability_cancelled")) == 2
        with contextlib.suppress(ConnectionClosed):
            client.socket.send(" " * (2**20 + 1))
        assert closing(client)[0] == 1009


def test_only_32_sockets_may_wait_unauthenticated(tmp_path, monkeypatch):
    monkeypatch.setattr(handshake, "TIMEOUT_SECONDS", 60)
    with run_gateway(tmp_path) as gateway, contextlib.ExitStack() as stack:
        waiting = [stack.enter_context(gateway.connect(None)) for _ in range(32)]
        with gateway.connect(None) as extra:
            assert closing(extra)[0] == 4429
        waiting[0].ask("authenticate", token=TOKEN)
        assert status(gateway) == 101


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("localhost:{port}", 101),
        ("[::1]:{port}", 101),
        ("lab.test:8443", 101),
        ("lab.test", 101),
        ("localhost", 403),
        ("localhost:1", 403),
        ("localhost.other.test:{port}", 403),
    ],
)
def test_host_header(gateway, host, expected):
    assert status(gateway, host) == expected


def test_origin_header(gateway, tmp_path, monkeypatch):
    assert status(gateway, origin="tauri://localhost") == 101
    assert status(gateway, origin="null") == 403
    assert status(gateway, origin="http://localhost:5173") == 403
    assert status(gateway, additional_headers=[("Origin", "tauri://localhost")] * 2) == 403
    monkeypatch.setenv("NUCLEI_KERNEL_DEV", "1")
    with run_gateway(tmp_path) as dev:
        assert status(dev, origin="http://localhost:5173") == 101


@pytest.mark.skipif(not has_ipv6(), reason="needs an IPv6 loopback")
def test_both_loopbacks_answer(gateway):
    with gateway.connect(host="[::1]") as client:
        assert client.ask("trainability_inspect", code="ok")["n_qubits"] == 2


def test_only_the_default_port_falls_back(monkeypatch):
    assert GatewaySettings().candidate_ports == range(9742, 9762)
    assert list(GatewaySettings(port=9742).candidate_ports) == [9742]
    monkeypatch.setenv("NUCLEI_KERNEL_STRICT_PORT", "1")
    assert list(GatewaySettings().candidate_ports) == [9742]


def test_a_taken_port_is_skipped_or_refused(gateway, monkeypatch):
    with pytest.raises(QassayError, match=f"Port {gateway.port} is in use"):
        listeners.bind_sockets(GatewaySettings(port=gateway.port))
    monkeypatch.setattr(settings_module, "LAST_FALLBACK_PORT", gateway.port + 19)
    unchosen = GatewaySettings.model_construct(_fields_set=set(), port=gateway.port)
    for listener in listeners.bind_sockets(unchosen):
        with listener:
            assert gateway.port < listener.getsockname()[1] <= gateway.port + 19


def test_runtime_files_are_private_and_removed_by_their_owner(tmp_path):
    folder = tmp_path / "runtime"
    with contextlib.ExitStack() as older:
        first = older.enter_context(run_gateway(folder))
        assert json.loads((folder / f"kernel-{first.port}.json").read_text()) == {
            "url": f"ws://localhost:{first.port}",
            "port": first.port,
            "pid": os.getpid(),
            "token": TOKEN,
        }
        modes = [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())]
        assert modes == [0o700, 0o600, 0o600]
        with run_gateway(folder) as second:
            older.close()
            assert json.loads((folder / "kernel.json").read_text())["port"] == second.port
    assert not list(folder.iterdir())


def test_no_token_needs_the_insecure_switch_and_loopback(tmp_path):
    for settings in ({}, {"insecure_dev": True, "host": "lab.test"}):
        with pytest.raises(QassayError, match="token"), run_gateway(tmp_path, None, **settings):
            pass
    with run_gateway(tmp_path, None, insecure_dev=True) as gateway, gateway.connect(None) as client:
        assert client.ask("trainability_inspect", code="ok")["n_qubits"] == 2

"""The desktop app's day: five sockets at once, its launch contract, and a remote gateway."""

import json
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from qassay import QassayError
from qassay_cli.serve import launcher as launchers
from support.desktop_app import launch, open_socket, request, write_launcher
from support.fuzzing import ANSATZ, BOUND, GHZ
from support.process_clusters import family
from support.sample_conjectures import claim
from support.servers import (
    PATIENCE_SECONDS,
    QASSAY,
    is_gone,
    outside_environment,
    start_server,
    wait_until,
)

ADA = "a" * 32
STAND_IN = Path(__file__).parents[1] / "support" / "stand_in_kernel.py"
EVALUATOR = {"kind": "state_synthesis", "config": {"target": {"kind": "ghz", "n_qubits": 2}}}
CANDIDATE = {"run_id": "r", "candidate_id": "c", "evaluator": EVALUATOR, "program": GHZ, "seed": 1}


def editor(client):
    client.send("parse", code=ANSATZ, language="python")
    client.send("hardware_set_credentials", provider="ibm", credentials={"token": "t"})
    client.send("hardware_connected_providers")
    client.send("hardware_list_jobs")
    client.send("parse", code=BOUND, language="python")
    client.send("lint", code=BOUND, language="python")
    client.send("execute", code=BOUND + "print('done')", shots=1024, language="python")
    replies = client.until("result")
    assert [reply["type"] for reply in replies] == [
        *("snapshot", "hardware_connected", "hardware_connected_providers", "hardware_jobs"),
        *("snapshot", "lint_result", "output", "snapshot", "result"),
    ]
    assert sum(replies[-1]["data"]["measurements"].values()) == 1024


def trainability(client):
    assert len(request(client, "trainability_inspect", code=ANSATZ)["parameters"]) == 3
    assert request(client, "trainability_lint", code=ANSATZ)["summary"]["n_parameters"] == 3
    assert request(client, "trainability_inspect", code="(")["code"] == "compile_error"
    assert request(client, "trainability_lint", code=ANSATZ, observable="Q")["column"] == 0
    assert request(client, "trainability_start", job_id="no", code=7)["code"] == "invalid_request"
    request(client, "trainability_start", job_id="j", code=ANSATZ, observable="")
    assert client.until("trainability_result")[-1]["status"] == "complete"
    for job_id in "ab":
        request(client, "trainability_start", job_id=job_id, code="import time; time.sleep(99)")
    busy = request(client, "trainability_start", job_id="c", code=ANSATZ)
    assert busy["code"] == "trainability_busy"
    assert request(client, "trainability_cancel", job_id="a")["accepted"]
    assert not request(client, "trainability_cancel", job_id="c")["accepted"]


def discovery(client):
    assert len(request(client, "discovery_evaluators")["evaluators"]) == 4
    assert request(client, "discovery_program_key", program=GHZ)["program_key"]
    assert request(client, "discovery_program_key", program="(")["code"] == "invalid_program"
    assert request(client, "discovery_mutate", program=GHZ, seed=1, count=2)["mutations"]
    assert request(client, "discovery_mutate", program="(", seed=1)["code"] == "mutation_failed"
    assert request(client, "discovery_evaluate", **CANDIDATE)["evaluation"]["status"] == "scored"
    unknown = CANDIDATE | {"evaluator": {"kind": "nope"}}
    assert request(client, "discovery_evaluate", **unknown)["code"] == "unknown_evaluator"


def audit(client):
    record = request(client, "discovery_evaluate", **CANDIDATE)["evaluation"]
    answer = request(client, "discovery_audit", **CANDIDATE, evaluation=record)
    assert answer["audit"]["verdict"] == "consistent"
    assert request(client, "discovery_audit", **CANDIDATE)["code"] == "invalid_request"


def conjecture(client):
    assert request(client, "discovery_conjecture_schema")["quantities"]
    refusal = request(client, "discovery_conjecture_test", job_id="no", conjecture={"id": "x"})
    assert refusal["code"] == "invalid_conjecture"
    request(client, "discovery_conjecture_test", job_id="j", conjecture=claim())
    assert client.until("discovery_conjecture_result")[-1]["result"]["verdict"] == "supported"
    assert not request(client, "discovery_conjecture_cancel", job_id="j")["accepted"]


def use_every_socket(url, token):
    def use(feature):
        with open_socket(url, token) as client:
            feature(client)

    with ThreadPoolExecutor(5) as threads:
        list(threads.map(use, (editor, trainability, discovery, audit, conjecture)))


def test_five_sockets_at_once_get_every_reply_within_the_apps_waits(server):
    use_every_socket(server.ws_url, server.token)


def test_a_launch_is_ready_before_its_kernels_and_leaves_nothing_behind(tmp_path):
    launcher = tmp_path / "server.py"
    assert write_launcher(launcher, QASSAY_LOG_LEVEL="info").returncode == 0
    (tmp_path / "grpc.py").write_text("raise ImportError('This is for the Python of the app.')")
    cold = {"NUMBA_CACHE_DIR": str(tmp_path / "numba"), "PYTHONPATH": str(tmp_path)}
    with launch(launcher, **cold) as kernel, open_socket(kernel.url, kernel.token) as client:
        runtime = tmp_path / "runtime" / "kernel.json"
        assert json.loads(runtime.read_text())["pid"] == kernel.process.pid
        assert client.ask("parse", code=ANSATZ)["data"]["qubit_count"] == 2
        client.send("execute", code="while True: pass")
        wait_until(lambda: "ExecuteScript" in (tmp_path / "stderr").read_text())
        processes = family(kernel.process)
        kernel.process.terminate()
        assert kernel.process.wait(PATIENCE_SECONDS) == 0
        assert all(map(is_gone, processes)) and not runtime.exists()
    assert '"message": "ready"' not in (tmp_path / "stderr").read_text()


@pytest.fixture(scope="module")
def remote(server, tmp_path_factory):
    """Yields the address of a gateway with TLS in front of `server`, and its certificate."""
    folder = tmp_path_factory.mktemp("remote")
    chain, key, tokens = folder / "tls.crt", folder / "tls.key", folder / "tokens"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -addext"
    arguments = ["subjectAltName=DNS:localhost", "-out", chain, "-keyout", key]
    subprocess.run([*command.split(), *arguments], check=True, capture_output=True)
    tokens.write_text(f"ada={ADA}\n")
    services = ("discovery", "lint", "runner", "trainability")
    with start_server(
        "gateway",
        tokens_file=tokens,
        tls_cert_file=chain,
        tls_key_file=key,
        service_token=server.token,
        **{f"{service}_address": server.grpc_address for service in services},
    ) as gateway:
        yield f"grpcs://{gateway.grpc_address}", str(chain)


def test_a_launcher_uses_a_remote_gateway_with_a_token_that_it_does_not_hold(tmp_path, remote):
    launcher, (address, chain) = tmp_path / "server.py", remote
    write_launcher(launcher, "--remote", address, QASSAY_TOKEN=ADA, QASSAY_CA_FILE=chain)
    (token_file,) = tmp_path.glob("qassay/*.token")
    assert ADA not in launcher.read_text() and token_file.stat().st_mode & 0o777 == 0o600
    with launch(launcher) as kernel:
        use_every_socket(kernel.url, kernel.token)
        assert not psutil.Process(kernel.process.pid).children()
    token_file.write_text("b" * 32)
    with launch(launcher) as kernel, open_socket(kernel.url, kernel.token) as client:
        client.send("execute", code=BOUND)
        error, closing = client.until("result")
        # Only the refusal that does not wait for a replica has this advice.
        assert "refuses the token in QASSAY_TOKEN" in error["message"]
        assert "launcher again" in error["message"] and closing["data"] is None


@pytest.mark.parametrize(
    ("change", "status", "advice"),
    [
        ({"QASSAY_TOKEN": "b" * 32}, 1, "refuses the token in QASSAY_TOKEN"),
        ({"QASSAY_CA_FILE": ""}, 1, "set QASSAY_CA_FILE"),
        ({"QASSAY_CA_FILE": __file__}, 2, "as PEM certificates"),
        ({"QASSAY_TOKEN": ""}, 2, "Set QASSAY_TOKEN"),
        ({"QASSAY_REMOTE": "localhost:1"}, 2, "with TLS"),
        ({"QASSAY_STOCK_KERNEL": "env", "QASSAY_ALLOWED_HOSTS": '["a"]'}, 2, "outside the sandbox"),
    ],
)
def test_a_setup_that_cannot_work_stops_the_command(tmp_path, remote, change, status, advice):
    right = {"QASSAY_REMOTE": remote[0], "QASSAY_CA_FILE": remote[1], "QASSAY_TOKEN": ADA}
    result = subprocess.run(
        [*QASSAY, "serve", "--port", "0", "--grpc-port", "0"],
        env=outside_environment() | right | change | {"NUCLEI_RUNTIME_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert (result.returncode, result.stdout) == (status, "")
    assert advice in result.stderr.splitlines()[-1]


def test_a_launcher_keeps_the_bundled_kernel_and_relays_to_it_until_killed(tmp_path, remote):
    launcher, (address, chain) = tmp_path / "server.py", remote
    shutil.copy(STAND_IN, launcher)
    options = "--stock-kernel", "bundled", "--remote", address
    for _ in range(2):  # The second must not keep the first as the app's own.
        write_launcher(launcher, *options, QASSAY_TOKEN=ADA, QASSAY_CA_FILE=chain)
    assert (tmp_path / "server_stock.py").read_text() == STAND_IN.read_text()
    with (
        launch(launcher, PYTHONPATH="/the/apps") as kernel,
        open_socket(kernel.url, kernel.token) as client,
    ):
        stock = client.ask("execute", code="describe")
        assert stock["environment"]["PYTHONPATH"] == "/the/apps"
        assert not {ADA, kernel.token} & {stock["token"], *stock["environment"].values()}
        assert request(client, "trainability_inspect", code=ANSATZ)["n_qubits"] == 2
        child = psutil.Process(stock["pid"])
        kernel.process.kill()
        if sys.platform == "linux":
            wait_until(lambda: is_gone(child))


def test_a_launcher_finds_its_kernel_from_any_folder_and_is_never_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("server.py", "other.py"):
        Path(name).write_text("pass")
    with pytest.raises(QassayError, match="--stock-kernel bundled"):
        launchers.write_launcher(Path("server.py"), {"stock_kernel": "env ./server.py"})
    assert Path("server.py").read_text() == "pass"
    launchers.write_launcher(Path("server.py"), {"stock_kernel": "env other.py"})
    command = runpy.run_path("server.py")["SETTINGS"]["QASSAY_STOCK_KERNEL"]
    assert shlex.split(command) == ["env", str(Path.cwd() / "other.py")]


def test_a_launch_fails_if_its_port_is_taken(tmp_path, remote):
    launcher = tmp_path / "server.py"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = "--port", str(taken.getsockname()[1]), "--remote", remote[0]
        write_launcher(launcher, *options, QASSAY_TOKEN=ADA)
        with pytest.raises(AssertionError, match="is in use"), launch(launcher):
            pass

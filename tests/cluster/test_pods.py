"""Every container of the full overlay, started as `pods` describes, and called through TLS."""

import json
import os
import re
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

import qassay
from cluster.manifests import K8S, container_of, objects
from cluster.pods import PUBLIC_NAME, Lab
from cluster.tools import ROOT
from qassay.v1 import runner_pb2, runner_pb2_grpc
from qassay_wire.channels import open_channel
from support.gateway_client import open_client
from support.servers import PATIENCE_SECONDS, START_SECONDS, wait_until

POOLS = ("discovery", "lint", "runner-cpu", "runner-gpu", "runner-qpu", "trainability-cpu")
REPLAY = ROOT.parent / "shared" / "tools" / "replay.py"
EXAMPLES = ROOT / "examples"
WORKFLOW = EXAMPLES / "workflows" / "spread-out-sites"
SITES = json.loads((WORKFLOW / "examples" / "five_sites.json").read_text())
ROTATION = """\
from qiskit.circuit import Parameter, QuantumCircuit
qc = QuantumCircuit(1)
qc.ry(Parameter("t"), 0)
"""


@pytest.fixture(scope="module")
def lab(kernels):
    assert objects("full", "Deployment").keys() == {"gateway", "trainability-gpu", *POOLS}
    with Lab("full", kernels) as lab:
        for pod in [lab.start(name) for name in ("gateway", *POOLS)]:
            pod.wait_until_started()
        wait_until(lambda: all(replicas(lab, pool) for pool in POOLS))
        yield lab


@pytest.fixture
def client(lab, monkeypatch):
    monkeypatch.setenv("QASSAY_CA_FILE", str(lab.certificate))
    with qassay.Client(front_door(lab), token=lab.token) as client:
        yield client


def front_door(lab):
    return f"grpcs://{lab.pods['gateway'][0].address}:9770"


def replicas(lab, pool):
    return json.loads(lab.pods["gateway"][0].get("/demand"))[pool]["replicas"]


def script(folder, code):
    (path := folder / "ansatz.py").write_text(code)
    return path


@pytest.mark.parametrize("name", ["gateway", *POOLS])
def test_a_container_passes_its_probes_and_can_write_only_to_its_volumes(lab, name):
    pod = lab.pods[name][0]
    assert pod.passes("readinessProbe") and pod.passes("livenessProbe")
    (server,) = pod.first_process.children()
    assert 0 not in (*server.uids(), *server.gids())
    assert "CapEff:\t0000000000000000" in Path(f"/proc/{server.pid}/status").read_text()
    mounts = map(str.split, Path(f"/proc/{server.pid}/mountinfo").read_text().splitlines())
    writable = {row[4] for row in mounts if row[5].startswith("rw")}
    declared = container_of(pod.deployment)["volumeMounts"]
    assert {path for path in writable if not path.startswith(("/dev/", "/proc"))} == {
        mount["mountPath"] for mount in declared if not mount.get("readOnly")
    }


@pytest.mark.parametrize(
    ("name", "path", "is_allowed"),
    [
        ("gateway", "/tmp/new", True),
        ("gateway", "/new", False),
        ("gateway", "/etc/qassay/tokens/new", False),
        ("runner-cpu", "/var/cache/numba/new", False),
        ("trainability-cpu", "/var/cache/numba/new", True),
    ],
)
def test_a_write_elsewhere_really_fails(lab, tmp_path, name, path, is_allowed):
    confinement = lab.confinement(lab.pods[name][0].deployment, tmp_path)
    done = subprocess.run([*confinement, "mkdir", "-p", path], capture_output=True, text=True)
    assert done.returncode == 0 if is_allowed else "Read-only file system" in done.stderr


@pytest.mark.skipif(not REPLAY.exists(), reason="The protocol's checker is not here.")
def test_every_fixture_of_the_protocol_replays(lab):
    done = subprocess.run(
        [sys.executable, REPLAY, f"wss://{lab.pods['gateway'][0].address}:9742"],
        env=os.environ | {"NUCLEI_KERNEL_TOKEN": lab.token, "SSL_CERT_FILE": str(lab.certificate)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "18 of 18" in done.stdout, done.stdout + done.stderr


def test_a_socket_may_call_by_the_services_name(lab):
    trust = ssl.create_default_context(cafile=lab.certificate)
    with (
        socket.create_connection((lab.pods["gateway"][0].address, 9742)) as line,
        open_client(f"wss://{PUBLIC_NAME}:9742", lab.token, sock=line, ssl=trust) as client,
    ):
        assert client.ask("discovery_evaluators")["evaluators"]


def test_trainability_answers(client, tmp_path):
    # The derivative of cos t has variance 1/2.
    path = script(tmp_path, ROTATION)
    for method, tolerance in (("ppe", 1e-12), ("sampling", 0.05)):
        analysis = client.analyze(path, "Z0", method=method, samples=2048)
        assert analysis.gradients.per_parameter[0].variance == pytest.approx(0.5, abs=tolerance)


def test_lint_answers(client, tmp_path):
    report = client.lint(script(tmp_path, ROTATION.replace("ry", "rz")), "Z0", budget_seconds=30)
    assert "TRN003" in [found.code for found in report.diagnostics]
    assert client.lint_workflow(WORKFLOW) == []


def test_discovery_answers(client):
    config = {"target": {"kind": "ghz", "n_qubits": 3}}
    record = client.evaluate(EXAMPLES / "discovery" / "ghz.py", "state_synthesis", config)
    assert record.metrics["fidelity"] == pytest.approx(1)


def test_the_runner_answers_from_a_full_sandbox(lab, client):
    with open_channel(front_door(lab), lab.token) as channel:
        stub = runner_pb2_grpc.RunnerServiceStub(channel)
        isolation = stub.GetIsolation(runner_pb2.GetIsolationRequest(), timeout=PATIENCE_SECONDS)
    assert isolation.landlock_abi and isolation.seccomp
    assert client.test(WORKFLOW).passed


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="This machine has a GPU.")
def test_the_gpu_pools_say_so_if_they_have_no_card(lab, client):
    with pytest.raises(qassay.QassayError, match=r"GPU|CUDA"):
        client.run(WORKFLOW, SITES, target="sim-gpu")
    wait_until(lambda: "RunWorkflow" in lab.pods["runner-gpu"][0].log)
    pod = lab.start("trainability-gpu")
    assert pod.launcher.wait(START_SECONDS) == 1
    assert re.search(r"^Error: .*(CuPy|GPU)", pod.log, re.MULTILINE), pod.log


@pytest.mark.parametrize("name", ["discovery", "trainability-cpu"])
def test_no_kernel_had_to_be_compiled(lab, kernels, name):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.nb[ic]")}

    built, found = contents(kernels), contents(lab.pods[name][0].folder / "kernels")
    assert built and [path for path in built | found if built.get(path) != found.get(path)] == []


def test_the_alerts_name_metrics_that_exist(lab):
    pages = "".join(lab.pods[name][0].get("/metrics") for name in ("gateway", "runner-cpu"))
    (group,) = yaml.safe_load((K8S / "components/monitoring/alerts.yaml").read_text())["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"qassay_\w+", rule["expr"])}
    assert used and used <= set(re.findall(r"^# TYPE (\w+)", pages, re.MULTILINE))


def test_a_draining_job_outlives_its_runner(lab, client, tmp_path):
    """As in an upgrade: new pods turn ready, and then all the old ones get SIGTERM."""
    old = [lab.pods[name][0] for name in ("runner-cpu", "trainability-cpu")]
    lab.start("runner-cpu").wait_until_started()
    wait_until(lambda: replicas(lab, "runner-cpu") == 2)
    # A scaling study sends its script to a runner again for each size.
    code = "import time\ntime.sleep(2)\n" + (EXAMPLES / "ising_ansatz.py").read_text()
    sizes = {"scaling": {"qubits": [2, 3, 4, 5, 6, 7], "layers": [1]}}
    with ThreadPoolExecutor() as threads:
        job = threads.submit(
            client.analyze, script(tmp_path, code), analyses=["scaling"], settings=sizes
        )
        wait_until(lambda: "qassay_trainability_jobs 1.0" in old[1].get("/metrics"))
        for pod in old:
            pod.first_process.terminate()
        wait_until(lambda: not old[1].passes("readinessProbe"))
        assert old[0].launcher.wait(PATIENCE_SECONDS) == 0
        assert not job.done()
        points = job.result().scaling.points
    assert len(points) == 6 and not any(point.error for point in points)
    assert old[1].launcher.wait(PATIENCE_SECONDS) == 0
    assert "replica lost" not in lab.pods["gateway"][0].log
    lab.start("trainability-cpu").wait_until_started()

"""The `trial` overlay fits a laptop's cluster, and does every kind of job within what it asks."""

import json
import threading
from collections import Counter
from contextlib import suppress

import psutil
import pytest

import qassay
from cluster.manifests import container_of, objects, quantity
from cluster.pods import Lab
from cluster.tools import ROOT
from support.servers import wait_until

CLUSTER = {"cpu": 2, "memory": 8 << 30, "ephemeral-storage": 16 << 30}
# kubeadm's control plane, two CoreDNS pods and a network plugin ask for under one core in all.
SYSTEM_PODS = {"cpu": 1, "memory": 2 << 30, "ephemeral-storage": 8 << 30}
EXAMPLES = ROOT / "examples"
WORKFLOWS = sorted((EXAMPLES / "workflows").iterdir())
SCRIPTS = {
    "pennylane": """\
import matplotlib.pyplot as plt, pennylane as qml, scipy.optimize
@qml.qnode(qml.device("default.qubit", wires=2))
def cost(t):
    qml.RY(t[0], 0)
    return qml.expval(qml.Z(0))
scipy.optimize.minimize(cost, [0.3], method="COBYLA")
""",
    "cirq": """\
import cirq, sympy
circuit = cirq.Circuit(cirq.ry(sympy.Symbol("t")).on(cirq.LineQubit(0)))
""",
}
CANDIDATES = {
    "state_synthesis": "w_state",
    "vqe_ground_state": "tfim_ansatz",
    "qec_memory": "surface_code",
    "trainability_frontier": "frontier",
}


def resources():
    deployments = objects("trial", "Deployment")
    assert {deployment["spec"]["replicas"] for deployment in deployments.values()} == {1}
    return {name: container_of(found)["resources"] for name, found in deployments.items()}


@pytest.mark.parametrize("resource", CLUSTER)
def test_it_fits_with_room_to_replace_its_largest_pod(resource):
    requests = [quantity(given["requests"][resource]) for given in resources().values()]
    assert sum(requests) + max(requests) + SYSTEM_PODS[resource] <= CLUSTER[resource]
    for given in resources().values():
        assert quantity(given["limits"].get(resource, 0)) <= CLUSTER[resource]


def memory_of(pod):
    """Returns a pod's bytes in use. Shared pages are divided only among its own processes."""
    sizes = [0]
    anonymous = 0
    for process in pod.first_process.children(recursive=True):
        with suppress(OSError, KeyError), open(f"/proc/{process.pid}/smaps_rollup") as file:  # noqa: PTH123
            kib = {row[0]: int(row[1]) for row in map(str.split, file) if row[-1] == "kB"}
            anonymous += kib["Pss_Anon:"]
            sizes.append(kib["Rss:"] - kib["Anonymous:"])
    return (anonymous + max(sizes)) << 10


def do_every_job(client, folder):
    everything = client.analyze(EXAMPLES / "ising_ansatz.py", analyses=["all", "training"])
    assert not everything.errors
    for name, code in SCRIPTS.items():
        (path := folder / f"with_{name}.py").write_text(code)
        assert client.analyze(path).gradients.per_parameter[0].variance > 0
    assert client.lint(EXAMPLES / "ising_ansatz.py").diagnostics
    for workflow in WORKFLOWS:
        assert client.lint_workflow(workflow) == [] and client.test(workflow).passed
    problem = json.loads(min((WORKFLOWS[0] / "examples").iterdir()).read_text())
    assert client.run(WORKFLOWS[0], problem, target="fake:manila")
    for evaluator, name in CANDIDATES.items():
        program = EXAMPLES / "discovery" / f"{name}.py"
        assert client.audit(program, client.evaluate(program, evaluator)).verdict == "consistent"


def test_the_examples_run_within_the_memory_that_each_pod_asks_for(kernels, tmp_path):
    most, done = Counter(), threading.Event()
    with Lab("trial", kernels) as lab:
        pods = {name: lab.start(name) for name in resources()}
        for pod in pods.values():
            pod.wait_until_started()
        gateway = pods["gateway"]
        wait_until(lambda: all(p["replicas"] for p in json.loads(gateway.get("/demand")).values()))

        def watch():
            while not done.wait(0.2):
                with suppress(psutil.Error):
                    for name, pod in pods.items():
                        most[name] = max(most[name], memory_of(pod))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            with qassay.Client(f"{gateway.address}:9770", token=lab.token) as client:
                do_every_job(client, tmp_path)
        finally:
            done.set()
            watcher.join()
    print({name: size >> 20 for name, size in most.items()})
    for name, given in resources().items():
        assert 0 < most[name] <= quantity(given["requests"]["memory"]), name

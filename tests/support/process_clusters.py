"""A gateway and replicas as separate processes, which find each other through files."""

import contextlib
import json
import secrets
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from qiskit.circuit import ParameterVector, QuantumCircuit

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.gradients_pb2 import METHOD_SAMPLING
from qassay_frontends.qiskit.circuits import circuit_to_proto
from support.servers import Server, start_server, wait_until

SERVICE_TOKEN = secrets.token_hex(32)
_POOLS = ("lint", "runner", "runner_gpu", "runner_qpu", "trainability", "trainability_gpu")


class Lab:
    """Starts servers, and stops them with `stack`."""

    def __init__(self, folder: Path, stack: contextlib.ExitStack):
        self._folder, self._stack = folder, stack
        for pool in (*_POOLS, "discovery"):
            (folder / pool).write_text("")

    def gateway(self, *pools, **settings) -> Server:
        addresses = {f"{pool}_address": f"file:{self._folder / pool}" for pool in pools}
        return self._start("gateway", {**addresses, **settings})

    def replica(self, pool, *, listed=True, **settings) -> Server:
        runner = f"file:{self._folder / 'runner'}"
        server = self._start(pool.partition("_")[0], {"runner_address": runner, **settings})
        if listed:
            self.list(pool, server.grpc_address)
        return server

    def replicas(self, *pools, **settings) -> list[Server]:
        with ThreadPoolExecutor() as threads:
            return list(threads.map(lambda pool: self.replica(pool, **settings), pools))

    def list(self, pool, address):
        with (self._folder / pool).open("a") as listing:
            listing.write(address + "\n")

    def _start(self, service, settings) -> Server:
        settings = {"service_token": SERVICE_TOKEN, "grace_seconds": 0, **settings}
        return self._stack.enter_context(start_server(service, **settings))


@contextlib.contextmanager
def open_lab(folder):
    with contextlib.ExitStack() as stack:
        yield Lab(folder, stack)


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        return page.read().decode()


def demand(gateway):
    return json.loads(fetch(gateway.metrics_url.replace("/metrics", "/demand")))


def wait_for_replicas(gateway, pool, count):
    wait_until(lambda: demand(gateway)[pool]["replicas"] == count)


def family(server):
    return [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]


def sampling_job(seed=0, *, qubits=3, layers=1, samples=16, **settings):
    """Returns a request whose numbers depend on its seed. With 22 qubits it takes minutes."""
    circuit, angles = QuantumCircuit(qubits), iter(ParameterVector("t", qubits * layers))
    for _ in range(layers):
        for qubit in range(qubits):
            circuit.ry(next(angles), qubit)
            circuit.t(qubit)
        circuit.cx(range(qubits - 1), range(1, qubits))
    return pb.AnalyzeRequest(
        circuit=circuit_to_proto(circuit),
        observable="preset:global_z",
        analyses=[pb.ANALYSIS_GRADIENTS],
        settings=pb.Settings(seed=seed, sample_count=samples, method=METHOD_SAMPLING, **settings),
    )


def endless_job(**settings):
    return sampling_job(qubits=20, layers=20, samples=4096, **settings)

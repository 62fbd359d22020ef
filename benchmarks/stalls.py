"""Times what one socket's large or slow requests cost the others, and the editor's Run.

A pause is the most CPU time that the server's process spends between two answers to a bystander,
which asks again as soon as it is answered. The peer is the same message converted in one go.
"""

import itertools
import json
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from harness import alternate, report, timed

# isort: split
import psutil
from qiskit_aer import AerSimulator

from qassay.v1 import trainability_pb2 as pb
from qassay_wire.protocol import from_json, to_json

ROOT = Path(__file__).parent.parent
from support.gateway_client import PATIENCE_SECONDS, Client, open_client  # noqa: E402
from support.servers import Server, start_server  # noqa: E402

MANY_PARAMETERS = """
from qiskit.circuit import ParameterVector, QuantumCircuit
circuit = QuantumCircuit(2)
for angle in ParameterVector("t", 100_000):
    circuit.ry(angle, 0)
"""
WIDE = """
from qiskit import QuantumCircuit
circuit = QuantumCircuit(21)
for layer in range(2):
    for qubit in range(21):
        circuit.ry(0.3 + 0.1 * qubit, qubit)
    for qubit in range(20):
        circuit.cx(qubit, qubit + 1)
circuit.measure_all()
"""
SLOW = "import time\ntime.sleep(2)\n" + WIDE.replace("21", "3").replace("20", "2")


def longest_pause(server: Server, work: Callable[[], object]) -> float:
    process, done, readings = psutil.Process(server.process.pid), threading.Event(), []

    def stand_by() -> None:
        with open_client(server.ws_url, server.token) as bystander:
            while not done.wait(0.005):
                bystander.ask("hardware_list_jobs")
                readings.append(sum(process.cpu_times()[:2]))

    thread = threading.Thread(target=stand_by)
    thread.start()
    time.sleep(0.2)
    work()
    done.set()
    thread.join()
    return max(later - earlier for earlier, later in itertools.pairwise(readings))


def large_result(server: Server, client: Client, case: str, code: str) -> bool:
    frames = [""]

    def analyze() -> None:
        client.send("trainability_start", job_id="j", code=code, analyses=["gradients"])
        # Parsing here would hold up the bystander, which shares this process.
        while '"trainability_result"' not in frames[-1][:40]:
            frames.append(client.socket.recv(PATIENCE_SECONDS))

    pause = longest_pause(server, analyze)
    result = from_json(json.loads(frames[-1]), pb.JobResult)
    whole = timed(lambda: json.dumps(to_json(result)))
    return report(case, [pause, whole], len(result.results.gradients.per_parameter) == 100_000, 4)


def large_request(server: Server, client: Client) -> bool:
    fields = {"code": "pass", "params": {"rows": [[0]] * 200_000}}
    frame = json.dumps({"type": "trainability_inspect", **fields})
    pause = longest_pause(server, lambda: (client.socket.send(frame), client.receive()))
    whole = timed(lambda: from_json(json.loads(frame), pb.InspectRequest))
    return report("pause for a request of 1 MB", [pause, whole], True, 1.5)


def run_after_parses(client: Client) -> bool:
    def run(parse_count: int) -> None:
        for _ in range(parse_count):
            client.send("parse", code=SLOW)
        client.send("execute", code=SLOW)
        client.until("result")

    seconds = [timed(lambda n=n: run(n), time.perf_counter) for n in (5, 0)]
    return report("Run behind five parses, against alone", seconds, True, 0.75)


def wide_run(client: Client) -> bool:
    """The server's figure is wall time, so the peer's is too."""
    script: dict = {}
    exec(WIDE, script)

    def ours() -> float:
        client.send("execute", code=WIDE)
        return client.until("result")[-1]["data"]["execution_time_ms"] / 1000

    def sample() -> None:
        AerSimulator(method="statevector").run(script["circuit"]).result().get_counts()

    seconds = alternate(ours, lambda: timed(sample, time.perf_counter), rounds=5)
    return report("Run of 21 qubits, against plain sampling", seconds, True, 0.55)


def main() -> bool:
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": MANY_PARAMETERS}]})
    with start_server(warm_up="full") as server, open_client(server.ws_url, server.token) as client:
        return all(
            [
                wide_run(client),
                run_after_parses(client),
                large_request(server, client),
                large_result(server, client, "pause for 100,000 parameters", MANY_PARAMETERS),
                large_result(server, client, "the same from a notebook", notebook),
            ]
        )


if __name__ == "__main__":
    sys.exit(not main())

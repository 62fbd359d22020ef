"""Times analyses through gRPC, the WebSocket, the client and the command, at two sizes.

    make bench BENCH=interfaces

All four ask one warm server, and must get the same finding. The exit status is 1 if an interface
adds more than it may to gRPC's wall time, or if ten times the input takes over twenty times the
time or the server's added memory.
"""

import itertools
import json
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from harness import alternate, timed

# isort: split
import numpy as np

import qassay
from load.doors import GrpcDoor, SocketDoor
from load.questions import Question
from load.usage import mebibytes
from qassay._calls.analyze import build_request
from support.servers import Server, start_server

# What each may add, in seconds, besides a quarter of gRPC's time. The command starts Python.
ALLOWANCES = {"WebSocket": 0.1, "client": 0.1, "command": 1.0}
# Less than this is lost in the server's own changes.
LEAST_MEBIBYTES = 25

SCRIPT = """\
import numpy as np
from qiskit.circuit.library import n_local, qaoa_ansatz, z_feature_map
from qiskit.quantum_info import SparsePauliOp

n, layers, count = {n}, {layers}, {terms}
rng = np.random.default_rng(1)
strings = [("ZZ", [q, (q + 1) % n], 1.0) for q in range(n)]
for _ in range(count):
    strings.append(("".join(rng.choice(list("XYZ"), 6)), rng.permutation(n)[:6], rng.normal()))
nuclei_observable = SparsePauliOp.from_sparse_list(strings, n)
qc = {circuit}
"""
LAYERS = 'n_local(n, ["rx", "ry"], "cx", "sca", reps=layers)'
ON_DATA = f"z_feature_map(n).compose({LAYERS})"


def jobs(folder: Path, scale: int) -> dict[str, tuple[Path, dict]]:
    """Returns each job's script and options. One size of each is multiplied by `scale`."""
    numbers = itertools.count()

    def script(n: int, layers: int, terms: int = 0, circuit: str = LAYERS) -> Path:
        path = folder / f"job_{scale}_{next(numbers)}.py"
        path.write_text(SCRIPT.format(n=n, layers=layers, terms=terms, circuit=circuit))
        return path

    def on_rows(count: int, analysis: str) -> dict:
        rows, path = np.random.default_rng(0).random((count, 4)), folder / f"rows_{count}.csv"
        table = np.column_stack([rows, rows[:, 0] > rows[:, 1]])
        np.savetxt(path, table, "%.4f", ",", header="a,b,c,d,y", comments="")
        return {"analyses": [analysis], "data": path, "label": "y", "inputs": "x"}

    noisy, qaoa = {"noise": "depolarizing:0.001,0.01"}, "qaoa_ansatz(nuclei_observable, layers)"
    return {
        "Gradients, 15 layers": (script(9, 15 * scale), {}),
        "Gradients, 5,000 terms": (script(11, 3, 5000 * scale), {}),
        "Noise, 4 layers": (script(5, 4 * scale), noisy),
        "QAOA, 30 qubits": (script(30 * scale, 2, circuit=qaoa), {}),
        "Training, 4 layers": (script(8, 4 * scale), {"analyses": ["training"]}),
        "Fisher, 4 layers": (script(7, 4 * scale), {"analyses": ["fisher"]}),
        "A loss, 500 rows": (script(4, 2, circuit=ON_DATA), on_rows(500 * scale, "gradients")),
    }


def interfaces(server: Server, client, script: Path, options: dict) -> dict[str, Callable[[], str]]:
    """Returns a way to get the job's finding through each."""
    [analysis] = options.get("analyses", ["gradients"])
    question = Question("Analyze", build_request(script, None, options), print)
    grpc_door = GrpcDoor(server.grpc_address, server.token)
    socket_door = SocketDoor(server.ws_url, server.token)
    flags = {"analyses": "-a", "inputs": "--input"}
    words = ["analyze", script, "--json", "--server", server.grpc_address]
    for key, value in options.items():
        words += [flags.get(key, f"--{key}"), analysis if key == "analyses" else value]
    return {
        "gRPC": lambda: grpc_door.ask(question)["results"][analysis]["finding"],
        "WebSocket": lambda: socket_door.ask(question)["results"][analysis]["finding"],
        "client": lambda: getattr(client.analyze(script, **options), analysis).finding,
        "command": lambda: json.loads(server.command(*words).stdout)["results"][analysis][
            "finding"
        ],
    }


def added_mebibytes(server: Server, work: Callable[[], object]) -> float:
    before = peak = mebibytes(server.pid)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(work)
        while wait([job], 0.05).not_done:
            peak = max(peak, mebibytes(server.pid))
        job.result()
    return peak - before


def measure(server: Server, case: str, ways: dict[str, Callable[[], str]]):
    """Returns gRPC's seconds, the added memory, and whether the others kept up and agreed."""
    memory, findings = added_mebibytes(server, ways["gRPC"]), set()
    runs = (
        lambda ask=ask: timed(lambda: findings.add(ask()), time.perf_counter)
        for ask in ways.values()
    )
    seconds = dict(zip(ways, alternate(*runs, rounds=3), strict=True))
    kept_up = all(seconds[name] < 1.25 * seconds["gRPC"] + s for name, s in ALLOWANCES.items())
    verdict = "ANSWERS DIFFER" if len(findings) > 1 else "met" if kept_up else "MISSED"
    times = "".join(f"{name:>11}{value:6.2f} s" for name, value in seconds.items())
    print(f"{case:30}{times}{memory:6.0f} MiB   {verdict}", flush=True)
    return seconds["gRPC"], max(memory, LEAST_MEBIBYTES), verdict == "met"


if __name__ == "__main__":
    results = []
    with (
        tempfile.TemporaryDirectory() as folder,
        start_server(warm_up="full") as server,
        qassay.Client(server.grpc_address, token=server.token) as client,
    ):
        usual, tenfold = (jobs(Path(folder), scale) for scale in (1, 10))
        for case in usual:
            small, large = (
                measure(server, name, interfaces(server, client, *job))
                for name, job in ((case, usual[case]), ("  tenfold", tenfold[case]))
            )
            if not (keeps_pace := large[0] < 20 * small[0] and large[1] < 20 * small[1]):
                print("  MISSED: it grew over twenty times.")
            results += [small[2], large[2], keeps_pace]
    sys.exit(not all(results))

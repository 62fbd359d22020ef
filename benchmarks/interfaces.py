"""Times jobs through gRPC, the WebSocket, the client and the command, at two sizes.

    make bench BENCH=interfaces

All ask one warm server, and must get the same finding. The WebSocket has no repairs, and a search
is directed by the client. The exit status is 1 if an interface adds more than it may to the first
one's wall time, or if ten times the input takes over twenty times the time or the added memory.
Any arguments choose the jobs whose names start with them.
"""

import itertools
import json
import os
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
from qassay.v1.trainability_pb2 import RepairRequest
from support.paths import ROOT
from support.servers import Server, start_server

# What each may add, in seconds, besides a quarter of the first one's time. The command starts
# Python.
ALLOWANCES = {"gRPC": 0.0, "WebSocket": 0.1, "client": 0.1, "command": 1.0}
# Less than this is lost in the server's own changes.
LEAST_MEBIBYTES = 25
# A job that takes longer than this is timed once.
LONG_SECONDS = 5

SCRIPT = """\
import numpy as np
from qiskit.circuit.library import n_local, qaoa_ansatz, real_amplitudes, zz_feature_map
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
ON_DATA = f"zz_feature_map(n).compose({LAYERS})"
QAOA = "qaoa_ansatz(nuclei_observable, layers)"
PARITY = 'real_amplitudes(n, "pairwise", layers)\nnuclei_observable = "preset:global_z"'

Ways = dict[str, Callable[[], object]]
"""A way to get a job's finding through each interface. The others are set beside the first."""


class Jobs:
    """Makes the files of jobs in a folder, and the ways to put them to a server."""

    def __init__(self, folder: Path, server: Server, client: qassay.Client) -> None:
        self._paths = (folder / f"job_{number}" for number in itertools.count())
        self._server, self._client = server, client
        self._grpc = GrpcDoor(server.grpc_address, server.token)

    def all(self) -> dict[str, Callable[[int], Ways]]:
        """Returns each job, given the number that one of its sizes is multiplied by."""
        script, analysis, noise = self._script, self._analysis, "depolarizing:0.001,0.01"
        return {
            "Gradients, 15 layers": lambda k: analysis(script(9, 15 * k)),
            "Gradients, 5,000 terms": lambda k: analysis(script(11, 3, 5000 * k)),
            "Noise, 4 layers": lambda k: analysis(script(5, 4 * k), noise=noise),
            "QAOA, 30 qubits": lambda k: analysis(script(30 * k, 2, circuit=QAOA)),
            "Training, 4 layers": lambda k: analysis(script(8, 4 * k), "training"),
            "Fisher, 4 layers": lambda k: analysis(script(7, 4 * k), "fisher"),
            "A loss, 500 rows": lambda k: analysis(
                script(4, 2, circuit=ON_DATA), data=self._rows(500 * k), label="y", inputs="x"
            ),
            "Budget, 2 layers": lambda k: analysis(script(4, 2 * k), "budget"),
            "Budget, 500 terms": lambda k: analysis(script(11, 3, 500 * k), "budget"),
            "Repair, 24 qubits": lambda k: self._repair(script(24 * k, 2, circuit=PARITY)),
            "Search, 100 evaluations": lambda k: self._search(100 * k),
        }

    def _script(self, n: int, layers: int, terms: int = 0, circuit: str = LAYERS) -> Path:
        path = next(self._paths).with_suffix(".py")
        path.write_text(SCRIPT.format(n=n, layers=layers, terms=terms, circuit=circuit))
        return path

    def _rows(self, count: int) -> Path:
        rows, path = np.random.default_rng(0).random((count, 4)), next(self._paths)
        table = np.column_stack([rows, rows[:, 0] > rows[:, 1]])
        np.savetxt(path, table, "%.4f", ",", header="a,b,c,d,y", comments="")
        return path

    def _command(self, *words: object) -> dict:
        address = self._server.grpc_address
        return json.loads(self._server.command(*words, "--json", "--server", address).stdout)

    def _analysis(self, script: Path, name: str = "gradients", **options) -> Ways:
        words = ["analyze", script, "-a", name]
        for key, value in options.items():
            words += ["--input" if key == "inputs" else f"--{key}", value]
        options["analyses"] = [name]
        question = Question("Analyze", build_request(script, None, options), print)
        socket = SocketDoor(self._server.ws_url, self._server.token)
        return {
            "gRPC": lambda: self._grpc.ask(question)["results"][name]["finding"],
            "WebSocket": lambda: socket.ask(question)["results"][name]["finding"],
            "client": lambda: getattr(self._client.analyze(script, **options), name).finding,
            "command": lambda: self._command(*words)["results"][name]["finding"],
        }

    def _repair(self, script: Path) -> Ways:
        question = Question("Repair", RepairRequest(job=build_request(script, None, {})), print)
        return {
            "gRPC": lambda: self._grpc.ask(question)["finding"],
            "client": lambda: self._client.repair(script).finding,
            "command": lambda: self._command("repair", script, "--folder", next(self._paths))[
                "finding"
            ],
        }

    def _search(self, count: int) -> Ways:
        program = ROOT / "examples" / "discovery" / "w_unrolled.py"
        seeds = itertools.count(count)  # The server keeps the scores of a seed that it has seen.

        def by_client() -> int:
            found = self._client.search(
                program, database=next(self._paths), max_evaluations=count, seed=next(seeds)
            )
            return found.evaluation_count

        def by_command() -> int:
            limits = "--db", next(self._paths), "--max-evaluations", count, "--seed", next(seeds)
            return self._command("search", program, *limits)["evaluation_count"]

        return {"client": by_client, "command": by_command}


def added_mebibytes(work: Callable[[], object]) -> float:
    """Returns the most that the work adds to this process and to the server, which is its child."""
    before = peak = mebibytes(os.getpid())
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(work)
        while wait([job], 0.05).not_done:
            peak = max(peak, mebibytes(os.getpid()))
        job.result()
    return peak - before


def measure(case: str, ways: Ways) -> tuple[float, float, bool]:
    """Returns the first way's seconds and memory, and whether the others kept up and agreed."""
    first, start, findings = next(iter(ways)), time.perf_counter(), set()
    memory = added_mebibytes(ways[first])
    rounds = 1 if time.perf_counter() - start > LONG_SECONDS else 3
    runs = (
        lambda ask=ask: timed(lambda: findings.add(ask()), time.perf_counter)
        for ask in ways.values()
    )
    seconds = dict(zip(ways, alternate(*runs, rounds=rounds), strict=True))
    kept_up = all(own < 1.25 * seconds[first] + ALLOWANCES[name] for name, own in seconds.items())
    verdict = "ANSWERS DIFFER" if len(findings) > 1 else "met" if kept_up else "MISSED"
    times = "".join(f"{name:>11}{value:6.2f} s" for name, value in seconds.items())
    print(f"{case:30}{times:>76}{memory:6.0f} MiB   {verdict}", flush=True)
    return seconds[first], max(memory, LEAST_MEBIBYTES), verdict == "met"


if __name__ == "__main__":
    results = []
    with (
        tempfile.TemporaryDirectory() as folder,
        start_server(warm_up="full") as server,
        qassay.Client(server.grpc_address, token=server.token) as client,
    ):
        for case, job in Jobs(Path(folder), server, client).all().items():
            if not case.startswith(tuple(sys.argv[1:]) or ""):
                continue
            small, large = measure(case, job(1)), measure("  tenfold", job(10))
            if not (keeps_pace := large[0] < 20 * small[0] and large[1] < 20 * small[1]):
                print("  MISSED: it grew over twenty times.")
            results += [small[2], large[2], keeps_pace]
    sys.exit(not all(results))

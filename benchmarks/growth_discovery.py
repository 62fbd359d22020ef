"""Times discovery's calls at a usual size and at ten times that, on a private server.

Each evaluation has a seed of its own, so none comes from a cache.
"""

import itertools
import math
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from harness import report_growth
from qassay import Client
from qassay._search.program_search import ProgramSearch
from qassay._search.records import SearchCandidate, SearchProblem, SearchScore
from qassay._search.runs import read_limits
from qassay._search.store import SearchStore, open_store

EXAMPLES = Path(__file__).parent.parent / "examples" / "discovery"
SEEDS = itertools.count()
LOOP = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

def build(n):
    qc, theta = QuantumCircuit(n), ParameterVector("theta", {count})
    for k in range({count}):
        qc.ry({angle}, k % n)
        qc.cx(k % n, (k + 1) % n)
    return qc
"""


def unrolled(line_count: int) -> str:
    head = "from qiskit import QuantumCircuit\n\ndef build(n):\n    qc = QuantumCircuit(n)\n"
    gates = "".join(f"    qc.ry(0.{k + 1}, {k % 5})\n" for k in range(line_count))
    return f"{head}{gates}    return qc\n"


def score(client: Client, program: str, kind: str = "state_synthesis", config: Any = None) -> None:
    seed = next(SEEDS)
    record = client.evaluate(f"{program}# {seed}\n", kind, config, seed=seed)
    assert record.status == "scored", record


def gates(client: Client, count: int) -> None:
    score(client, LOOP.format(count=count // 2, angle="0.1 * k"))


def angles(client: Client, count: int) -> None:
    score(client, LOOP.format(count=count, angle="theta[k]"), "vqe_ground_state")


def lines(client: Client, count: int) -> None:
    score(client, unrolled(count))


def memory(client: Client, distance: int = 3, rounds: int = 3, shots: int = 2000) -> None:
    plan = {"min": shots, "max": shots}
    config = {"distances": [distance], "rounds": rounds, "shots": plan}
    score(client, (EXAMPLES / "surface_code.py").read_text(), "qec_memory", config)


def code_size(client: Client, data_qubit_count: int) -> None:
    memory(client, distance=math.isqrt(data_qubit_count))


def conjecture(client: Client, qubit_count: int) -> None:
    claim = {
        "id": "shallow",
        "statement": "Shallow circuits have no barren plateau.",
        "prediction": {"quantity": "beta_upper95", "op": "<", "value": 1},
        "test_family": {"layers": [2, 3]},
        "n_range": [4, qubit_count],
        "circuits": 5,
    }
    assert len(client.conjecture(claim).evidence) == 5


def batch(client: Client, count: int) -> None:
    seeds = list(itertools.islice(SEEDS, count))
    records = client.evaluate_many([unrolled(5)] * count, "state_synthesis", seed=seeds)
    assert all(record.status == "scored" for record in records)


def mutants(client: Client, line_count: int) -> None:
    assert len(client.mutate(unrolled(line_count), seed=next(SEEDS), count=48)) == 48


def resumption(client: Client, path: Path, count: int) -> Callable[[], None]:
    """Saves a search of `count` made-up candidates, and returns what resumes it for one more."""
    (described,) = (found for found in client.evaluators() if found.kind == "state_synthesis")
    kind, config = described.kind, described.default_config
    problem = SearchProblem(unrolled(20), "build", kind, described.version, config, 0)
    record = client.evaluate(problem.program, kind)

    def search(store: SearchStore) -> ProgramSearch:
        limits = read_limits(None, store.evaluation_count() + 1, patience=1)
        return ProgramSearch(client, store, problem, described, limits, lambda progress: None)

    with open_store(path) as store:
        search(store)
        for number in range(1, count + 1):
            generation, key = 1 + (number - 1) // 18, str(number)
            child = SearchCandidate(number, generation, number % 3, 0, "", "", problem.program, key)
            store.add_candidates([child])
            made_up = SearchScore(number % 97 / 10, False, 0.5, 1, number % 31, number % 17)
            for stage in ("screen", "full"):
                store.add_evaluation(number, record.model_copy(update={"stage": stage}), made_up, 0)

    def resume() -> None:
        with open_store(path) as store:
            assert search(store).run() == "evaluation_limit"

    return resume


CASES: dict[str, tuple[Callable[[Client, int], None], int]] = {
    "500 gates": (gates, 500),
    "VQE with 20 free angles": (angles, 20),
    "Program of 300 lines": (lines, 300),
    "Surface code for 10 rounds": (lambda client, count: memory(client, rounds=count), 10),
    "Surface code with 50,000 shots": (lambda client, count: memory(client, shots=count), 50_000),
    "Surface code on 9 data qubits": (code_size, 9),
    "Conjecture up to 12 qubits": (conjecture, 12),
    "Batch of 5": (batch, 5),
    "48 mutants of 300 lines": (mutants, 300),
}

if __name__ == "__main__":
    results = []
    with Client() as client, tempfile.TemporaryDirectory() as folder:
        for case, (work, size) in CASES.items():
            work(client, size)
            usual, tenfold = partial(work, client, size), partial(work, client, 10 * size)
            results.append(report_growth(case, usual, tenfold))
        usual, tenfold = (resumption(client, Path(folder, f"{n}.db"), n) for n in (300, 3000))
        results.append(report_growth("Resuming a search of 300 candidates", usual, tenfold))
    sys.exit(not all(results))

"""Times inspect, the analyses and lint at a usual size and at ten times that, on a warm server.

    make bench BENCH=growth_lab

The exit status is 1 if any time grows over twice as much as its input.
"""

import functools
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import report_growth

# isort: split
from qiskit.circuit.library import n_local

import qassay
from qassay.v1 import lint_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.lint_pb2_grpc import LintServiceStub
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_frontends import read_object
from qsolve._scaffold import create

ROOT = Path(__file__).parent.parent
from support.servers import Server, start_server  # noqa: E402

# So little sampling leaves the reading and planning in view.
SETTINGS = pb.Settings(
    sample_count=16,
    method="METHOD_SAMPLING",
    expressibility={"pair_count": 100},
    entanglement={"sample_count": 16},
    landscape={"resolution": 11},
    training={"step_count": 2, "restart_count": 2},
)
STATE_ANALYSES = ("expressibility", "entanglement", "landscape", "training")

# Takes a scale, 1 or 10, and returns the work to time.
Case = Callable[[int], Callable[[], object]]


def ansatz(width: int, layers: int):
    return read_object(n_local(width, ["ry", "rz"], "cz", "linear", reps=layers - 1)).circuit


def random_terms(width: int, count: int) -> str:
    rng = random.Random(0)
    strings = (rng.sample(range(width), 4) for _ in range(count))
    return " + ".join("*".join(f"{rng.choice('XYZ')}{q}" for q in qubits) for qubits in strings)


def circuit_cases(trainability, lint) -> dict[str, Case]:
    def inspect(circuit):
        return functools.partial(trainability.Inspect, pb.InspectRequest(circuit=circuit))

    def check(circuit):
        request = lint_pb2.LintCircuitRequest(circuit=circuit, budget_seconds=2)
        return functools.partial(lint.LintCircuit, request)

    def analyze(names, circuit, observable=""):
        request = pb.AnalyzeRequest(circuit=circuit, observable=observable, settings=SETTINGS)
        request.analyses.extend(pb.Analysis.Value(f"ANALYSIS_{name.upper()}") for name in names)

        def run() -> None:
            *_, last = trainability.Analyze(request)
            assert not last.result.errors, last.result.errors

        return run

    return {
        "Inspect, gates": lambda k: inspect(ansatz(8, 20 * k)),
        "Gradients and Lie algebra, gates": lambda k: analyze(
            ["gradients", "lie"], ansatz(8, 5 * k)
        ),
        "States and training, gates": lambda k: analyze(STATE_ANALYSES, ansatz(8, 5 * k)),
        "Gradients and Lie algebra, qubits": lambda k: analyze(
            ["gradients", "lie"], ansatz(20 * k, 2)
        ),
        "Entanglement and landscape, qubits": lambda k: analyze(
            ["entanglement", "landscape"], ansatz(20 * k, 2), "preset:zz_chain"
        ),
        "Gradients, terms": lambda k: analyze(
            ["gradients"], ansatz(10, 3), random_terms(10, 100 * k)
        ),
        "Lint, gates": lambda k: check(ansatz(8, 10 * k)),
        "Lint, qubits": lambda k: check(ansatz(20 * k, 2)),
    }


def file_cases(server: Server, client: qassay.Client, scratch: Path) -> dict[str, Case]:
    def fill(folder: Path, model: Path, count: int) -> Path:
        folder.mkdir(exist_ok=True)
        for index in range(count):
            (folder / f"file{index}.py").write_bytes(model.read_bytes())
        return folder

    def workflow(scale: int):
        root = create(f"size{scale}", "A workflow with many modules", scratch)
        fill(root / "src", ROOT / "libs" / "qassay_engine" / "pauli.py", 30 * scale)
        return functools.partial(client.lint_workflow, root)

    def command(scale: int):
        folder = fill(scratch / f"scripts{scale}", ROOT / "examples" / "ising_ansatz.py", scale)

        def run() -> None:
            done = server.command("lint", folder, "--server", server.grpc_address)
            assert f"in {scale} script" in done.stderr, done.stderr

        return run

    return {"Lint of a workflow, files": workflow, "qassay lint, scripts": command}


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as scratch,
        start_server(warm_up="full") as server,
        server.channel() as channel,
        qassay.Client(server.grpc_address, token=server.token) as client,
    ):
        cases = circuit_cases(TrainabilityServiceStub(channel), LintServiceStub(channel))
        cases |= file_cases(server, client, Path(scratch))
        met = [report_growth(name, case(1), case(10)) for name, case in cases.items()]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())

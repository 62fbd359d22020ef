"""Workflows at a usual size and at ten times that, in process and sandboxed. All is wall time."""

import functools
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import report_growth
from qsolve import run_workflow
from qsolve.benchmark import run_benchmarks
from support.sandboxed_workflows import INPUT, before_quantum, client_of, write_workflow
from support.servers import start_server

REPORTED_CIRCUITS = """
    for step in range({size}):
        circuit = QuantumCircuit(2)
        circuit.ry(step / 100, [0, 1])
        circuit.measure_all()
        result = ctx.sampler.run([circuit], shots=100).result()[0]
        ctx.report_mitigation([step], result.data.meas.get_counts())
"""
SAMPLED_SHOTS = """
    def evaluate(self, solution):
        return -sum(solution)

    def quantum(self, ctx):
        circuit = QuantumCircuit(16)
        circuit.ry(1.5, range(16))
        circuit.measure_all()
        counts = ctx.sampler.run([circuit], shots={size}).result()[0].data.meas.get_counts()
        samples = [{{"solution": [*map(int, b)], "p": n / {size}}} for b, n in counts.items()]
        return Outcome([1, 1], -2, samples=samples)
"""
TERMS = """
    letters = np.random.default_rng(0).choice([*"IIIXYZ"], ({size}, 8))
    ctx.estimator.run([(QuantumCircuit(8), {{"".join(t): 1 for t in letters}})], precision=0.3)
"""
EVENTS = """
    for step in range({size}):
        ctx.emit("step", step=step)
"""

# Writes a workflow of some size under a folder, and returns its root and its input.
Maker = Callable[[Path, int], tuple[Path, dict]]


def running(code: str) -> Maker:
    return lambda scratch, n: (write_workflow(scratch, before_quantum(code.format(size=n))), INPUT)


def with_samples(scratch: Path, size: int) -> tuple[Path, dict]:
    return write_workflow(scratch, SAMPLED_SHOTS.format(size=size)), INPUT


def with_files(scratch: Path, size: int) -> tuple[Path, dict]:
    root = write_workflow(scratch)
    for index in range(size):
        (root / "src" / f"part_{index}.py").write_text("def double(x):\n    return 2 * x\n" * 10)
    return root, INPUT


def with_input(scratch: Path, size: int) -> tuple[Path, dict]:
    return write_workflow(scratch), INPUT | {"edges": [[i, i + 1, 0.5] for i in range(size)]}


def with_cases(scratch: Path, size: int) -> tuple[Path, dict]:
    cases = [{"name": f"case-{seed}", "input": INPUT, "seed": seed} for seed in range(size)]
    return write_workflow(scratch, cases=cases), INPUT


def grows_well(name: str, run: Callable, make: Maker, size: int) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [functools.partial(run, *make(Path(scratch), n)) for n in (size, 10 * size)]
        return report_growth(f"{size:,} {name}", *jobs)


def main() -> int:
    os.environ["QSOLVE_SIM_THREADS"] = "1"  # The server inherits it.
    with start_server("runner") as server:
        sandboxed = client_of(server).run
        pairs = [
            ("cases, in process", lambda root, _: run_benchmarks(root), with_cases, 2),
            ("terms, in process", run_workflow, running(TERMS), 100),
            ("circuits and reports, in process", run_workflow, running(REPORTED_CIRCUITS), 30),
            ("circuits and reports, sandboxed", sandboxed, running(REPORTED_CIRCUITS), 30),
            ("shots as samples, sandboxed", sandboxed, with_samples, 1000),
            ("files, sandboxed", sandboxed, with_files, 45),
            ("edges of input, sandboxed", sandboxed, with_input, 1000),
            ("events, sandboxed", sandboxed, running(EVENTS), 5000),
        ]
        met = [grows_well(*pair) for pair in pairs]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

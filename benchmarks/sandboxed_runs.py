"""Times sandboxed runs on a warm server against the same runs in a warm process. All is wall time.

The target is 1.25 times plus 0.3 s, and for 16,000 circuits, 1 GiB over all the job's processes.
"""

import contextlib
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from harness import alternate, timed

ROOT = Path(__file__).parent.parent
import psutil  # noqa: E402

from qsolve import run_workflow  # noqa: E402
from qsolve._validation.cases import load_cases  # noqa: E402
from support.sandboxed_workflows import INPUT, before_quantum, client_of, write_workflow  # noqa: E402
from support.servers import Server, start_server  # noqa: E402

MANY_CIRCUITS = """
    from qiskit.circuit.library import real_amplitudes

    ansatz = real_amplitudes(4, reps=2).measure_all(inplace=False)
    rng = np.random.default_rng(ctx.seed)
    for _ in range({calls}):
        angles = rng.uniform(0, 6, ({each}, ansatz.num_parameters))
        result = ctx.sampler.run([(ansatz, angles, 200)]).result()[0]
        for k, sent in enumerate(result.metadata["qsolve"]):
            counts = result.data.meas[k].get_counts()
            ctx.report_mitigation([sent["dispatch"]], counts, ["none"], 1.0, [{{"name": "none"}}])
"""


@contextlib.contextmanager
def peak_memory(server: Server) -> Iterator[list[int]]:
    """Yields a list that comes to hold the workers' summed resident bytes, shared pages and all."""
    samples, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(0.2):
            with contextlib.suppress(psutil.Error):
                samples.append(sum(worker.memory_info().rss for worker in server.workers()))

    sampling = threading.Thread(target=sample)
    sampling.start()
    try:
        yield samples
    finally:
        done.set()
        sampling.join()


def compare(server: Server, case: str, folder: Path, options: dict, rounds: int) -> bool:
    hashes = set()

    def seconds(run) -> float:
        def work() -> None:
            hashes.add(run(folder, **options).provenance.result_hash)

        return timed(work, time.perf_counter)

    client = client_of(server)
    with peak_memory(server) as memory:
        boxed, local = alternate(
            lambda: seconds(client.run), lambda: seconds(run_workflow), rounds=rounds
        )
    allowed = 1.25 * local + 0.3
    met = boxed <= allowed and max(memory) < 2**30
    verdict = "ANSWERS DIFFER" if len(hashes) > 1 else "met" if met else "MISSED"
    print(
        f"{case:42}{boxed:7.2f} s against{local:7.2f} s, {max(memory) >> 20:5} MiB"
        f"   target {allowed:.2f} s: {verdict}",
        flush=True,
    )
    return verdict == "met"


def cases(scratch: Path) -> Iterator[tuple[str, Path, dict, int]]:
    yield "One Bell pair", write_workflow(scratch), {"input": INPUT}, 7
    for folder in sorted((ROOT / "examples" / "workflows").iterdir()):
        for target, case in {case.target or "sim-cpu": case for case in load_cases(folder)}.items():
            options = {"input": case.load_input(folder), "target": target, "params": case.params}
            yield f"{folder.name} on {target}", folder, options, 3
    for calls, each, rounds in ((2000, 1, 3), (80, 200, 1)):
        methods = before_quantum(MANY_CIRCUITS.format(calls=calls, each=each))
        name = f"{calls * each:,} circuits and reports, {each} a call"
        yield name, write_workflow(scratch, methods), {"input": INPUT}, rounds


if __name__ == "__main__":
    os.environ["QSOLVE_SIM_THREADS"] = "1"  # The server inherits it.
    with start_server("runner", warm_up="full") as server, tempfile.TemporaryDirectory() as scratch:
        results = [compare(server, *case) for case in cases(Path(scratch))]
    sys.exit(not all(results))

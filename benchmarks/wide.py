"""Times every parameter's variance for HEA(n, 8) up to 1,000 qubits, from script to result.

Jobs go through the client to a warm server with one thread. Memory is the most that the
server's processes held together. The exact mean at any width follows from those at 100 and
101 qubits, because each further qubit adds the same amount to the sum of the variances.

It then compares the CPU time of two-layer circuits at 400 and at 4,096 qubits, over all processes.
"""

import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil

import qassay
from ansatze import HEA_SCRIPT

LAYERS = 8
ISING = Path(__file__).parent.parent / "examples" / "ising_ansatz.py"
QAOA_SCRIPT = """
from qiskit.circuit import ParameterVector, QuantumCircuit
n = params["n_qubits"]
circuit = QuantumCircuit(n)
circuit.h(range(n))
for gamma, beta in zip(ParameterVector("gamma", 2), ParameterVector("beta", 2)):
    circuit.rzz(gamma, range(n), [*range(1, n), 0])
    circuit.rx(beta, range(n))
nuclei_observable = "preset:zz_chain"
"""


def resident_bytes() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def measure(client: qassay.Client, script: Path, n: int) -> tuple[qassay.Analysis, float, int]:
    """Returns the result, its wall time and the peak memory."""
    start, peak = time.perf_counter(), 0
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(client.analyze, script, params={"n_qubits": n, "n_layers": LAYERS})
        while wait([job], timeout=0.05).not_done:
            peak = max(peak, resident_bytes())
    return job.result(), time.perf_counter() - start, peak


def cpu_seconds() -> float:
    """Counts this process, its descendants, and those of theirs that have ended."""
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def grows_linearly(client: qassay.Client, script: Path) -> bool:
    seconds = []
    for n in (400, 400, 4096):  # The first is a warm-up.
        start = cpu_seconds()
        client.analyze(script, params={"n_qubits": n, "n_layers": 2})
        time.sleep(0.5)  # Workers' times are counted once they have been collected.
        seconds.append(cpu_seconds() - start)
    _, narrow, wide = seconds
    met = wide < 15 * narrow
    print(
        f"{script.name}: {narrow:.2f} s of CPU at 400 qubits and {wide:.2f} s at 4,096, "
        f"{wide / narrow:.1f}x, at most 15x: {'met' if met else 'MISSED'}"
    )
    return met


def main() -> bool:
    os.environ["QASSAY_JOB_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder, qassay.Client() as client:
        script = Path(folder, "hea.py")
        script.write_text(HEA_SCRIPT)
        measure(client, script, 1000)  # Compiles the kernels if need be.
        sums = []
        for n in (100, 101):
            exact = measure(client, script, n)[0].gradients
            assert exact.method == "ppe" and exact.variance_mean
            sums.append(exact.variance_mean * 2 * LAYERS * n**3)
        for n in (100, 250, 500, 1000):
            found, seconds, peak = measure(client, script, n)
            gradients = found.gradients
            expected = (sums[0] + (n - 100) * (sums[1] - sums[0])) / (2 * LAYERS * n**3)
            error = abs((gradients.variance_mean or 0) / expected - 1)
            half_width = statistics.median(
                (row.variance_ci95[1] - row.variance_ci95[0]) / 2 / (row.variance or 1e-300)
                for row in gradients.per_parameter
                if not row.dead
            )
            print(
                f"HEA({n},{LAYERS}) by {gradients.engine}: {seconds:.2f} s, "
                f"{peak / 2**20:.0f} MiB, mean off by {error:.2%}, "
                f"median half-width {half_width:.1%}"
            )
        qaoa = Path(folder, "qaoa.py")
        qaoa.write_text(QAOA_SCRIPT)
        linear = [grows_linearly(client, path) for path in (ISING, script, qaoa)]
    met = seconds < 10 and peak < 2**31 and error < 0.02 and half_width < 0.2
    print(f"Targets at 1,000 qubits of 10 s, 2 GiB, 2% and 20%: {'met' if met else 'MISSED'}")
    return met and all(linear)


if __name__ == "__main__":
    sys.exit(not main())

"""Checks default scaling verdicts on families with known answers, and heavy tails' intervals.

The times are wall times, on all cores.
"""

import argparse
import sys
import tempfile
import time

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import harness  # noqa: F401 - it must come before NumPy
import qassay
from support.scaling_families import FAMILIES, write_script

TARGET_SECONDS = 60
WIDTH = 14


def check_families(client: qassay.Client, names: list[str]) -> bool:
    outcomes, slowest = [], 0.0
    for name in names:
        began = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            found = client.analyze(write_script(name, folder), analyses=["scaling"]).scaling
        seconds, verdict = time.perf_counter() - began, found.fits[0].verdict
        right = "barren_plateau" if name.startswith("plateau_") else "polynomial"
        outcomes.append({right: "right", "inconclusive": "inconclusive"}.get(verdict, "WRONG"))
        slowest = max(slowest, seconds)
        widest = found.points[-1].n_qubits
        print(f"{name:46}{outcomes[-1]:14}to {widest:3} qubits{seconds:7.1f} s", flush=True)
    wrong, unsure = outcomes.count("WRONG"), outcomes.count("inconclusive")
    print(f"{wrong} wrong and {unsure} inconclusive of {len(names)}, in at most {slowest:.0f} s")
    return not wrong and 10 * unsure <= len(names) and slowest <= TARGET_SECONDS


def tilted_product() -> tuple[QuantumCircuit, float]:
    """Returns a circuit outside the Pauli class, and each derivative's variance under global_z.

    Each qubit reads cos θ cos 0.3, whose mean square is that of its derivative.
    """
    circuit = QuantumCircuit(WIDTH)
    for qubit, weight in enumerate(ParameterVector("t", WIDTH)):
        circuit.ry(weight, qubit)
        circuit.rx(0.3, qubit)
    return circuit, (np.cos(0.3) ** 2 / 2) ** WIDTH


def check_intervals(client: qassay.Client, seed_count: int) -> bool:
    circuit, truth = tilted_product()
    runs = (client.analyze(circuit, "preset:global_z", seed=seed) for seed in range(seed_count))
    rows = [row.variance_ci95 for run in runs for row in run.gradients.per_parameter]
    lows, highs = np.array(rows).T
    covered, factor = np.mean((lows <= truth) & (truth <= highs)), np.median(highs / lows)
    print(f"Heavy tails: {covered:.1%} of intervals cover, and the median spans {factor:.2f}x")
    return covered >= 0.92 and factor <= 3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="some of the families, or `intervals`")
    parser.add_argument("--seeds", type=int, default=100, help="how many the intervals get")
    options = parser.parse_args()
    names = options.names or [*FAMILIES, "intervals"]
    families = [name for name in names if name != "intervals"]
    with qassay.Client() as client:
        met = not families or check_families(client, families)
        if "intervals" in names:
            met &= check_intervals(client, options.seeds)
    sys.exit(not met)

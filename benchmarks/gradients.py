"""Times gradients against PennyLane-Lightning, and two threads against one.

Times are for one gradient, on one thread in float64. The whole job is wall time through the
client and a warm server, from the script to the intervals. Exits with 1 on any miss.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from harness import alternate, report, timed  # isort: skip

import numpy as np

import lightning
import qassay
from ansatze import HEA_SCRIPT, Ansatz, crx_ring, excitations, hea, qaoa, strongly_entangling
from qassay_engine.draws import draw_points
from qassay_engine.gradients.engines.sampling import sample_gradients, sample_statistics
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.vectors import LANES

# Each has its target, and the draws that we and Lightning take in one round.
CASES = {
    "HEA(6,6)": (hea(6, 6), 25, 4096, 200),
    "HEA(10,10)": (hea(10, 10), 10, 512, 40),
    "HEA(14,8)": (hea(14, 8), 8, 64, 5),
    "HEA(18,4)": (hea(18, 4), 8, 512, 1),
    "HEA(18,4) on one statevector": (hea(18, 4), 8, 16, 1, True),
    "HEA(14,8) with CX": (hea(14, 8, "cx"), 5, 64, 5),
    "QAOA(14,4)": (qaoa(14, 4), 5, 256, 10),
    "A ring of CRX (16,4)": (crx_ring(16, 4), 15, 16, 1),
    "A ring of CRX (20,3)": (crx_ring(20, 3), 15, 1, 1),
    "Strongly entangling (16,4)": (strongly_entangling(16, 4), 15, 16, 1),
    "Strongly entangling (20,4)": (strongly_entangling(20, 4), 15, 1, 1),
    "200 excitations on 16 qubits": (excitations(16, 200), 15, 16, 1),
}


def one_thread(
    case: str, ansatz: Ansatz, target: int, ours: int, theirs: int, whole: bool = False
) -> bool:
    cost, points = ansatz.cost(), draw_points(theirs, ansatz.parameter_count, "uniform", 0)
    plan = CostPlan(cost, [cost.whole] if whole else None)
    if len(plan.parts) > 1:
        case += " by light cones"
    _, table = sample_gradients(plan, theirs, "uniform", 0, Resources())
    agree = np.allclose(table, lightning.gradients(ansatz, points)[1], rtol=0, atol=1e-10)
    seconds = alternate(
        lambda: timed(lambda: sample_gradients(plan, ours, "uniform", 0, Resources())) / ours,
        lambda: lightning.gradients(ansatz, points)[0],
        rounds=21 if ansatz.qubit_count < 20 else 5,
    )
    return report(f"{case}; Lightning", seconds, agree, target)


def whole_job() -> bool:
    ansatz = hea(10, 10)
    points = draw_points(4096, ansatz.parameter_count, "uniform", 0)
    os.environ["QASSAY_JOB_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder, qassay.Client() as client:
        script = Path(folder, "hea.py")
        script.write_text(HEA_SCRIPT)

        def job() -> qassay.Analysis:
            params = {"n_qubits": 10, "n_layers": 10}
            return client.analyze(script, params=params, samples=4096, method="sampling")

        variances = [row.variance for row in job().gradients.per_parameter]
        expected = lightning.gradients(ansatz, points)[1].var(axis=0, ddof=1)
        seconds = alternate(
            lambda: timed(job, time.perf_counter),
            lambda: 4096 * lightning.gradients(ansatz, points[:400])[0],
            rounds=7,
        )
    agree = np.allclose(variances, expected, rtol=0, atol=1e-12)
    return report("Whole job, 4096 draws of HEA(10,10); Lightning", seconds, agree, 5)


def two_threads(case: str, sample_count: int) -> bool:
    plan = CostPlan(CASES[case][0].cost())

    def mean(thread_count: int) -> object:
        resources = Resources(thread_count)
        return sample_statistics(plan, sample_count, "uniform", 0, resources).variance_mean

    seconds = alternate(
        lambda: timed(lambda: mean(2), time.perf_counter),
        lambda: timed(lambda: mean(1), time.perf_counter),
        rounds=7,
    )
    return report(f"{case}, two threads; one thread", seconds, mean(1) == mean(2), 1.7)


if __name__ == "__main__":
    print(f"Vectors have {LANES} lanes.")
    results = [one_thread(case, *row) for case, row in CASES.items()]
    results += [whole_job(), two_threads("HEA(10,10)", 4096), two_threads("HEA(14,8)", 1024)]
    sys.exit(not all(results))

"""Times the expressibility analysis, from gates to interval, against Lightning's loop."""

import sys

from harness import alternate, report, timed  # isort: skip

import numpy as np

import lightning
from ansatze import hea
from qassay_engine.draws import draw_points
from qassay_engine.resources import Resources
from qassay_engine.states.expressibility import analyze_expressibility

ANSATZ, PAIRS, BINS = hea(8, 4), 2000, 75
POINTS = draw_points(2 * PAIRS, ANSATZ.parameter_count, "uniform", 0)


def ours() -> float:
    return analyze_expressibility(ANSATZ.lowered(), PAIRS, BINS, 0, Resources()).divergence


def peer() -> float:
    counts, edges = np.histogram(lightning.fidelities(ANSATZ, POINTS), BINS, (0, 1))
    haar = -np.diff((1 - edges) ** (2**ANSATZ.qubit_count - 1))
    observed = counts[counts > 0] / PAIRS
    return float(observed @ np.log(observed / haar[counts > 0]))


if __name__ == "__main__":
    agree = abs(ours() - peer()) < 1e-6
    seconds = alternate(lambda: timed(ours), lambda: timed(peer), rounds=11)
    sys.exit(not report("Expressibility of HEA(8,4); Lightning", seconds, agree, 8))

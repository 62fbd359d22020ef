"""Times a gradient of shared-angle layers on about 100 qubits, beside monoprop, on one thread.

Each point is fresh. monoprop's build counts only where it prunes, since an exact one serves every
point, and so does our planning. Ours is the plan that is picked for 4,096 draws. Where that is
exact and slower than the peer, the first level of truncation that errs no more is timed too.

It then compares the time and the memory of a whole plan and one gradient at two widths.
"""

import sys
import tracemalloc

from harness import report, timed  # isort: skip

import numpy as np
from qiskit.transpiler import CouplingMap
from qiskit_ibm_runtime.fake_provider import FakeSherbrooke

import monoprop_peer
from qassay_engine.draws import Spread, draw_parameters
from qassay_engine.gradients.interface import GradientProblem, GradientSettings
from qassay_engine.plans import engine_of
from qassay_engine.resources import Resources
from qassay_engine.wide.interface import Limits
from qassay_engine.wide.methods import warm_up_wide_methods
from qassay_engine.wide.plan import Variables
from qassay_engine.wide.strings.simulator import TruncatedStrings
from support.engine_inputs import cost_of
from support.layered_circuits import cubic, line, qaoa, xxz

POINTS = 3
ONE_THREAD = Resources(thread_count=1)
SMALL = Spread(deviation=0.3)


def edges_of(coupling: CouplingMap):
    return sorted({tuple(sorted(edge)) for edge in coupling})


def planned(problem, init):
    """Returns the cost, the plan, and a function that gives the gradient at one point."""
    cost = cost_of(*problem)
    plan = GradientProblem(cost, GradientSettings(4096, init=init), resources=ONE_THREAD).plan
    work = plan.batches(0, ONE_THREAD).workspace()
    return cost, plan, lambda point: plan.gradients(work, point[None].copy())[1][0]


def beside_peer(case: str, problem, init, cutoff: float, target: float) -> bool:
    cost, plan, gradient = planned(problem, init)
    variables, strings = Variables(cost), TruncatedStrings(cost)
    seconds, errors = np.zeros(3), []
    for point in draw_parameters(cost.circuit, POINTS, init, seed=1):
        values, exact = variables.at(point[None]), gradient(point)

        def error_of(derivatives, values=values, exact=exact) -> float:
            found = variables.by_parameter(values, derivatives[None].copy())[0]
            return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))

        peer = monoprop_peer.gradient(cost, values[0], cutoff)
        errors.append(error_of(peer.gradient))
        seconds[0] += min(timed(lambda p=point: gradient(p)) for _ in range(3))
        seconds[1] += peer.replay_seconds + (peer.build_seconds if cutoff else 0)
        if init != "uniform":
            seconds[2] += as_accurate(strings, values[0], error_of, errors[-1])
    ours, other, truncated = seconds / POINTS
    agree = max(errors) < (0.3 if cutoff else 1e-9)
    met = report(case, [ours, other], agree, target)
    print(f"    by {engine_of(plan)}; the peer errs by up to {max(errors):.1g} of the gradient")
    if truncated and not met:
        met = report("    truncated to the peer's error", [truncated, other], agree, target)
    return met


def as_accurate(strings, values, error_of, allowed: float) -> float:
    """Returns the time of the first level that errs by no more than is allowed."""
    for level in range(strings.level_count):

        def run(level=level):
            return strings.gradient(values, level, Limits(60, 1 << 32))

        if error_of(run().derivatives) <= max(allowed, 1e-9):
            return min(timed(run) for _ in range(3))
    return np.inf


def growth(case: str, narrow, wide, init) -> bool:
    def job(problem) -> None:
        cost, _, gradient = planned(problem, init)
        gradient(draw_parameters(cost.circuit, 1, init, seed=1)[0])

    def peak(problem) -> int:
        tracemalloc.start()
        job(problem)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    times = wide[0].num_qubits / narrow[0].num_qubits
    small, large = (timed(lambda p=problem: job(p)) for problem in (narrow, wide))
    least, most = peak(narrow), peak(wide)
    met = max(large / small, most / least) <= 2 * times
    print(
        f"{case:30}{times:5.1f}x the width:{small:6.2f} s to{large:6.2f} s ({large / small:.1f}x), "
        f"{least / 2**20:.0f} to {most / 2**20:.0f} MiB   at most {2 * times:.0f}x: "
        f"{'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


if __name__ == "__main__":
    warm_up_wide_methods()
    eagle = qaoa(edges_of(FakeSherbrooke().coupling_map), 5, field=1)
    hexes = [qaoa(edges_of(CouplingMap.from_heavy_hex(d)), 5, field=1) for d in (7, 21)]
    chains = [qaoa(line(n), 20, field=1) for n in (100, 1000)]
    outcomes = [
        beside_peer("QAOA, p = 2", qaoa(cubic(100), 2), "uniform", 0, 4),
        beside_peer("QAOA, p = 3", qaoa(cubic(100), 3), "uniform", 1e-3, 4),
        beside_peer("Ising chain, 20 layers", chains[0], "uniform", 0, 4),
        beside_peer("Heavy-hex, 5 layers", eagle, "uniform", 1e-3, 4),
        beside_peer("Heavy-hex, 5 layers, deviation 0.3", eagle, SMALL, 1e-4, 1),
        beside_peer("QAOA, p = 3, deviation 0.3", qaoa(cubic(100), 3), SMALL, 1e-4, 1),
        beside_peer("Heavy-hex, 5 layers, deviation 0.1", eagle, "small", 1e-4, 1),
        growth("QAOA, p = 2", qaoa(cubic(100), 2), qaoa(cubic(1000), 2), "uniform"),
        growth("QAOA, p = 3", qaoa(cubic(100), 3), qaoa(cubic(1000), 3), "uniform"),
        growth("Ising chain, 20 layers", *chains, "uniform"),
        growth("Heavy-hex, 5 layers", *hexes, "uniform"),
        growth("XXZ chain, 12 layers, small", xxz(line(100), 12), xxz(line(1000), 12), "small"),
    ]
    sys.exit(not all(outcomes))

"""Times a gradient of shared-angle layers on about 100 qubits, beside monoprop, on one thread.

Each point is fresh. monoprop's build counts only where it prunes, since an exact one serves every
point, and so does our planning. Ours is the plan that is picked for 4,096 draws.

It also compares the time and the memory of a whole plan and one gradient at two widths.
"""

import multiprocessing
import resource
import sys
from functools import partial

from harness import report, timed  # isort: skip

import numpy as np
import psutil
from qiskit.transpiler import CouplingMap
from qiskit_ibm_runtime.fake_provider import FakeSherbrooke

import monoprop_peer
from qassay_engine.draws import Spread, draw_parameters
from qassay_engine.gradients.interface import GradientProblem, GradientSettings
from qassay_engine.plans import engine_of
from qassay_engine.resources import Resources
from qassay_engine.wide.methods import warm_up_wide_methods
from qassay_engine.wide.plan import Variables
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
    variables, seconds, errors = Variables(cost), np.zeros(2), []
    for point in draw_parameters(cost.circuit, POINTS, init, seed=1):
        values, exact = variables.at(point[None]), gradient(point)
        peer = monoprop_peer.gradient(cost, values[0], cutoff)
        [found] = variables.by_parameter(values, peer.gradient[None])
        errors.append(np.linalg.norm(found - exact) / np.linalg.norm(exact))
        seconds[0] += timed(partial(gradient, point))
        seconds[1] += peer.replay_seconds + (peer.build_seconds if cutoff else 0)
    agree = plan.summary.errors is None and max(errors) < (0.1 if cutoff else 1e-9)
    met = report(case, [*seconds / POINTS], agree, target)
    print(f"    by {engine_of(plan)}; the peer errs by up to {max(errors):.1g} of the gradient")
    return met


def time_and_memory(problem, init) -> tuple[float, int]:
    """Plans and takes one gradient in a fork, and returns its CPU seconds and its added bytes."""
    ours, theirs = multiprocessing.Pipe()

    def job() -> None:
        cost, _, gradient = planned(problem, init)
        gradient(draw_parameters(cost.circuit, 1, init, seed=1)[0])

    def child() -> None:
        before = psutil.Process().memory_info().rss
        theirs.send(
            (timed(job), 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
        )

    multiprocessing.get_context("fork").Process(target=child).start()
    theirs.close()
    return ours.recv()


def growth(case: str, narrow, wide, init) -> bool:
    times = wide[0].num_qubits / narrow[0].num_qubits
    (small, least), (large, most) = time_and_memory(narrow, init), time_and_memory(wide, init)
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
    # The forks come first, since they would reuse memory that the peer had freed.
    outcomes = [
        growth("QAOA, p = 2", qaoa(cubic(100), 2), qaoa(cubic(1000), 2), "uniform"),
        growth("QAOA, p = 3", qaoa(cubic(100), 3), qaoa(cubic(1000), 3), "uniform"),
        growth("Ising chain, 20 layers", *chains, "uniform"),
        growth("Heavy-hex, 5 layers", *hexes, "uniform"),
        growth("XXZ chain, 12 layers, small", xxz(line(100), 12), xxz(line(1000), 12), "small"),
        beside_peer("QAOA, p = 2", qaoa(cubic(100), 2), "uniform", 0, 4),
        beside_peer("QAOA, p = 3", qaoa(cubic(100), 3), "uniform", 1e-3, 4),
        beside_peer("Ising chain, 20 layers", chains[0], "uniform", 0, 4),
        beside_peer("Heavy-hex, 5 layers", eagle, "uniform", 1e-3, 4),
        beside_peer("Heavy-hex, 5 layers, deviation 0.3", eagle, SMALL, 1e-4, 1),
        beside_peer("QAOA, p = 3, deviation 0.3", qaoa(cubic(100), 3), SMALL, 1e-4, 1),
        beside_peer("Heavy-hex, 5 layers, deviation 0.1", eagle, "small", 1e-4, 1),
    ]
    sys.exit(not all(outcomes))

"""What the benchmarks share. Import it before NumPy or any peer, to hold them to one thread."""

import os
import statistics
import time
from collections.abc import Callable

os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")})


def timed(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """Returns the seconds that `work` takes, by default of CPU time."""
    start = clock()
    work()
    return clock() - start


def alternate(*contestants: Callable[[], float], rounds: int) -> list[float]:
    """Runs each in turn, `rounds` times, and returns the median of the seconds each reports."""
    seconds = [[run() for run in contestants] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*seconds, strict=True)]


def report(case: str, seconds: list[float], agree: bool, target: float) -> bool:
    """Prints our time, the other's and their ratio, and returns whether all is well."""
    ours, other = seconds
    verdict = "ANSWERS DIFFER" if not agree else "met" if other >= target * ours else "MISSED"
    print(
        f"{case:46}{ours * 1e3:10.4g} ms against{other * 1e3:9.4g} ms{other / ours:8.2f}x"
        f"   target {target:g}x: {verdict}",
        flush=True,
    )
    return verdict == "met"


def report_growth(
    case: str, usual: Callable[[], object], tenfold: Callable[[], object], needed: float = 10
) -> bool:
    """Times a job at two sizes, and returns whether it grew by at most twice what is `needed`."""
    small, large = alternate(
        lambda: timed(usual, time.perf_counter), lambda: timed(tenfold, time.perf_counter), rounds=3
    )
    met = large <= 2 * needed * small
    print(
        f"{case:46}{small * 1e3:10.4g} ms, tenfold{large * 1e3:9.4g} ms{large / small:8.2f}x"
        f"   at most {2 * needed:g}x: {'met' if met else 'MISSED'}",
        flush=True,
    )
    return met

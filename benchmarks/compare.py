"""Times the Heisenberg comparison from a cold command, on two cores. All is wall time."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import timed

ROOT = Path(__file__).parent.parent
from support.servers import QASSAY  # noqa: E402

FILES = sorted((ROOT / "examples" / "heisenberg").glob("*.py"))
TARGET_SECONDS = 30
SEEDS = range(5)


def compare(seed: int) -> tuple[float, str | None]:
    """Returns the seconds that the command takes, and its winner."""
    sizes = "--qubits", "4,6,8,10", "--depth", "n/2"
    command = [*QASSAY, "compare", *map(str, FILES), *sizes, "--seed", str(seed), "--json"]
    began = time.perf_counter()
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    return time.perf_counter() - began, json.loads(printed)["winner"]


def import_qiskit() -> float:
    command = [sys.executable, "-c", "import qiskit"]
    return timed(lambda: subprocess.run(command, check=True), time.perf_counter)


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    first, _ = compare(0)
    print(f"First run, which compiles any kernel that is not cached: {first:.1f} s")
    seconds, winners = zip(*map(compare, SEEDS), strict=True)
    median = statistics.median(seconds)
    agree = set(winners) == {"hamiltonian_variational"}
    verdict = "WRONG WINNER" if not agree else "met" if median < TARGET_SECONDS else "MISSED"
    print(
        f"Heisenberg comparison, median of {len(SEEDS)} seeds: {median:.1f} s, or "
        f"{median / import_qiskit():.1f} imports of Qiskit   target {TARGET_SECONDS} s: {verdict}"
    )
    sys.exit(verdict != "met")

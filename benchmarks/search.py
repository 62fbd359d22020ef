"""Runs `qassay search` on the 12-gate W template, and checks each champion with Qiskit.

The target is 8 two-qubit gates at fidelity 0.999 within five minutes, on four seeds of five.
All is wall time, from the command's start to its audited champion.
"""

import argparse
import json
import math
import re
import runpy
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from qiskit.quantum_info import Statevector

ROOT = Path(__file__).parent.parent
from support.servers import QASSAY  # noqa: E402

TEMPLATE = ROOT / "examples" / "discovery" / "w_unrolled.py"
TARGET_GATES, BEST_KNOWN_GATES, TARGET_SECONDS, FIDELITY = 8, 7, 300, 0.999
W_STATE = Statevector([(index.bit_count() == 1) / math.sqrt(5) for index in range(32)])
# A line with no comma after the cost is of a candidate that meets the threshold.
PROGRESS = re.compile(r"evaluation ([\d,]+):.* cost (\d+)(?:;|$)")


def search(seed: int, seconds: float | None) -> float:
    """Returns the champion's two-qubit gates, or infinity if it is wrong or late."""
    limit = ["--time-limit", str(seconds)] if seconds else []
    reached: dict[int, str] = {}
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        command = [*QASSAY, "search", TEMPLATE, "--seed", str(seed), "--json", *limit]
        with subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=subprocess.PIPE, text=True
        ) as process:
            for line in process.stderr:
                if (found := PROGRESS.search(line)) and (gates := int(found[2])) not in reached:
                    reached[gates] = f"{time.monotonic() - start:.0f} s ({found[1]} evaluations)"
                    if gates == BEST_KNOWN_GATES:
                        process.send_signal(signal.SIGINT)
        elapsed = time.monotonic() - start
        output.seek(0)
        result = json.loads(output.read() or "{}")
        if not (champion := result.get("champion")):
            print(f"seed {seed}: no champion. {result.get('message', '')}", flush=True)
            return math.inf
        circuit = runpy.run_path(str(Path(folder, champion["path"])))["build"](5)
    metrics = champion["confirmations"][0]["metrics"]
    angles = dict(zip(metrics["parameter_names"], metrics["best_theta"], strict=True))
    bound = circuit.assign_parameters({angle: angles[angle.name] for angle in circuit.parameters})
    fidelity, gates = abs(W_STATE.inner(Statevector(bound))) ** 2, circuit.num_nonlocal_gates()
    steps = [f"{n} at {reached[n]}" for n in (TARGET_GATES, BEST_KNOWN_GATES) if n in reached]
    verdict = champion["audit"]["verdict"]
    print(
        f"seed {seed}: {gates} gates, fidelity {fidelity:.6f}, {verdict}, done in {elapsed:.0f} s",
        *steps,
        sep="; ",
        flush=True,
    )
    stands = fidelity >= FIDELITY and verdict == "consistent" and elapsed <= TARGET_SECONDS
    return gates if stands else math.inf


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--seconds", type=float, help="For each seed; by default the command's.")
    arguments = parser.parse_args()
    # A shell's background jobs ignore Ctrl-C, and so would the searches that this interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    found = [search(seed, arguments.seconds) for seed in arguments.seeds]
    hits, best = (sum(gates <= n for gates in found) for n in (TARGET_GATES, BEST_KNOWN_GATES))
    met = 5 * hits >= 4 * len(found)
    print(
        f"{TARGET_GATES} gates on {hits} of {len(found)} seeds, and {BEST_KNOWN_GATES} on {best}"
        f"   target four in five: {'met' if met else 'MISSED'}"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

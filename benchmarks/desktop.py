"""Times the desktop app's launch, stop and editor against the app's limits. All is wall time."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import report, timed
from latency import LONG_JOB, import_qiskit
from support.desktop_app import READY_SECONDS, launch, open_socket, request, write_launcher
from support.fuzzing import BOUND
from support.gateway_client import Client
from support.process_clusters import family
from support.servers import START_SECONDS, is_gone, wait_until

STOP_SECONDS = 1.5


def round_trip(client: Client, kind: str, last: str) -> tuple[float, bool]:
    """Returns the median seconds, and whether every answer held data."""
    answers = []

    def ask() -> None:
        client.send(kind, code=BOUND)
        answers.append(client.until(last)[-1]["data"])

    return statistics.median(timed(ask, time.perf_counter) for _ in range(15)), all(answers)


def life(launcher: Path, *, cold: bool) -> list[bool]:
    """Starts a kernel, makes it busy and stops it. A cold one is stopped while it compiles."""
    cache = {"NUMBA_CACHE_DIR": str(launcher.parent / "numba")} if cold else {}
    state, began = "cold cache" if cold else "warm cache", time.perf_counter()
    with launch(launcher, **cache) as kernel, open_socket(kernel.url, kernel.token) as client:
        ready = time.perf_counter() - began
        met = [report(f"ready line, {state}, of the limit", [ready, READY_SECONDS], True, 1)]
        if not cold:
            log = launcher.parent / "stderr"
            wait_until(lambda: '"message": "ready"' in log.read_text(), START_SECONDS)
            fresh = import_qiskit()
            for kind, last, target in (("parse", "snapshot", 10), ("execute", "result", 2)):
                seconds, agree = round_trip(client, kind, last)
                met.append(
                    report(f"{kind}, against import qiskit", [seconds, fresh], agree, target)
                )
        client.send("run_python", code="print(1)")
        client.until("python_result")
        client.send("execute", code="while True: pass")
        request(client, "trainability_start", job_id="j", code=LONG_JOB)
        time.sleep(1)
        processes = family(kernel.process)
        kernel.process.terminate()
        stop = timed(kernel.process.wait, time.perf_counter)
        gone = all(map(is_gone, processes))
        return [*met, report(f"exit, {state}, of the limit", [stop, STOP_SECONDS], gone, 1)]


def main() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        launcher = Path(folder) / "server.py"
        write_launcher(launcher, QASSAY_LOG_LEVEL="info").check_returncode()
        return all([*life(launcher, cold=True), *life(launcher, cold=False)])


if __name__ == "__main__":
    sys.exit(not main())

"""Cancels an IBM job for a process that died, or failed, before it could do so itself.

It is run by its path, as `python -P ibm_watchdog.py TAG`, and imports nothing heavy until it has
work. Its owner writes the job's id to standard input, and kills it once the job has ended. If
the input closes first, the job was abandoned.
"""

import os
import signal
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService

_LIFETIME_SECONDS = 60
# A submission that was cut off may reach IBM's list of jobs a little later.
_ATTEMPTS = 4
_RETRY_SECONDS = 2


def main(tag: str) -> None:
    """Waits until the input closes, and then cancels the job with that id, or else this tag."""
    job_id = sys.stdin.read().strip()
    signal.alarm(_LIFETIME_SECONDS)
    from qsolve._targets.ibm import open_service, without_token

    try:
        for cancelled in _cancel(open_service(), job_id, tag):
            print(f"IBM job {cancelled} was cancelled.", file=sys.stderr)
    except Exception as error:
        name = job_id or f"tagged {tag}"
        print(f"IBM job {name} was not cancelled: {without_token(error)}", file=sys.stderr)


def _cancel(service: "QiskitRuntimeService", job_id: str, tag: str) -> list[str]:
    for _ in range(_ATTEMPTS):
        if jobs := [service.job(job_id)] if job_id else service.jobs(job_tags=[tag], pending=True):
            for job in jobs:
                job.cancel()
            return [job.job_id() for job in jobs]
        time.sleep(_RETRY_SECONDS)
    return []


if __name__ == "__main__":
    # A signal for every process of a service is meant to end the owner, whom this must outlive.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    main(sys.argv[1])
    os._exit(0)

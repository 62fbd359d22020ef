"""Qsolve's framed protocol: `python -m qsolve.sandbox_entry < job.json`.

It isolates nothing by itself, and is meant to be started inside a sandbox of the caller's.

The job is a JSON object with `mode` (`validate`, `estimate`, or anything else to run),
`workflow_dir`, `input` and `target`, and optionally `params`, `seed`, `commit_sha` and
`image_digest`. Each line of standard output is `@@QS:event@@`, `@@QS:result@@` or `@@QS:error@@`
and then JSON, and all other output goes to standard error. Workflow code shares this process, and
can forge those lines.
"""

import json
import os
import sys
import threading
import traceback
from typing import Any, TextIO

from pydantic import BaseModel

from qsolve._errors import WorkflowError, describe
from qsolve._folder.files import parse_json
from qsolve._plain import plain
from qsolve._results import Sink
from qsolve.benchmark import run_benchmarks
from qsolve.runner import estimate_run, run_workflow

__all__ = ["FRAME", "main"]

FRAME = "@@QS:{kind}@@ {payload}"

_MAX_CRASH_LENGTH = 500


def main() -> int:
    """Does the job on standard input, and returns 0, 2 for a WorkflowError or 1 for a crash."""
    lock = threading.Lock()
    with _claim_stdout() as frames:

        def send(kind: str, data: Any) -> None:
            # NaN and infinity become null.
            payload = json.dumps(json.loads(json.dumps(plain(data)), parse_constant=lambda _: None))
            with lock:
                print(FRAME.format(kind=kind, payload=payload), file=frames, flush=True)

        try:
            job = parse_json(sys.stdin.buffer.read(), "the job")
            result = _perform(job, lambda event: send("event", event))
            send("result", result.model_dump(mode="json"))
        except WorkflowError as error:
            send("error", {"kind": "workflow", "message": str(error)})
            return 2
        except Exception as error:
            traceback.print_exc()
            send("error", {"kind": "crash", "message": describe(error)[:_MAX_CRASH_LENGTH]})
            return 1
    return 0


def _claim_stdout() -> TextIO:
    """Returns a private copy of standard output, and points descriptor 1 at standard error."""
    sys.stdout.flush()
    frames = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return frames


def _perform(job: dict[str, Any], on_event: Sink) -> BaseModel:
    mode, folder = job["mode"], job["workflow_dir"]
    if mode == "validate":
        return run_benchmarks(folder, "sim-cpu")
    if mode == "estimate":
        return estimate_run(folder, job["input"], target=job["target"], params=job.get("params"))
    return run_workflow(
        folder,
        job["input"],
        target=job["target"],
        on_event=on_event,
        **{key: job[key] for key in ("params", "seed", "commit_sha", "image_digest") if key in job},
    )


if __name__ == "__main__":
    sys.exit(main())

"""Cancels a run's open IBM jobs however the run ends, since IBM would bill for them.

After an exception or a signal, this process cancels them and names them in the error. In case it
is killed, each job also has a watchdog process. Every request to IBM runs on its own thread, so
that a signal never interrupts one, and a silent server blocks nobody.
"""

import contextlib
import logging
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, Literal

from qiskit_ibm_runtime.exceptions import IBMRuntimeError, RuntimeInvalidStateError

from qsolve import events
from qsolve._targets.backend import ProviderJobFailed
from qsolve._targets.background import before_ending_signals, in_background

Status = Literal["submitted", "done", "cancelled", "ended", "uncancelled"]

_logger = logging.getLogger("qsolve")

_CANCEL_SECONDS = 8
_WATCHDOG = Path(__file__).with_name("ibm_watchdog.py")
_CHECK = "Check on IBM's platform that it has ended, or it will be billed."
_ENDINGS: dict[Status, str] = {
    "submitted": f"was still open, and is being cancelled. {_CHECK}",
    "done": "is done.",
    "cancelled": "was cancelled.",
    "ended": "had already ended.",
    "uncancelled": f"could not be cancelled. {_CHECK}",
}


class TrackedJob:
    """One job, from before its submission until its end.

    Attributes:
        tag: Finds the job at IBM even if the answer to its submission never comes.
        submission: Gives the client's job.
        status: What is known of it. None until it is submitted, and for good if that failed.
    """

    def __init__(self) -> None:
        self.tag = f"qsolve-{secrets.token_hex(8)}"
        self.submission: Future[Any] = Future()
        self.status: Status | None = None
        self.is_announced = False
        self._id = ""
        self._lock = threading.Lock()
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._cancellation: Future[Status | None] | None = None

    @property
    def name(self) -> str:
        return self._id or f"tagged {self.tag}"

    @property
    def is_open(self) -> bool:
        return self.status in (None, "submitted")

    @property
    def sentence(self) -> str:
        """Says what has become of it."""
        return f"IBM job {self.name} {_ENDINGS[self.status or 'submitted']}"

    def start(self, submit: Callable[[str], Any], *, watched: bool) -> None:
        """Calls `submit` with the tag, in the background."""
        in_background(lambda: self._submit(submit, watched), self.submission)

    def report(self, status: Status) -> None:
        """Records a new status, and sends it as an event."""
        # Another thread may have cancelled it before its submission was reported.
        if status != self.status and not (status == "submitted" and self.status):
            self.status = status
            events.emit("provider_job", job_id=self.name, status=status, if_stopped=self.sentence)

    def finish(self) -> None:
        """Notes that its results have arrived."""
        self._dismiss_watchdog()
        self.report("done")

    def start_cancelling(self) -> Future[Status | None]:
        with self._lock:
            self._cancellation = self._cancellation or in_background(self._cancel)
        return self._cancellation

    def _submit(self, submit: Callable[[str], Any], watched: bool) -> Any:
        if watched:
            self._watchdog = subprocess.Popen(
                [sys.executable, "-P", _WATCHDOG, self.tag],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                cwd="/",
                # It must outlive this process's whole group.
                start_new_session=True,
            )
        job = submit(self.tag)
        self._id = job.job_id()
        if self._watchdog and self._watchdog.stdin:
            with contextlib.suppress(OSError):
                self._watchdog.stdin.write(self._id.encode())
        return job

    def _cancel(self) -> Status | None:
        if refusal := self.submission.exception():
            # After a failed request, IBM may have made the job all the same.
            if isinstance(refusal, IBMRuntimeError | OSError):
                self._leave_to_watchdog()
            else:
                self._dismiss_watchdog()
            return None
        status: Status = "cancelled"
        try:
            self.submission.result().cancel()
        except RuntimeInvalidStateError:
            status = "ended"
        except Exception:
            self._leave_to_watchdog()
            return "uncancelled"
        self._dismiss_watchdog()
        return status

    def _dismiss_watchdog(self) -> None:
        if self._watchdog:
            self._watchdog.kill()
            self._leave_to_watchdog()

    def _leave_to_watchdog(self) -> None:
        if self._watchdog and self._watchdog.stdin:
            self._watchdog.stdin.close()
            in_background(self._watchdog.wait)


class OpenJobs:
    """The jobs of one backend whose results have not arrived, from whichever thread.

    Args:
        watched: Whether each job gets a watchdog, which opens the account anew.
    """

    def __init__(self, *, watched: bool) -> None:
        self._watched = watched
        self._jobs: list[TrackedJob] = []
        self._runs: list[object] = []
        self._is_interrupted = False

    def start(self, submit: Callable[[str], Any], batch: list[TrackedJob]) -> TrackedJob:
        """Begins to submit a job. It joins `batch` first, so that no interruption can lose it."""
        if self._is_interrupted:
            raise ProviderJobFailed("The run was interrupted, so no more jobs go to IBM.")
        job = TrackedJob()
        batch.append(job)
        self._jobs.append(job)
        job.start(submit, watched=self._watched)
        return job

    def finish(self, job: TrackedJob) -> None:
        job.finish()
        with contextlib.suppress(ValueError):
            self._jobs.remove(job)

    @contextlib.contextmanager
    def during_run(self) -> Iterator[None]:
        """Leaves no job of a run open after it, or after a signal that would end the process."""
        earlier, run = set(self._jobs), object()

        def leave() -> list[TrackedJob]:
            self._runs.remove(run)
            # Jobs do not say whose they are, so of runs that share a backend the last cleans up.
            return [] if self._runs else [job for job in self._jobs if job not in earlier]

        self._runs.append(run)
        try:
            with before_ending_signals(self._interrupt):
                try:
                    yield
                except BaseException as error:
                    _abandon(leave(), error)
                    raise
                _abandon([job for job in leave() if job.is_open], None)
        finally:
            self._is_interrupted = False

    def _interrupt(self) -> None:
        self._is_interrupted = True
        _abandon([job for job in self._jobs if job.is_open], None)


@contextlib.contextmanager
def cancelling_on_error(jobs: Collection[TrackedJob]) -> Iterator[None]:
    """Cancels those of the jobs that are open if the block raises, and names them in the error."""
    try:
        yield
    except BaseException as error:
        _abandon(jobs, error)
        raise


def _abandon(jobs: Collection[TrackedJob], error: BaseException | None) -> None:
    """Cancels jobs, and says so in the error's message, or in the log if it has none."""
    cancellations = {job: job.start_cancelling() for job in jobs if job.status != "done"}
    deadline = time.monotonic() + _CANCEL_SECONDS
    while (seconds := deadline - time.monotonic()) > 0:
        # The alarm of a run that is out of time keeps raising.
        with contextlib.suppress(Exception):
            wait(cancellations.values(), seconds)
            break
    for job, cancellation in cancellations.items():
        if not (status := cancellation.result() if cancellation.done() else "uncancelled"):
            continue
        job.report(status)
        if isinstance(error, Exception) and [type(part) for part in error.args] == [str]:
            said = job.name if status == "ended" else job.sentence
            if said not in error.args[0]:
                error.args = (f"{error.args[0]} {job.sentence}",)
        elif not job.is_announced:
            job.is_announced = True
            _logger.warning(job.sentence)

"""Starts a zygote process."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping

# Libraries start these pools on import, and a process with threads cannot be forked safely.
_ONE_THREAD = dict.fromkeys(
    (
        "MKL_NUM_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "RAYON_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ),
    "1",
)


class ZygoteProcess:
    """A zygote that may still be warming up.

    Attributes:
        control: The socket that it reports readiness on and takes requests to fork from.
    """

    def __init__(self, module: str, depth: str, environment: Mapping[str, str] | None) -> None:
        self.control, theirs = socket.socketpair()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        arguments = [module, depth, str(os.getpid()), str(theirs.fileno())]
        with theirs:
            self._process = subprocess.Popen(
                # -P keeps the working directory off the import path.
                [sys.executable, "-P", "-m", "qassay_server.workers.zygote_main", *arguments],
                env={**(os.environ if environment is None else environment), **_ONE_THREAD},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the server, which then stops its zygotes in good order.
                start_new_session=True,
            )

    def end(self, patience: float = 0) -> str:
        """Ends the zygote, and so its workers. Returns the last that it printed.

        Args:
            patience: Seconds for a warm zygote to kill its workers and leave by itself.
                Only on Linux do they also die when it is killed.
        """
        if self._output.closed:
            return ""
        self.control.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        self._process.kill()
        self._process.wait()
        with self._output:
            self._output.seek(0)
            return self._output.read()[-8000:].decode(errors="replace")


_ahead: dict[tuple[str, str], ZygoteProcess] = {}


def launch_ahead(module: str, depth: str) -> None:
    """Starts a zygote for a later `launch`, so that it loads while its server still does."""
    _ahead[module, depth] = ZygoteProcess(module, depth, None)


def launch(module: str, depth: str, environment: Mapping[str, str] | None) -> ZygoteProcess:
    """Returns the zygote that was launched ahead, or else a new one."""
    early = _ahead.pop((module, depth), None) if environment is None else None
    return early or ZygoteProcess(module, depth, environment)

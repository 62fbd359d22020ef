"""Progress on standard error: a bar on a terminal, and in a log a line about any long wait."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

import typer

from qassay_wire.text import printable

_SILENT_SECONDS = 5.0
_REPEAT_SECONDS = 30.0
_FIRST_RUN = "A first run also compiles kernels, which later runs reuse."

Progress = Callable[[str, float, str], None]


@contextlib.contextmanager
def progress_bar(first: str = "Running the script") -> Iterator[Progress]:
    """Yields a function of the step's name, its fraction done and a few words.

    Until it is called, the bar says `first`.
    """
    if not sys.stderr.isatty():
        with log_waits(first) as progress:
            yield progress
        return

    from rich import progress as bars
    from rich.console import Console

    words = bars.TextColumn("{task.description}", markup=False)
    columns = bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn(), words
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(first, total=None)
        # A total just over 1 keeps the clock running from one step to the next.
        yield lambda step, fraction, message: bar.update(
            task, total=1.001, completed=fraction, description=f"{step}: {message}"
        )


@contextlib.contextmanager
def spinner(words: str, why: str = _FIRST_RUN) -> Iterator[None]:
    """Shows that work of unknown length is going on, and for how long."""
    if not sys.stderr.isatty():
        with log_waits(words, why):
            yield
        return

    from rich import progress as bars
    from rich.console import Console

    columns = bars.SpinnerColumn(), bars.TimeElapsedColumn(), words
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        bar.add_task(words, total=None)
        with log_waits(words, why, repeat=False) if why else contextlib.nullcontext():
            yield


@contextlib.contextmanager
def log_waits(first: str, why: str = "", *, repeat: bool = True) -> Iterator[Progress]:
    """Says what is going on once a wait is long, and then every so often."""
    began, done = time.monotonic(), threading.Event()
    latest = ""

    def remember(step: str, fraction: float, message: str) -> None:
        nonlocal latest
        latest = f"{step}, {fraction:.0%}: {message}"

    def mention() -> None:
        pause, reason = _SILENT_SECONDS, why
        while not done.wait(pause):
            elapsed = f"after {time.monotonic() - began:.0f} s"
            waiting = f"Still {first[0].lower()}{first[1:]} {elapsed}. {reason}".strip()
            line = f"Still working {elapsed}. {latest}" if latest else waiting
            typer.echo(printable(line), file=sys.stderr)
            if not repeat:
                return
            pause, reason = _REPEAT_SECONDS, ""

    thread = threading.Thread(target=mention, daemon=True)
    thread.start()
    try:
        yield remember
    finally:
        done.set()
        thread.join()

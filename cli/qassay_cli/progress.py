"""Progress on standard error: a bar on a terminal, and in a log a line about any long wait."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import typer

from qassay_cli.time_left import UNKNOWN, TimeLeft
from qassay_wire.text import printable

if TYPE_CHECKING:
    from rich.progress import ProgressColumn

_SILENT_SECONDS = 5.0
_REPEAT_SECONDS = 30.0
_POLL_SECONDS = 0.5
_LONG_SECONDS = 10.0
_FIRST_RUN = "A first run also compiles kernels, which later runs reuse."

Progress = Callable[[str, float, str], None]


@contextlib.contextmanager
def progress_bar(
    first: str = "Running the script", left: TimeLeft | None = None
) -> Iterator[Progress]:
    """Yields a function of the step's name, its fraction done and a few words.

    Until it is called, the bar says `first`. A caller that runs a series of jobs gives `left`, and
    tells it when each ends.
    """
    left = left or TimeLeft()
    if not sys.stderr.isatty():
        with log_waits(first, left=left) as progress:
            yield progress
        return

    from rich import progress as bars
    from rich.console import Console

    words = bars.TextColumn("{task.description}", markup=False)
    columns: tuple[bars.ProgressColumn, ...]
    columns = bars.BarColumn(20), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    columns += _time_left_column(left), words
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(first, total=None)

        def show(step: str, fraction: float, message: str) -> None:
            left.update(step, fraction)
            # A total just over 1 keeps the clock running from one step to the next.
            bar.update(task, total=1.001, completed=fraction, description=f"{step}: {message}")

        yield show


def _time_left_column(left: TimeLeft) -> "ProgressColumn":
    from rich.progress import ProgressColumn, Task
    from rich.text import Text

    class TimeLeftColumn(ProgressColumn):
        def render(self, task: Task) -> Text:
            words = left.text()
            return Text("" if words == UNKNOWN and (task.elapsed or 0) < _LONG_SECONDS else words)

    return TimeLeftColumn()


@contextlib.contextmanager
def spinner(words: str, why: str = _FIRST_RUN) -> Iterator[None]:
    """Shows that work of unknown length is going on, and for how long."""
    if not sys.stderr.isatty():
        with log_waits(words, why):
            yield
        return

    from rich import progress as bars
    from rich.console import Console

    columns = bars.SpinnerColumn(), bars.TimeElapsedColumn(), _time_left_column(TimeLeft()), words
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        bar.add_task(words, total=None)
        with log_waits(words, why, repeat=False) if why else contextlib.nullcontext():
            yield


@contextlib.contextmanager
def log_waits(
    first: str, why: str = "", *, repeat: bool = True, left: TimeLeft | None = None
) -> Iterator[Progress]:
    """Says what is going on and the time left, once a wait is long and then every so often."""
    began, done = time.monotonic(), threading.Event()
    latest, estimate = "", left or TimeLeft()

    def remember(step: str, fraction: float, message: str) -> None:
        nonlocal latest
        estimate.update(step, fraction)
        latest = f"{step}, {fraction:.0%}: {message}"

    def mention() -> None:
        pause, due, said, reason = _SILENT_SECONDS, began, "", why
        while not done.wait(pause):
            now, words = time.monotonic(), estimate.text()
            pause = min(_POLL_SECONDS, _REPEAT_SECONDS)
            # A first estimate is news, and does not wait for its turn.
            if now < due and (words == UNKNOWN or said != UNKNOWN):
                continue
            elapsed = f"after {now - began:.0f} s, {words}"
            waiting = f"Still {first[0].lower()}{first[1:]} {elapsed}. {reason}".strip()
            line = f"Still working {elapsed}. {latest}" if latest else waiting
            typer.echo(printable(line), file=sys.stderr)
            if not repeat:
                return
            due, said, reason = now + _REPEAT_SECONDS, words, ""

    thread = threading.Thread(target=mention, daemon=True)
    thread.start()
    try:
        yield remember
    finally:
        done.set()
        thread.join()

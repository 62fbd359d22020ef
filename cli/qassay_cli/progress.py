"""A progress bar on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import typer


@contextlib.contextmanager
def progress_bar(first: str = "Running the script") -> Iterator[Callable[[str, float, str], None]]:
    """Yields a function of the step's name, its fraction done and a few words.

    Until it is called, the bar says `first`. Without a terminal there is no bar, and only a wait
    for the compiler is mentioned.
    """
    if not sys.stderr.isatty():
        said = set()

        def mention(step: str, fraction: float, message: str) -> None:
            if "Compiling" in message and step not in said:
                said.add(step)
                typer.echo(f"{step}: {message}", err=True)

        yield mention
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    words = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), words
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(first, total=None)
        # A total just over 1 keeps the clock running from one step to the next.
        yield lambda step, fraction, message: bar.update(
            task, total=1.001, completed=fraction, description=f"{step}: {message}"
        )


@contextlib.contextmanager
def spinner(words: str) -> Iterator[None]:
    """Shows a terminal that work of unknown length is going on, and for how long."""
    if not sys.stderr.isatty():
        yield
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), words
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        bar.add_task(words, total=None)
        yield

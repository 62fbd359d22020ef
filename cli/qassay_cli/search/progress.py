"""A search's progress on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence

import typer

from qassay._results.evaluation import ObjectiveDescription
from qassay_cli.progress import progress_bar
from qassay_cli.search.loop import Limits, Status
from qassay_wire.text import printable

_LOG_INTERVAL_SECONDS = 10


@contextlib.contextmanager
def show_progress(
    objectives: Sequence[ObjectiveDescription], limits: Limits
) -> Iterator[Callable[[Status], None]]:
    """Yields what shows a status: as a line for each new best, and a bar or a periodic line."""
    logged: Status | None = None

    def show(status: Status) -> None:
        nonlocal logged
        best, (quality, cost) = status.best, objectives[:2]
        count = f"evaluation {status.evaluations:,}"
        used = max(status.seconds / limits.seconds, status.evaluations / limits.evaluations)
        if bar:
            bar(count, min(used, 1), f"best fitness {best.fitness:.6g}")
        if (
            not logged
            or best != logged.best
            or (status.seconds > logged.seconds + _LOG_INTERVAL_SECONDS and not sys.stderr.isatty())
        ):
            logged = status
            line = (
                f"{status.seconds:5.0f} s, {count}: best fitness {best.fitness:.6g}, "
                f"{quality.key} {best.quality:.3g}, {cost.key} {best.cost:.4g}"
            )
            line += ", short of the threshold" * (best.meets_threshold is False)
            typer.echo(printable(line), file=sys.stderr)

    # A log has the lines above, which say more than the bar's own would.
    with progress_bar() if sys.stderr.isatty() else contextlib.nullcontext() as bar:
        yield show

"""The command `qassay search`, which calls `Client.search` and shows its progress."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qassay import Client
from qassay.files.saved import search_files
from qassay_cli import candidates, options
from qassay_cli.errors import exit_on_error
from qassay_cli.outputs import check_out, print_result
from qassay_cli.progress import progress_bar, spinner
from qassay_cli.time_left import UNKNOWN, TimeLeft
from qassay_wire.text import printable

if TYPE_CHECKING:
    from qassay import SearchProgress

_INTERRUPTED = 130
_LOG_INTERVAL_SECONDS = 10


def search(
    program: candidates.Program,
    evaluator: candidates.Evaluator = None,
    config_file: candidates.ConfigFile = None,
    values: candidates.ConfigValues = None,
    seed: candidates.Seed = 0,
    entry: candidates.Entry = "build",
    database: Annotated[
        Path | None,
        typer.Option(
            "--db",
            dir_okay=False,
            metavar="FILE",
            help="The search's SQLite file, which is resumed if it exists. By default "
            "NAME.seedN.db, here. The champion and the picture go beside it.",
        ),
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Stop after this long, earlier runs included. By default 240, "
            "unless --max-evaluations is given.",
        ),
    ] = None,
    max_evaluations: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10**12,
            metavar="N",
            help="Stop after this many, screens and earlier runs included.",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result as JSON and no table.")
    ] = False,
    server: options.Server = None,
) -> None:
    """Evolve a program towards a better circuit.

    Exits with 0 if a champion is confirmed on fresh seeds and its audit is consistent, with 1
    if not, and with 130 after Ctrl-C.
    """
    if time_limit is not None and not time_limit > 0:
        message = f"It must be above 0, not {time_limit}."
        raise typer.BadParameter(message, param_hint="--time-limit")
    database = database or Path(f"{program.stem}.seed{seed}.db")
    for path in (database, *search_files(database)):
        check_out(path, program, config_file, option="--db")
    try:
        with exit_on_error(program, as_json, phase="discovery"):
            config = candidates.read_config(config_file, values)
            with Client(server) as client, _progress_display() as show:
                result = client.search(
                    program,
                    evaluator or "state_synthesis",
                    config,
                    database=database,
                    seed=seed,
                    entry=entry,
                    time_limit=time_limit,
                    max_evaluations=max_evaluations,
                    progress=show,
                )
    except KeyboardInterrupt:
        typer.echo("Interrupted. All finished work is saved; the same command resumes.", err=True)
        raise typer.Exit(_INTERRUPTED) from None
    print_result(result, as_json)
    if result.stopped_by == "interrupted":
        raise typer.Exit(_INTERRUPTED)
    raise typer.Exit(not result.champion or result.champion.audit.verdict != "consistent")


@contextlib.contextmanager
def _progress_display() -> Iterator[Callable[["SearchProgress"], None]]:
    """Yields a callback that prints each new best, and shows a bar or else a periodic line."""
    display, bar = contextlib.ExitStack(), None
    logged: SearchProgress | None = None
    left = TimeLeft()

    def show(now: "SearchProgress") -> None:
        nonlocal bar, logged
        if now.confirming:
            display.close()
            typer.echo("Confirming and auditing the champion. Ctrl-C skips that.", err=True)
            display.enter_context(spinner("Confirming"))
            return
        if not logged:
            display.close()
            # A log gets the lines below, which say more than the bar's own would.
            bar = display.enter_context(progress_bar()) if sys.stderr.isatty() else None
        count, best = f"evaluation {now.evaluation_count:,}", f"best fitness {now.fitness:.6g}"
        left.update("search", now.fraction)
        if bar:
            bar("search", now.fraction, f"{count}, {best}")
        if (
            not logged
            or (now.fitness, now.objectives) != (logged.fitness, logged.objectives)
            or (not bar and now.seconds > logged.seconds + _LOG_INTERVAL_SECONDS)
        ):
            logged = now
            (quality_key, quality), (cost_key, cost) = now.objectives.items()
            line = f"{now.seconds:5.0f} s, {count}: {best}, "
            line += f"{quality_key} {quality:.3g}, {cost_key} {cost:.4g}"
            if now.meets_threshold is False:
                line += ", short of the threshold"
            if not bar and (estimate := left.text()) != UNKNOWN:
                line += f"; {estimate}"
            typer.echo(printable(line), file=sys.stderr)

    with display:
        display.enter_context(spinner("Starting"))
        yield show

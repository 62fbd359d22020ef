"""The command `qassay search`, which calls `Client.search` and shows its progress."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qassay.client import starting_client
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
# With the seed and the longest ending, a name stays under the 255 bytes that a disk allows.
_MAX_NAME_BYTES = 215


def search(
    program: Annotated[Path | None, candidates.PROGRAM] = None,
    target: candidates.Target = None,
    big_endian: candidates.BigEndian = False,
    coupling: candidates.Coupling = None,
    device: candidates.Device = None,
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
    patience: Annotated[
        int,
        typer.Option(
            min=1,
            metavar="ROUNDS",
            help="Without a Python program, also stop after this many rounds with no gain.",
        ),
    ] = 2,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result as JSON and no table.")
    ] = False,
    server: options.Server = None,
) -> None:
    """Search for a circuit for a --target, or evolve a program towards a better one.

    Exits with 0 if a champion is confirmed on fresh seeds and passes its checks, with 1 if not,
    and with 130 after Ctrl-C.
    """
    if time_limit is not None and not time_limit > 0:
        message = f"It must be above 0, not {time_limit}."
        raise typer.BadParameter(message, param_hint="--time-limit")
    if not (program or target or evaluator or config_file or values):
        raise typer.BadParameter("Name a program, or give a --target.", param_hint="PROGRAM")
    sources = [program, *candidates.target_files(target)]
    named = target and Path(target).name.replace(Path(target).suffix.partition(":")[0], "", 1)
    asked_for = [named, coupling, device]
    if target:
        order = "big-endian" if big_endian else None
        config_name = config_file.stem if config_file else None
        asked_for += [order, evaluator, config_name, *(values or ())]
    database = database or _default_database(seed, program.stem if program else None, *asked_for)
    for path in (database, *search_files(database)):
        check_out(path, *sources, config_file, option="--db")
    try:
        with exit_on_error(program or database, as_json, phase="discovery"):
            config = candidates.read_config(config_file, values)
            is_timed = program is not None and program.suffix.lower() != ".qasm"
            with (
                starting_client(server, "runner", "discovery") as client,
                _progress_display(is_timed) as show,
            ):
                asked = client.read_target(
                    target,
                    evaluator,
                    config,
                    coupling=coupling,
                    device=device,
                    big_endian=big_endian,
                )
                result = client.search(
                    program,
                    target=asked,
                    database=database,
                    seed=seed,
                    entry=entry,
                    time_limit=time_limit,
                    max_evaluations=max_evaluations,
                    patience=patience,
                    progress=show,
                )
    except KeyboardInterrupt:
        typer.echo("Interrupted. All finished work is saved; the same command resumes.", err=True)
        raise typer.Exit(_INTERRUPTED) from None
    print_result(result, as_json)
    if result.stopped_by == "interrupted":
        raise typer.Exit(_INTERRUPTED)
    raise typer.Exit(not result.succeeded)


def _default_database(seed: int, program: str | None, *problem: str | None) -> Path:
    """Returns a name that tells apart the searches that a user is likely to run side by side."""
    parts = [
        program,
        *(re.sub(r"[^\w.-]+", "_", part)[:40].strip("._-") for part in problem if part),
    ]
    name = ".".join(filter(None, parts)).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    return Path(f"{name or 'search'}.seed{seed}.db")


@contextlib.contextmanager
def _progress_display(is_timed: bool) -> Iterator[Callable[["SearchProgress"], None]]:
    """Yields a callback that prints each new best, and shows a bar or else a periodic line.

    Args:
        is_timed: Whether the search runs to its limit, so that the time left can be told.
    """
    display, bar = contextlib.ExitStack(), None
    logged: SearchProgress | None = None
    left, is_rescoring = TimeLeft(), False

    def show(now: "SearchProgress") -> None:
        nonlocal bar, logged, is_rescoring
        if now.rescoring:
            if not is_rescoring:
                display.close()
                typer.echo("The evaluator has changed, so the candidates are rescored.", err=True)
                bar, is_rescoring = display.enter_context(progress_bar()), True
            if bar:
                bar("rescoring", now.fraction, f"evaluation {now.evaluation_count:,}")
            return
        if now.confirming:
            display.close()
            typer.echo("Confirming and auditing the champion. Ctrl-C skips that.", err=True)
            display.enter_context(spinner("Confirming"))
            return
        if not logged:
            display.close()
            # A log gets the lines below, which say more than the bar's own would.
            has_bar = is_timed and sys.stderr.isatty()
            bar = display.enter_context(progress_bar()) if has_bar else None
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
            if is_timed and not bar and (estimate := left.text()) != UNKNOWN:
                line += f"; {estimate}"
            typer.echo(printable(line), file=sys.stderr)

    with display:
        display.enter_context(spinner("Starting"))
        yield show

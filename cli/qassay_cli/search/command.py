"""`qassay search`: its options, and the order of its steps."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qassay import Client
from qassay_cli import candidates, options
from qassay_cli.progress import spinner
from qassay_engine.errors import QassayError

if TYPE_CHECKING:
    from qassay import EvaluatorDescription
    from qassay_cli.search.report import Files, Report

_DEFAULT_SECONDS = 240
_INTERRUPTED = 130


def search(
    program: candidates.Program,
    evaluator: candidates.Evaluator = None,
    config_file: candidates.ConfigFile = None,
    config_values: candidates.ConfigValues = None,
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
            help=f"Stop after this long, earlier runs included. By default {_DEFAULT_SECONDS}, "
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
    from qassay.files.source import read_code
    from qassay_cli.search.champion import crown
    from qassay_cli.search.loop import Limits, Search
    from qassay_cli.search.progress import show_progress
    from qassay_cli.search.records import Problem
    from qassay_cli.search.report import Report
    from qassay_cli.search.store import open_store

    if time_limit is not None and not time_limit > 0:
        raise typer.BadParameter(
            f"It must be above 0, not {time_limit}.", param_hint="--time-limit"
        )
    seconds = time_limit or (math.inf if max_evaluations else _DEFAULT_SECONDS)
    limits = Limits(seconds, max_evaluations or math.inf)
    files = _files(database or Path(f"{program.stem}.seed{seed}.db"), program, config_file)
    try:
        source, config = read_code(program), candidates.read_config(config_file, config_values)
        with open_store(files.database) as store, Client(server) as client:
            with spinner("Starting"):
                described = _describe(client, evaluator or candidates.DEFAULT_EVALUATOR)
                config = _merged(described.default_config, config)
                problem = Problem(source, entry, described.kind, described.version, config, seed)
                run = Search(client, store, problem, described, limits)
            with show_progress(described.objectives, limits) as show:
                ending = run.run(show)
            typer.echo("Confirming and auditing the champion. Ctrl-C skips that.", err=True)
            with spinner("Confirming"):
                verdict = crown(client, store, problem)
            scores = store.full_scores()
        # A record's labels are the more exact: they say which cost the config chose.
        named = verdict.start.records[0].objectives
        objectives = [
            listed.model_copy(update={"label": named.get(listed.key, listed).label})
            for listed in described.objectives[:2]
        ]
        report = Report(problem, objectives, ending, run.status, scores, verdict, files)
        report.write_files()
    except QassayError as error:
        options.fail(error, program, None, as_json, phase="discovery")
    except KeyboardInterrupt:
        typer.echo("Interrupted. All finished work is saved; the same command resumes.", err=True)
        raise typer.Exit(_INTERRUPTED) from None
    typer.echo(json.dumps(report.to_json()) if as_json else str(report))
    raise typer.Exit(_exit_code(report))


def _files(database: Path, program: Path, config_file: Path | None) -> "Files":
    from qassay_cli.search.report import Files

    stem = database.name.removesuffix(".db")
    files = Files(database, *(database.parent / f"{stem}.{end}" for end in ("champion.py", "png")))
    for path in files:
        options.check_out(path, program, *filter(None, [config_file]), option="--db")
    return files


def _describe(client: Client, kind: str) -> "EvaluatorDescription":
    listed = {found.kind: found for found in client.evaluators()}
    if kind not in listed:
        message = f"There is no evaluator {kind!r}. Choose one of {', '.join(listed)}."
        raise QassayError("unknown_evaluator", message)
    return listed[kind]


def _merged(defaults: Any, given: Any) -> Any:
    """Fills in the defaults, so that two ways to write one config resume one search."""
    if isinstance(defaults, dict) and isinstance(given, dict):
        return defaults | {key: _merged(defaults.get(key), given[key]) for key in given}
    return list(given) if isinstance(given, tuple) else given


def _exit_code(report: "Report") -> int:
    if report.ending == "interrupted":
        return _INTERRUPTED
    champion = report.verdict.champion
    return 0 if champion and champion.audit.verdict == "consistent" else 1

"""The command `qassay repair`, which looks for changes that make an ansatz train."""

from pathlib import Path
from typing import Annotated

import typer

from qassay import Client
from qassay_cli import job_options, options
from qassay_cli.errors import exit_on_error
from qassay_cli.outputs import AnalysisOutputs, Csv, Figures, Latex, Report, check_folder
from qassay_cli.progress import progress_bar
from qassay_cli.repair_arguments import RepairFiles
from qassay_wire.text import printable

_NOT_FOR_ANALYZE = {
    *("file", "time_limit", "offers", "folder", "as_json"),
    *("out", "report", "figures", "csv", "latex"),
}


def repair(
    context: typer.Context,
    file: job_options.File,
    observable: options.Observable = None,
    params: options.Params = None,
    time_limit: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="When to stop, with what is verified. By default 120."
        ),
    ] = None,
    offers: Annotated[
        list[Path] | None,
        options.existing_file("--offer", help="A start of your own to check, by name. Repeatable."),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--folder",
            file_okay=False,
            metavar="FOLDER",
            help="Where starting angles and changed circuits go. By default NAME_repairs, here.",
        ),
    ] = None,
    samples: job_options.Samples = None,
    seed: job_options.Seed = None,
    method: job_options.Method = None,
    init: job_options.Init = None,
    around: job_options.Around = None,
    inputs: job_options.Inputs = None,
    data: job_options.Data = None,
    label: job_options.Label = None,
    loss: job_options.Loss = None,
    noise: job_options.Noise = None,
    backend: job_options.Backend = None,
    settings: job_options.Settings = None,
    circuit_variable: options.CircuitVariable = None,
    as_json: options.AsJson = False,
    out: options.Out = None,
    report: Report = None,
    figures: Figures = None,
    csv: Csv = None,
    latex: Latex = None,
    server: options.Server = None,
) -> None:
    """Find a change that cures vanishing gradients, and show that it works.

    It tries other starts, a local cost, fewer layers and fewer or rescaled weights. A repair is
    verified if, on fresh seeds, its gradient needs fewer shots and it trains as well on the
    original cost. The file is never edited, and Ctrl-C keeps what has been verified. Exits with 1
    unless the ansatz is healthy or a repair is verified.
    """
    outputs = AnalysisOutputs(out, report, figures, csv, latex)
    folder = folder or (Path.cwd() if file.is_absolute() else Path()) / f"{file.stem}_repairs"
    chosen = job_options.analyze_options(locals())
    chosen["params"] = options.read_assignments(params, "--param")
    outputs.check([file], chosen["params"], chosen["around"], data)
    for offer in offers or []:
        outputs.check([offer], None, None)
    check_folder(folder, "--folder")
    with (
        exit_on_error(file, as_json, observable),
        outputs.warn_on_error(),
        Client(server) as client,
        progress_bar() as chosen["progress"],
    ):
        found = client.repair(
            file, observable, time_limit=time_limit, offers=offers or [], **chosen
        )
    files = RepairFiles(file, _typed_options(context), found.provenance.observable, folder)
    is_written = True
    try:
        found = found.with_arguments(list(map(files.arguments, found.repairs)))
    except OSError as error:
        is_written = False
        typer.echo(printable(f"Error: Cannot write in {folder}: {error.strerror}."), err=True)
    is_written &= outputs.write(found, as_json)
    raise typer.Exit(found.verdict not in ("healthy", "repaired") or not is_written)


def _typed_options(context: typer.Context) -> dict[str, list[str]]:
    """Returns the values of the options that `analyze` takes too, each under its long name."""
    typed = {}
    for option in context.command.params:
        value = context.params[option.name or ""]
        if option.name not in _NOT_FOR_ANALYZE and value not in (None, (), []):
            values = value if isinstance(value, list | tuple) else [value]
            typed[max(option.opts, key=len)] = list(map(str, values))
    return typed

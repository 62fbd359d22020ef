"""The command `qassay export`, which writes a saved result as tables."""

from pathlib import Path
from typing import Annotated

import typer

import qassay
from qassay_cli.errors import exit_on_error
from qassay_cli.outputs import AnalysisOutputs, Csv, Latex


def export(
    result: Annotated[
        Path,
        typer.Argument(
            exists=True,
            dir_okay=False,
            help="What a command saved by --out.",
        ),
    ],
    csv: Csv = None,
    latex: Latex = None,
) -> None:
    """Write a saved result as CSV or LaTeX.

    It takes those of analyze, compare, repair and evaluate, and runs nothing.
    Without an option, it prints the CSV.
    """
    outputs = AnalysisOutputs(csv=csv, latex=latex)
    outputs.check([], None, None)
    with exit_on_error(result, as_json=False):
        loaded = qassay.load_result(result)
    if not (csv or latex):
        typer.echo(loaded.to_csv(), nl=False)
    raise typer.Exit(not outputs.export(loaded))

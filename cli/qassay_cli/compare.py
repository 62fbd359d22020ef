"""The command `qassay compare`, which ranks several ansätze by how well they train."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from qassay import Analysis, AnalyzeOptions, Client
from qassay_cli import job_options, options
from qassay_cli.errors import exit_on_error
from qassay_cli.outputs import AnalysisOutputs, Csv, Figures, Latex, Report
from qassay_cli.progress import progress_bar
from qassay_cli.time_left import TimeLeft


class _TimedClient(Client):
    """Notes when each ansatz's job ends, so that the time left can cover those to come."""

    def __init__(self, server: str | None, left: TimeLeft) -> None:
        super().__init__(server)
        self._left = left

    def analyze(self, *arguments: Any, **options: Any) -> Analysis:
        try:
            return super().analyze(*arguments, **options)
        finally:
            self._left.end_job()


def compare(
    files: Annotated[
        list[Path],
        typer.Argument(
            exists=True, dir_okay=False, metavar="FILE...", help="The files that build the ansätze."
        ),
    ],
    observable: options.Observable = None,
    params: Annotated[
        list[str] | None,
        typer.Option(
            "--param",
            "-p",
            metavar="NAME=VALUES",
            help="Sets a script's option, top-level constant or params[NAME]. Several values, as "
            "in n_layers=2,4, are compared. Write a list in brackets. Repeatable.",
        ),
    ] = None,
    qubits: Annotated[
        str | None,
        typer.Option(
            metavar="N,N,...",
            help="The widths of the scaling study. The other analyses run at the widest, unless -p "
            "sets the width. By default each study chooses its widths, and the other analyses run "
            "at each script's own.",
        ),
    ] = None,
    depth: Annotated[
        str | None,
        typer.Option(
            metavar="FORMULA",
            help="The layers at width n, such as n/2, log2(n) or 3. By default "
            "each script's own, but 4 in the study of one that reads params['n_layers'].",
        ),
    ] = None,
    analyses: Annotated[
        list[str] | None,
        typer.Option(
            "--analysis",
            "-a",
            metavar="NAME",
            help="Run only these. Repeatable. By default gradients, scaling, lie and training.",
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
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the finding and every result, and no table.")
    ] = False,
    out: options.Out = None,
    report: Report = None,
    figures: Figures = None,
    csv: Csv = None,
    latex: Latex = None,
    server: options.Server = None,
) -> None:
    """Tell which of several ansätze gets to the ground energy.

    Exits with 1 if any script or analysis fails. The others are still shown.
    """
    outputs = AnalysisOutputs(out, report, figures, csv, latex)
    own = {"scaling.qubits": qubits, "scaling.depth": depth}
    values = _read_values(params)
    chosen = job_options.analyze_options(locals(), **own) | AnalyzeOptions(
        params={name: found[0] for name, found in values.items() if len(found) == 1}, check=False
    )
    if analyses:
        chosen["analyses"] = job_options.read_analyses(analyses)
    vary = {name: found for name, found in values.items() if len(found) > 1}
    # Any value of any param may name a file.
    named = {f"{name} {k}": one for name in values for k, one in enumerate(values[name])}
    outputs.check(files, named, chosen["around"], data)
    with exit_on_error(files[0], as_json, observable), outputs.warn_on_error():
        left = TimeLeft(len(files) * math.prod(map(len, vary.values())))
        with _TimedClient(server, left) as client, progress_bar(left=left) as chosen["progress"]:
            result = client.compare(files, observable, vary=vary, **chosen)
        # If all fail alike, the command itself is at fault, so that is reported as by `analyze`.
        faults = {e.code == "invalid_request" or e.args for e in result.errors.values()}
        if not result.analyses and len(faults) == 1:
            raise result.errors[result.labels[0]]
    found = result.analyses.values()
    written = outputs.deliver(result, as_json)
    codes = {error.code for analysis in found for error in analysis.errors.values()}
    if not (analyses or qubits or depth):
        codes.discard("fixed_width")  # Nobody asked for a study, so one width is no failure.
    raise typer.Exit(bool(result.errors or codes) or not written)


def _read_values(assignments: Sequence[str] | None) -> dict[str, list[Any]]:
    """Reads `-p` options, in which a repeated name or a bare comma gives several values.

    Examples:
        >>> _read_values(["n=2,4", "kind=ring,line", "edges=[0,1],[1,2]", "n=6", "pair=(1,2)"])
        {'n': [2, 4, 6], 'kind': ['ring', 'line'], 'edges': [[0, 1], [1, 2]], 'pair': [(1, 2)]}
    """
    values: dict[str, list[Any]] = {}
    for assignment in assignments or []:
        [name] = options.read_assignments([assignment], "--param")
        text = assignment.partition("=")[2]
        listed = options.read_assignments([f"{name}=[{text}]"], "--param")[name]
        if isinstance(listed, str) or not listed:
            words = [text] if set(text) & set("[({") else text.split(",")
            listed = [options.read_assignments([f"{name}={w}"], "--param")[name] for w in words]
        values.setdefault(name, []).extend(listed)
    return values

"""The command `qassay analyze`, which tells whether an ansatz will train."""

from typing import Annotated

import typer

from qassay import AnalyzeOptions, Client
from qassay.analyses import ALL_ANALYSES
from qassay_cli import job_options, options
from qassay_cli.errors import exit_on_error
from qassay_cli.outputs import AnalysisOutputs, Angles, Csv, Figures, Latex, Report
from qassay_cli.progress import progress_bar


def analyze(
    file: job_options.File,
    observable: options.Observable = None,
    params: options.Params = None,
    analyses: Annotated[
        list[str] | None,
        typer.Option(
            "--analysis",
            "-a",
            metavar="NAME",
            help=f"One of {', '.join(ALL_ANALYSES)}; all for those six; training; budget; "
            "fisher; or kernel. Repeatable. By default gradients.",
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
    angles: Angles = None,
    server: options.Server = None,
) -> None:
    """Tell whether an ansatz will train.

    The script is run, and its circuit, cost and weights are taken from what it trains. For
    scaling, it takes its width from one top-level constant or argparse option, or from
    params["n_qubits"]. Exits with 1 if the script or any analysis fails.
    """
    outputs = AnalysisOutputs(out, report, figures, csv, latex, angles)
    if angles:
        analyses = [*(analyses or []), "training"]
    chosen = job_options.analyze_options(locals()) | AnalyzeOptions(
        analyses=job_options.read_analyses(analyses or ["gradients"]),
        params=options.read_assignments(params, "--param"),
        check=False,
    )
    outputs.check([file], chosen["params"], chosen["around"], data)
    with (
        exit_on_error(file, as_json, observable),
        outputs.warn_on_error(),
        Client(server) as client,
        progress_bar() as chosen["progress"],
    ):
        result = client.analyze(file, observable, **chosen)
    written = outputs.deliver(result, as_json)
    raise typer.Exit(bool(result.errors) or not written)

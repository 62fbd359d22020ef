"""`qassay analyze`: will this ansatz train?"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from qassay._client import Client
from qassay_cli import options
from qassay_cli.outputs import Figures, Outputs, Report
from qassay_cli.progress import progress_bar
from qassay_engine.errors import QassayError

_ANALYSES = ("gradients", "scaling", "lie", "expressibility", "entanglement", "landscape")


def analyze(
    file: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="A Qiskit script that builds the ansatz."),
    ],
    observable: options.Observable = None,
    params: options.Params = None,
    analyses: Annotated[
        list[str] | None,
        typer.Option(
            "--analysis",
            "-a",
            metavar="NAME",
            help=f"One of {', '.join(_ANALYSES)}, or all. Repeatable. By default gradients.",
        ),
    ] = None,
    samples: Annotated[
        int | None, typer.Option(help="Random draws, if sampled: 16 to 4096. By default 200.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Seeds every random choice. By default 0.")
    ] = None,
    method: Annotated[
        Literal["auto", "sampling", "ppe"] | None,
        typer.Option(
            case_sensitive=False,
            help="ppe is Pauli propagation. By default auto: exact where that is cheap.",
        ),
    ] = None,
    init: Annotated[
        Literal["uniform", "small"] | None,
        typer.Option(
            case_sensitive=False,
            help="Parameters uniform in [0, 2π), the default, or normal with deviation 0.1.",
        ),
    ] = None,
    backend: Annotated[
        Literal["auto", "numpy", "cupy", "jax"] | None,
        typer.Option(
            case_sensitive=False,
            metavar="auto|numpy|cupy",
            help="numpy is the CPU and cupy the GPU. By default auto: the GPU for large work.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            "-s",
            metavar="KEY=VALUE",
            help="Any other setting, such as scaling.qubits=4,8,12,16. Repeatable.",
        ),
    ] = None,
    circuit_variable: options.CircuitVariable = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the protocol's final message and no table.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, metavar="FILE", help="Also save the result, as JSON."),
    ] = None,
    report: Report = None,
    figures: Figures = None,
    server: options.Server = None,
) -> None:
    """Tell whether an ansatz will train.

    Exits with 1 if the script or any analysis fails.
    """
    outputs = Outputs(out, report, figures)
    outputs.check(file)
    names = [
        name.strip().lower() for listed in analyses or ["gradients"] for name in listed.split(",")
    ]
    chosen = _nested(options.read_assignments(settings, "--set"))
    if backend:
        chosen["backend"] = backend
    try:
        with Client(server) as client, progress_bar() as progress:
            result = client.analyze(
                file,
                observable,
                analyses=_ANALYSES if "all" in names else names,
                samples=samples,
                seed=seed,
                init=init,
                method=method,
                settings=chosen,
                params=options.read_assignments(params, "--param"),
                circuit_variable=circuit_variable,
                progress=progress,
                check=False,
            )
    except QassayError as error:
        options.fail(error, file, observable, as_json)
    written = outputs.deliver(result, as_json, bool(result.completed))
    raise typer.Exit(bool(result.errors) or not written)


def _nested(settings: dict[str, Any]) -> dict[str, Any]:
    """Turns `scaling.layers=4` into {"scaling": {"layers": [4]}}."""
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        group, dot, name = key.partition(".")
        if key in ("scaling.qubits", "scaling.layers") and isinstance(value, int):
            value = [value]
        if dot and isinstance(nested.setdefault(group, {}), dict):
            nested[group][name] = value
        else:
            nested[key] = value
    return nested

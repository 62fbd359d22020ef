"""The commands `qassay run` and `qassay test`, which run a workflow or its cases in the sandbox."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qassay.client import Client, starting_client
from qassay_cli import options
from qassay_cli.errors import print_error_json
from qassay_cli.outputs import check_out, save
from qassay_cli.progress import log_waits
from qassay_engine.errors import QassayError
from qassay_wire.text import printable
from qsolve.host.files import is_workflow_input

if TYPE_CHECKING:
    from pydantic import BaseModel

    from qsolve import Estimate

_Folder = Annotated[
    Path, typer.Argument(exists=True, metavar="DIR", help="The folder with qsolve.yaml.")
]
_Target = Annotated[
    str, typer.Option(help="sim-cpu, sim-gpu, fake:DEVICE[@SCALE] or, if allowed, ibm:DEVICE.")
]
_Json = Annotated[bool, typer.Option("--json", help="Print the SDK's model and no table.")]
_Params = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=VALUE", help="Sets params[NAME]. Repeatable."),
]


def run(
    folder: _Folder,
    input_file: Annotated[
        Path, options.existing_file("--input", "-i", help="A JSON file with the problem.")
    ],
    target: _Target = "sim-cpu",
    seed: Annotated[
        int, typer.Option(min=-(2**63), max=2**63 - 1, metavar="N", help="Seeds the run.")
    ] = 0,
    params: _Params = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only ask the workflow what a run would send.")
    ] = False,
    as_json: _Json = False,
    out: options.Out = None,
    server: options.Server = None,
) -> None:
    """Run a workflow in the sandbox, and check its claims.

    Exits with 1 if the run fails, sends no circuit, or claims what its solution does not give.
    """
    _check_out(out, folder, input_file)
    with _open_client(server, as_json) as client:
        from qassay.files.workflow_files import workflow_folder
        from qsolve.benchmark import Expect, check_quality
        from qsolve.host.runs import parse_overrides, read_input, run_text
        from qsolve.manifest import load_workflow

        try:
            overrides = parse_overrides(params or [])
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint="--param") from None
        try:
            input = read_input(input_file)
        except ValueError as error:
            raise QassayError("workflow_error", str(error)) from None
        if estimate:
            quoted = client.estimate(folder, input, target=target, params=overrides)
            _deliver(quoted, _estimate_text(quoted), as_json, out)
            return
        with _progress() as show:
            output = client.run(
                folder, input, target=target, params=overrides, seed=seed, on_event=show
            )
    text = run_text(output, load_workflow(workflow_folder(folder)).manifest.objective)
    _deliver(output, text, as_json, out)
    if as_json:
        for warning in output.warnings:
            typer.echo(printable(f"Warning: {warning}"), err=True)
    if fault := check_quality(Expect(), output.result):
        typer.echo(printable(f"Error: The result does not stand: {fault}."), err=True)
        raise typer.Exit(1)


def test(
    folder: _Folder = Path(),
    target: _Target = "sim-cpu",
    as_json: _Json = False,
    out: options.Out = None,
    server: options.Server = None,
) -> None:
    """Run a workflow's cases in the sandbox, and apply the gates.

    Exits with 1 if lint finds an error or a gate fails.
    """
    _check_out(out, folder)
    with _open_client(server, as_json) as client, _progress() as show:
        from qsolve.host.runs import report_text

        report = client.test(folder, target=target, on_event=show)
    _deliver(report, report_text(report), as_json, out)
    raise typer.Exit(not report.passed)


def _check_out(out: Path | None, folder: Path, *inputs: Path) -> None:
    root = folder if folder.is_dir() else folder.parent
    check_out(out, *inputs, out if out and is_workflow_input(out, root) else None)


@contextlib.contextmanager
def _open_client(server: str | None, as_json: bool) -> Iterator[Client]:
    """Yields a client whose private server is already starting, and reports its errors."""
    try:
        with starting_client(server, "runner") as client:
            yield client
    except QassayError as error:
        from qsolve.host.runs import printable_lines

        if as_json:
            print_error_json(error, "workflow")
        typer.echo(printable_lines(f"Error: {error.message}"), err=True)
        raise typer.Exit(2 if error.code == "invalid_setting" else 1) from None


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields an event sink: one line that follows every event, or in a log, a line per stage."""
    from qsolve.host.runs import event_text

    def log_stage(event: dict[str, Any]) -> None:
        if event["type"] == "stage":
            typer.echo(event_text(event), err=True)

    if not sys.stderr.isatty():
        with log_waits("Running the workflow"):
            yield log_stage
        return

    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield lambda event: status.update(Text(event_text(event)))


def _estimate_text(estimate: "Estimate") -> str:
    runtime = "not predicted" if estimate.runtime_s is None else f"{estimate.runtime_s:g} s"
    rows = {
        "Qubits": estimate.qubits,
        "Circuits": estimate.circuits_on_target,
        "Shots": estimate.shots_on_target,
        "Classical cost": estimate.classical_cost_class,
        "Time": runtime,
    }
    lines = [f"{name:<16}{value}" for name, value in rows.items()]
    return "\n".join([*lines, *map(printable, estimate.notes)])


def _deliver(model: "BaseModel", text: str, as_json: bool, out: Path | None) -> None:
    data = model.model_dump(mode="json")
    typer.echo(json.dumps(data) if as_json else text)
    save(out, data)

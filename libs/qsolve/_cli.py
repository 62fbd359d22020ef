"""The `qsolve` command."""

import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from pydantic import BaseModel, ValidationError

from qsolve import _scaffold
from qsolve._errors import WorkflowError
from qsolve._escaped_output import escape_ci_commands
from qsolve._folder.files import read_input
from qsolve._folder.inputs import is_workflow_input
from qsolve._folder.manifest import MANIFEST_FILE, LoadedWorkflow, explain, load_workflow
from qsolve._outputs import is_same_file, write_whole
from qsolve._printable import printable, printable_lines
from qsolve._run.request import parse_overrides
from qsolve._terminal import event_printer, locating_faults, mention
from qsolve._text import report_text, run_text
from qsolve._validation.gates import example_problems
from qsolve._version import __version__
from qsolve.benchmark import run_benchmarks
from qsolve.lint import has_errors, lint_workflow
from qsolve.runner import estimate_run, run_workflow

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder with qsolve.yaml.")]
_Input = Annotated[
    Path, typer.Option("--input", "-i", metavar="FILE", help="A JSON file with the problem.")
]
_Target = Annotated[
    str, typer.Option(help="sim-cpu, sim-gpu, fake:<device>[@scale] or ibm:<device>.")
]
_Params = Annotated[
    list[str] | None,
    typer.Option(
        "--param",
        "-p",
        metavar="KEY=VALUE",
        help="Override one of the parameters in qsolve.yaml. Repeatable.",
    ),
]
_Out = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the result to this file, as JSON.")
]
_Json = Annotated[
    bool, typer.Option("--json", help="Print only JSON; all else goes to standard error.")
]


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Write, run and test a workflow. Its code runs in this process, with no sandbox."""


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="Lower-case letters, digits and dashes.")],
    summary: Annotated[str, typer.Option(help="One line about it.")] = "My Qsolve workflow",
    directory: Annotated[Path, typer.Option(help="The folder to create it in.")] = Path(),
) -> None:
    """Create a workflow that passes every check."""
    with _reporting("Error", ValueError, OSError):
        folder = _scaffold.create(name, summary, directory)
    print(f"Created {folder}")
    mention(f"Edit {folder / 'src/workflow.py'}, and try it with: qsolve check {folder}")


@app.command()
def validate(folder: _Folder = Path()) -> None:
    """Check the manifest, the schemas and the example inputs."""
    loaded = _load(folder, "Invalid workflow")
    if problems := [f"Example {problem}" for problem in example_problems(loaded)]:
        _fail("\n".join(problems))
    print(f"OK {loaded.manifest.name} v{loaded.manifest.version}")


@app.command()
def lint(folder: _Folder = Path(), as_json: _Json = False) -> None:
    """Check the folder's files without running them."""
    findings = lint_workflow(folder)
    if as_json:
        print(json.dumps([found.as_dict() for found in findings], indent=2))
    else:
        for found in findings:
            line = f", line {found.line}" if found.line else ""
            place = f" ({found.path}{line})" if found.path else ""
            print(printable(f"{found.severity.upper()} {found.code} {found.message}{place}"))
        errors = sum(found.severity == "error" for found in findings)
        counts = f"{errors} error(s), {len(findings) - errors} warning(s)"
        print(counts if findings else "No problems found")
    if has_errors(findings):
        raise typer.Exit(1)


@app.command()
def run(
    folder: _Folder,
    input_file: _Input,
    target: _Target = "sim-cpu",
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.")] = 0,
    param: _Params = None,
    out: _Out = None,
    as_json: _Json = False,
) -> None:
    """Run every method on one input, and compare them."""
    params = _overrides(param)
    _check_out(out, folder, input_file)
    with _stdout_to_stderr(as_json):
        loaded, input = _load(folder, "Error"), _input(input_file)
        with _reporting("Error", WorkflowError), locating_faults(folder):
            output = run_workflow(
                folder, input, target=target, params=params, seed=seed, on_event=event_printer()
            )
    _print_and_save(output, run_text(output, loaded.manifest.objective), out, as_json)


@app.command()
def estimate(
    folder: _Folder, input_file: _Input, target: _Target = "sim-cpu", param: _Params = None
) -> None:
    """Print what a run would send to the target, as JSON."""
    params = _overrides(param)
    _load(folder, "Error")
    input = _input(input_file)
    with _reporting("Error", WorkflowError), locating_faults(folder), _stdout_to_stderr(True):
        quoted = estimate_run(folder, input, target=target, params=params)
    print(_json(quoted))


@app.command("test")
def gates(
    folder: _Folder = Path(), target: _Target = "sim-cpu", out: _Out = None, as_json: _Json = False
) -> None:
    """Run the benchmark cases and the gates."""
    _check_out(out, folder)
    with _stdout_to_stderr(as_json), _reporting("Invalid workflow", ValueError, OSError):
        mention("Running each case, and the first again.")
        report = run_benchmarks(folder, target)
    _print_and_save(report, report_text(report), out, as_json)
    if not report.passed:
        raise typer.Exit(1)


@app.command()
def check(folder: _Folder = Path(), target: _Target = "sim-cpu") -> None:
    """Validate, lint and test, stopping at the first that fails."""
    validate(folder)
    lint(folder)
    gates(folder, target)


def _overrides(pairs: list[str] | None) -> dict[str, Any]:
    try:
        return parse_overrides(pairs or [])
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--param") from None


def _check_out(out: Path | None, folder: Path, *inputs: Path) -> None:
    if out and (is_workflow_input(out, folder) or any(is_same_file(out, read) for read in inputs)):
        raise typer.BadParameter(f"The job reads {out}. Name another file.", param_hint="--out")


def _load(folder: Path, prefix: str) -> LoadedWorkflow:
    with _reporting(prefix, ValueError, OSError):
        try:
            return load_workflow(folder)
        except ValidationError as error:
            raise ValueError(f"{explain(error)} (in {folder / MANIFEST_FILE})") from None


def _input(path: Path) -> Any:
    with _reporting("Error", ValueError):
        return read_input(path)


def _print_and_save(model: BaseModel, text: str, out: Path | None, as_json: bool) -> None:
    print(_json(model) if as_json else text)
    if out is not None:
        with _stdout_to_stderr(as_json), _reporting("Error", OSError):
            out.parent.mkdir(parents=True, exist_ok=True)
            write_whole(out, _json(model) + "\n")


def _json(model: BaseModel) -> str:
    return json.dumps(json.loads(model.model_dump_json()), indent=2)  # ASCII, and null for NaN.


def _stdout_to_stderr(wanted: bool) -> AbstractContextManager[object]:
    return redirect_stdout(sys.stderr) if wanted else nullcontext()


@contextmanager
def _reporting(prefix: str, *expected: type[Exception]) -> Iterator[None]:
    try:
        yield
    except expected as error:
        _fail(f"{prefix}: {explain(error)}")


def _fail(message: str) -> NoReturn:
    print(printable_lines(message))
    raise typer.Exit(1)


def main() -> None:
    if "PYTHONHASHSEED" not in os.environ:
        # The sandbox fixes the order of sets of strings in this way, and results must agree.
        os.execve(
            sys.executable,
            [sys.executable, *sys.orig_argv[1:]],
            os.environ | {"PYTHONHASHSEED": "0"},
        )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    escape_ci_commands()
    app(prog_name="qsolve")

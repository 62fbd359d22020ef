"""Options that several commands take, and how their errors end a command."""

import ast
import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from qassay.files.saved import write_saved
from qassay_cli.observable_hints import hint_for
from qassay_cli.places import notebook_script, place_in, without_place
from qassay_engine.errors import QassayError
from qassay_wire.text import printable
from qsolve.host.files import can_write, is_same_file

Observable = Annotated[
    str | None,
    typer.Option(
        "--observable",
        "-o",
        metavar="TEXT",
        help="The cost, such as 'Z0*Z1 - 0.5*X2' or preset:tfim. The other presets are "
        "local_z, global_z, zz_chain and heisenberg. By default the script's global "
        "nuclei_observable, or else the cost that it trains, or else preset:local_z.",
    ),
]
Params = Annotated[
    list[str] | None,
    typer.Option(
        "--param",
        "-p",
        metavar="NAME=VALUE",
        help="Sets the script's argparse option, top-level constant or params[NAME]. Repeatable.",
    ),
]
CircuitVariable = Annotated[
    str | None,
    typer.Option(
        "--circuit",
        metavar="NAME|N",
        help="The variable that holds the circuit, or the number of one of the script's "
        "trainings, from 1. By default what the script trains.",
    ),
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print the protocol's final message and no table.")
]
Out = Annotated[
    Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Also save the result, as JSON.")
]
Server = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="A server's gRPC host:port, with its token in QASSAY_TOKEN. By default a private "
        "one is started.",
    ),
]

_JSON_WORDS = {"true": True, "false": False, "null": None}
_USAGE_CODES = {
    "invalid_request",
    "unknown_analysis",
    "invalid_setting",
    "invalid_config",
    "invalid_file",
    "invalid_conjecture",
    "unknown_evaluator",
}


def read_assignments(assignments: Sequence[str] | None, option: str) -> dict[str, Any]:
    """Reads NAME=VALUE pairs. A value that is no Python or JSON literal is a string.

    Examples:
        >>> read_assignments(["n=4", "ring=false", "sizes=2,4", "kind=full"], "-p")
        {'n': 4, 'ring': False, 'sizes': (2, 4), 'kind': 'full'}
    """
    values = {}
    for assignment in assignments or []:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise typer.BadParameter(f"Write NAME=VALUE, not {assignment!r}.", param_hint=option)
        values[name] = _JSON_WORDS.get(text.lower(), text)
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            values[name] = ast.literal_eval(text)
    return values


def check_out(out: Path | None, *sources: Path, option: str = "--out") -> None:
    """Refuses now what would otherwise lose the result, or a file that is read, after the job."""
    if out and any(is_same_file(out, source) for source in sources):
        raise typer.BadParameter(f"The job reads {out}. Name another file.", param_hint=option)
    if out and not can_write(out):
        raise typer.BadParameter(
            f"Cannot write {out}. Check that its folder exists and is yours.", param_hint=option
        )


def write(path: Path | None, writer: Callable[[Path], None]) -> bool:
    """Has `writer` fill a file, if one was asked for. If it cannot, says why and returns False."""
    try:
        if path:
            writer(path)
    except Exception as error:  # Whatever stops one file must not stop the others.
        reason = error.strerror if isinstance(error, OSError) else repr(error)
        typer.echo(printable(f"Error: Cannot write {path}: {reason}."), err=True)
        return False
    return True


def leave(*paths: Path | None) -> None:
    """Says that no file was written, since the job gave nothing. An earlier one may be dear."""
    for path in paths:
        if path and (path.is_file() or path.is_dir()):
            typer.echo(printable(f"Warning: {path} is left as it was before this run."), err=True)


def save(out: Path | None, data: dict[str, Any]) -> None:
    """Writes a result that has been shown already, with its format version, or else exits."""
    if not write(out, lambda path: write_saved(path, data)):
        raise typer.Exit(1)


def fail(
    error: QassayError,
    path: Path,
    observable: str | None,
    as_json: bool,
    phase: str = "trainability",
) -> NoReturn:
    """Reports an error, pointing at its line or column, and exits."""
    from qassay_server.problems.cells import error_message

    script = notebook_script(path) if error.line else ""
    if as_json:
        typer.echo(json.dumps(error_message(error, phase, script)))
    place, message = "", error.message
    if error.line and (script or not message.startswith("Cell ")):
        place, message = f"{place_in(path, script, error.line)}: ", without_place(message)
    typer.echo(printable(f"{place}Error: {message}"), err=True)
    if observable and observable.strip() and error.column is not None:
        start = max(error.column - 60, 0)
        before = printable(observable[start : error.column])
        typer.echo(
            f"  {printable(observable[start : start + 90])}\n  {' ' * len(before)}^", err=True
        )
        if hint := hint_for(observable):
            typer.echo(hint, err=True)
    raise typer.Exit(2 if error.code in _USAGE_CODES else 1)

"""Prints the error that ends a command, and chooses the exit status."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import typer

from qassay import QassayError
from qassay_cli.observable_hints import hint_for
from qassay_cli.places import notebook_script, without_place
from qassay_frontends.notebooks import is_notebook, place_name
from qassay_wire.text import printable

# These exit with 2, as a bad option does.
_USAGE_CODES = {
    "invalid_request",
    "unknown_analysis",
    "invalid_setting",
    "invalid_config",
    "invalid_file",
    "invalid_conjecture",
    "unknown_evaluator",
}


@contextlib.contextmanager
def exit_on_error(
    path: Path, as_json: bool, observable: str | None = None, *, phase: str = "trainability"
) -> Iterator[None]:
    """Reports a `QassayError`, pointing at its line or column, and exits.

    Args:
        path: The file that the error's line refers to.
        as_json: Whether to print the protocol's error message too, with `phase` in it.
        observable: The text that the error's column refers to.
    """
    try:
        yield
    except QassayError as error:
        script = notebook_script(path) if error.line else ""
        if as_json:
            print_error_json(error, phase, script)
        place, message = "", error.message
        if error.line and (script or not message.startswith("Cell ")):
            line = place_name(script, error.line) if is_notebook(script) else error.line
            place, message = f"{path}:{line}: ", without_place(message)
        typer.echo(printable(f"{place}Error: {message}"), err=True)
        if observable and observable.strip() and error.column is not None:
            start = max(error.column - 60, 0)
            indent = " " * len(printable(observable[start : error.column]))
            typer.echo(f"  {printable(observable[start : start + 90])}\n  {indent}^", err=True)
            if hint := hint_for(observable):
                typer.echo(hint, err=True)
        raise typer.Exit(2 if error.code in _USAGE_CODES else 1) from None


def print_error_json(error: QassayError, phase: str, script: str = "") -> None:
    from qassay_server.problems.cells import error_message

    typer.echo(json.dumps(error_message(error, phase, script)))

"""Prints the error that ends a command, and chooses the exit status."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import typer

from qassay import QassayError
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
_DECLARE = "set `nuclei_observable` to it in the script, and leave out -o."
# Advice for an `--observable` that is written in another tool's notation, by pattern.
_HINTS = {
    r"^(?i:local_z|global_z|zz_chain|tfim|heisenberg)\b": "A preset starts with `preset:`.",
    r"\.(json|html?)$": "-o is the observable. To save the result, use --out or --report.",
    r"\b[IXYZ]{2,}\b": "Give each letter its qubit: Qiskit's label IXZ is X1*Z0. To use a "
    f"SparsePauliOp as it is, {_DECLARE}",
    r"[XYZ] ?[_(\[{]|@|\[": "Write Z_0, Z(0) and [Z0] as Z0, and a product with * or a space.",
    r"^(?![IXYZixyz\d]+$)[A-Za-z_]\w*$": f"To use an operator that the script builds, {_DECLARE}",
    r"[\u2212\u2013]": "That dash is a typographic one. Type - in its place.",
    r"^(?!(?i:preset:)).*\(": "There are no brackets, so multiply them out.",
    r"\n\s*[\d.IXYZ]": "Terms on separate lines still need + or - between them.",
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


def hint_for(observable: str) -> str:
    """Returns advice on an observable that was refused, if its mistake is a usual one."""
    text = observable.strip()
    # Path.is_file raises for text too long to be a name.
    if os.path.isfile(text) and not text.endswith((".json", ".html")):  # noqa: PTH113
        return '-o takes text. To read terms from a file, write -o "$(cat FILE)".'
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), "")

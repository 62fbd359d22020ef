"""The options that several commands take, and how NAME=VALUE pairs are read."""

import ast
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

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


def existing_file(*names: str, help: str) -> Any:
    """Returns an option that names a file to read."""
    return typer.Option(*names, exists=True, dir_okay=False, metavar="FILE", help=help)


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

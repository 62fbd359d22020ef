"""`qassay verify`: does this saved result hold?"""

import json
from pathlib import Path
from typing import Annotated

import typer

from qassay import Client, QassayError
from qassay_cli import options
from qassay_cli.progress import progress_bar


def verify(
    result: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="What analyze or compare saved by --out."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the outcome as JSON.")] = False,
    server: options.Server = None,
) -> None:
    """Rerun a saved result, and say whether it holds.

    The script in the file runs in the sandbox. Exits with 1 if anything differs or the rerun fails.
    """
    try:
        with Client(server) as client, progress_bar() as progress:
            verification = client.verify(result, progress=progress)
    except QassayError as error:
        # A line is one of the script inside the file, and not of the file.
        options.fail(error, Path(f"{result} (its script)"), None, as_json)
    typer.echo(json.dumps(verification.to_json()) if as_json else str(verification))
    raise typer.Exit(not verification.holds)

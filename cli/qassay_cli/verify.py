"""The command `qassay verify`, which reruns a saved result."""

from pathlib import Path
from typing import Annotated

import typer

from qassay import Client
from qassay_cli import options
from qassay_cli.errors import exit_on_error
from qassay_cli.outputs import print_result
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
    # An error's line counts in the script that the file holds, and not in the file.
    script = Path(f"{result} (its script)")
    with exit_on_error(script, as_json), Client(server) as client, progress_bar() as progress:
        verification = client.verify(result, progress=progress)
    print_result(verification, as_json)
    raise typer.Exit(not verification.holds)

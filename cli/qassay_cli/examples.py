"""The command `qassay examples`, which copies out the files that the manual uses."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from qassay_wire.text import printable

# A wheel holds them within this package, and a clone at its root.
_PACKAGE = Path(__file__).parent
_PLACES = _PACKAGE / "example_files", _PACKAGE.parents[1] / "examples"


def examples(
    folder: Annotated[Path, typer.Argument(help="A folder to create.")] = Path("examples"),
) -> None:
    """Copy the manual's example files to a new folder."""
    source = next(filter(Path.is_dir, _PLACES))
    try:
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))
    except OSError as error:
        cause = error.strerror or error
        typer.echo(printable(f"Error: Cannot create {folder}: {cause}. Name another."), err=True)
        raise typer.Exit(2) from None
    typer.echo(printable(f"Copied the examples. Try: qassay analyze {folder / 'vqe.py'}"))

"""The files that `analyze` and `compare` write, and their options."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qassay import QassayError
from qassay._text import printable
from qassay_cli.options import check_out, write

if TYPE_CHECKING:
    from qassay import Analysis, Comparison

Report = Annotated[
    Path | None,
    typer.Option(
        dir_okay=False, metavar="FILE.html", help="Also write one self-contained HTML page."
    ),
]
Figures = Annotated[
    Path | None,
    typer.Option(
        file_okay=False, metavar="FOLDER", help="Also save each figure there, as SVG and as PDF."
    ),
]


@dataclass(frozen=True)
class Outputs:
    """The values of `--out`, `--report` and `--figures`."""

    out: Path | None
    report: Path | None
    figures: Path | None

    def check(self, *sources: Path) -> None:
        """Refuses, before the job, a path that cannot be written or would lose another file."""
        check_out(self.out, *sources)
        check_out(self.report, *sources, option="--report")
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            # `--report a.py b.py` would otherwise overwrite a script.
            raise typer.BadParameter(
                f"A report is a page, and {self.report} does not end in .html. Rename it.",
                param_hint="--report",
            )
        paths = [path.resolve() for path in (self.out, self.report, self.figures) if path]
        if len(set(paths)) < len(paths):
            raise typer.BadParameter("--out, --report and --figures each need their own path.")
        if self.figures:
            folder = self.figures if os.path.lexists(self.figures) else self.figures.parent
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise typer.BadParameter(
                    f"Cannot write in {folder}. Check that it is a folder, and yours.",
                    param_hint="--figures",
                )

    def deliver(self, result: "Analysis | Comparison", as_json: bool, has_numbers: bool) -> bool:
        """Saves and prints the result before anything is drawn. Returns whether all was written."""
        written = write(self.out, result.save)
        text = json.dumps(result.to_json()) if as_json else str(result)
        typer.echo(text, err=not (as_json or has_numbers))
        written &= write(self.report, result.report)
        return written & write(self.figures, lambda folder: _save_figures(result, folder))

    def record_failure(self, error: QassayError, *sources: Path) -> None:
        """Keeps an earlier run's files from passing for those of a job that gave no result."""
        title = ", ".join(source.name for source in sources)
        write(self.report, lambda path: _write_failure_page(path, title, error))
        # A saved result may have taken hours, so a slip in a script must not cost it.
        for path in (self.out, self.figures):
            if path and path.exists():
                typer.echo(
                    printable(f"Warning: {path} is left as it was before this run."), err=True
                )


def _write_failure_page(path: Path, title: str, error: QassayError) -> None:
    from qassay._report.page import failure_html

    path.write_text(failure_html(title, error), encoding="utf-8")


def _save_figures(result: "Analysis | Comparison", folder: Path) -> None:
    from qassay._report.canvas import house_style

    figures = result.figures()
    if not figures:
        typer.echo("These results have no figure to save.", err=True)
    folder.mkdir(exist_ok=True)
    with house_style():
        for name, figure in figures.items():
            for kind in ("svg", "pdf"):
                figure.savefig(folder / f"{name}.{kind}")

"""The files that `analyze` and `compare` write, and their options."""

import io
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qassay import AnalyzeOptions
from qassay_cli.options import check_out, leave, write
from qsolve.host.files import write_whole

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

    def check(self, scripts: Sequence[Path], options: AnalyzeOptions) -> None:
        """Refuses, before the job, a path that cannot be written or would lose another file."""
        sources = list(scripts)
        if any(path and path.exists() for path in (self.out, self.report, self.figures)):
            from qassay._calls.analyze import input_lister

            sources += [path for script in scripts for path in input_lister(script, options)()]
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

    def deliver(self, result: "Analysis | Comparison", as_json: bool) -> bool:
        """Saves and prints the result before anything is drawn. Returns whether all was written."""
        text = json.dumps(result.to_json()) if as_json else str(result)
        if not _has_numbers(result):
            typer.echo(text, err=not as_json)
            self.leave()
            return False
        written = write(self.out, result.save)
        typer.echo(text)
        written &= write(self.report, result.report)
        return written & write(self.figures, lambda folder: _save_figures(result, folder))

    def leave(self) -> None:
        """Says that an earlier run's files are not those of this job, which gave no result."""
        leave(self.out, self.report, self.figures)


def _has_numbers(result: "Analysis | Comparison") -> bool:
    """A scaling study counts as finished even if every one of its sizes failed."""
    from qassay import Comparison

    if isinstance(result, Comparison):
        return any(map(_has_numbers, result.analyses.values()))
    if result.completed == ["scaling"]:
        return any(not point.error for point in result.scaling.points)
    return bool(result.completed)


def _save_figures(result: "Analysis | Comparison", folder: Path) -> None:
    from qassay._report.canvas import house_style

    figures = result.figures()
    if not figures:
        typer.echo("These results have no figure to save.", err=True)
    folder.mkdir(exist_ok=True)
    with house_style():
        for name, figure in figures.items():
            for kind in ("svg", "pdf"):
                drawn = io.BytesIO()
                figure.savefig(drawn, format=kind)
                write_whole(folder / f"{name}.{kind}", drawn.getvalue())

"""Prints results, and checks and writes the files of `--out`, `--report` and their like."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qassay import QassayError
from qassay.files.saved import holds_other_work, write_saved
from qassay_wire.text import printable
from qsolve.host.files import can_write, is_same_file, write_whole

if TYPE_CHECKING:
    from qassay import Analysis, Comparison, Evaluation, Repairs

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
Csv = Annotated[
    Path | None,
    typer.Option(
        dir_okay=False, metavar="FILE", help="Write each number in full, with its interval, as CSV."
    ),
]
Latex = Annotated[
    Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Write the numbers as LaTeX.")
]
Angles = Annotated[
    Path | None,
    typer.Option(
        dir_okay=False,
        metavar="FILE.json",
        help="Train, and write the best weights by name, ready to bind or to give to --around.",
    ),
]


def check_out(out: Path | None, *sources: Path | None, option: str = "--out") -> None:
    """Refuses, before the job, a path that cannot be written or is one of the job's `sources`."""
    if out and any(is_same_file(out, source) for source in sources if source):
        raise typer.BadParameter(f"The job reads {out}. Name another file.", param_hint=option)
    if out and not can_write(out):
        raise typer.BadParameter(
            f"Cannot write {out}. Check that its folder exists and is yours.", param_hint=option
        )


def check_folder(path: Path, option: str) -> None:
    """Refuses, before the job, a folder that can be neither written nor made."""
    folder = path if os.path.lexists(path) else path.parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise typer.BadParameter(
            f"Cannot write in {folder}. Check that it is a folder, and yours.", param_hint=option
        )


def _write(path: Path | None, writer: Callable[[Path], object]) -> bool:
    """Calls `writer` on a path, if one was asked for. If that fails, says why and returns False."""
    try:
        if path:
            writer(path)
    except Exception as error:  # Whatever stops one file must not stop the others.
        reason = error.strerror if isinstance(error, OSError) else repr(error)
        typer.echo(printable(f"Error: Cannot write {path}: {reason}."), err=True)
        return False
    return True


def _warn_unchanged(*paths: Path | None) -> None:
    """Says that files of an earlier run were kept, because this job gave nothing to write."""
    for path in paths:
        if path and (path.is_file() or path.is_dir()):
            typer.echo(printable(f"Warning: {path} is left as it was before this run."), err=True)


def save(out: Path | None, data: dict[str, Any]) -> None:
    """Writes a result that has been shown already, with its format version, or else exits."""
    if not _write(out, lambda path: write_saved(path, data)):
        raise typer.Exit(1)


def print_result(result: Any, as_json: bool, *, err: bool = False) -> None:
    """Prints any of the client's results, as its JSON or as its table."""
    typer.echo(json.dumps(result.to_json()) if as_json else str(result), err=err)


def deliver(
    result: Any,
    as_json: bool,
    out: Path | None,
    *,
    failed: bool,
    tables: "AnalysisOutputs | None" = None,
    **extra: Any,
) -> None:
    """Prints a result. Unless it `failed`, saves it with any `extra` keys, and exports it."""
    print_result(result, as_json)
    if failed:
        _warn_unchanged(*(astuple(tables) if tables else [out]))
        return
    save(out, result.to_json() | extra)
    if tables and not tables.export(result):
        raise typer.Exit(1)


@dataclass(frozen=True)
class AnalysisOutputs:
    """The paths that a command such as `analyze` was asked to write."""

    out: Path | None = None
    report: Path | None = None
    figures: Path | None = None
    csv: Path | None = None
    latex: Path | None = None
    angles: Path | None = None

    def check(
        self,
        scripts: Sequence[Path],
        params: Mapping[str, Any] | None,
        around: object,
        data: Path | None = None,
    ) -> None:
        """Refuses, before the job, a path that cannot be written or would lose another file."""
        sources = list(scripts)
        for path in (self.out, self.report, self.csv, self.latex, self.angles):
            if path and path.exists():
                from qassay.files.job_inputs import JobInputs

                if any(
                    JobInputs(script, params, around, data).includes(path) for script in scripts
                ):
                    sources.append(path)
        check_out(self.out, *sources)
        check_out(self.report, *sources, option="--report")
        check_out(self.angles, *sources, option="--angles")
        _check_export(self.csv, sources, "--csv")
        _check_export(self.latex, sources, "--latex")
        if self.angles and self.angles.suffix.lower() != ".json":
            raise typer.BadParameter(
                f"Angles are written as JSON, and {self.angles} does not end in .json. Rename it.",
                param_hint="--angles",
            )
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            # `--report a.py b.py` would otherwise overwrite a script.
            raise typer.BadParameter(
                f"A report is a page, and {self.report} does not end in .html. Rename it.",
                param_hint="--report",
            )
        paths = [path.resolve() for path in astuple(self) if path]
        if len(set(paths)) < len(paths):
            raise typer.BadParameter(
                "--out, --report, --figures, --csv, --latex and --angles each need their own path."
            )
        if self.figures:
            check_folder(self.figures, "--figures")

    def deliver(self, result: "Analysis | Comparison", as_json: bool) -> bool:
        """Writes a result if it has any numbers, and returns whether all was written."""
        if not _has_numbers(result):
            print_result(result, as_json, err=not as_json)
            _warn_unchanged(*astuple(self))
            return False
        return self.write(result, as_json)

    def write(self, result: "Analysis | Comparison | Repairs", as_json: bool) -> bool:
        """Saves and prints the result before anything is drawn. Returns whether all was written."""
        written = _write(self.out, result.save)
        print_result(result, as_json)
        written &= self._write_angles(result)
        written &= self.export(result)
        written &= _write(self.report, result.report)
        return written & _write(self.figures, lambda folder: _save_figures(result, folder))

    def export(self, result: "Analysis | Comparison | Repairs | Evaluation") -> bool:
        """Writes the tables that were asked for. Returns whether all were written."""
        return _write(self.csv, result.to_csv) & _write(self.latex, result.to_latex)

    def _write_angles(self, result: Any) -> bool:
        if not self.angles:
            return True
        if "training" not in result.completed:
            _warn_unchanged(self.angles)
            return False
        text = json.dumps(result.training.best_point, indent=1, ensure_ascii=False) + "\n"
        return _write(self.angles, lambda path: write_whole(path, text))

    @contextlib.contextmanager
    def warn_on_error(self) -> Iterator[None]:
        """Says, if the job fails, that files from an earlier run are not its result."""
        try:
            yield
        except QassayError:
            _warn_unchanged(*astuple(self))
            raise


def _check_export(path: Path | None, sources: Sequence[Path], option: str) -> None:
    check_out(path, *sources, option=option)
    if path and holds_other_work(path):
        raise typer.BadParameter(
            f"{path} exists, and is no earlier export. Name another file.", param_hint=option
        )


def _has_numbers(result: "Analysis | Comparison") -> bool:
    """Returns whether anything was measured. A scaling study may finish with every size failed."""
    from qassay import Comparison

    if isinstance(result, Comparison):
        return any(map(_has_numbers, result.analyses.values()))
    if result.completed == ["scaling"]:
        return any(not point.error for point in result.scaling.points)
    return bool(result.completed)


def _save_figures(result: "Analysis | Comparison | Repairs", folder: Path) -> None:
    from qassay.figures import figure_bytes

    figures = result.figures()
    if not figures:
        typer.echo("These results have no figure to save.", err=True)
    folder.mkdir(exist_ok=True)
    for name, figure in figures.items():
        for kind in ("svg", "pdf"):
            write_whole(folder / f"{name}.{kind}", figure_bytes(figure, kind))

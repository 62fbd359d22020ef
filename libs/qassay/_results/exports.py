"""The methods that export an analysis, a comparison, repairs or an evaluation as tables."""

import errno
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from qassay._display.quantities import ExportRow
from qassay._report import spreadsheet
from qassay.files.saved import holds_other_work
from qsolve.host.files import write_whole

if TYPE_CHECKING:
    from pandas import DataFrame

    from qassay.files.job_inputs import JobInputs

# Without this mark, Excel does not read a CSV file as UTF-8.
_BYTE_ORDER_MARK = "\ufeff"


class Exports:
    def to_frame(self) -> "DataFrame":
        """Returns a pandas data frame with a row for each number, its interval and its kind.

        Findings, premises, warnings and errors are rows with only a `note`.
        """
        return spreadsheet.to_frame(self._export_rows())

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns those rows as CSV with every digit, and writes it if a path is given.

        Text that a spreadsheet would run or convert gets an apostrophe before it.

        Raises:
            OSError: The file cannot be written, or holds something other than an earlier export.
        """
        text = spreadsheet.to_csv(self._export_rows())
        self._write_export(path, _BYTE_ORDER_MARK + text)
        return text

    def to_latex(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns rounded LaTeX tables that need no package, and writes them as `to_csv` does."""
        from qassay._report import latex_tables  # It is slow to load, and few results need it.

        text = latex_tables.to_latex(list(self._export_rows()))
        self._write_export(path, text)
        return text

    def _export_rows(self) -> Iterable[ExportRow]:
        raise NotImplementedError

    def _job_inputs(self) -> Sequence["JobInputs"]:
        return ()

    def _write_export(self, path: str | os.PathLike[str] | None, text: str) -> None:
        from qassay.files.job_inputs import refuse_input

        if path is None:
            return
        refuse_input(path, self._job_inputs())
        if holds_other_work(Path(path)):
            raise FileExistsError(
                errno.EEXIST, "It is no earlier export, so name another", str(path)
            )
        write_whole(path, text)

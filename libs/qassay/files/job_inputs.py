"""Lists the files that an analysis reads, so that its result is never saved over one."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeGuard

from qassay.files.source import files_named_by
from qassay_frontends.qasm.text import starts_as_qasm


def is_ansatz_file(ansatz: object) -> TypeGuard[str | os.PathLike[str]]:
    """Returns whether an ansatz is a path, and not OpenQASM text or an object."""
    if isinstance(ansatz, str):
        return not starts_as_qasm(ansatz)
    return isinstance(ansatz, os.PathLike)


def input_lister(
    ansatz: object, params: Mapping[str, Any] | None, around: object
) -> Callable[[], list[Path]]:
    """Returns a function that lists the files, even after the working folder has changed."""
    points = [Path(around).absolute()] if isinstance(around, str | os.PathLike) else []
    if not is_ansatz_file(ansatz):
        return points.copy
    return functools.partial(_with_script, Path(ansatz).absolute(), params, points)


def _with_script(script: Path, params: Mapping[str, Any] | None, points: list[Path]) -> list[Path]:
    return files_named_by(script, params) + points

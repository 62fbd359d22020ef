"""Turns a script's exception into an error with its line and, if possible, advice."""

import os
import traceback
from pathlib import Path

from qassay_engine.errors import QassayError
from qassay_frontends import FRONT_ENDS
from qassay_runner.scripts import text

_MAX_MESSAGE_LENGTH = 1000


def execution_error(error: BaseException, path: Path, root: Path, code: str) -> QassayError:
    """Returns the traceback's last line, placed at the innermost line of the script.

    Args:
        path: The script.
        root: The folder that holds it and every file sent with it.
        code: Its text.
    """
    if advice := _advice(error, code):
        error.add_note(advice)
    folder = f"{root}{os.sep}"
    line, helper = None, ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        filename = frame.f_code.co_filename
        if filename == str(path):
            line, helper = number, ""
        elif filename.startswith(folder):
            helper = f" (in {filename}, line {number})"
    if isinstance(error, QassayError):  # A stand-in or an option has said what to change.
        summary, helper = error.message, ""
    elif isinstance(error, SyntaxError):
        summary = f"{type(error).__name__}: {error}"
    else:
        *earlier, last = (part.strip() for part in traceback.format_exception_only(error))
        summary = "".join(f"{part.removesuffix('.')}. " for part in earlier) + last
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        summary += ". The script gets no command-line arguments, and must end with status 0."
    where = f"Line {line}: " if line else ""
    message = f"{where}{summary:.{_MAX_MESSAGE_LENGTH}}{helper}".replace(folder, "")
    failure = QassayError("execution_error", encodable(message), line)
    failure.__cause__ = error
    return failure


def encodable(text: str) -> str:
    """Escapes lone surrogates, which a message cannot carry."""
    return text.encode(errors="backslashreplace").decode()


def _advice(error: BaseException, code: str) -> str:
    if isinstance(error, ImportError):
        return _import_advice(error)
    if _wants_input(error):
        return (
            "Scripts get no input or arguments. If a top-level name takes the value, set it, "
            "as with -p n=4."
        )
    if isinstance(error, FileNotFoundError):
        return (
            "A script gets only the files that its text names, under its own folder and not hidden."
        )
    if isinstance(error, PermissionError):
        return "The sandbox forbids new processes, the network, and files outside the script's."
    if type(error) is KeyError and (key := str(*error.args[:1])) in text.sweepable_params(code):
        return f"If that is a key of `params`, set it, as with -p {key}=4."
    return ""


def _wants_input(error: BaseException) -> bool:
    """Returns whether a script failed in reading its terminal or its command line."""
    reader = {"EOFError": "input", "IndexError": "argv"}.get(type(error).__name__)
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return reader in frame.f_code.co_names


def _import_advice(error: ImportError) -> str:
    package = str(error.name or "").partition(".")[0]
    front_end = FRONT_ENDS.get(package)
    if not isinstance(error, ModuleNotFoundError) or package != error.name:
        return front_end.import_advice if front_end else ""
    if front_end:
        return f"Install it where scripts run, with `pip install {front_end.distribution}`."
    return (
        "Install it in qassay's own environment, or if it is yours, put it in the script's folder."
    )

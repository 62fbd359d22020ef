"""Prints the `qsolve` command's progress and a workflow's tracebacks on standard error."""

import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any

import typer

from qsolve._errors import WorkflowError
from qsolve._printable import printable, printable_lines
from qsolve._results import Sink
from qsolve._text import event_text

_EVENT_INTERVAL_SECONDS = 1.0


def mention(text: str) -> None:
    """Prints on standard error, but only if that is a terminal."""
    if sys.stderr.isatty():
        print(text, file=sys.stderr)


def event_printer() -> Sink:
    """Returns a sink that mentions each stage, and at most one other event a second."""
    due = 0.0

    def show(event: dict[str, Any]) -> None:
        nonlocal due
        if event["type"] != "stage":
            if time.monotonic() < due:
                return
            due = time.monotonic() + _EVENT_INTERVAL_SECONDS
        mention(event_text(event))

    return show


@contextmanager
def locating_faults(folder: Path) -> Iterator[None]:
    """Starts a crash's traceback at the workflow's code, and names the line behind an error."""
    root = folder.resolve()
    try:
        yield
    except WorkflowError as error:
        cause = error.__cause__
        if cause and (own := _own_frames(cause, root)):
            file = Path(own[-1].tb_frame.f_code.co_filename).relative_to(root)
            place = f"{type(cause).__name__} at {folder / file}, line {own[-1].tb_lineno}:"
            print(printable(place), file=sys.stderr)
        raise
    except Exception as error:
        if own := _own_frames(error, root):
            error.__traceback__ = own[0]
        elif isinstance(error, SyntaxError):  # It names its own line.
            error.__traceback__ = None
        print(printable_lines("".join(traceback.format_exception(error))), end="", file=sys.stderr)
        raise typer.Exit(1) from None


def _own_frames(error: BaseException, root: Path) -> list[TracebackType]:
    frames, entry = [], error.__traceback__
    while entry:
        file = Path(entry.tb_frame.f_code.co_filename)
        # The folder may hold the very environment that runs it.
        if file.is_relative_to(root) and "site-packages" not in file.relative_to(root).parts:
            frames.append(entry)
        entry = entry.tb_next
    return frames

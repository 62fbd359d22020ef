"""Replaces what a script expects and a sandbox lacks: libraries, accounts and a shell."""

import builtins
import contextlib
import functools
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qassay_frontends.hooks import Function, after_import, replace, substitute
from qassay_frontends.notebook_cells import SHELL
from qassay_runner.scripts.layout import is_users_module
from qassay_runner.scripts.stand_ins import credentials, ibm_account, processes
from qassay_runner.scripts.stand_ins.inert import Inert
from qassay_runner.scripts.stand_ins.libraries import MissingLibraries
from qassay_runner.scripts.stand_ins.shell import Shell


def install_stand_ins(note: Callable[[str], None]) -> None:
    """Provides the stand-ins until the current `hooks.scope()` ends.

    Args:
        note: Takes a sentence on each thing that was replaced or left out, once.
    """
    note = functools.cache(note)
    shell = Shell(note)

    def get_ipython() -> Shell | None:
        """Tells libraries that no shell is running, so that they do not draw for one."""
        return shell if is_users_module(sys._getframe(1).f_globals) else None

    after_import("matplotlib.pyplot", _skip_pauses)
    ibm_account.stand_in(note)
    processes.stand_in()
    credentials.stand_in(note)
    for owner in (builtins, io):
        replace(owner, "open", _making_folders)
    names = {
        "__import__": MissingLibraries(builtins.__import__, note, get_ipython).import_module,
        "display": _display,
        "get_ipython": get_ipython,
        SHELL: shell,
    }
    for name, value in names.items():
        substitute(builtins, name, value)


def _making_folders(original: Function) -> Function:
    """Creates the folder of a file being written, since an empty one is not sent."""

    def open_file(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if isinstance(file, str | os.PathLike) and isinstance(mode, str) and mode[:1] in "wax":
            with contextlib.suppress(OSError):  # Opening it then fails in the usual way.
                Path(file).parent.mkdir(parents=True, exist_ok=True)
        return original(file, mode, *args, **kwargs)

    return open_file


def _skip_pauses(pyplot: Any) -> None:
    replace(pyplot, "pause", lambda pause: lambda interval: None)


def _display(*args: Any, **kwargs: Any) -> Inert:
    """Shows nothing. IPython's returns a handle, through which the output can be updated."""
    return Inert("display()", {})

"""Gives a placeholder to a script that needs a secret which is never sent with it."""

import builtins
import io
import os
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from qassay_frontends.hooks import Function, replace
from qassay_runner.scripts.layout import is_users_module
from qassay_wire.secret_files import holds_secrets
from qassay_wire.secrets import PLACEHOLDER
from qassay_wire.secrets.values import is_secret_name

# A file of any other kind has a structure, which a placeholder cannot guess.
_PLAIN_SUFFIXES = ("", ".key", ".pem", ".secret", ".token", ".txt")


def stand_in(note: Callable[[str], None]) -> None:
    """Answers for a missing environment variable or plain file whose name is a secret's."""

    def reading_variable(original: Function) -> Function:
        def read(environment: Any, name: Any) -> Any:
            try:
                return original(environment, name)
            except KeyError:
                # A script that asks with `get` or `in` copes without it, and is left to do so.
                is_direct = is_users_module(sys._getframe(1).f_globals)
                if not (is_direct and isinstance(name, str) and is_secret_name(name)):
                    raise
            note(f"The script reads the variable {name:.60}, and was given a placeholder.")
            return PLACEHOLDER

        return read

    def opening_file(original: Function) -> Function:
        def open_file(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            try:
                return original(file, mode, *args, **kwargs)
            except FileNotFoundError:
                path = PurePath(os.fsdecode(file))
                is_secret = path.suffix in _PLAIN_SUFFIXES and holds_secrets(path.name)
                is_secret &= not path.name.startswith(".env")
                # A file beside the script would have been sent, so it is really missing.
                is_unsent = path.is_absolute() or str(path).startswith(".")
                if not (is_secret and is_unsent and mode in ("r", "rt", "rb")):
                    raise
            note(f"The script reads the file {path.name:.60}, and was given a placeholder.")
            return io.BytesIO(PLACEHOLDER.encode()) if "b" in mode else io.StringIO(PLACEHOLDER)

        return open_file

    replace(os._Environ, "__getitem__", reading_variable)
    for owner in (builtins, io):
        replace(owner, "open", opening_file)

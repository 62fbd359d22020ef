"""Checks a caller's token, and finds the name that it belongs to."""

import hashlib
import logging
import re
import time
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path

from qassay_engine.errors import QassayError
from qassay_wire.channels import bearer

TOKEN_LENGTHS = range(32, 1025)
CALLER_NAME: ContextVar[str] = ContextVar("caller_name")
"""In a servicer, the name of the call's token."""

_logger = logging.getLogger("qassay.tokens")

_REREAD_SECONDS = 1
_LINE = re.compile(r"([\w.@-]{1,64})\s*=\s*(['\"]?)([!-~]+?)\2")


class Tokens:
    """Some fixed tokens, and those of a file, which may change at any time.

    The file has a line `NAME=TOKEN` for each token. A name may have several.
    """

    def __init__(self, fixed: Mapping[str, str | None], file: Path | None = None) -> None:
        """Takes tokens by name, where None means no token, and reads the file once.

        Raises:
            QassayError: `invalid_setting` if the file is at fault.
        """
        self._fixed = {_digest(bearer(token)): name for name, token in fixed.items() if token}
        self._file, self._read_at = file, time.monotonic()
        self._listed, self._faults = _read(file) if file else ({}, [])
        if self._faults:
            raise QassayError("invalid_setting", " ".join(self._faults[:5]))

    def name_of(self, token: str) -> str | None:
        """Returns the name that a token has now, or None if it is not accepted."""
        try:
            return self.name_of_bearer(bearer(token))
        except UnicodeEncodeError:
            return None

    def name_of_bearer(self, value: str) -> str | None:
        """Does the same for an `authorization` header, whose scheme may be in any case."""
        if self._file and time.monotonic() >= self._read_at + _REREAD_SECONDS:
            self._reread(self._file)
        # Looking up a hash does not reveal a token through timing.
        scheme, _, token = value.partition(" ")
        digest = _digest(f"{scheme.capitalize()} {token}")
        return self._fixed.get(digest) or self._listed.get(digest)

    def _reread(self, file: Path) -> None:
        """A faulty line costs only its own token, and never keeps a withdrawn one alive."""
        self._read_at = time.monotonic()
        self._listed, faults = _read(file)
        if faults and faults != self._faults:
            _logger.error("tokens file at fault", extra={"faults": faults[:5]})
        self._faults = faults


def _read(file: Path) -> tuple[dict[bytes, str], list[str]]:
    """Returns names by digest, and a sentence for each fault. No fault quotes a token."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        return {}, [f"Cannot read QASSAY_TOKENS_FILE, {file}: {error.strerror}."]
    except UnicodeError:
        return {}, [f"QASSAY_TOKENS_FILE, {file}, must be saved as UTF-8."]
    names: dict[bytes, str] = {}
    faults = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        place = f"Line {number} of {file}"
        if not (match := _LINE.fullmatch(line)):
            faults.append(f"{place} must be NAME=TOKEN, with no spaces in either.")
        elif len(match[3]) not in TOKEN_LENGTHS:
            faults.append(
                f"{place} must have a token of 32 to 1,024 characters. "
                "Make one with `openssl rand -hex 32`."
            )
        elif names.setdefault(_digest(bearer(match[3])), match[1]) != match[1]:
            faults.append(f"{place} repeats another name's token. Give each its own.")
    return names, faults


def _digest(value: str) -> bytes:
    return hashlib.sha256(value.encode(errors="replace")).digest()

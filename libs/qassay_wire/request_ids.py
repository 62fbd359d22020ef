"""The id that follows one request through every service's log."""

import re
import secrets
from contextvars import ContextVar

REQUEST_ID_KEY = "x-request-id"
WELL_FORMED = re.compile(r"[A-Za-z0-9._:-]{1,64}")

_current: ContextVar[str | None] = ContextVar("request_id", default=None)


def begin_request(offered: object = None) -> None:
    """Gives this task, and those that it starts, the caller's id or else a new one."""
    usable = isinstance(offered, str) and WELL_FORMED.fullmatch(offered)
    _current.set(str(offered) if usable else secrets.token_hex(8))


def request_id() -> str | None:
    return _current.get()


def request_id_metadata() -> tuple[tuple[str, str], ...]:
    return ((REQUEST_ID_KEY, current),) if (current := _current.get()) else ()

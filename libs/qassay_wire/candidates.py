"""Checks a discovery candidate's program and entry function, for clients and services alike."""

from qassay_wire.values import invalid

MAX_PROGRAM_BYTES = 400_000
_MAX_ENTRY_LENGTH = 200


def check_program(program: str) -> None:
    """Raises `invalid_request` if a program is blank or too long."""
    if not program.strip():
        raise invalid("program", "is blank. Send Python source that defines the entry")
    if (size := len(program.encode())) > MAX_PROGRAM_BYTES:
        raise invalid(
            "program",
            f"may have at most {MAX_PROGRAM_BYTES:,} bytes, but has {size:,}. Shorten it",
        )


def check_entry(entry: str) -> None:
    """Raises `invalid_request` unless `entry` can name a function."""
    if len(entry) > _MAX_ENTRY_LENGTH or not entry.isidentifier():
        raise invalid("entry", f"must be a function's name, such as build, but is {entry!r:.60}")

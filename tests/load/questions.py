"""A request that knows its answer, and what can become of it."""

import math
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

from google.protobuf.message import Message

Json = dict[str, Any]


class WrongAnswerError(Exception):
    """The server answered, and the closed form says otherwise."""


class Question(NamedTuple):
    """An RPC's name, its request, and a check of its last response as the protocol's JSON.

    With `whole_stream`, the check gets every response, as a list under `responses`.
    """

    method: str
    request: Message
    check: Callable[[Json], None]
    whole_stream: bool = False


Kind = Callable[[Random], Question]
"""Draws a question that has never been asked before."""


def label(random: Random) -> str:
    """Returns a name that no cache has seen."""
    return f"t{random.getrandbits(48):x}"


def expect(what: str, got: Any, wanted: Any) -> None:
    """Raises `WrongAnswerError` unless the two are equal, floats to within rounding."""
    if not _same(got, wanted):
        raise WrongAnswerError(f"{what} is {got!r:.200}, and should be {wanted!r:.200}")


def _same(got: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return len(got) == len(wanted) and all(map(_same, got, wanted))
    if isinstance(wanted, float):
        return got is not None and math.isclose(got, wanted, rel_tol=1e-9, abs_tol=1e-12)
    return bool(got == wanted)

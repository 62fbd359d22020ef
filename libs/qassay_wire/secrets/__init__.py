"""Finds the secrets in a file, and puts placeholders in their place.

A secret is known by its issuer's prefix, by the name that it is given, or by looking random.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping

from qassay_wire.secrets.python import secrets_in_python
from qassay_wire.secrets.text import random_words, secrets_by_context, secrets_by_form
from qassay_wire.secrets.values import SECRET_NAME

PLACEHOLDER = "WITHHELD"

# Anything longer is no script, and parsing it would take a long time.
_MAX_PARSED_BYTES = 2_000_000
_NAME = re.compile(SECRET_NAME.encode() + rb"|auth\s*=")
# In a program that is not parsed, only these are looked at: a line with a string, or a comment.
_STRING_OR_COMMENT = re.compile(rb"""(?m)(?:#|//).*|^[^\n"']{0,200}+["'].*""")


def find_secrets(content: bytes, *, is_code: bool) -> Iterator[bytes]:
    """Yields the secrets in a file, perhaps with repeats.

    Args:
        content: The file's bytes.
        is_code: Whether it is a program, in which only strings and comments may be changed.
    """
    yield from secrets_by_form(content)
    if not is_code:
        yield from secrets_by_context(content)
    elif not _may_hold_secrets(content):
        return
    elif tree := parse_python(content):
        yield from secrets_in_python(content, tree)
    else:
        yield from secrets_by_context(b"\n".join(_STRING_OR_COMMENT.findall(content)))


def _may_hold_secrets(code: bytes) -> bool:
    """Spares most programs the time that parsing them takes."""
    return bool(_NAME.search(code.lower()) or any(random_words(code)))


def parse_python(code: bytes) -> ast.Module | None:
    """Returns a module's syntax tree, or None if it is no Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code.decode("utf-8-sig")) if len(code) <= _MAX_PARSED_BYTES else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def placeholders_for(secrets: Iterable[bytes]) -> dict[bytes, bytes]:
    """Gives each secret its own placeholder. One of ten bytes or more keeps its length."""
    new = (secret for secret in dict.fromkeys(secrets) if PLACEHOLDER.encode() not in secret)
    return {
        secret: f"{PLACEHOLDER}{number}".ljust(len(secret), "X").encode()
        for number, secret in enumerate(new, 1)
    }


def replace_secrets(content: bytes, placeholders: Mapping[bytes, bytes]) -> bytes:
    """Replaces every copy of each secret, so that a script that compares two copies still works.

    A short secret could be part of a name, so it is replaced only where it stands as a value.
    """
    if not placeholders:
        return content
    choices = (
        re.escape(secret)
        if len(secret) >= 16
        else rb"(?:(?<=[\"':=>\n])|(?<=[:=] )|\A)%b(?![^\s\"'\\@#;<])" % re.escape(secret)
        for secret in sorted(placeholders, key=len, reverse=True)
        if secret in content
    )
    pattern = b"|".join(choices)
    return re.sub(pattern, lambda found: placeholders[found[0]], content) if pattern else content


def without_secrets(code: str) -> str:
    """Returns a program with a placeholder for each secret in it.

    Examples:
        >>> without_secrets("login(token='a1b2-c3d4-e5'); secret = '10110010'")
        "login(token='WITHHELD1XXX'); secret = '10110010'"
    """
    content = code.encode(errors="surrogatepass")
    placeholders = placeholders_for(find_secrets(content, is_code=True))
    return replace_secrets(content, placeholders).decode(errors="surrogatepass")

"""Finds secrets in text whose format is not known, such as a settings file or a comment."""

import itertools
import re
from collections.abc import Iterable, Iterator

from qassay_wire.secrets.values import HINT_WORDS, SECRET_NAME, could_be_credential, is_random

# The prefix stays, so that a workflow's lint still reports the kind of secret.
_ISSUED = tuple(
    re.compile(rb"%b(?<!\w%b)%b" % (start, start, rest))
    for start, rest in (
        (b"AKIA", rb"([A-Z0-9]{16})"),
        (b"AIza", rb"([\w-]{35})"),
        (b"eyJ", rb"([\w-]{10,}+\.[\w-]{10,}+\.[\w-]{10,}+)"),
        (b"gh", rb"[pousr]_([A-Za-z0-9]{30,}+)"),
        (b"github_pat_", rb"(\w{30,}+)"),
        (b"glpat-", rb"([\w-]{20,}+)"),
        (b"hf_", rb"([A-Za-z0-9]{30,}+)"),
        (b"sb_secret_", rb"([\w-]{16,}+)"),
        (b"sk", rb"(?:-|_live_|_test_)((?=[\w-]{0,200}\d)[\w-]{16,}+)"),
        (b"xox", rb"[abeprs]-([\w-]{20,}+)"),
    )
)
_AWS_SECRET = re.compile(rb"AKIA[A-Z0-9]{16}.{1,80}?(?<![\w+/])([A-Za-z0-9+/]{40})(?![\w+/])", re.S)
_URL_PASSWORD = re.compile(rb"://[\w.%-]{0,200}:([^\s/@\"'{}$]{4,400})@")
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----(?<!END.{17})(.{40,20000}?)-----END", re.S)
# These two are matched against lowered text, which is several times faster than a flag.
_HINT = re.compile(HINT_WORDS.encode())
_NAMED_VALUE = re.compile(
    SECRET_NAME.encode() + rb"""(?:\\?["']?[ \t]*[:=][ \t]*|>)"""
    rb"""(?:\\?["']([^\n"'\\]{4,4000})\\?["']|([^\s"'#,;()\[\]{}<>]{4,4000})(?![^\s#;<]))"""
)
# Lines of base 64 are matched as one word, since they are data and each would look like a token.
_LONG_WORD = re.compile(
    rb"(?<![\w+/-])(?:(?:[A-Za-z0-9+/]{60,}+(?:\\n|[\s\"'\\]){1,40}+b?[\"']?){2,}+[\w+/]*+"
    rb"|[\w+/-]{32,}+)"
)
_WORD_START = re.compile(rb"(?<![\w+/-])[\w+/-]{16}")
_WORD = re.compile(rb"[\w+/-]{16,400}+(?![\w+/-]|\.[a-z])")
_IBM_TOKEN = re.compile(rb"[0-9a-f]{128}")
_WORD_CHARACTERS = re.sub(rb"[\w-]", b"w", bytes(range(256)))
_NEAR_BYTES = 120
# More values of one kind than this in a file are its data, such as a column of identifiers.
_MAX_GUESSES = 50


def secrets_by_form(content: bytes) -> Iterator[bytes]:
    """Yields what is a secret wherever it stands, by its issuer's prefix or by its shape."""
    for pattern in (*_ISSUED, _AWS_SECRET, _URL_PASSWORD):
        yield from pattern.findall(content)
    for body in _PRIVATE_KEY.findall(content):
        yield from re.findall(rb"[A-Za-z0-9+/=]{4,}", body.replace(b"\\n", b"\n"))
    yield from unless_many(_tokens_by_shape(content))


def secrets_by_context(content: bytes) -> Iterator[bytes]:
    """Yields the values that are given to a name such as `token`, or that stand near one."""
    lowered, is_text = content.lower(), b"\0" not in content
    yield from unless_many(_random_words_near_hints(content, lowered, is_text))
    if is_text:  # An image's bytes can spell anything.
        yield from unless_many(_named_values(content, lowered))


def random_words(content: bytes, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """Yields the random words of 16 characters or more that begin between two offsets."""
    for word in _WORD_START.finditer(content, start, len(content) if end is None else end + 16):
        if (whole := _WORD.match(content, word.start())) and is_random(whole[0]):
            yield whole[0]


def unless_many(guesses: Iterable[bytes]) -> Iterable[bytes]:
    """Returns the distinct guesses, or none if there are so many that they must be data."""
    found = dict.fromkeys(itertools.islice(guesses, 100 * _MAX_GUESSES))
    return found if len(found) <= _MAX_GUESSES else ()


def _named_values(content: bytes, lowered: bytes) -> Iterator[bytes]:
    for found in _NAMED_VALUE.finditer(lowered):
        value = content[slice(*found.span(found.lastindex or 0))]
        if could_be_credential(f"_{found[1].decode()}", value):
            yield value


def _random_words_near_hints(content: bytes, lowered: bytes, is_text: bool) -> Iterator[bytes]:
    for hint in _HINT.finditer(lowered):
        rest_of_line = content[hint.end() : hint.end() + _NEAR_BYTES].partition(b"\n")[0]
        yield from random_words(
            content, hint.end(), hint.end() + (len(rest_of_line) if is_text else 8)
        )


def _tokens_by_shape(content: bytes) -> Iterator[bytes]:
    """Yields the words that look like a token of IBM's or a cloud's key. A checksum does not."""
    if b"w" * 32 not in content.translate(_WORD_CHARACTERS):
        return
    is_text = b"\0" not in content
    for word in _LONG_WORD.findall(content):
        is_mixed = word.lower() != word != word.upper() and len(set(word)) >= 16
        is_key = is_text and len(word) < 60 and is_mixed and not set(word) & set(b"+/")
        if (is_key or _IBM_TOKEN.fullmatch(word)) and is_random(word, 0.25):
            yield word

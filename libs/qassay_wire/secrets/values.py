"""Judges whether a name or a value could be a secret's."""

import itertools
import re

PASSWORD_NAME = r"pass(?:word|wd|phrase)|(?<=_)(?:pass|pwd)"
TOKEN_NAME = r"token|(?:api|access|private|secret)[_ -]?key|client_secret"
_NAME = rf"(?:{PASSWORD_NAME}|{TOKEN_NAME}|secret|credentials?)"
# A last word may say whose password it is, as in `PASSWORD_DB`, but not where it is kept.
SECRET_NAME = rf"({_NAME})(?:\d+|_?ibmq?|(?<=word)_(?!file|path|name|env|len)[a-z\d]{{1,8}})?"
HINT_WORDS = r"token|secret|cred|pass(?:word|wd|phrase)|key|auth|account|login|provider|service"

_NAME_AT_END = re.compile(rf"{SECRET_NAME}\Z", re.IGNORECASE)
_DATA = re.compile(
    rb"(?:0b)?[01+,\s-]*|(?:[ixyz]\d*+[ *]?)++|0x[0-9a-f]+|true|false|null|none"
    rb"|(?:[\s,;]*+[-+]?(?:\d*+\.\d++(?:e[-+]?\d+)?|\d{1,5}+(?!\d)))++\s*"
)
_TEMPLATE = re.compile(rb"\{\w*\}|^<.*>$|^\s|\s$|^\$")
_WORDS_OR_FILE = re.compile(rb"[A-Za-z][a-z]{0,11}|.*\s.*|.*\.(txt|json|ya?ml|toml|ini|pem|key)")
_CHARACTER_CLASSES = bytes(
    ord("0" if c.isdigit() else "a" if c.islower() else "A" if c.isupper() else "-")
    for c in (bytes([number]) for number in range(256))
)


def is_secret_name(name: str) -> bool:
    """Returns whether a variable's name says that it holds a secret.

    Examples:
        >>> [is_secret_name(name) for name in ("QISKIT_IBM_TOKEN", "apiKey", "token_file")]
        [True, True, False]
    """
    return _NAME_AT_END.search(name[-40:]) is not None


def is_plain_data(value: bytes) -> bool:
    """Returns whether a value is bits, a Pauli string or small numbers, whatever its name."""
    return _DATA.fullmatch(value.lower()) is not None


def could_be_credential(name: str, value: bytes) -> bool:
    """Returns whether a value under a secret's name is no data, template, file or other name."""
    text = value.decode(errors="replace")
    is_name = text.isidentifier() and len(text) < 24 and (text.isupper() or text.islower())
    if is_plain_data(value) or _TEMPLATE.search(value) or (is_name and is_secret_name(text)):
        return False
    if re.search(PASSWORD_NAME, name.lower()):
        return len(value) >= 4
    return len(value) >= 8 and not value.isdigit() and not _WORDS_OR_FILE.fullmatch(value)


def is_random(word: bytes, least_share: float = 0.2) -> bool:
    """Returns whether a word changes between digits, small letters and capitals as no name does.

    Args:
        word: What to judge.
        least_share: The share of its places at which it must change. Random letters and digits
            change at about 45%. A capital before a small letter does not count, since names have
            those too.
    """
    classes = word.translate(_CHARACTER_CLASSES)
    if 8 * classes.count(b"-") > len(word) or len(set(word)) < 8 or is_plain_data(word):
        return False
    if b"A" in classes and 2 * sum(map(len, re.findall(rb"a{3,}", classes))) > len(word):
        return False  # It is made of words, as `FakeProviderForBackendV2` is.
    pairs = (bytes(pair) for pair in itertools.pairwise(classes))
    changes = sum(pair in (b"0a", b"a0", b"0A", b"A0", b"aA") for pair in pairs)
    return changes >= least_share * len(word)

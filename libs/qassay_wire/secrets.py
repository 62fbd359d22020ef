"""Finds the secrets in text, and puts placeholders in their place.

A secret is known by its issuer's prefix, by the name that it is given, or by looking random. A
script's own data must survive, and quantum scripts often call a bit string `secret`.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping

PLACEHOLDER = "WITHHELD"

_SECRET_WORD = re.compile(
    rb"token|secret|credential|pass(?:word|wd|phrase)|key|auth|account|login|provider|service"
)
_PASSWORD_NAME = r"pass(?:word|wd|phrase)|pwd"
_NAME = rf"(?:{_PASSWORD_NAME}|token|secret|credentials?|(?:api|access|private|secret)[_ -]?key)"
_SECRET_NAME = re.compile(rf"{_NAME}(?:_?(?:ibmq?|\d+))?\Z", re.IGNORECASE)
# These patterns are matched against lowered text, which is several times faster than a flag.
_NAMED = rf"({_NAME})(?:_?(?:ibmq?|\d+))?".encode()
_QUOTED_VALUE = re.compile(
    _NAMED + rb"""\\?["']?\]?\s{0,80}(?::\s?str\s?=|[:=,])[\s(]{0,80}[rbu]?(\\?["']{1,3})"""
    rb"""([^\n"'\\]{4,4000})\2"""
)
_BARE_VALUE = re.compile(
    _NAMED + rb"[ \t]*[:=][ \t]*([^\s\"'#,;()\[\]{}<>$]{4,4000})(?![^\s#;\"'])"
)
_EXPRESSION = re.compile(rb"[A-Za-z_][\w.]*|[\d.]{1,7}")
_URL_PASSWORD = re.compile(rb"://[\w.%-]{0,200}:([^\s/@\"'{}$]{4,400})@")
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----(?<!END.{17})(.{40,20000}?)-----END", re.S)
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
# Lines of base 64 are matched as one word, since they are data and each would look like a token.
_LONG_WORD = re.compile(
    rb"(?<![\w+/-])(?:(?:[A-Za-z0-9+/]{60,}+(?:\\n|[\s\"'\\]){1,40}+b?[\"']?){2,}+[\w+/]*+"
    rb"|[\w+/-]{32,}+)"
)
_WORD_START = re.compile(rb"(?<![\w+/-])[\w+/-]{16}")
_WORD = re.compile(rb"[\w+/-]{16,400}+(?![\w+/-]|\.[a-z])")
_IBM_TOKEN = re.compile(rb"[0-9a-f]{128}")
_DATA = re.compile(
    rb"(0b)?[01+, -]*|([ixyz]\d*+[ *]?)++|[-+]?(\d{1,5}|\d*\.\d+(e[-+]?\d+)?)|0x[0-9a-f]+"
    rb"|true|false|null|none"
)
_TEMPLATE = re.compile(rb"\{\w*\}|^<.*>$|^\s|\s$")
_WORDS_OR_FILE = re.compile(rb"[A-Za-z][a-z]{0,11}|.*\s.*|.*\.(txt|json|ya?ml|toml|ini|pem|key)")
_CHARACTER_CLASSES = bytes(
    ord("0" if c.isdigit() else "a" if c.islower() else "A" if c.isupper() else "-")
    for c in (bytes([number]) for number in range(256))
)
_WORD_CHARACTERS = re.sub(rb"[\w-]", b"w", bytes(range(256)))
_NEAR_BYTES = 120
# More values of one kind than this in a file are its data, such as a column of identifiers.
_MAX_GUESSES = 50


def is_secret_name(name: str) -> bool:
    """Returns whether a variable's name says that it holds a secret.

    Examples:
        >>> [is_secret_name(name) for name in ("QISKIT_IBM_TOKEN", "apiKey", "token_file")]
        [True, True, False]
    """
    return _SECRET_NAME.search(name[-40:]) is not None


def is_plain_data(value: bytes) -> bool:
    """Returns whether a value is bits, a Pauli string or a small number, whatever its name."""
    return _DATA.fullmatch(value.lower()) is not None


def find_secrets(content: bytes, *, is_code: bool) -> Iterator[bytes]:
    """Yields the secrets in a file, perhaps with repeats.

    Args:
        content: The file's bytes.
        is_code: Whether it is a program, in which a value without quotes is no secret.
    """
    for pattern in (*_ISSUED, _URL_PASSWORD):
        yield from pattern.findall(content)
    for body in _PRIVATE_KEY.findall(content):
        yield from re.findall(rb"[A-Za-z0-9+/=]{4,}", body.replace(b"\\n", b"\n"))
    lowered, is_text = content.lower(), b"\0" not in content
    guesses = [_random_words_near_names(content, lowered, is_text)]
    if is_text:  # An image's bytes can spell anything.
        guesses += [_named_values(content, lowered, is_code), _tokens_by_shape(content)]
    for guess in guesses:
        found = dict.fromkeys(itertools.islice(guess, 100 * _MAX_GUESSES))
        if len(found) <= _MAX_GUESSES:
            yield from found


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
        else rb"(?:(?<=[\"':=\n])|(?<=[:=] )|\A)%b(?![^\s\"'\\@#;])" % re.escape(secret)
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


def _named_values(content: bytes, lowered: bytes, is_code: bool) -> Iterator[bytes]:
    """Yields the values that are given to a name such as `token`."""
    for pattern in (_QUOTED_VALUE, _BARE_VALUE):
        for found in pattern.finditer(lowered):
            value = content[slice(*found.span(pattern.groups))]
            is_expression = is_code and pattern is _BARE_VALUE and _EXPRESSION.fullmatch(value)
            if not is_expression and _is_credential(found[1], value):
                yield value


def _is_credential(name: bytes, value: bytes) -> bool:
    text = value.decode(errors="replace")
    names_another = is_secret_name(text) and (text.isupper() or text.islower()) and len(text) < 24
    if is_plain_data(value) or (names_another and text.isidentifier()) or _TEMPLATE.search(value):
        return False
    if re.fullmatch(_PASSWORD_NAME.encode(), name):
        return True
    return len(value) >= 8 and not _WORDS_OR_FILE.fullmatch(value)


def _random_words_near_names(content: bytes, lowered: bytes, is_text: bool) -> Iterator[bytes]:
    """Yields the random words soon after one such as `login`: on its line, or in its call."""
    for name in _SECRET_WORD.finditer(lowered):
        start = name.end()
        near = content[start : start + (_NEAR_BYTES if is_text else 8)]
        reach = len(b"\n".join(near.split(b"\n")[: 3 if b"(" in near[:20] else 1]))
        for word in _WORD_START.finditer(content, start, start + reach + 16):
            if (whole := _WORD.match(content, word.start())) and _is_random(whole[0], 0.2):
                yield whole[0]


def _tokens_by_shape(content: bytes) -> Iterator[bytes]:
    """Yields the words that look like a token wherever they stand. A checksum does not."""
    if b"w" * 32 not in content.translate(_WORD_CHARACTERS):
        return
    for word in _LONG_WORD.findall(content):
        is_mixed = word.lower() != word != word.upper() and len(set(word)) >= 16
        is_key = len(word) < 60 and is_mixed and not set(word) & set(b"+/")
        if (is_key or _IBM_TOKEN.fullmatch(word)) and _is_random(word, 0.25):
            yield word


def _is_random(word: bytes, least_share: float) -> bool:
    """Returns whether a word changes between digits, small letters and capitals as no name does.

    Random letters and digits change at about 45% of their places. A capital followed by a small
    letter does not count, since names do that too.
    """
    classes = word.translate(_CHARACTER_CLASSES)
    if 8 * classes.count(b"-") > len(word) or len(set(word)) < 8 or is_plain_data(word):
        return False
    if b"A" in classes and 2 * sum(map(len, re.findall(rb"a{3,}", classes))) > len(word):
        return False  # It is made of words, as `FakeProviderForBackendV2` is.
    pairs = (bytes(pair) for pair in itertools.pairwise(classes))
    changes = sum(pair in (b"0a", b"a0", b"0A", b"A0", b"aA") for pair in pairs)
    return changes >= least_share * len(word)

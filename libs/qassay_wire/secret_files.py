"""Takes the secrets out of files that are to be sent, and keeps each file's form.

A script that loads `apikey.json` and looks up a key must still run.
"""

import ast
import codecs
import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from qassay_wire.secrets import (
    PLACEHOLDER,
    find_secrets,
    parse_python,
    placeholders_for,
    replace_secrets,
)
from qassay_wire.secrets.text import random_words, unless_many
from qassay_wire.secrets.values import is_plain_data
from qsolve.host.files import has_secret_name

# The path of the file that is to be run, whose own name never makes it a secret.
PROGRAM = ".py"

_CODE_SUFFIXES = (".py", ".ipynb", ".qasm")
_KEY_FILE = re.compile(r"id_(rsa|dsa|ecdsa|ed25519).*|.*\.(env|jks|keystore|p8|ppk|secret|token)")
_SECRETS_STEM = re.compile(
    r"(.*[_. -])?((api|access|private|secret)[_ -]?keys?|credentials|creds|secrets)([_. -].*)?"
)
# A module of such a name may well be about a quantum protocol, so only a data file counts.
_ONE_SECRET_STEM = re.compile(r".*(token|secret|credential|passwords?|passwd|apikey)[_ -]?\d*|key")
_HINTING_STEM = re.compile(r"token|secret|cred|key|auth|account|login")
_ARRAY_SUFFIXES = (".npy", ".npz")
_SECRET_FOLDERS = {"secrets", "credentials"}
# One line of YAML, TOML, INI or a shell has keys, values and punctuation.
_KEY_OR_VALUE = re.compile(
    rb"""(?P<key>"[^"\n]*+"(?=\s*[:=])|'[^'\n]*+'(?=\s*[:=])|^\[[\w .-]{1,40}\][ \t\r]*$"""
    rb"""|^[ \t-]*(?:export )?[A-Za-z_][\w .-]{0,39}+(?:=(?![=\r\n]|\Z)|:(?=\s))"""
    rb"""|^[ \t]*-+(?=\s))"""
    rb"""|"(?P<double>(?:\\.|[^"\\\n])*+)"|'(?P<single>[^'\n]*+)'"""
    rb"""|(?P<bare>[^\s\[\]{},:#"'][^\r\n,\]}]*+)""",
    re.MULTILINE,
)
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def holds_secrets(path: str) -> bool:
    """Returns whether a file's name, or its folder's, says that secrets are kept in it.

    Examples:
        >>> [holds_secrets(p) for p in ("apikey.json", "ibm_secrets.py", "secret_sharing.py")]
        [True, True, False]
    """
    file = PurePosixPath(path.lower())
    return file.suffix not in _ARRAY_SUFFIXES and bool(
        has_secret_name(file.name)
        or _KEY_FILE.fullmatch(file.name)
        or _SECRETS_STEM.fullmatch(file.stem)
        or (_ONE_SECRET_STEM.fullmatch(file.stem) and file.suffix not in _CODE_SUFFIXES)
        or _SECRET_FOLDERS.intersection(file.parts[:-1])
    )


def withhold_secrets(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Returns files by path, with a placeholder for each secret: the same one in all of them."""
    secrets: list[bytes] = []
    kept = dict(files)
    for path, content in files.items():
        is_wide = content.startswith(_UTF_16_MARKS)
        narrow = content.replace(b"\0", b"") if is_wide else content
        found = list(find_secrets(narrow, is_code=path.lower().endswith(_CODE_SUFFIXES)))
        is_secret_file = holds_secrets(path)
        is_hinted = is_secret_file or _HINTING_STEM.search(PurePosixPath(path.lower()).stem)
        if is_hinted and b"\0" not in narrow:
            found += unless_many(random_words(narrow))
        secrets += found
        if is_secret_file:
            kept[path] = _blanked(path, content)
        elif is_wide and found:
            kept[path] = PLACEHOLDER.encode()
    placeholders = placeholders_for(secrets)
    return {path: replace_secrets(content, placeholders) for path, content in kept.items()}


def _blanked(path: str, content: bytes) -> bytes:
    """Returns a file of secrets with a placeholder for each of its values."""
    suffix = PurePosixPath(path.lower()).suffix
    if suffix == ".qasm" or is_plain_data(content.strip()):
        return content
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError:
        return PLACEHOLDER.encode()
    if "\0" in text or text.lstrip().startswith("-----BEGIN"):
        return PLACEHOLDER.encode()
    if suffix in _CODE_SUFFIXES:
        return _blanked_module(text.encode())
    with contextlib.suppress(ValueError, RecursionError):
        return json.dumps(_blanked_json(json.loads(text))).encode()
    header, line_end, rows = text.encode().partition(b"\n")
    if suffix == ".csv" and rows.strip():
        return header + line_end + _KEY_OR_VALUE.sub(_blanked_value, rows)
    return _KEY_OR_VALUE.sub(_blanked_value, text.encode())


def _blanked_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _blanked_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_blanked_json, value))
    is_data = not isinstance(value, str) or is_plain_data(value.encode(errors="replace"))
    return value if is_data else PLACEHOLDER


def _blanked_value(found: re.Match[bytes]) -> bytes:
    value = found[found.lastgroup or 0]
    if found.lastgroup == "key" or is_plain_data(value.strip()):
        return found[0]
    quote = b"" if found.lastgroup == "bare" else found[0][:1]
    return quote + PLACEHOLDER.encode() + quote


def _blanked_module(code: bytes) -> bytes:
    """Replaces the strings that a module keeps, and drops its comments."""
    if not (tree := parse_python(code)):
        return b"raise SyntaxError('%b: this module cannot be read')\n" % PLACEHOLDER.encode()
    for constant in _kept_strings(tree):
        constant.value = PLACEHOLDER if isinstance(constant.value, str) else PLACEHOLDER.encode()
    return ast.unparse(tree).encode() + b"\n"


def _kept_strings(node: ast.AST) -> Iterator[ast.Constant]:
    """Yields the strings that are stored or returned. Keys and first arguments steer the code."""
    match node:
        case ast.Constant(str(text)) if not is_plain_data(text.encode(errors="replace")):
            yield node
        case ast.Constant(bytes()):
            yield node
        case ast.Dict(_, values):
            for value in values:
                yield from _kept_strings(value)
        case ast.Call(_, arguments, keywords):
            for argument in (*arguments[1:], *keywords):
                yield from _kept_strings(argument)
        case ast.Subscript() | ast.Compare() | ast.JoinedStr():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _kept_strings(child)

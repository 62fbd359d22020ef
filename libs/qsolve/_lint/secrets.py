"""Finds secrets that would be published with a workflow (E012 and E013)."""

import codecs
import re
from collections.abc import Iterator

from qsolve._folder.repository import Repository, has_secret_name
from qsolve._lint.findings import Finding, finding

MAX_TEXT_SCAN_BYTES = 1024 * 1024

_BINARY_SUFFIXES = (".png", ".jpg", ".gif", ".pdf", ".zip", ".npy", ".npz")

# Each pattern begins with a literal and cannot backtrack, so a scan is fast and linear. Looking
# behind the literal keeps `task_test_...` and the middle of base 64 from counting.
_PATTERNS = {
    "a private key": re.compile(rb"-----BEGIN (?:(?:RSA|EC|OPENSSH|DSA) )?PRIVATE KEY-----"),
    "an AWS access key": re.compile(rb"AKIA(?<![A-Za-z0-9]AKIA)[A-Z0-9]{16}"),
    "a GitHub token": re.compile(rb"gh(?<![A-Za-z0-9]gh)[pousr]_[A-Za-z0-9]{30}"),
    "a secret API key": re.compile(
        rb"s(?:b_secret_(?<![A-Za-z0-9].{10})[\w-]{16}"
        rb"|k_(?:live|test)_(?<![A-Za-z0-9].{8})[A-Za-z0-9]{16})"
    ),
}
_TOKEN_VALUE = re.compile(rb"""token["']?\s*+[:=]\s*+["'][\w+/=.-]{30,}+["']""")
_IBM_NAME = re.compile(rb"(?:ibm|qiskit)[\w.-]*+\Z")
_MAX_NAME_BYTES = 80


def check_secrets(repository: Repository) -> Iterator[Finding]:
    for path in repository.sizes:
        if has_secret_name(path):
            yield finding(
                "E012",
                "Files with this name hold secrets. Remove it, and replace the secret if it has "
                "been shared.",
                path,
            )
        yield from scan_for_secrets(repository, path)


def scan_for_secrets(repository: Repository, path: str) -> Iterator[Finding]:
    """Yields an E013 for each kind of secret in the start of a text file. None quotes it."""
    if path.lower().endswith(_BINARY_SUFFIXES):
        return
    try:
        content = repository.read(path, MAX_TEXT_SCAN_BYTES)
        # A character that the limit cuts in two is no sign of a binary file.
        codecs.getincrementaldecoder("utf-8")().decode(content, len(content) < MAX_TEXT_SCAN_BYTES)
    except (OSError, UnicodeDecodeError):
        return
    matches = {kind: pattern.search(content) for kind, pattern in _PATTERNS.items()}
    matches["an IBM Quantum token"] = _find_ibm_token(content.lower())
    for kind, match in matches.items():
        if match:
            message = f"This looks like {kind}. Remove it, and revoke it if it has been shared."
            yield finding("E013", message, path, content.count(b"\n", 0, match.start()) + 1)


def _find_ibm_token(lowered: bytes) -> re.Match[bytes] | None:
    for value in _TOKEN_VALUE.finditer(lowered):
        if _IBM_NAME.search(lowered, max(value.start() - _MAX_NAME_BYTES, 0), value.start()):
            return value
    return None

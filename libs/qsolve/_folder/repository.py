"""Lists a workflow's folder without following a link or opening anything but plain files."""

import fnmatch
import os
import re
import stat
from collections import Counter, deque
from pathlib import Path
from typing import NamedTuple

CASES_FILE = "benchmarks/cases.yaml"
SKIP_DIRS = frozenset(
    {"__pycache__", ".git", ".venv", ".pytest_cache", ".ruff_cache", ".mypy_cache", "node_modules"}
)
MAX_FILES = 500
MAX_TOTAL_BYTES = 20 * 1024 * 1024

# Well past lint's limits, so that a folder a little over them still gets all its findings.
MAX_LISTED_ENTRIES = 5000
MAX_LISTED_BYTES = 32 << 20
MAX_DEPTH = 32

_SECRET_NAMES = ".env .env.* id_rsa* id_ed25519* *.pem *.p12 *.pfx *.key credentials*.json .netrc"
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES.split())))
_TEMPLATE_NAMES = (".env.example", ".env.sample", ".env.template")


class OversizedError(ValueError):
    """A folder is too large to list, let alone to check or send."""


class Repository(NamedTuple):
    """A folder's listing. Paths are relative, with `/` between parts, and sorted.

    Attributes:
        sizes: The bytes of each plain file. Pipes, sockets and devices are left out.
        links: The symbolic links.
    """

    root: Path
    sizes: dict[str, int]
    links: list[str]

    def read(self, path: str, limit: int | None = None) -> bytes:
        """Returns a listed file's bytes, or the first `limit`, and never more than were listed."""
        # The flags matter if the file has been swapped for a link or a pipe since the listing.
        descriptor = os.open(self.root / path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with os.fdopen(descriptor, "rb") as stream:
            size = self.sizes[path]
            return stream.read(size if limit is None else min(size, limit)) or b""


def list_repository(root: Path) -> Repository:
    """Lists a folder, leaving out whatever has a name in `SKIP_DIRS`.

    Raises:
        OversizedError: As soon as it proves to be far over the limits.
        OSError: A folder cannot be read.
    """
    sizes: dict[str, int] = {}
    links: list[str] = []
    entries: Counter[str] = Counter()
    count = total = 0
    pending = deque([""])
    while pending:
        prefix = pending.popleft()
        with os.scandir(root / prefix) as found:
            for entry in found:
                if entry.name in SKIP_DIRS:
                    continue
                path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
                if stat.S_ISLNK(status.st_mode):
                    links.append(path)
                elif stat.S_ISDIR(status.st_mode):
                    pending.append(f"{path}/")
                elif stat.S_ISREG(status.st_mode):
                    sizes[path] = status.st_size
                    total += status.st_size
                count += 1
                entries[path.partition("/")[0]] += 1
                if count > MAX_LISTED_ENTRIES:
                    raise OversizedError(too_many_files(f"over {count - 1:,} entries", entries))
                if total > MAX_LISTED_BYTES:
                    raise OversizedError(too_many_bytes(f"at least {total:,}", sizes))
                if path.count("/") >= MAX_DEPTH:
                    raise OversizedError(
                        f"Folders may nest {MAX_DEPTH} deep, but those in "
                        f"{path.partition('/')[0]!r} go deeper. Flatten them."
                    )
    return Repository(root, dict(sorted(sizes.items())), sorted(links))


def too_many_files(amount: str, counts_by_top_name: Counter[str]) -> str:
    fullest = max(counts_by_top_name, key=counts_by_top_name.__getitem__)
    where = f", most of all in {fullest!r}" if counts_by_top_name[fullest] > 1 else ""
    return (
        f"A workflow may have {MAX_FILES} files, but this folder has {amount}{where}. "
        "Move out what a run does not need."
    )


def too_many_bytes(amount: str, sizes: dict[str, int]) -> str:
    return (
        f"A workflow may hold {MAX_TOTAL_BYTES >> 20} MiB, but this folder holds {amount} bytes; "
        f"the largest file is {max(sizes, key=sizes.__getitem__)!r}. "
        "Move out what a run does not need."
    )


def has_secret_name(path: str) -> bool:
    """Returns whether a file's name is one that keys and credentials are kept under.

    Examples:
        >>> [has_secret_name(path) for path in ("a/.env", ".env.example", "keys.py")]
        [True, False, False]
    """
    name = path.rpartition("/")[2]
    return name not in _TEMPLATE_NAMES and _SECRET_NAME.match(name) is not None

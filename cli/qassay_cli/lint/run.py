"""Lints scripts, several at a time, and workflows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from qassay import LintReport
from qassay_cli.lint.outcome import Failed, Linted, LintedWorkflow, Outcome
from qassay_cli.lint.scripts import MANIFEST, Script
from qassay_engine.errors import QassayError
from qassay_server.resources import usable_cores

if TYPE_CHECKING:
    from qsolve.lint import Finding

_MOST_AT_ONCE = 8
# These are no script's fault, and every script would meet them.
_SERVER_CODES = {"server_unavailable", "unauthenticated", "invalid_setting", "storage_limit"}


def lint_scripts(
    scripts: Sequence[Script], lint: Callable[[Path], LintReport], rules: set[str]
) -> Iterator[Outcome | None]:
    """Yields the outcomes in order, with None for a found script that leaves no circuit.

    Raises:
        QassayError: The server cannot be used.
    """

    def attempt(script: Script) -> Outcome | None:
        try:
            return Linted(script.path, lint(script.path), rules)
        except QassayError as error:
            if error.code in _SERVER_CODES:
                raise
            passed_over = error.code == "no_circuit" and not script.named
            return None if passed_over else Failed(script.path, error)

    # The first goes alone, to wait for the server and to meet any fault of the server's once.
    yield from map(attempt, scripts[:1])
    pool = ThreadPoolExecutor(min(usable_cores(), _MOST_AT_ONCE))
    try:
        yield from pool.map(attempt, scripts[1:])
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait for any script.


def lint_workflows(
    folders: Sequence[Path], lint: "Callable[[Path], list[Finding]]", rules: set[str]
) -> Iterator[Outcome]:
    """Yields the outcomes in order.

    Raises:
        QassayError: The server cannot be used.
    """
    for folder in folders:
        try:
            yield LintedWorkflow(folder, lint(folder), rules)
        except QassayError as error:
            if error.code in _SERVER_CODES:
                raise
            yield Failed(folder / MANIFEST, error)

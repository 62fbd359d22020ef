"""Makes the client's calls for `qassay lint`: scripts several at a time, and then workflows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from qassay import Client, LintReport, QassayError
from qassay_cli.lint.outcome import LintedScript, LintedWorkflow, LintFailure, LintOutcome
from qassay_cli.lint.scripts import MANIFEST, FoundScript
from qassay_server.resources import usable_cores

_MOST_AT_ONCE = 8
# These errors are the server's, so every script would meet them.
_SERVER_CODES = {"server_unavailable", "unauthenticated", "invalid_setting", "storage_limit"}


def lint_scripts(
    scripts: Sequence[FoundScript], lint: Callable[[Path], LintReport], rules: set[str]
) -> Iterator[LintOutcome | None]:
    """Yields the outcomes in order, with None for a found script that leaves no circuit."""

    def attempt(script: FoundScript) -> LintOutcome | None:
        try:
            return LintedScript(script.path, lint(script.path), rules)
        except QassayError as error:
            passed_over = error.code == "no_circuit" and not script.named
            return None if passed_over else _failure(script.path, error)

    # The first goes alone, to wait for the server and to meet any fault of the server's once.
    yield from map(attempt, scripts[:1])
    pool = ThreadPoolExecutor(min(usable_cores(), _MOST_AT_ONCE))
    try:
        yield from pool.map(attempt, scripts[1:])
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait for any script.


def lint_workflow(client: Client, folder: Path, rules: set[str]) -> LintOutcome:
    try:
        return LintedWorkflow(folder, client.lint_workflow(folder), rules)
    except QassayError as error:
        return _failure(folder / MANIFEST, error)


def _failure(path: Path, error: QassayError) -> LintFailure:
    """Returns an error as one file's outcome, or raises it if the server cannot be used."""
    if error.code in _SERVER_CODES:
        raise error
    return LintFailure(path, error)

"""Scores a search's programs, without holding a fault of the server against any of them."""

import secrets
from collections.abc import Callable, Sequence

from qassay._calls.arguments import Stage
from qassay._calls.discovery import DiscoveryMethods
from qassay._results.evaluation import Evaluation
from qassay._search.records import SearchProblem
from qassay._search.store import SearchStore
from qassay_engine.errors import QassayError

OnRecord = Callable[[int, Evaluation], None]


def evaluate_programs(
    client: DiscoveryMethods,
    store: SearchStore,
    problem: SearchProblem,
    stage: Stage,
    tasks: Sequence[tuple[str, int]],
    on_record: OnRecord,
) -> None:
    """Calls `on_record` with each task's index and record, as they finish.

    If the server fails a program, it must show that it can still score the starting one. The
    program then gets a second try, whose outcome stands, since it may itself be the cause.

    Args:
        tasks: Each is a program and its seed.

    Raises:
        QassayError: `server_unavailable` if the server fails the starting program too.
    """
    lost: list[int] = []

    def ask(asked: Sequence[tuple[str, int]], at: Stage, receive: OnRecord) -> None:
        client.evaluate_many(
            [program for program, _ in asked],
            problem.evaluator,
            problem.config,
            seed=[seed for _, seed in asked],
            stage=at,
            entry=problem.entry,
            on_record=receive,
        )

    def keep_unless_lost(index: int, record: Evaluation) -> None:
        if _server_fault(record):
            lost.append(index)
        else:
            on_record(index, record)

    def require_a_server(_: int, record: Evaluation) -> None:
        if fault := _server_fault(record):
            raise QassayError(
                "server_unavailable",
                f"The server cannot score programs. {fault} All finished work is saved, and the "
                "same command resumes.",
            )

    if tasks:
        ask(tasks, stage, keep_unless_lost)
    if lost:
        # With a new seed, the answer cannot come from the server's cache.
        ask([(store.candidate(0).program, secrets.randbits(63))], "screen", require_a_server)
        ask([tasks[i] for i in lost], stage, lambda index, record: on_record(lost[index], record))


def _server_fault(record: Evaluation) -> str | None:
    failure = record.failure
    return failure.message if failure and failure.code == "manager_error" else None

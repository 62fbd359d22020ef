"""A search's SQLite file. Every write is committed at once, so a kill loses no finished work."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qassay._calls.arguments import Stage
from qassay._results.evaluation import Audit, Evaluation
from qassay._search.configs import difference, with_defaults
from qassay._search.records import SearchCandidate, SearchProblem, SearchScore, why_unscored
from qassay_engine.errors import QassayError
from qassay_wire.secrets import without_secrets

_APPLICATION_ID = int.from_bytes(b"QSch")
_NOT_OURS = "{} is not a search's database. Leave it, and"
_SCORE = ", ".join(SearchScore._fields)
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = 1;
CREATE TABLE search (problem TEXT NOT NULL, seconds REAL NOT NULL);
CREATE TABLE candidates (
    id INTEGER PRIMARY KEY, generation INTEGER NOT NULL, island INTEGER, parent INTEGER,
    operators TEXT NOT NULL, description TEXT NOT NULL,
    program TEXT NOT NULL, program_key TEXT NOT NULL UNIQUE
);
CREATE INDEX candidates_by_generation ON candidates (generation);
CREATE TABLE evaluations (
    candidate INTEGER NOT NULL, stage TEXT NOT NULL, seed INTEGER NOT NULL, why_unscored TEXT,
    fitness REAL, meets_threshold INTEGER, quality REAL, cost REAL, x REAL, y REAL,
    PRIMARY KEY (candidate, stage)
);
CREATE TABLE confirmations (
    candidate INTEGER NOT NULL, seed INTEGER NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (candidate, seed)
);
CREATE TABLE audits (candidate INTEGER PRIMARY KEY, audit TEXT NOT NULL);
COMMIT;
"""
_SCORE_TABLES = ("evaluations", "confirmations", "audits")
# A new file is made in format 1 and upgraded, so that every file has come the same way.
_UPGRADES = (
    """
BEGIN;
PRAGMA user_version = 2;
ALTER TABLE search ADD COLUMN rounds INTEGER NOT NULL DEFAULT 0;
CREATE TABLE earlier_evaluations AS SELECT '' AS evaluator_version, * FROM evaluations WHERE 0;
CREATE TABLE earlier_confirmations AS SELECT '' AS evaluator_version, * FROM confirmations WHERE 0;
CREATE TABLE earlier_audits AS SELECT '' AS evaluator_version, * FROM audits WHERE 0;
COMMIT;
""",
)
_FORMAT_VERSION = 1 + len(_UPGRADES)


class SearchStore:
    """The one open connection to a search's file."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path = path
        self._db = connection

    def problem(self) -> SearchProblem | None:
        """Returns None until a search has begun."""
        saved = self._value("SELECT problem FROM search")
        return SearchProblem(**json.loads(saved)) if saved else None

    def check(self, problem: SearchProblem, defaults: dict[str, Any]) -> None:
        """Refuses to mix two searches in one file. The evaluator's version may differ."""
        saved, given = vars(self.problem() or problem).copy(), vars(problem).copy()
        saved["program"] = without_secrets(saved["program"])  # An older file may have some.
        for own in (saved, given):
            own["config"] = with_defaults(defaults, own["config"], to_compare=True)
        for name, value in given.items():
            if name != "evaluator_version" and saved[name] != value:
                shown = "" if name == "program" else f" ({difference(saved[name], value)})"
                raise _refusal(
                    f"{self.path} holds a search with another {name}{shown}. "
                    "Repeat that search's arguments to resume it, or"
                )

    def is_outdated(self, problem: SearchProblem, defaults: dict[str, Any]) -> bool:
        """Returns whether its scores are of another version of the evaluator, or of its config."""
        saved = self.problem() or problem
        has_new_keys = with_defaults(defaults, saved.config) != saved.config
        return has_new_keys or saved.evaluator_version != problem.evaluator_version

    def upgrade(self) -> None:
        """Brings the file to the present format. Each step happens wholly or not at all."""
        for script in _UPGRADES[self._value("PRAGMA user_version") - 1 :]:
            self._db.executescript(script)

    def begin_rescoring(
        self, problem: SearchProblem, record: Evaluation, score: SearchScore
    ) -> None:
        """Sets every score aside at once, and saves the start's new one.

        What is still to be rescored can then be read from the file, whenever a run is killed.
        """
        self.upgrade()
        version = (self.problem() or problem).evaluator_version
        with self._db:
            for table in _SCORE_TABLES:
                copy = f"INSERT INTO earlier_{table} SELECT ?, * FROM {table}"
                self._db.execute(copy, (version,))
                self._db.execute(f"DELETE FROM {table}")
            self._db.execute("UPDATE search SET problem = ?", (json.dumps(vars(problem)),))
            self._insert("evaluations", (0, record.stage, record.seed, None, *score))

    def outdated_evaluations(self) -> list[tuple[Stage, int]]:
        """Returns the stage and candidate of each that is yet to be repeated, `full` first."""
        return self._db.execute(
            "SELECT stage, candidate FROM earlier_evaluations "
            "EXCEPT SELECT stage, candidate FROM evaluations ORDER BY 1, 2"
        ).fetchall()

    def begin(
        self, problem: SearchProblem, start: SearchCandidate, record: Evaluation, score: SearchScore
    ) -> None:
        self.upgrade()
        with self._db:
            self._insert("search", (json.dumps(vars(problem)), 0, 0))
            self._insert("candidates", start)
            self._insert("evaluations", (start.id, record.stage, record.seed, None, *score))

    def add_candidates(self, candidates: Sequence[SearchCandidate]) -> None:
        with self._db:
            for candidate in candidates:
                self._insert("candidates", candidate)

    def add_evaluation(
        self, candidate: int, record: Evaluation, score: SearchScore | None, seconds: float
    ) -> None:
        """Saves an outcome, and the time that the search has taken in all."""
        numbers = score or [None] * len(SearchScore._fields)
        with self._db:
            row = candidate, record.stage, record.seed, why_unscored(record), *numbers
            self._insert("evaluations", row)
            self._db.execute("UPDATE search SET seconds = ?", (seconds,))

    def add_confirmation(self, candidate: int, record: Evaluation) -> None:
        with self._db:
            self._insert("confirmations", (candidate, record.seed, record.model_dump_json()))

    def add_audit(self, candidate: int, audit: Audit) -> None:
        with self._db:
            self._insert("audits", (candidate, audit.model_dump_json()))

    def set_seconds(self, seconds: float) -> None:
        with self._db:
            self._db.execute("UPDATE search SET seconds = ?", (seconds,))

    def end_round(self, number: int) -> None:
        with self._db:
            self._db.execute("UPDATE search SET rounds = ?", (number,))

    def round_count(self) -> int:
        """Returns how many rounds of a search over circuits are finished."""
        return int(self._value("SELECT rounds FROM search"))

    def generations(self) -> dict[int, int]:
        """Returns each candidate's generation or round, by its id."""
        return dict(self._db.execute("SELECT id, generation FROM candidates"))

    def seconds(self) -> float:
        return float(self._value("SELECT seconds FROM search") or 0)

    def evaluation_count(self) -> int:
        return int(self._value("SELECT count(*) FROM evaluations"))

    def candidate_count(self) -> int:
        return int(self._value("SELECT coalesce(max(id) + 1, 0) FROM candidates"))

    def last_generation(self) -> int:
        return int(self._value("SELECT max(generation) FROM candidates"))

    def has_program(self, key: str) -> bool:
        return bool(self._value("SELECT 1 FROM candidates WHERE program_key = ?", key))

    def has_text(self, program: str) -> bool:
        return bool(self._value("SELECT 1 FROM candidates WHERE program = ?", program))

    def has_older_scores(self) -> bool:
        """Returns whether an earlier qassay began the search."""
        if self._value("PRAGMA user_version") < _FORMAT_VERSION:
            return self.problem() is not None
        return bool(self._value("SELECT 1 FROM earlier_evaluations"))

    def candidate(self, number: int) -> SearchCandidate:
        rows = self._db.execute("SELECT * FROM candidates WHERE id = ?", (number,))
        return SearchCandidate(*rows.fetchone())

    def generation(self, number: int) -> list[SearchCandidate]:
        query = "SELECT * FROM candidates WHERE generation = ? ORDER BY id"
        return [SearchCandidate(*row) for row in self._db.execute(query, (number,))]

    def is_evaluated(self, candidate: int, stage: str) -> bool:
        query = "SELECT 1 FROM evaluations WHERE candidate = ? AND stage = ?"
        return bool(self._value(query, candidate, stage))

    def score(self, candidate: int, stage: str) -> SearchScore | None:
        query = (
            f"SELECT {_SCORE} FROM evaluations "
            "WHERE candidate = ? AND stage = ? AND fitness IS NOT NULL"
        )
        row = self._db.execute(query, (candidate, stage)).fetchone()
        return _score(*row) if row else None

    def full_scores(self) -> dict[int, SearchScore]:
        """Returns the `full` scores by candidate, shortest program first and then oldest."""
        rows = self._db.execute(
            f"SELECT id, {_SCORE} FROM evaluations JOIN candidates ON candidate = id "
            "WHERE stage = 'full' AND fitness IS NOT NULL ORDER BY length(program), id"
        )
        return {number: _score(*numbers) for number, *numbers in rows}

    def confirmation(self, candidate: int, seed: int) -> Evaluation | None:
        query = "SELECT record FROM confirmations WHERE candidate = ? AND seed = ?"
        saved = self._value(query, candidate, seed)
        return Evaluation.model_validate_json(saved) if saved else None

    def audit(self, candidate: int) -> Audit | None:
        saved = self._value("SELECT audit FROM audits WHERE candidate = ?", candidate)
        return Audit.model_validate_json(saved) if saved else None

    def _value(self, query: str, *arguments: object) -> Any:
        row = self._db.execute(query, arguments).fetchone()
        return row[0] if row else None

    def _insert(self, table: str, row: Sequence[object]) -> None:
        self._db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


@contextlib.contextmanager
def open_store(path: Path) -> Iterator[SearchStore]:
    """Opens or creates a search's file, and holds it against other processes.

    A new file in which no search began is removed again.

    Raises:
        QassayError: `invalid_request` if the file is in use, foreign, newer or cannot be
            opened; `storage_failed` if it cannot be read or written later.
    """
    is_new, store = not path.exists(), None
    # SQLite takes a file of one byte for an empty one, and would write over it.
    if not is_new and (not path.is_file() or path.stat().st_size == 1):
        raise _refusal(_NOT_OURS.format(path))
    try:
        # An absolute path is never one of SQLite's special names.
        with contextlib.closing(sqlite3.connect(path.absolute(), timeout=0)) as connection:
            _prepare(path, connection)
            store = SearchStore(path, connection)
            try:
                yield store
            finally:
                if is_new and store.problem() is None:
                    connection.close()
                    path.unlink()
    except sqlite3.DatabaseError as error:
        if store:
            message = f"Cannot use {path}: {error}. Mend that, and run the command again to resume."
            raise QassayError("storage_failed", message) from None
        reason = {
            "SQLITE_BUSY": f"Another search or program is using {path}. Wait for it to end, or",
            "SQLITE_NOTADB": _NOT_OURS.format(path),
        }.get(error.sqlite_errorname, f"Cannot open {path}: {error}. Mend that, or")
        raise _refusal(reason) from None


def _prepare(path: Path, db: sqlite3.Connection) -> None:
    # The lock lasts until the connection closes or the process dies.
    db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    db.rollback()
    if application != _APPLICATION_ID and (application or version or tables):
        raise _refusal(_NOT_OURS.format(path))
    if version > _FORMAT_VERSION:
        raise _refusal(
            f"{path} has format version {version}, and this qassay reads up to "
            f"{_FORMAT_VERSION}. Upgrade qassay, or"
        )
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
    if not tables:
        db.executescript(_SCHEMA)


def _score(fitness: float, meets_threshold: int | None, *numbers: float) -> SearchScore:
    return SearchScore(
        fitness, None if meets_threshold is None else bool(meets_threshold), *numbers
    )


def _refusal(reason: str) -> QassayError:
    return QassayError("invalid_request", f"{reason} name another file with --db.")

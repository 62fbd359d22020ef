"""Folder listings, atomic writes and cgroup limits. It needs only the standard library."""

# ruff: noqa: F401
# mypy: implicit-reexport

from qsolve._cgroups import cgroups, read_words, usable_cores
from qsolve._folder.inputs import is_workflow_input
from qsolve._folder.repository import (
    CASES_FILE,
    MAX_DEPTH,
    MAX_LISTED_BYTES,
    MAX_LISTED_ENTRIES,
    SKIP_DIRS,
    OversizedError,
    Repository,
    has_secret_name,
    list_repository,
)
from qsolve._outputs import can_write, is_same_file, write_whole

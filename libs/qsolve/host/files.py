"""A workflow's folder, files that are written whole, and the CPU quota. None needs a library."""

# ruff: noqa: F401
# mypy: implicit-reexport

from qsolve._cgroups import groups, usable_cores, words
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

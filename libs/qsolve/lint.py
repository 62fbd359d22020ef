"""Static checks of a workflow's folder. Nothing in it is executed, and no link is followed.

These catch mistakes early. The sandbox, not lint, is what contains hostile code.
"""

from qsolve._folder.repository import MAX_FILES, MAX_TOTAL_BYTES, SKIP_DIRS
from qsolve._lint.code import ALLOWED_MODULES, RISKY_CALLS, RISKY_IMPORTS, locked_modules
from qsolve._lint.findings import Finding, Severity, has_errors
from qsolve._lint.schemas import MAX_SCHEMA_BYTES
from qsolve._lint.secrets import MAX_TEXT_SCAN_BYTES
from qsolve._lint.workflow import lint_workflow

__all__ = [
    "ALLOWED_MODULES",
    "MAX_FILES",
    "MAX_SCHEMA_BYTES",
    "MAX_TEXT_SCAN_BYTES",
    "MAX_TOTAL_BYTES",
    "RISKY_CALLS",
    "RISKY_IMPORTS",
    "SKIP_DIRS",
    "Finding",
    "Severity",
    "has_errors",
    "lint_workflow",
    "locked_modules",
]

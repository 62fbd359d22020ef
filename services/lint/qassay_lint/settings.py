"""The lint service's settings."""

from pydantic import Field

from qassay_server.resources import usable_cores
from qassay_server.settings import ServerSettings


class LintSettings(ServerSettings):
    """The limits on lints.

    Attributes:
        lint_budget_seconds: The wall time for one lint's rules, unless it asks for another.
        lint_max_budget_seconds: The most that it may ask for.
        lint_read_seconds: The wall time for reading its circuit, on top of the budget.
        lint_slots: How many lints run at once. More wait their turn. Those that ask for a
            larger budget, and workflows, have as many slots again, so that an editor never
            waits for them.
        lint_workflow_seconds: The wall time for one workflow's lint.
        lint_workflow_memory_mb: The memory for it, in MiB.
    """

    lint_budget_seconds: float = Field(default=0.35, gt=0, le=3600)
    lint_max_budget_seconds: float = Field(default=60, gt=0, le=3600)
    lint_read_seconds: float = Field(default=25, gt=0)
    lint_slots: int = Field(default_factory=lambda: 2 * usable_cores(), ge=1)
    lint_workflow_seconds: float = Field(default=30, gt=0)
    lint_workflow_memory_mb: int = Field(default=1024, ge=64)

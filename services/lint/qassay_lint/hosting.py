"""What a process needs to know to host the lint service."""

from qassay_server.hosting.record import ServiceRecord

SERVICE = ServiceRecord(
    "qassay_lint.service:LintService",
    "qassay_lint.settings:LintSettings",
    lanes={"lint": "lint_slots", "slow_lint": "lint_slots"},
    peers=("runner",),
)

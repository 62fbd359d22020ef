"""An independent implementation of the Qsolve workflow SDK. See docs/guides/workflows.md.

The public names load on first use, so that a small module of this package is quick to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qsolve._errors import InvalidSolution, MethodUnavailable, QuantumNotAllowed, WorkflowError
    from qsolve._results import (
        CircuitStats,
        Estimate,
        MethodResult,
        Metrics,
        Mitigation,
        Provenance,
        Quality,
        Result,
        RunOutput,
        Uncertainty,
    )
    from qsolve._version import __version__
    from qsolve._workflow import MAX_SHOTS_PER_CIRCUIT, Context, Outcome, Workflow
    from qsolve.manifest import Manifest, load_workflow
    from qsolve.runner import estimate_run, run_workflow

__all__ = [
    "MAX_SHOTS_PER_CIRCUIT",
    "CircuitStats",
    "Context",
    "Estimate",
    "InvalidSolution",
    "Manifest",
    "MethodResult",
    "MethodUnavailable",
    "Metrics",
    "Mitigation",
    "Outcome",
    "Provenance",
    "Quality",
    "QuantumNotAllowed",
    "Result",
    "RunOutput",
    "Uncertainty",
    "Workflow",
    "WorkflowError",
    "__version__",
    "estimate_run",
    "load_workflow",
    "run_workflow",
]

_MODULES = ("_errors", "_results", "_version", "_workflow", "manifest", "runner")


def __dir__() -> list[str]:
    return sorted({*__all__, *globals()})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in (*__all__, "manifest", "runner"):
            raise AttributeError(f"module 'qsolve' has no attribute {name!r}")
        for module in _MODULES:
            found = vars(import_module(f"qsolve.{module}"))
            globals().update({public: found[public] for public in __all__ if public in found})
        return globals()[name]

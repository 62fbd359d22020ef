"""An independent implementation of the Qsolve workflow SDK. See docs/workflows.md."""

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

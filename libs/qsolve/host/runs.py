"""Runs, their results and their errors, without Qiskit."""

from qsolve._errors import (
    LimitExceeded,
    QuantumNotAllowed,
    ResultRefused,
    WorkflowCrash,
    WorkflowError,
    describe,
)
from qsolve._folder.files import read_input
from qsolve._folder.manifest import explain
from qsolve._results import Estimate, RunOutput, Sink
from qsolve._run.request import RunRequest, parse_overrides, prepare
from qsolve._targets.background import before_ending_signals
from qsolve._targets.dispatch import SampleResult
from qsolve._text import event_text, printable_lines, report_text, run_text
from qsolve._validation.cases import BenchmarkReport, load_cases
from qsolve._validation.gates import run_gates
from qsolve.lint._findings import finding, in_order
from qsolve.lint._secrets import scan_for_secrets

__all__ = [
    "BenchmarkReport",
    "Estimate",
    "LimitExceeded",
    "QuantumNotAllowed",
    "ResultRefused",
    "RunOutput",
    "RunRequest",
    "SampleResult",
    "Sink",
    "WorkflowCrash",
    "WorkflowError",
    "before_ending_signals",
    "describe",
    "event_text",
    "explain",
    "finding",
    "in_order",
    "load_cases",
    "parse_overrides",
    "prepare",
    "printable_lines",
    "read_input",
    "report_text",
    "run_gates",
    "run_text",
    "scan_for_secrets",
]

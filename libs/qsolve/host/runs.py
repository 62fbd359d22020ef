"""Runs, their results and their errors, without Qiskit."""

# ruff: noqa: F401
# mypy: implicit-reexport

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
from qsolve._lint.findings import finding, in_order
from qsolve._lint.secrets import scan_for_secrets
from qsolve._printable import printable_lines
from qsolve._results import Estimate, RunOutput, Sink
from qsolve._run.request import RunRequest, parse_overrides, prepare
from qsolve._targets.background import before_ending_signals
from qsolve._targets.dispatch import SampleResult
from qsolve._text import event_text, report_text, run_text
from qsolve._validation.cases import BenchmarkReport, load_cases
from qsolve._validation.gates import run_gates

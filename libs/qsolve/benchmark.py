"""The gates that a workflow must pass, and the cases that they run."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from qsolve._run.importing import fresh_modules
from qsolve._validation.cases import (
    HARDWARE_TARGET,
    MAX_HARDWARE_CASES,
    BenchmarkReport,
    Case,
    CaseResult,
    Expect,
    Gate,
    load_hardware_cases,
)
from qsolve._validation.expectations import MIN_COVERAGE, check_estimate, check_quality
from qsolve._validation.gates import FLOAT_NOISE, run_gates
from qsolve.runner import estimate_run, run_workflow

__all__ = [
    "FLOAT_NOISE",
    "HARDWARE_TARGET",
    "MAX_HARDWARE_CASES",
    "MIN_COVERAGE",
    "BenchmarkReport",
    "Case",
    "CaseResult",
    "Expect",
    "Gate",
    "check_estimate",
    "check_quality",
    "load_hardware_cases",
    "run_benchmarks",
]


def run_benchmarks(workflow_dir: str | Path, target: str = "sim-cpu") -> BenchmarkReport:
    """Runs every case and every gate in this process. It does not lint.

    Args:
        workflow_dir: The folder that holds `qsolve.yaml`.
        target: For the cases that name none.

    Raises:
        FileNotFoundError, ValueError: The manifest, a schema or a case does not load.
    """
    root = Path(workflow_dir).resolve()
    isolated = _as_if_new_process(root)
    run, estimate = isolated(partial(run_workflow, root)), isolated(partial(estimate_run, root))
    return run_gates(root, target, run=run, estimate=estimate)


@contextmanager
def _as_if_new_process(root: Path) -> Iterator[None]:
    """Keeps module-level caches and global generators from making two runs agree."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed()
    np.random.seed()
    try:
        with fresh_modules(root):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)

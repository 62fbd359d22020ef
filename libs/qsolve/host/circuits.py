"""What a host needs to run a workflow in one process and its circuits in another. Loads Qiskit."""

# ruff: noqa: F401
# mypy: implicit-reexport

from qsolve._circuits.portable import (
    BLOCK_SUFFIX,
    MAX_NESTING,
    MAX_OPERATIONS,
    STANDARD_GATES,
    as_block,
)
from qsolve._circuits.shapes import Shape, SplitCircuit, split
from qsolve._metering.executor import Executor
from qsolve._metering.reports import check_report
from qsolve._metering.statistics import basis_pass_manager
from qsolve._plain import plain
from qsolve._run.driver import drive_estimate, drive_run, open_target
from qsolve._run.instance import LocalInstance
from qsolve._targets.backend import ProviderJobFailed

"""The targets that circuits run on."""

import re

from qsolve._errors import WorkflowError
from qsolve._targets.aer import AerBackend
from qsolve._targets.backend import AsyncBackend, Backend, ProviderJobFailed
from qsolve._targets.dispatch import SampleResult

__all__ = [
    "AerBackend",
    "AsyncBackend",
    "Backend",
    "ProviderJobFailed",
    "SampleResult",
    "get_backend",
]


def get_backend(target: str) -> Backend:
    """Returns the backend for `sim-cpu`, `sim-gpu`, `fake:<device>[@scale]` or `ibm:<device>`.

    Raises:
        WorkflowError: The target, device or scale is unknown, or cannot be used here.
    """
    if target in ("sim-cpu", "sim-gpu"):
        return AerBackend(gpu=target == "sim-gpu")
    # Importing qiskit-ibm-runtime takes a second, which simulators need not pay.
    if fake := re.fullmatch(r"fake:(\w{1,60})(?:@(.*))?", target):
        from qsolve._targets.fake import FakeBackend

        return FakeBackend(fake[1], 1.0 if fake[2] is None else _scale(fake[2]))
    if ibm := re.fullmatch(r"ibm:([A-Za-z0-9_.-]{1,60})", target):
        from qsolve._targets.ibm import connect

        return connect(ibm[1])
    raise WorkflowError(
        f"Unknown target '{target}'. Use sim-cpu, sim-gpu, fake:<device>[@scale] or ibm:<device>."
    )


def _scale(text: str) -> float:
    try:
        if 1 <= (scale := float(text)) <= 10:
            return scale
    except ValueError:
        pass
    raise WorkflowError(f"The noise scale must be a number from 1 to 10, got '{text}'.")

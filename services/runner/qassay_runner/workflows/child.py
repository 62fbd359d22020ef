"""What the workflows' zygote loads, and how each fork becomes a sandbox or a driver."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from qassay.v1.runner_pb2 import RunWorkflowRequest
from qassay.v1.workflow_pb2 import Workflow
from qassay_runner.sandbox import confinement
from qassay_runner.sandbox.scratch import move_into
from qassay_runner.sandbox.task import SandboxTask
from qassay_runner.workflows import driver, sandboxed
from qassay_runner.workflows.connection import PeerConnection
from qassay_runner.workflows.task import WorkflowTask
from qassay_server.workers.child import peer_socket
from qassay_server.workers.codec import decode_task
from qassay_wire.workflow_files import write_workflow
from qsolve.host.circuits import basis_pass_manager

_ALWAYS_IMPORTED = ("qsolve.backends", "qsolve.bridge")
# Of these, PySCF and scikit-learn need not be installed.
_OFTEN_IMPORTED = (
    *("qiskit.circuit.library", "qiskit.quantum_info"),
    *("scipy.linalg", "scipy.optimize", "scipy.sparse.linalg", "scipy.stats"),
    *("pyscf.cc", "pyscf.fci", "pyscf.mcscf", "pyscf.scf"),
    *("sklearn.decomposition", "sklearn.metrics", "sklearn.model_selection", "sklearn.svm"),
)
_OFTEN_FAKED = ("fez", "marrakesh", "torino")


def warm_up(depth: str) -> None:
    """Only loads: once a process has transpiled or simulated, its forks hang in doing so."""
    confinement.prepare()
    for module in _ALWAYS_IMPORTED:
        importlib.import_module(module)
    basis_pass_manager()
    if depth != "full":
        return
    for module in _OFTEN_IMPORTED:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    from qsolve.host.devices import recorded_device

    for name in _OFTEN_FAKED:
        _ = recorded_device(name).target  # Reads its calibration, which the device then keeps.


def handler(request: bytes, send: Callable[[bytes], None]) -> None:
    outer = decode_task(SandboxTask, request)
    task = decode_task(WorkflowTask, outer.request)
    move_into(outer.scratch)
    os.environ.update(task.variables)
    root = Path(outer.scratch, "workflow")
    root.mkdir()
    if task.role == "sandbox":
        write_workflow(Workflow.FromString(task.request), root)
        _reset_inherited_state(outer.scratch)
        os.chdir(root)
        confinement.confine(outer)
        sandboxed.serve(PeerConnection(peer_socket(0), spin=task.spin), root)
        return
    asked = RunWorkflowRequest.FromString(task.request)
    write_workflow(asked.workflow, root)
    # It parses a stranger's files and simulates a stranger's circuits, so it too is confined.
    if task.confined:
        confinement.confine(outer)
    else:
        confinement.limit_data(outer.memory_bytes)
    driver.drive(task, asked, root, send)


def _reset_inherited_state(scratch: str) -> None:
    # Every fork would otherwise draw the same numbers, and an unseeded workflow look reproducible.
    np.random.seed()
    if pyscf_settings := sys.modules.get("pyscf.lib.parameters"):
        vars(pyscf_settings)["TMPDIR"] = scratch

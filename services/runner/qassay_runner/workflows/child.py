"""The module that the workflow zygote imports, and its children run."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from qassay.v1.workflow_pb2 import Workflow
from qassay_runner.sandbox import confinement
from qassay_runner.sandbox.job import Job
from qassay_runner.sandbox.scratch import move_into
from qassay_runner.workflows import guest, trusted
from qassay_runner.workflows.link import Link
from qassay_runner.workflows.orders import Orders
from qassay_server.workers.child import peer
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
    # Libraries look for configuration in the working directory as they load.
    os.chdir("/")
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
    job = Job.decode(request)
    orders = Orders.decode(job.request)
    move_into(job.scratch)
    os.environ.update(orders.variables)
    root = Path(job.scratch, "workflow")
    root.mkdir()
    if orders.part == "guest":
        write_workflow(Workflow.FromString(orders.request), root)
        _forget_the_zygote(job.scratch)
        os.chdir(root)
        confinement.confine(job)
        guest.serve(Link(peer(0), watch=orders.watch), root)
        return
    asked = trusted.read(orders, root)
    # It parses a stranger's files and simulates a stranger's circuits, so it too is confined.
    if orders.confined:
        confinement.confine(job)
    else:
        confinement.limit_data(job.memory_bytes)
    trusted.play(orders, asked, root, send)


def _forget_the_zygote(scratch: str) -> None:
    # Every fork would otherwise draw the same numbers, and an unseeded workflow look reproducible.
    np.random.seed()
    if pyscf_settings := sys.modules.get("pyscf.lib.parameters"):
        vars(pyscf_settings)["TMPDIR"] = scratch

"""The sandbox's entry point, which preloads a framework and then runs one script or candidate."""

import contextlib
import importlib.metadata
import importlib.util
from collections.abc import Callable

from qassay.v1.runner_pb2 import BuildCircuitRequest, BuildCircuitResponse
from qassay_frontends import FRONT_ENDS
from qassay_runner.candidates import child as candidates
from qassay_runner.editor import child as editor
from qassay_runner.problems import building
from qassay_runner.sandbox import confinement
from qassay_runner.sandbox.task import SandboxTask
from qassay_runner.scripts import layout
from qassay_server.workers.codec import decode_task

# Only imports: once a process has transpiled, its forks hang in the transpiler.
_COMMON_IMPORTS = (
    "matplotlib.backends.backend_agg",
    "matplotlib.pyplot",
    "qiskit.providers.fake_provider",
    "qiskit.visualization",
    "qiskit_aer",
    "qiskit_ibm_runtime.fake_provider",
)


def warm_up(depth: str) -> None:
    """Loads the framework named, or else Qiskit and, at full depth, what is often used with it."""
    if depth == "openqasm":
        candidates.import_framework("qassay_frontends.qasm.problem")
        return
    front_end = FRONT_ENDS.get(depth, FRONT_ENDS["qiskit"])
    unneeded = front_end.unneeded_imports.items()
    hidden = [name for name, user in unneeded if not importlib.util.find_spec(user)]
    candidates.import_framework(front_end.name, *hidden)
    if front_end.name in candidates.FRAMEWORKS:
        candidates.warm_up(front_end.name)
    _ = front_end.reader
    if depth == "full":
        for module in _COMMON_IMPORTS:
            importlib.import_module(module)


def handler(request: bytes, send: Callable[[bytes], None]) -> None:
    """Sends a script's response; or, with no script, the isolation and then the versions."""
    task = decode_task(SandboxTask, request)
    if task.subject == "candidate":
        candidates.handler(request, send)
        return
    if task.subject == "program":
        send(editor.run(task))
        return
    build = BuildCircuitRequest.FromString(task.request)
    layout.move_in(task.scratch, build.source)
    isolation = confinement.confine(task)
    if task.request:
        send(building.build_circuit(build, task.seconds).SerializeToString())
    else:
        send(isolation.SerializeToString())
        send(BuildCircuitResponse(versions=_versions()).SerializeToString())


def _versions() -> dict[str, str]:
    """Returns the version of each framework that is installed, and of each language."""
    found = {"openqasm2": "2.0", "openqasm3": "3.0"}
    for name, front_end in FRONT_ENDS.items():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(front_end.distribution)
    return found

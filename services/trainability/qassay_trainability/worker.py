"""The module that trainability workers are forked with. It must not import gRPC."""

import time
from collections.abc import Callable
from functools import partial

from numba.core import event
from numba.core.registry import cpu_target

from qassay.v1 import trainability_pb2 as pb
from qassay_engine.gpu.backend import Gpu
from qassay_engine.observable import parse_observable
from qassay_engine.resources import Resources
from qassay_trainability.analyses import run_analysis
from qassay_trainability.backends import run_on_backend
from qassay_trainability.inspection import describe, inspect
from qassay_trainability.parameters import read_circuit
from qassay_trainability.tasks import Task
from qassay_trainability.warm_up import compile_kernels
from qassay_wire.inputs import read_with_inputs

_PROGRESS_SECONDS = 0.1


def warm_up(depth: str) -> None:
    cpu_target.target_context.refresh()  # Most of the time that a first cached kernel takes.
    if depth == "full":
        compile_kernels()


def handler(data: bytes, send: Callable[[bytes], None]) -> None:
    task = Task.decode(data)
    if task.kind == "try_gpu":
        Gpu().open()
        return
    request = task.request
    if task.kind == "inspect":
        entries = request.settings.inputs
        circuit, notes, inputs = read_with_inputs(request.circuit, entries, 0, holding=True)
        if request.observable:
            parse_observable(request.observable, circuit.qubit_count)
        send(inspect(circuit, notes, inputs).SerializeToString())
        return
    circuit, notes, inputs = read_circuit(request)
    observable = parse_observable(request.observable, circuit.qubit_count)
    if task.kind == "describe":
        send(describe(circuit, observable, notes, inputs, request.settings).SerializeToString())
        return
    [analysis] = request.analyses
    progress = _Progress(analysis, send)
    resources = Resources(task.thread_count, task.memory_bytes, progress.report)
    with event.install_listener("numba:compile", progress):
        run = partial(run_analysis, analysis, circuit, observable, request.settings)
        results, provenance = run_on_backend(run, resources, task)
    if provenance:
        send(pb.AnalyzeResponse(provenance=provenance).SerializeToString())
    send(pb.AnalyzeResponse(partial=results).SerializeToString())


class _Progress(event.Listener):  # type: ignore[misc]
    """Sends progress at a limited rate, and says so when numba has to compile."""

    def __init__(self, analysis: pb.Analysis.ValueType, send: Callable[[bytes], None]) -> None:
        self._analysis, self._send = analysis, send
        self._fraction = 0.0
        self._next_time = 0.0
        self._compiling = 0

    def report(self, fraction: float, message: str) -> None:
        self._fraction = min(max(fraction, self._fraction), 1.0)
        if time.monotonic() >= self._next_time:
            self._say(message)

    def on_start(self, _: object) -> None:
        self._compiling += 1
        if self._compiling == 1:
            self._say("Compiling kernels (first run only)")

    def on_end(self, _: object) -> None:
        self._compiling -= 1

    def _say(self, message: str) -> None:
        self._next_time = time.monotonic() + _PROGRESS_SECONDS
        progress = pb.JobProgress(analysis=self._analysis, fraction=self._fraction, message=message)
        self._send(pb.AnalyzeResponse(progress=progress).SerializeToString())

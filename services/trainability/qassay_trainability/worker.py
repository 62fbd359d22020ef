"""The module that workers are forked with, which carries out tasks. It must not import gRPC."""

import time
from collections.abc import Callable
from functools import partial

from numba.core import event
from numba.core.registry import cpu_target

from qassay.v1 import trainability_pb2 as pb
from qassay_engine.angles import Expressions
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.cost import Cost
from qassay_engine.gpu.backend import Gpu
from qassay_engine.lowering import lower
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import Pauli, PauliSum
from qassay_engine.resources import Resources
from qassay_server.workers.codec import decode_task
from qassay_trainability.analyses import all_analyses
from qassay_trainability.analysis_record import ServedAnalysis
from qassay_trainability.backends import run_on_backend
from qassay_trainability.inspection import describe, inspect
from qassay_trainability.parameters import read_circuit
from qassay_trainability.tasks import AnalysisTask
from qassay_wire.inputs import read_with_inputs

_PROGRESS_SECONDS = 0.1
# Loaded before workers are forked, so that none of them pays for the imports.
_RUN_MODULES = {a.name: a.load() for a in all_analyses().values() if not a.own_sizes}


def warm_up(depth: str) -> None:
    """Prepares numba. At the depth `full`, also compiles or loads every kernel."""
    cpu_target.target_context.refresh()  # Most of the time that a first cached kernel takes.
    if depth != "full":
        return
    import scipy.linalg  # noqa: F401 - matrices need it

    expressions = Expressions(1)
    gate = Gate("rx", (0,), (expressions.parameter(0),))
    cost = Cost(lower(Circuit(1, ("θ",), expressions, (gate,))), {Pauli(z=1): 1.0})
    for module in _RUN_MODULES.values():
        if hasattr(module, "warm_up"):
            module.warm_up(cost)


def handler(data: bytes, send: Callable[[bytes], None]) -> None:
    task = decode_task(AnalysisTask, data)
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
    holding = any(all_analyses()[number].holds_inputs for number in request.analyses)
    circuit, notes, inputs = read_circuit(request, holding=holding)
    observable = parse_observable(request.observable, circuit.qubit_count)
    if task.kind == "describe":
        send(describe(circuit, observable, notes, inputs, request.settings).SerializeToString())
        return
    [number] = request.analyses
    analysis, progress = all_analyses()[number], _ProgressSender(number, send)
    resources = Resources(task.thread_count, task.memory_bytes, progress.report)
    with event.install_listener("numba:compile", progress):
        run = partial(_run_analysis, analysis, circuit, observable, request.settings)
        if analysis.uses_gpu:
            results, provenance = run_on_backend(run, resources, task)
        else:
            results, provenance = run(resources), None
    if provenance:
        send(pb.AnalyzeResponse(provenance=provenance).SerializeToString())
    send(pb.AnalyzeResponse(partial=results).SerializeToString())


def _run_analysis(
    analysis: ServedAnalysis,
    circuit: Circuit,
    observable: PauliSum,
    settings: pb.Settings,
    resources: Resources,
) -> pb.AnalysisResults:
    began = time.monotonic()
    resources.progress(0.0, "Preparing the circuit")
    lowered = lower(circuit, analysis.extra_operations)
    result = _RUN_MODULES[analysis.name].run(lowered, observable, settings, resources)
    result.elapsed_ms = 1000 * (time.monotonic() - began)
    return pb.AnalysisResults(**{analysis.name: result})


class _ProgressSender(event.Listener):  # type: ignore[misc]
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

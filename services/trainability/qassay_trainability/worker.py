"""The module that workers are forked with, which carries out tasks. It must not import gRPC."""

import importlib
import json
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec

from numba.core import event
from numba.core.registry import cpu_target

from qassay.v1 import trainability_pb2 as pb
from qassay_engine.angles import Expressions
from qassay_engine.circuit import CHANNEL, Circuit, Gate
from qassay_engine.draws import spread_of
from qassay_engine.errors import QassayError
from qassay_engine.gpu.backend import Gpu
from qassay_engine.lowering import lower
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import Pauli, support_of
from qassay_engine.resources import Resources
from qassay_server.workers.codec import decode_task
from qassay_trainability.analyses import all_analyses
from qassay_trainability.analysis_record import AnalysisInput, ServedAnalysis
from qassay_trainability.inspection import circuit_provenance, inspect
from qassay_trainability.noisy_problem import NoisyProblem, device_of
from qassay_trainability.parameters import read_init
from qassay_trainability.repair.worker_steps import run_step
from qassay_trainability.simulations import statement
from qassay_trainability.tasks import AnalysisTask
from qassay_wire.circuits import not_unitary
from qassay_wire.inputs import read_with_inputs

_PROGRESS_SECONDS = 0.1
_GPU_CODES = ("backend_unavailable", "out_of_memory")

# Loaded before workers are forked, so that none of them pays for the imports.
for _analysis in all_analyses().values():
    for _module in _analysis.preloads:
        importlib.import_module(_module)


def warm_up(depth: str) -> None:
    """Prepares numba. At the depth `full`, also compiles or loads every kernel."""
    cpu_target.target_context.refresh()  # Most of the time that a first cached kernel takes.
    if depth != "full":
        return
    import scipy.linalg  # noqa: F401 - matrices need it

    expressions = Expressions(1)
    gate = Gate("rx", (0,), (expressions.parameter(0),))
    lowered = lower(Circuit(1, ("θ",), expressions, (gate,)))
    tiny = AnalysisInput(
        lowered, {Pauli(z=1): 1.0}, spread_of("uniform"), pb.Settings(), Resources()
    )
    for analysis in all_analyses().values():
        analysis.warm_up(tiny)


def handler(data: bytes, send: Callable[[bytes], None]) -> None:
    task = decode_task(AnalysisTask, data)
    if task.kind == "try_gpu":
        Gpu().open()
        return
    request = task.request
    if task.kind == "device":
        send(device_of(request.settings.noise).SerializeToString())
        return
    if task.kind == "inspect":
        entries = request.settings.inputs
        program, inputs = read_with_inputs(request.circuit, entries, 0, holding=True)
        if request.observable:
            parse_observable(request.observable, program.qubit_count)
        send(inspect(program, inputs).SerializeToString())
        return
    if task.kind == "repair":
        send(json.dumps(run_step(task)).encode())
        return
    asked = [all_analyses()[number] for number in request.analyses]
    run_on_loss = asked[0].run_on_loss if request.HasField("loss") else None
    uses_data = asked[0].uses_data or run_on_loss is not None
    problem = NoisyProblem(
        request,
        holding=task.kind == "analyze" and (asked[0].holds_inputs or run_on_loss is not None),
        uses_data=task.kind == "analyze" and uses_data,
        needs_weights=any(analysis.needs_weights for analysis in asked),
        needs_cost=any(analysis.needs_cost for analysis in asked),
    )
    # Describing reads this too, so a point that does not fit fails the job, and not each analysis.
    init = read_init(problem.ideal.circuit, request.settings)
    if task.kind == "describe":
        send(circuit_provenance(problem).SerializeToString())
        return
    [number] = request.analyses
    analysis, progress = all_analyses()[number], _ProgressSender(number, send)
    resources = Resources(
        task.thread_count, task.memory_bytes, progress.report, seconds=task.seconds
    )

    def run(resources: Resources) -> pb.AnalysisResults:
        began = time.monotonic()
        resources.progress(0.0, "Preparing the circuit")
        honours_noise = CHANNEL in analysis.extra_operations
        left_out = [] if honours_noise else _left_out(analysis, problem)
        data = problem.filled.data if problem.filled and uses_data else None
        if problem.learning and analysis.needs_cost and not run_on_loss:
            left_out.append(_without_loss(analysis))
        if problem.filled and not uses_data:
            left_out.append(
                f"The {analysis.name} analysis does not use the data's rows. Each input is drawn "
                "uniformly from the range of its column."
            )
        circuit, observable = (
            problem.noisy[:2] if honours_noise else (problem.ideal.circuit, problem.observable)
        )
        lowered = lower(circuit, analysis.extra_operations)
        given = AnalysisInput(lowered, observable, init, request.settings, resources, data)
        if run_on_loss:
            result = run_on_loss(given, problem)
        elif analysis.reads_request:
            result = analysis.run(given, request)
        else:
            result = analysis.run(given, problem) if honours_noise else analysis.run(given)
        if left_out:
            result.warnings[:0] = left_out
        result.elapsed_ms = 1000 * (time.monotonic() - began)
        if hasattr(result, "simulation") and result.HasField("simulation"):
            seconds, read_count = result.elapsed_ms / 1000, support_of(observable).bit_count()
            result.simulation.statement = statement(
                result.simulation, seconds, problem.qubit_count, read_count
            )
        return pb.AnalysisResults(**{analysis.name: result})

    with event.install_listener("numba:compile", progress):
        try:
            if analysis.uses_gpu:
                results, provenance = _run_on_backend(run, resources, task)
            else:
                results, provenance = run(resources), None
        except QassayError as error:
            raise problem.explain(error) from None
    if provenance:
        send(pb.AnalyzeResponse(provenance=provenance).SerializeToString())
    send(pb.AnalyzeResponse(partial=results).SerializeToString())


def _left_out(analysis: ServedAnalysis, problem: NoisyProblem) -> list[str]:
    """Returns what an analysis that cannot honour noise must say of the ideal twin.

    Raises:
        QassayError: The twin is not unitary, or the analysis may not stand in for the noisy one.
    """
    name, twin = analysis.name, problem.ideal
    if twin.obstacle:
        raise not_unitary(twin.obstacle, f"the {name} analysis takes only unitary circuits")
    clause = problem.clause or (f"with {problem.shots:,} shots" if problem.shots else "")
    if clause and not analysis.runs_without_noise:
        raise QassayError(
            "unsupported_noise",
            f"The {name} analysis cannot be run {clause}. To leave noise out, give --noise none.",
        )
    sentences = []
    if clause:
        sentences.append(
            f"Noise is left out of the {name} analysis, which is of the ideal circuit as it is "
            f"written, and not {clause}."
        )
    if twin.measurement and analysis.runs_without_noise:
        sentences.append(
            f"The {name} analysis is of the unitary circuit with the same cost, in which "
            "mid-circuit measurements are left out and their qubits control the gates."
        )
    return sentences


def _without_loss(analysis: ServedAnalysis) -> str:
    """Returns what an analysis that cannot honour a loss must say, or raises `unsupported_cost`."""
    if not analysis.runs_without_loss:
        raise QassayError(
            "unsupported_cost",
            f"The {analysis.name} analysis takes the mean of one observable, and not a loss. "
            "Name one with -o, and give no data.",
        )
    return (
        f"The loss is left out of the {analysis.name} analysis, which is of the circuit alone. "
        "Where it needs an observable, it takes the loss's first readout."
    )


def _run_on_backend(
    run: Callable[[Resources], pb.AnalysisResults], resources: Resources, task: AnalysisTask
) -> tuple[pb.AnalysisResults, pb.Provenance | None]:
    """Runs on the GPU or the CPU, as asked. Gives a provenance if the GPU was used or failed."""
    backend = task.request.settings.backend
    is_optional = backend == pb.BACKEND_AUTO
    if not (backend == pb.BACKEND_CUPY or (is_optional and find_spec("cupy"))):
        return run(resources), None
    gpu = Gpu(task.gpu_min_seconds if is_optional else None)
    try:
        results = run(replace(resources, gpu=gpu))
    except QassayError as error:
        if not (is_optional and gpu.asked and error.code in _GPU_CODES):
            raise
        warning = f"The CPU was used in place of the GPU. {error.message}"
    else:
        if gpu.card is None:
            return results, None
        described = pb.Gpu(**gpu.card.description._asdict())
        return results, pb.Provenance(backend=pb.BACKEND_CUPY, gpu=described)
    # From the start, so that no result mixes the two.
    return run(resources), pb.Provenance(warnings=[warning])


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

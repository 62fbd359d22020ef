"""The noiseless targets, `sim-cpu` and `sim-gpu`, and all calls to Qiskit Aer."""

import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.transpiler import Target

from qsolve._circuits.portable import BLOCK_SUFFIX, STANDARD_GATES
from qsolve._circuits.shapes import Floats, Shape
from qsolve._circuits.stabilizers import CLIFFORDS
from qsolve._errors import WorkflowError
from qsolve._targets.backend import Backend
from qsolve._targets.dispatch import SampleResult
from qsolve._threads import loading_within_quota
from qsolve.sim import simulator_threads

# A workflow may also call Aer itself, which then runs on a thread that no limit of ours reaches.
with loading_within_quota():
    from qiskit_aer import AerSimulator
    from qiskit_aer.backends.aer_compiler import generate_aer_config
    from qiskit_aer.backends.backend_utils import CircuitHeader
    from qiskit_aer.backends.controller_wrappers import AerCircuit

# Aer may give circuits of these to its stabilizer method, which holds no amplitudes.
_STABILIZER_OPERATIONS = frozenset((*CLIFFORDS, "rz", "measure", "barrier"))


def simulate(
    simulator: AerSimulator, circuits: Sequence[QuantumCircuit], **options: Any
) -> list[dict[str, Any]]:
    """Runs one Aer job, and returns its experiments as Aer's plain dictionaries."""
    # `run` would hand this call to a shared thread, which keeps its own OpenMP limit and does not
    # survive a fork.
    with simulator_threads():
        output = simulator._execute_circuits_job(list(circuits), None, options, format_result=False)
    return _experiments(output)


def _experiments(output: dict[str, Any]) -> list[dict[str, Any]]:
    if not output["success"]:
        raise WorkflowError(f"The simulator could not run a circuit: {output['status']}")
    return list(output["results"])


def sample_result(experiment: dict[str, Any], clbit_count: int) -> SampleResult:
    """Returns an experiment's counts, in Aer's order."""
    counts = {
        bin(int(outcome, 16))[2:].zfill(clbit_count): count
        for outcome, count in experiment["data"].get("counts", {}).items()
    }
    return SampleResult(counts, sum(counts.values()), experiment.get("time_taken", 0.0))


class AerBackend(Backend):
    """Aer with its default settings: one run for each circuit, under that circuit's seed."""

    provider = "aer"

    def __init__(self, gpu: bool = False) -> None:
        self.target, self.device, self.max_qubits = (
            ("sim-gpu", "aer-gpu", 30) if gpu else ("sim-cpu", "aer-cpu", 26)
        )
        self._simulator = AerSimulator()
        if gpu:
            if not _has_gpu():
                raise WorkflowError(
                    "sim-gpu needs an NVIDIA GPU and the GPU build of Aer. Install qiskit-aer-gpu "
                    "in place of qiskit-aer, or use sim-cpu."
                )
            self._simulator.set_options(device="GPU")

    def sample(self, circuit: QuantumCircuit, shots: int, seed: int) -> SampleResult:
        return self._run(self._runnable(circuit, seed), shots, seed)[0]

    def _run(
        self, circuit: QuantumCircuit, shots: int, seed: int
    ) -> tuple[SampleResult, Floats | None]:
        (experiment,) = simulate(self._simulator, [circuit], shots=shots, seed_simulator=seed)
        probabilities = experiment["data"].get("probabilities")
        return sample_result(experiment, circuit.num_clbits), probabilities

    def _runnable(self, circuit: QuantumCircuit, seed: int) -> QuantumCircuit:
        if _is_native(circuit):
            return circuit
        # A gate that Aer has, sent as a block, is only unrolled: optimizing would reorder qubits
        # and so change which shots a seed gives.
        names = {name.removesuffix(BLOCK_SUFFIX) for name in circuit.count_ops()} - {"barrier"}
        level = 0 if names <= set(_aer_target().operation_names) else None
        return transpile(
            circuit, target=_aer_target(), seed_transpiler=seed, optimization_level=level
        )


def sample_with_probabilities(
    backend: AerBackend, circuit: QuantumCircuit, shots: int, seed: int
) -> tuple[SampleResult, Floats | None]:
    """Gives the counts of `backend.sample`, and the exact distribution if it costs no second run.

    Entry i of that distribution is the probability that the classical bits read i.
    """
    runnable = backend._runnable(circuit, seed)
    items = list(runnable.data)
    first = next(i for i, item in enumerate(items) if item.name == "measure")
    read = {i.clbits[0]: i.qubits[0] for i in items[first:] if i.name == "measure"}
    if (
        any(item.name not in ("measure", "barrier") for item in items[first:])
        or len(set(read.values())) != runnable.num_clbits
        or runnable.count_ops().keys() <= _STABILIZER_OPERATIONS
    ):
        return backend._run(runnable, shots, seed)
    saving = runnable.copy()
    del saving.data[first:]
    saving.save_probabilities([read[clbit] for clbit in runnable.clbits])
    for item in items[first:]:
        saving._append(item)
    return backend._run(saving, shots, seed)


def sample_directly(
    backend: AerBackend,
    shape: Shape,
    numbers: Floats,
    shots: int,
    seed: int,
    read: Sequence[int] | None,
) -> tuple[SampleResult, Floats | None]:
    """Samples a shape that `runs_directly`, with no Qiskit circuit in between.

    Up to about 12 qubits, Aer takes longer to read a Qiskit circuit than to simulate it.

    Args:
        read: The qubit that each classical bit reads, if the distribution is wanted.
    """
    if read and (len(set(read)) < len(read) or _may_be_clifford(shape, numbers)):
        read = None
    widths = SimpleNamespace(num_qubits=shape.qubit_count, num_clbits=shape.clbit_count)
    options = backend._simulator.options
    config = generate_aer_config([widths], options, shots=shots, seed_simulator=seed)
    circuit = _assembled(shape, numbers, read)
    with simulator_threads():
        (experiment,) = _experiments(backend._simulator._execute_circuits([circuit], None, config))
    return sample_result(experiment, shape.clbit_count), experiment["data"].get("probabilities")


def exact_probabilities(circuit: QuantumCircuit, qubits: Sequence[int]) -> Floats:
    """Returns the distribution of `qubits` after a circuit of gates. `qubits[j]` is bit j."""
    if not _is_native(circuit):
        circuit = transpile(circuit, target=_aer_target(), optimization_level=0)
    saving = circuit.copy()
    saving.save_probabilities(list(qubits))
    (experiment,) = simulate(AerSimulator(method="statevector"), [saving], shots=1)
    return np.asarray(experiment["data"]["probabilities"])


def runs_directly(shape: Shape) -> bool:
    """Returns whether a shape has only measurements, barriers and standard gates that Aer has."""
    return {step.name for step in shape.steps} <= _direct_operations()


def _assembled(shape: Shape, numbers: Floats, read: Sequence[int] | None) -> AerCircuit:
    """Returns Aer's form of a circuit, which saves the distribution of `read` before measuring."""
    circuit = AerCircuit()
    circuit.set_header(CircuitHeader(n_qubits=shape.qubit_count, memory_slots=shape.clbit_count))
    circuit.num_qubits, circuit.num_memory = shape.qubit_count, shape.clbit_count
    angles, start = numbers.tolist(), 0
    for name, qubits, clbits, width, _, _ in shape.steps:
        if name == "measure":
            if read:
                circuit.save_state(read, "save_probabilities", "average", "probabilities")
                read = None
            circuit.measure(qubits, clbits, [])
        elif name != "barrier":
            circuit.gate(name, qubits, angles[start : start + width], [], -1, None, name)
            start += width
    return circuit


def _may_be_clifford(shape: Shape, numbers: Floats) -> bool:
    only_rz_turns = {step.name for step in shape.steps} <= _STABILIZER_OPERATIONS
    return only_rz_turns and bool((np.abs(np.sin(2 * numbers)) < 1e-3).all())


@functools.cache
def _direct_operations() -> frozenset[str]:
    return _aer_operations() & {*STANDARD_GATES, "measure", "barrier"}


@functools.cache
def _aer_target() -> Target:
    """Returns Aer's gates, on as many qubits as any simulator here takes."""
    simulator = AerSimulator()
    simulator.set_max_qubits(30)
    return simulator.target


@functools.cache
def _aer_operations() -> frozenset[str]:
    return frozenset(_aer_target().operation_names) | {"barrier"}


def _is_native(circuit: QuantumCircuit) -> bool:
    present = circuit.count_ops().keys()
    return present <= _aer_operations() and (
        "if_else" not in present
        or all(
            _is_native(body)
            for item in circuit.get_instructions("if_else")
            for body in item.operation.blocks
        )
    )


def _has_gpu() -> bool:
    """Tries it, since Aer's GPU build lists the device even where there is no card."""
    if "GPU" not in AerSimulator().available_devices():
        return False
    trial = QuantumCircuit(1)
    trial.measure_all()
    try:
        return bool(AerSimulator(device="GPU").run(trial, shots=1).result().success)
    except RuntimeError:
        return False

"""Hooks on Qiskit's `backend.run`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, Statevector
from qiskit.result import Result

from qassay_frontends import hooks
from qassay_frontends.qiskit.primitives import finished_job, measurement_of, outcome_numbers
from qassay_frontends.qiskit.reading import evaluation_of, expectation_of, under_noise
from qassay_frontends.qiskit.simulator_noise import device_facts, saved_state_spread, with_readout
from qassay_frontends.watching import (
    CircuitRun,
    OpaqueReadout,
    OutcomeReadout,
    Outcomes,
    RecentStates,
    Simulation,
    StateReadout,
    Watcher,
    as_readouts,
    hook_simulator,
    is_traced,
)

_BACKENDS = {
    "qiskit.providers.basic_provider": "BasicSimulator",
    "qiskit.providers.fake_provider": "GenericBackendV2",
    "qiskit_aer.backends.aerbackend": "AerBackend",
    "qiskit_ibm_runtime.fake_provider.fake_backend": "FakeBackendV2",
}
_NO_GATES = ("save_", "measure", "barrier")

_Entries = Callable[[Any], dict[str, Any]]
"""Turns a readout's value into entries of an experiment's data."""


def watch(watcher: Watcher, states: RecentStates) -> None:
    def hook(name: str, module: Any) -> None:
        hook_simulator(watcher, getattr(module, name), "run", partial(_run, states))

    for module, name in _BACKENDS.items():
        hooks.after_import(module, partial(hook, name))


def _run(
    states: RecentStates, backend: Any, *args: Any, parameter_binds: Any = None, **options: Any
) -> Simulation:
    circuits: Any = args[0] if args else options.get("circuits", options.get("run_input"))
    circuits = [circuits] if isinstance(circuits, QuantumCircuit) else list(circuits)
    shots = options.get("shots") or getattr(backend.options, "shots", None) or 1024
    facts = device_facts(backend, options)
    experiments = []
    for circuit, binds in zip(circuits, parameter_binds or [{}] * len(circuits), strict=True):
        for row in list(zip(*(binds[p] for p in circuit.parameters), strict=True)) or [()]:
            found = list(_readouts(states, backend, circuit, row, shots, facts, options))
            experiments.append((_header(circuit), found))

    def build(values: Sequence[Any]) -> Any:
        pending, results = iter(values), []
        for header, found in experiments:
            data = {k: v for _, entries in found for k, v in entries(next(pending)).items()}
            results.append({"shots": shots, "success": True, "data": data, "header": header})
        facts = {"backend_name": backend.name, "backend_version": "", "job_id": "", "success": True}
        return finished_job(Result.from_dict({**facts, "results": results, "time_taken": 0.0}))

    evaluations = [evaluation for _, found in experiments for evaluation, _ in found]
    is_known = evaluations and not any(isinstance(e.readout, OpaqueReadout) for e in evaluations)
    return Simulation(evaluations, build if is_known else None)


def _header(circuit: QuantumCircuit) -> dict[str, Any]:
    return {
        "name": circuit.name,
        "memory_slots": circuit.num_clbits,
        "creg_sizes": [[register.name, register.size] for register in circuit.cregs],
        "metadata": circuit.metadata,
    }


def _readouts(
    states: RecentStates,
    backend: Any,
    circuit: QuantumCircuit,
    values: Sequence[float],
    shots: int,
    facts: dict[str, Any],
    options: dict[str, Any],
) -> Iterator[tuple[CircuitRun, _Entries]]:
    sampled = evaluation_of(circuit, values, **facts)
    whole = sampled
    if any(item.name.startswith("save_") for item in circuit.data):
        facts = with_readout(facts, exact_readout=True)
        facts = facts | {"mixed_spread": saved_state_spread(circuit, backend, options)}
        whole = evaluation_of(circuit, values, **facts)
    whole_state = StateReadout(tuple(range(circuit.num_qubits)))
    given = dict(zip(circuit.parameters, values, strict=True))

    def state(label: str, source: QuantumCircuit, amplitudes: Any) -> dict[str, Any]:
        vector = Statevector(amplitudes.copy())
        states.remember(
            vector.data, source.assign_parameters(given, strict=False) if given else source
        )
        return {label: vector}

    def density(label: str, source: QuantumCircuit, amplitudes: Any) -> dict[str, Any]:
        matrix = DensityMatrix(Statevector(amplitudes))
        bound = source.assign_parameters(given, strict=False) if given else source
        states.remember(matrix.data, under_noise(bound, facts.get("simulator")))
        return {label: matrix}

    for place, item in enumerate(circuit.data):
        if not item.name.startswith("save_"):
            continue
        before, found = circuit, whole
        if any(not later.name.startswith(_NO_GATES) for later in circuit.data[place:]):
            before = circuit.copy()
            del before.data[place:]
            found = evaluation_of(before, [given[p] for p in before.parameters], **facts)
        qubits = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
        if item.name in ("save_statevector", "save_state"):
            yield (
                found._replace(readout=whole_state, mixed_spread=1.0),
                partial(state, item.label, before),
            )
        elif item.name == "save_density_matrix" and qubits == whole_state.qubits:
            yield found._replace(readout=whole_state), partial(density, item.label, before)
        elif item.name == "save_expval":
            terms = SparsePauliOp.from_list([(text, c[0]) for text, c in item.params])
            readout = expectation_of(terms, qubits, circuit.num_qubits)
            yield (
                found._replace(readout=readout),
                partial(_entry, item.label, lambda mean: as_readouts([mean])[0]),
            )
        elif item.name == "save_probabilities":
            entries = partial(_entry, item.label, Outcomes.vector)
            yield found._replace(readout=OutcomeReadout(qubits)), entries
        else:
            yield found._replace(readout=OpaqueReadout(item.name)), dict
    if backend.name == "statevector_simulator":
        yield (
            whole._replace(readout=whole_state, mixed_spread=1.0),
            partial(state, "statevector", circuit),
        )
    readout, to_clbits = measurement_of(circuit, shots, is_noisy=bool(sampled.noise))

    def counts(outcomes: Outcomes) -> dict[str, Any]:
        keys = map(hex, outcome_numbers(to_clbits(outcomes)))
        found = dict(zip(keys, outcomes.counts(shots).tolist(), strict=True))
        if is_traced(outcomes.probabilities):
            return {"counts": found}
        return {"counts": found, "memory": [key for key, n in found.items() for _ in range(n)]}

    if readout.qubits:
        yield sampled._replace(readout=readout, spread=shots**-0.5, mixed_spread=0.0), counts


def _entry(label: str, convert: Callable[[Any], Any], value: Any) -> dict[str, Any]:
    return {label: convert(value)}

"""Hooks on the estimators and samplers of Qiskit, Aer, IBM's runtime and the learning library."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, primitives
from qiskit.circuit import Measure
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.quantum_info import SparseObservable, SparsePauliOp
from qiskit.result import QuasiDistribution

from qassay_frontends import hooks
from qassay_frontends.qiskit.reading import evaluation_of, expectation_of
from qassay_frontends.qiskit.simulator_noise import (
    SimulatorNoise,
    device_facts,
    saved_state_spread,
    with_readout,
)
from qassay_frontends.qiskit.traced_counts import TracedCounts
from qassay_frontends.watching import (
    CircuitRun,
    OutcomeReadout,
    Outcomes,
    Simulation,
    Watcher,
    as_readouts,
    hook_simulator,
    is_traced,
    joined,
)

# Any other primitive may do more than measure, as CVaR's does, and is read through these.
_MODULES = (
    "qiskit.primitives",
    "qiskit_aer.primitives",
    "qiskit_ibm_runtime",
    "qiskit_machine_learning.primitives",
)
_USUAL_SHOTS = 1024


def watch(watcher: Watcher) -> None:
    hooks.replace(primitives.PrimitiveJob, "_submit", lambda _: _submit_at_once)
    kinds: dict[type, Callable[..., Simulation]] = {
        primitives.BaseEstimatorV2: _estimate,
        primitives.BaseSamplerV2: _sample,
        primitives.BaseEstimatorV1: _estimate_v1,
        primitives.BaseSamplerV1: _sample_v1,
    }

    def hook(module: Any) -> None:
        for base, describe in kinds.items():
            for kind in set(_subclasses(base)):
                home = kind.__module__
                if home.startswith(f"{module.__name__}.") and ".base" not in home:
                    hook_simulator(watcher, kind, "run", describe)

    for name in _MODULES:
        hooks.after_import(name, hook)


def finished_job(result: Any) -> Any:
    job = primitives.PrimitiveJob(lambda: result)
    _submit_at_once(job)
    return job


def _submit_at_once(job: Any) -> None:
    """Runs a job on this thread, so that it is not mistaken for the script's next call."""
    job._future = Future()
    try:
        job._future.set_result(job._function(*job._args, **job._kwargs))
    except Exception as error:
        job._future.set_exception(error)


def _subclasses(base: Any) -> Iterator[type]:
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)


def primitive_facts(primitive: Any) -> dict[str, Any]:
    """Returns what an estimator or a sampler says of the evaluations that it runs."""
    backend = getattr(primitive, "_backend", None)
    options = getattr(primitive, "options", None)
    inner = [getattr(options, name, None) for name in ("simulator", "run_options")]
    facts, home = device_facts(backend, options, *inner), type(primitive).__module__
    is_estimator = isinstance(primitive, primitives.BaseEstimatorV2 | primitives.BaseEstimatorV1)
    if isinstance(primitive, primitives.BaseEstimatorV1 | primitives.BaseSamplerV1):
        facts = with_readout(facts, transpiles=not getattr(primitive, "_skip_transpilation", False))
    if is_estimator and home.startswith("qiskit_aer") and getattr(primitive, "approximation", True):
        facts = with_readout(facts, exact_readout=True)
    elif is_estimator and backend and "simulator" in facts:
        turning = (name for name in ("h", "sx", "u2", "u3", "u") if name in backend.operation_names)
        facts = with_readout(facts, basis_gate=next(turning, ""))
    if "ibm_runtime" in home:
        return _runtime_facts(primitive, facts)
    return facts if backend is None else facts | {"mixed_spread": 0.0}


def _runtime_facts(primitive: Any, facts: dict[str, Any]) -> dict[str, Any]:
    """Adds the error mitigation that IBM's newer primitives carry out even on a simulator."""
    facts = facts | {"is_costly": True}  # Their preparations take seconds, whatever they run on.
    options = getattr(primitive, "finalize_options", lambda: None)()
    if getattr(getattr(options, "simulator", None), "layer_noise_model", None):
        noise = SimulatorNoise("a noise model", None, obstacle="errors for whole layers")
        return facts if facts.get("is_stand_in") else facts | {"simulator": noise}
    resilience = getattr(options, "resilience", None)
    if any(getattr(resilience, name, False) for name in ("zne_mitigation", "pec_mitigation")):
        return with_readout(facts, obstacle="the mitigation of gate errors")
    if getattr(getattr(options, "twirling", None), "enable_gates", False):
        return with_readout(facts, obstacle="twirled gates")
    if getattr(resilience, "measure_mitigation", False) and "simulator" in facts:
        name = f"{facts['simulator'].name}, with its readout errors mitigated"
        return with_readout(facts, name=name, exact_readout=True)
    return facts


def _setting(primitive: Any, name: str) -> Any:
    """Returns a number that a primitive has either as an attribute or among its options."""
    holders = (primitive, getattr(primitive, "options", None))
    values = (getattr(holder, name, None) for holder in holders)
    return next((value for value in values if isinstance(value, int | float)), None)


def _job_v2(results: list[Any]) -> Any:
    return finished_job(primitives.PrimitiveResult(results, metadata={"version": 2}))


def _at_each_point(pub: Any, **facts: Any) -> Any:
    """Returns an array of evaluations, in the shape of a pub's parameter values."""
    rows = pub.parameter_values.as_array(pub.circuit.parameters)
    found = np.empty(pub.parameter_values.shape, dtype=object)
    for index in np.ndindex(found.shape):
        found[index] = evaluation_of(pub.circuit, rows[index].tolist(), **facts)
    return found


def _estimate(estimator: Any, pubs: Any, *, precision: Any = None, **_: Any) -> Simulation:
    precision = _setting(estimator, "default_precision") if precision is None else precision
    facts = primitive_facts(estimator)

    def part(pub: Any) -> Simulation:
        own = facts | {"spread": pub.precision or 0.0}
        if type(estimator).__module__.startswith("qiskit_aer"):
            holders = estimator._backend, estimator.options.run_options
            own["mixed_spread"] = saved_state_spread(pub.circuit, *holders)
        points = _at_each_point(pub, **own)
        readouts = np.empty(pub.observables.shape, dtype=object)
        for index in np.ndindex(readouts.shape):
            terms = list(pub.observables[index].items())
            readouts[index] = expectation_of(SparseObservable.from_list(terms))
        pairs = zip(*(side.flat for side in np.broadcast_arrays(points, readouts)), strict=True)

        def make(values: Sequence[float]) -> Any:
            evs = np.reshape(as_readouts(values), pub.shape)
            data = primitives.DataBin(evs=evs, stds=np.zeros(pub.shape), shape=pub.shape)
            metadata = {"circuit_metadata": pub.circuit.metadata, "target_precision": pub.precision}
            return primitives.PubResult(data, metadata)

        return Simulation([point._replace(readout=readout) for point, readout in pairs], make)

    return joined([part(EstimatorPub.coerce(pub, precision)) for pub in pubs], _job_v2)


def _sample(sampler: Any, pubs: Any, *, shots: int | None = None, **_: Any) -> Simulation:
    shots, facts = (
        shots or _setting(sampler, "default_shots") or _USUAL_SHOTS,
        primitive_facts(sampler),
    )

    def part(pub: Any) -> Simulation:
        readout, to_clbits = measurement_of(pub.circuit, pub.shots, is_noisy="simulator" in facts)
        points = _at_each_point(pub, readout=readout, spread=pub.shots**-0.5, **facts)
        registers = {
            register.name: [pub.circuit.find_bit(bit).index for bit in register]
            for register in pub.circuit.cregs
        }

        def make(values: Sequence[Outcomes]) -> Any:
            found = list(map(to_clbits, values))
            arrays = {name: _bit_array(found, places, pub) for name, places in registers.items()}
            data = primitives.DataBin(**arrays, shape=pub.shape)
            metadata = {"circuit_metadata": pub.circuit.metadata, "shots": pub.shots}
            return primitives.SamplerPubResult(data, metadata)

        return Simulation(list(points.flat), make)

    return joined([part(SamplerPub.coerce(pub, shots)) for pub in pubs], _job_v2)


def _bit_array(found: Sequence[Outcomes], places: list[int], pub: Any) -> Any:
    """Returns one register's shots, given the outcomes at each of a pub's points."""
    found = [one._replace(bits=one.bits[:, places]) for one in found]
    if found and is_traced(found[0].probabilities):
        return TracedCounts(found, pub.shape, pub.shots)
    bits = np.reshape([one.samples(pub.shots) for one in found], (*pub.shape, pub.shots, -1))
    return primitives.BitArray.from_bool_array(bits, order="little")


def measurement_of(
    circuit: QuantumCircuit, shots: int | None, *, is_noisy: bool
) -> tuple[OutcomeReadout, Callable[[Outcomes], Outcomes]]:
    """Returns what a circuit measures, and a function that puts outcomes in its classical bits.

    With `is_noisy`, a bit that a branch has tested may be wrong, and so is not its qubit's value.
    """
    clbit_count = circuit.num_clbits
    measured: dict[int, int] = {}  # The qubit that is last measured into each classical bit.
    changed: set[Any] = set()
    for item in reversed(circuit.data) if clbit_count else ():
        is_measurement = isinstance(item.operation, Measure)
        for bit in item.clbits if is_measurement or _measures(item.operation) else ():
            clbit = circuit.find_bit(bit).index
            is_final = is_measurement and changed.isdisjoint([item.qubits[0], bit])
            qubit = circuit.find_bit(item.qubits[0]).index if is_final else None
            measured.setdefault(clbit, circuit.num_qubits + clbit if qubit is None else qubit)
        if not (is_measurement or item.name.startswith(("barrier", "delay", "save_"))):
            changed.update(item.qubits, item.clbits if is_noisy else ())
    measured = dict(reversed(measured.items()))
    qubits = list(dict.fromkeys(measured.values()))
    columns = [qubits.index(qubit) for qubit in measured.values()]

    def to_clbits(outcomes: Outcomes) -> Outcomes:
        bits = np.zeros((len(outcomes.bits), clbit_count), np.uint8)
        bits[:, list(measured)] = outcomes.bits[:, columns]
        return outcomes._replace(bits=bits)

    return OutcomeReadout(tuple(qubits), shots), to_clbits


def _measures(operation: Any) -> bool:
    """Returns whether a block or a branch has a measurement inside."""
    if not operation.num_clbits:
        return False
    blocks = getattr(operation, "blocks", None) or [operation.definition]
    inner = (item.operation for block in blocks if block is not None for item in block.data)
    return any(isinstance(one, Measure) or _measures(one) for one in inner)


def outcome_numbers(outcomes: Outcomes) -> list[int]:
    packed = np.packbits(outcomes.bits, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def _points_v1(primitive: Any, circuits: Any, values: Any, options: Any) -> list[CircuitRun]:
    circuits = [circuits] if isinstance(circuits, QuantumCircuit) else list(circuits)
    values = [()] * len(circuits) if values is None else values
    rows: Any = values if len(circuits) > 1 else [np.ravel(values)]
    shots = options.get("shots") or _setting(primitive, "shots") or _USUAL_SHOTS
    facts = primitive_facts(primitive) | {"spread": shots**-0.5}
    return [evaluation_of(c, row, **facts) for c, row in zip(circuits, rows, strict=True)]


def _estimate_v1(
    estimator: Any, circuits: Any, observables: Any, parameter_values: Any = None, **options: Any
) -> Simulation:
    points = _points_v1(estimator, circuits, parameter_values, options)
    operators = observables if isinstance(observables, list | tuple) else [observables]
    found = [
        point._replace(readout=expectation_of(SparsePauliOp(operator)))
        for point, operator in zip(points, operators, strict=True)
    ]

    def build(values: Sequence[float]) -> Any:
        return finished_job(primitives.EstimatorResult(as_readouts(values), [{} for _ in values]))

    return Simulation(found, build)


def _sample_v1(
    sampler: Any, circuits: Any, parameter_values: Any = None, **options: Any
) -> Simulation:
    circuits = [circuits] if isinstance(circuits, QuantumCircuit) else list(circuits)

    def part(point: CircuitRun, circuit: QuantumCircuit) -> Simulation:
        readout, to_clbits = measurement_of(circuit, _USUAL_SHOTS, is_noisy=bool(point.noise))

        def make(values: Sequence[Outcomes]) -> Any:
            keys = (f"{n:0{circuit.num_clbits}b}" for n in outcome_numbers(to_clbits(values[0])))
            return QuasiDistribution(dict(zip(keys, values[0].probabilities, strict=True)))

        return Simulation([point._replace(readout=readout)], make)

    parts = list(map(part, _points_v1(sampler, circuits, parameter_values, options), circuits))
    return joined(parts, lambda r: finished_job(primitives.SamplerResult(r, [{} for _ in r])))

"""Hooks that report each call of a QNode, and of `qml.execute`, as a simulation."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence, Set
from typing import Any

import numpy as np
import pennylane as qml
from pennylane import measurements as kinds

from qassay_frontends import hooks
from qassay_frontends.pennylane import calls
from qassay_frontends.pennylane.arguments import QNodeCalls, is_marked_as_input
from qassay_frontends.pennylane.noise import ADDED_BY, noise_model_of, unreadable_noise
from qassay_frontends.pennylane.observables import observable_to_text
from qassay_frontends.pennylane.tapes import transformed, wire_order
from qassay_frontends.pennylane.tracing import empty_circuit, repeatable, tape_blocks
from qassay_frontends.readings import CircuitReading
from qassay_frontends.steps import blocks_to_proto
from qassay_frontends.symbols import Graph
from qassay_frontends.watching import (
    BoundCircuit,
    CircuitRun,
    MeanReadout,
    OpaqueReadout,
    OutcomeReadout,
    Outcomes,
    Readout,
    Simulation,
    StateReadout,
    Watcher,
    hook_simulator,
    is_traced,
    joined,
)
from qassay_frontends.weights import Leaf, leaves_of, map_leaves

_Make = Callable[[Any], Any]
"""Turns a readout's value into a measurement's result."""


def watch(watcher: Watcher) -> None:
    hook_simulator(watcher, qml.QNode, "__call__", _call)
    hook_simulator(watcher, qml, "execute", _execute)
    workflow = sys.modules[qml.QNode.__module__]
    hooks.after_import("jax", lambda _: hooks.intercept(workflow, "execute", _on_numpy))


def _on_numpy(original: hooks.Function, tapes: Any, **options: Any) -> Any:
    """Runs JAX's tapes on NumPy, in milliseconds where JAX without its compiler takes seconds."""
    values = [value for tape in tapes for value in tape.get_parameters(trainable_only=False)]
    jax = sys.modules["jax"]
    types = {type(value) for value in values if isinstance(value, jax.Array)}
    if not types or any(issubclass(kind, jax.core.Tracer) for kind in types):
        return original(tapes, **options)
    plain, _ = qml.transforms.convert_to_numpy_parameters(tapes)
    results = original(plain, **options | {"interface": None, "diff_method": None})
    return jax.tree.map(jax.numpy.asarray, results)


def _call(qnode: Any, /, *args: Any, **kwargs: Any) -> Simulation:
    function = calls.own_function(qnode)
    signature = inspect.signature(function)
    shots = qnode.shots
    if "shots" in kwargs and "shots" not in signature.parameters:
        shots = kwargs.pop("shots")

    def record() -> tuple[Any, Any]:
        with qml.queuing.AnnotatedQueue() as queue:
            returned = function(*args, **kwargs)
        tape = qml.tape.QuantumScript.from_queue(queue, shots)
        return transformed(tape, qnode.compile_pipeline, qnode.device), returned

    with repeatable() as draws:
        tape, returned = record()
        is_random = draws.have_moved()
        is_steady = not is_random or all(
            record()[0].measurements == tape.measurements for _ in range(4)
        )
    call = _QNodeArguments(qnode, signature.bind(*args, **kwargs))
    evaluations, build = _run(
        tape,
        qnode,
        qnode.device,
        qnode.interface,
        named_values=call.named_values,
        marked_values=call.marked_values,
        traced=call.traced,
        is_random=is_random,
    )
    if not is_steady:
        readout = OpaqueReadout("an observable that is drawn anew at each call")
        return Simulation([one._replace(readout=readout) for one in evaluations], None)
    return Simulation(evaluations, build and (lambda values: _shaped(returned, build(values))))


def _execute(tapes: Any, device: Any, *_: Any, **__: Any) -> Simulation:
    with repeatable():
        pairs = [(transformed(tape, (), device), tape) for tape in tapes]
    parts = [_run(*pair, device, "auto") for pair in pairs]
    return joined(parts, lambda results: tuple(r[0] if len(r) == 1 else r for r in results))


class _QNodeArguments:
    """A copy of the arguments of one call of a QNode."""

    def __init__(self, qnode: Any, bound: inspect.BoundArguments) -> None:
        self._qnode, self._bound = qnode, bound
        for name, value in bound.arguments.items():
            bound.arguments[name] = map_leaves(name, value, _copied)

    @functools.cached_property
    def _leaves(self) -> list[Leaf]:
        leaves = []
        for name, value in self._bound.arguments.items():
            is_keywords = self._bound.signature.parameters[name].kind.name == "VAR_KEYWORD"
            for key, item in value.items() if is_keywords else [(name, value)]:
                leaves += leaves_of(key, item)
        return leaves

    def named_values(self) -> dict[str, float]:
        return {
            name: value
            for leaf in self._leaves
            for name, value in zip(leaf.entry_names, leaf.array.ravel().tolist(), strict=True)
        }

    def marked_values(self) -> set[str]:
        marked = (
            leaf
            for leaf in self._leaves
            if getattr(leaf.value, "requires_grad", False) or is_marked_as_input(leaf.name)
        )
        return {name for leaf in marked for name in leaf.entry_names}

    def traced(self, names: Set[str]) -> BoundCircuit:
        found = QNodeCalls(calls.own_function(self._qnode))
        found.record(*self._bound.args, **self._bound.kwargs)
        found.choose(names)
        reading, values = calls.read_in_script(self._qnode, found), self.named_values()
        parameters = reading.circuit.parameters
        return BoundCircuit(reading._replace(warnings=()), [values[name] for name in parameters])


def _copied(leaf: Leaf) -> Any:
    """Copies a PyTorch tensor to a plain array, since it changes in place."""
    return leaf.array.copy() if hasattr(leaf.value, "detach") else leaf.value


def _run(tape: Any, source: Any, device: Any, interface: Any, **facts: Any) -> Simulation:
    """Describes a tape. Its result is a tuple, with one entry for each measurement."""
    library = getattr(interface, "value", interface)
    if library not in ("jax", "torch"):
        library = qml.math.get_interface(*tape.get_parameters(trainable_only=False))
    if library == "torch":
        marks = [getattr(operation, ADDED_BY, "") for operation in tape.operations]
        (tape,), _ = qml.transforms.convert_to_numpy_parameters(tape.copy(copy_operations=True))
        copies = list(map(np.copy, tape.get_parameters(trainable_only=False)))
        tape = tape.bind_new_parameters(copies, range(len(copies)))
        for operation, mark in zip(tape.operations, marks, strict=True):
            if mark:
                setattr(operation, ADDED_BY, mark)
    wires, shots = wire_order(tape, device.wires), tape.shots.total_shots
    model = noise_model_of(tape, device)
    facts |= {
        "noise": unreadable_noise(device) or (model.source if model else ""),
        "spread": shots**-0.5 if shots else 0.0,
        "mixed_spread": 0.0,
    }

    @functools.cache
    def reader(row: int, basis: tuple[Any, ...]) -> Callable[[], BoundCircuit]:
        turned = tape.copy(operations=[*tape.operations, *basis]) if basis else tape
        return functools.cache(functools.partial(_bound, turned, wires, row, device))

    def part(measurement: Any) -> Simulation:
        with qml.QueuingManager.stop_recording():
            readout, basis, make = _readout(measurement, wires, tape.shots, device)
        own = facts | {"traced": None} if basis else facts  # A trace lacks the change of basis.
        size = len(wires), len(tape.operations) + len(basis)
        evaluations = [
            CircuitRun("pennylane", source, *size, reader(row, basis), readout, **own)
            for row in range(tape.batch_size or 1)
        ]

        def build(values: Sequence[Any]) -> Any:
            found = list(map(make, values))
            result = found if tape.batch_size else found[0]
            if isinstance(found[0], dict):  # These are counts.
                return result
            if is_traced(result):
                return (
                    np.stack([one.reshape(one.shape) for one in found])
                    if tape.batch_size
                    else result
                )
            array = np.array(result)
            return array[()] if library == "numpy" else qml.math.asarray(array, like=library)

        return Simulation(evaluations, None if isinstance(readout, OpaqueReadout) else build)

    return joined(list(map(part, tape.measurements)), tuple)


def _bound(tape: Any, wires: list[Any], row: int, device: Any) -> BoundCircuit:
    with repeatable():
        blocks = tape_blocks(tape, wires, False, row)
    message = empty_circuit(blocks, wires, noise_model_of(tape, device))
    blocks_to_proto(message, blocks, Graph(), ())
    return BoundCircuit(CircuitReading(message, wires, noise=unreadable_noise(device)))


def _readout(
    measurement: Any, wires: list[Any], shots: Any, device: Any
) -> tuple[Readout, tuple[Any, ...], _Make]:
    """Returns a measurement's readout, its change of basis, and the maker of its result."""
    operator, name = measurement.obs, type(measurement).__name__.removesuffix("MP")
    # PennyLane's first wire is the highest bit of an index, and ours is the lowest.
    own = list(measurement.wires or wires)[::-1]
    qubits = tuple(map(wires.index, own))
    if shots.has_partitioned_shots or measurement.mv is not None:
        return OpaqueReadout("a shot vector or a mid-circuit measurement"), (), float
    if isinstance(measurement, kinds.ShadowExpvalMP) and not isinstance(measurement.H, Sequence):
        operator = measurement.H
    if operator is not None and isinstance(measurement, kinds.ExpectationMP | kinds.ShadowExpvalMP):
        text = functools.cache(lambda: observable_to_text([operator], wires))
        return MeanReadout(text), (), lambda mean: mean if is_traced(mean) else float(mean)
    if isinstance(measurement, kinds.StateMP):
        is_matrix = isinstance(measurement, kinds.DensityMatrixMP) or "mixed" in device.name
        return StateReadout(qubits), (), lambda v: np.outer(v, v.conj()) if is_matrix else v
    if not isinstance(measurement, kinds.ProbabilityMP | kinds.SampleMP | kinds.CountsMP):
        return OpaqueReadout(f"the measurement {name}"), (), float
    basis = () if operator is None else tuple(operator.diagonalizing_gates())
    if isinstance(measurement, kinds.ProbabilityMP):
        return OutcomeReadout(qubits), basis, Outcomes.vector

    def sampled(outcomes: Outcomes) -> Any:
        samples = outcomes.samples(shots.total_shots)[:, ::-1].astype(np.int64)
        return measurement.process_samples(samples, qml.wires.Wires(own[::-1]))

    return OutcomeReadout(qubits, shots.total_shots), basis, sampled


def _shaped(returned: Any, results: tuple[Any, ...]) -> Any:
    """Returns results in the lists, tuples and dicts that held their measurements."""
    pending = iter(results)

    def fill(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: fill(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(fill, value))
        if isinstance(value, np.ndarray):
            return qml.math.stack(list(map(fill, value)))
        return next(pending)

    return fill(returned)

"""Reads QNodes and tapes as `Circuit` messages, by calling them with symbols for weights."""

import contextlib
import functools
import itertools
import math
import traceback
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import autoray  # type: ignore[import-untyped]
import numpy as np
import pennylane as qml

from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.noise_pb2 import NoiseModel
from qassay_engine.errors import QassayError
from qassay_frontends.hooks import Function
from qassay_frontends.pennylane.arguments import QNodeCalls, QNodeLeaf, is_marked_as_input
from qassay_frontends.pennylane.checking import check_trace
from qassay_frontends.pennylane.gates import ArrayOfParameters, TapeReader, TrainedStrength
from qassay_frontends.pennylane.noise import ADDED_BY, noise_model_of, unreadable_noise
from qassay_frontends.pennylane.observables import observable_to_text
from qassay_frontends.pennylane.tapes import (
    HOLDS_ARRAY,
    batch_row,
    transformed,
    unchecked_norms,
    wire_order,
)
from qassay_frontends.random_states import RandomStates
from qassay_frontends.readings import CircuitReading
from qassay_frontends.refusals import at_line, refuse
from qassay_frontends.steps import Block, angles_of, blocks_to_proto
from qassay_frontends.symbols import Graph, Symbol, Symbols, Untraceable, entry_names
from qassay_wire.limits import MAX_PARAMETERS

LINE = "_qassay_line"
"""The attribute in which an operation may carry the line that queued it."""

# The first range suits arcsin and its like. The second is where parameters are drawn.
_CHECKED_RANGES = ((0.1, 0.9), (0.0, math.tau))

autoray.register_backend(Symbol, "numpy")
autoray.register_backend(Symbols, "numpy")


class _TapeSteps(NamedTuple):
    """The gates, wires and observables of one call of a quantum function."""

    blocks: list[Block]
    wires: list[Any]
    observables: list[Any]
    noise_model: NoiseModel | None


def read_qnode(qnode: Any, calls: QNodeCalls) -> CircuitReading:
    """Returns the circuit of a QNode's last call, with one instruction for each operation.

    Raises:
        QassayError: `unsupported_gate`. If tracing failed, its cause is the exception.
        Exception: Whatever the quantum function raises with its own arguments.
    """

    def build(*args: Any, **kwargs: Any) -> Any:
        tape = qml.tape.make_qscript(calls.function)(*args, **kwargs)
        return transformed(tape, qnode.compile_pipeline, qnode.device)

    reading = _Tracer(build, calls, qnode.device).read()
    return reading._replace(noise=unreadable_noise(qnode.device))


def read_call(given: Function) -> CircuitReading:
    """Reads a QNode that takes no arguments, or a `functools.partial` of one that does."""
    call = given if isinstance(given, functools.partial) else functools.partial(given)
    qnode: Any = call.func
    calls = QNodeCalls(qnode.func)
    try:
        calls.record(*call.args, **call.keywords)
    except TypeError as error:
        raise QassayError(
            "no_circuit",
            f"The QNode needs its arguments ({error}). Give functools.partial(qnode, *arguments).",
        ) from None
    return read_qnode(qnode, calls)


def read_tape(tape: Any) -> CircuitReading:
    """Reads a tape. The trainable parameter that PennyLane numbers k becomes the circuit's `pk`."""
    owners = [(operation, item) for operation in tape.operations for item in operation.data]
    values = {
        f"p{index}": owners[index][1]
        for index in tape.trainable_params
        if index < len(owners) and not isinstance(owners[index][0], HOLDS_ARRAY)
    }

    def function(**given: Any) -> Any:
        return tape.bind_new_parameters(list(given.values()), [int(name[1:]) for name in given])

    calls = QNodeCalls(function)
    calls.record(**values)
    return _Tracer(function, calls, None).read()


class _Tracer:
    def __init__(self, build: Function, calls: QNodeCalls, device: Any) -> None:
        self._build, self._calls, self._device = build, calls, device
        self._free_states = False

    def read(self) -> CircuitReading:
        leaves = self._calls.trainable()
        if sum(math.prod(leaf.shape) for leaf in leaves) > MAX_PARAMETERS:
            raise refuse(
                f"The trainable arguments hold over {MAX_PARAMETERS:,} numbers. Give data "
                "requires_grad=False."
            )
        try:
            graph, traced = self._trace(leaves)
        except MemoryError:
            raise
        except Exception:
            with repeatable():
                self._tape({})  # A fault that has nothing to do with tracing is reported as it is.
            data = {leaf.name for leaf, why in self._failures(leaves) if self._is_data(leaf, why)}
            leaves = [leaf for leaf in leaves if leaf.name not in data]
            graph, traced = self._trace_weights(leaves)
        if measuring := self._only_measured(leaves, graph, traced):
            leaves = [leaf for leaf in leaves if leaf.name not in measuring]
            graph, traced = self._trace(leaves)
        draws = np.random.default_rng(0)
        for low, high in _CHECKED_RANGES if leaves else ():
            point = draws.uniform(low, high, len(graph.parameters))
            concrete = self._run(_values(leaves, point))
            check_trace(traced.blocks, graph.evaluate(list(point)), concrete.blocks)
        message = empty_circuit(traced.blocks, traced.wires, traced.noise_model)
        blocks_to_proto(message, traced.blocks, graph, range(len(graph.parameters)))
        measured = functools.partial(observable_to_text, traced.observables, traced.wires)
        observable = measured if traced.observables else str
        warnings = self._untrained(leaves)
        values = [float(x) for leaf in leaves for x in np.ravel(qml.math.toarray(leaf.value))]
        count = len(traced.observables)
        return CircuitReading(message, traced.wires, observable, warnings, count, values=values)

    def _untrained(self, leaves: Sequence[QNodeLeaf]) -> list[str]:
        """Warns of likely data, which `pennylane.numpy` marks as trainable by default."""
        trained = self._calls.differentiated
        others = (leaf.name for leaf in leaves if trained and leaf.name not in trained)
        names = ", ".join(name for name in others if not is_marked_as_input(name))
        warning = (
            f"The script never trains {names:.200}, which has requires_grad=True and so gives "
            "parameters. If it is data, give it requires_grad=False, or mark it with --input."
        )
        return [warning] if names else []

    def _trace(self, leaves: Sequence[QNodeLeaf]) -> tuple[Graph, _TapeSteps]:
        graph = Graph()
        names = (name for leaf in leaves for name in entry_names(leaf.name, leaf.shape))
        symbols = np.array(list(map(graph.parameter, names)), dtype=object).view(Symbols)
        return graph, self._run(_values(leaves, symbols), graph)

    def _trace_weights(self, leaves: Sequence[QNodeLeaf]) -> tuple[Graph, _TapeSteps]:
        """Traces what is left once the data is known, or says which argument is at fault."""
        with contextlib.suppress(Exception):  # The next try reports it.
            return self._trace(leaves)
        # Only now may a state be free: until here, failing on one is what marks it as data.
        self._free_states = True
        try:
            return self._trace(leaves)
        except (MemoryError, QassayError):
            raise
        except Exception as error:
            culprits = [leaf for leaf, _ in self._failures(leaves)] or leaves
            raise _untraceable(error, [leaf.name for leaf in culprits]) from error

    def _failures(self, leaves: Sequence[QNodeLeaf]) -> list[tuple[QNodeLeaf, Exception]]:
        """Returns the leaves that cannot be traced alone, found by bisection."""
        try:
            self._trace(leaves)
        except MemoryError:
            raise
        except Exception as error:
            if len(leaves) <= 1:
                return [(leaf, error) for leaf in leaves]
        else:
            return []
        half = len(leaves) // 2
        return self._failures(leaves[:half]) + self._failures(leaves[half:])

    def _only_measured(
        self, leaves: Sequence[QNodeLeaf], graph: Graph, traced: _TapeSteps
    ) -> set[str]:
        """Returns the plain arguments that go into the observable, and into no gate."""
        data = (np.array(item, object).flat for found in traced.observables for item in found.data)
        measured = graph.parameters_in(itertools.chain.from_iterable(data))
        if not measured:
            return set()
        turning = graph.parameters_in(angles_of(traced.blocks))
        nodes = _values(leaves, np.arange(len(graph.parameters)))
        plain = {leaf.name: set(np.ravel(nodes[leaf.name])) for leaf in leaves if leaf.mark is None}
        return {name for name, own in plain.items() if own & measured and not own & turning}

    def _is_data(self, leaf: QNodeLeaf, error: Exception) -> bool:
        """Returns whether an argument whose trace failed is plainly not meant as a weight."""
        if leaf.name in self._calls.differentiated:
            return False
        scopes = [frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__)]
        is_bits = any(isinstance(scope.get("self"), qml.BasisState) for scope in scopes)
        # A state that is being normalized fails before its operation exists.
        arrays = [
            scope.get("state", scope.get("state_vector"))
            for scope in scopes
            if isinstance(scope.get("self"), HOLDS_ARRAY)
        ]
        if isinstance(error, ArrayOfParameters):
            arrays.append(error.array)
        is_strength = isinstance(error, TrainedStrength) or any(
            isinstance(scope.get("self"), qml.operation.Channel) for scope in scopes
        )
        is_discrete = isinstance(error, Untraceable) and error.discrete
        return (
            bool(self._calls.differentiated)  # The script trained others, and not this.
            or is_bits
            or leaf.has_integer_type
            or (is_discrete and leaf.has_whole_numbers)
            or (leaf.mark is None and (is_strength or any(map(_is_passed_on, arrays))))
        )

    def _tape(self, values: dict[str, Any]) -> Any:
        call = self._calls.replaced(values)
        return self._build(*call.args, **call.kwargs)

    def _run(self, values: dict[str, Any], graph: Graph | None = None) -> _TapeSteps:
        with repeatable():
            with unchecked_norms() if self._free_states else contextlib.nullcontext():
                tape = self._tape(values)
            wires = wire_order(tape, getattr(self._device, "wires", None))
            read_row = functools.partial(tape_blocks, tape, wires, self._free_states)
            blocks = read_row(-1)
            is_batch = any(operation.batch_size for operation in tape.operations)
            if graph and is_batch:
                last, first = (graph.parameters_in(angles_of(b)) for b in (blocks, read_row(0)))
                if last != first:
                    raise Untraceable("is called with a batch of trainable values")
        expectations = (
            m for m in tape.measurements if isinstance(m, qml.measurements.ExpectationMP)
        )
        observables = [m.obs for m in expectations if m.obs is not None]
        return _TapeSteps(blocks, wires, observables, noise_model_of(tape, self._device))


def tape_blocks(tape: Any, wires: list[Any], free_states: bool, row: int) -> list[Block]:
    """Returns a tape's operations at one row of its batch. `free_states` is as in `TapeReader`."""
    places = {wire: place for place, wire in enumerate(wires)}
    reader, blocks = TapeReader(places, free_states=free_states), []
    for operation in tape.operations:
        line = _line(operation)
        try:
            base, condition = reader.condition_of(operation)
            found = reader.read(batch_row(base, row))
            blocks.append(Block(base.name, found, line, condition, hasattr(operation, ADDED_BY)))
        except QassayError as error:
            raise at_line(error, line) from None
        except Exception as error:
            setattr(error, LINE, line)
            raise
    return blocks


def empty_circuit(
    blocks: Sequence[Block], wires: Sequence[Any], noise: NoiseModel | None
) -> Circuit:
    """Returns the message that some blocks can be written into."""
    clbits = {clbit for block in blocks for step in block.steps for clbit in step.clbits}
    return Circuit(qubit_count=len(wires), clbit_count=len(clbits), noise_model=noise)


def _line(operation: Any) -> int | None:
    """Returns the line that wrote a gate, looking inside `ctrl`, `adjoint` and `cond`."""
    is_wrapper = isinstance(operation, qml.ops.Controlled | qml.ops.Adjoint | qml.ops.Conditional)
    return (is_wrapper and _line(operation.base)) or getattr(operation, LINE, None)


def _is_passed_on(array: Any) -> bool:
    """Returns whether an array holds parameters as they came, and not functions of them."""
    symbols = [item for item in np.array(array, dtype=object).flat if isinstance(item, Symbol)]
    return bool(symbols) and all(s.node < len(s.graph.parameters) for s in symbols)


def _values(leaves: Sequence[QNodeLeaf], flat: Any) -> dict[str, Any]:
    values, start = {}, 0
    for leaf in leaves:
        end = start + math.prod(leaf.shape)
        values[leaf.name] = leaf.holding(flat[start:end].reshape(leaf.shape).copy())
        start = end
    return values


@contextlib.contextmanager
def repeatable() -> Iterator[RandomStates]:
    """Gives each call the same random draws, so a circuit that picks its gates picks alike."""
    with (
        RandomStates() as draws,
        warnings.catch_warnings(action="ignore"),
        qml.QueuingManager.stop_recording(),
    ):
        yield draws


def _untraceable(error: Exception, names: list[str]) -> QassayError:
    cause = error if isinstance(error, Untraceable) else error.__cause__
    reason = (
        f"it {cause}"
        if isinstance(cause, Untraceable)
        else f"it fails on symbols ({type(error).__name__}: {error!s:.300})"
    )
    found = refuse(
        f"The QNode cannot be differentiated by {', '.join(names):.200}: {reason}. Compute angles "
        "with arithmetic and NumPy's functions. Give data as "
        "pennylane.numpy.array(x, requires_grad=False)."
    )
    return at_line(found, getattr(error, LINE, None))

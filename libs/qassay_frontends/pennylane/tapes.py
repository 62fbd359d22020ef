"""Prepares a PennyLane tape for reading: its transforms, wires and batches."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pennylane as qml
from pennylane.ops.functions import bind_new_parameters

from qassay_frontends.pennylane import noise
from qassay_frontends.refusals import refuse
from qassay_frontends.symbols import Symbol
from qassay_wire.limits import MAX_QUBITS

# These change how a QNode is run, and not what it computes.
_SPLITTING_TRANSFORMS = {
    *("batch_input", "batch_params", "broadcast_expand", "diagonalize_measurements"),
    *("split_non_commuting", "split_to_single_terms"),
}
# So do these, unless noise is then added to the gates that they leave.
_COMPILING_TRANSFORMS = {
    *("cancel_inverses", "compile", "combine_global_phases", "commute_controlled", "decompose"),
    *("merge_amplitude_embedding", "merge_rotations", "remove_barrier", "single_qubit_fusion"),
    "unitary_to_rot",
}
HOLDS_ARRAY = (qml.operation.StatePrepBase, qml.MottonenStatePreparation, qml.QubitUnitary)


def transformed(tape: Any, pipeline: Iterable[Any], device: Any) -> Any:
    """Returns a tape after the transforms, and then a device's, that may change its result."""
    steps = [*pipeline, *noise.device_steps(device)]
    noisy = [place for place, bound in enumerate(steps) if noise.adds_noise(bound.tape_transform)]
    for place, bound in enumerate(steps):
        function = bound.tape_transform
        name = getattr(function, "__name__", "")
        is_idle = name in _COMPILING_TRANSFORMS and place > max(noisy, default=-1)
        if (is_idle or name in _SPLITTING_TRANSFORMS) and function.__module__.startswith(
            "pennylane."
        ):
            continue
        if place in noisy:
            tapes, finish = noise.with_marked_noise(function, tape, bound.args, bound.kwargs)
        else:
            tapes, finish = function(tape, *bound.args, **bound.kwargs)
        if not (isinstance(tapes, list | tuple) and len(tapes) == 1 and _passes_on(finish)):
            raise refuse(
                f"The QNode's transform {name:.80} does more than rewrite its gates. Analyse the "
                "QNode without it."
            )
        (tape,) = tapes
    return tape


def _passes_on(finish: Callable[[Any], Any]) -> bool:
    result = object()
    try:
        return finish([result]) is result
    except Exception:  # It tried to compute with the result.
        return False


@contextlib.contextmanager
def unchecked_norms() -> Iterator[None]:
    """Makes PennyLane treat a symbol as a value that is not known yet, as under `jit`."""
    original = qml.math.is_abstract
    qml.math.is_abstract = lambda value, like=None: (
        isinstance(value, Symbol) or original(value, like)
    )
    try:
        yield
    finally:
        qml.math.is_abstract = original


def wire_order(tape: Any, device_wires: Sequence[Any] | None) -> list[Any]:
    """Returns the device's wires. Without any, numbers stand for themselves, as in `Z2`."""
    if device_wires is not None:
        return list(device_wires)
    wires = list(tape.wires)
    is_numbered = all(hasattr(wire, "__index__") and 0 <= wire < MAX_QUBITS for wire in wires)
    return list(range(max(wires, default=-1) + 1)) if is_numbered else wires


def batch_row(operation: Any, row: int) -> Any:
    """Returns an operation for one row of its batch, or itself if it has no batch."""
    if not operation.batch_size:
        return operation
    data = zip(operation.data, operation.ndim_params, strict=True)
    return bind_new_parameters(
        operation, [item[row] if qml.math.ndim(item) > ndim else item for item, ndim in data]
    )

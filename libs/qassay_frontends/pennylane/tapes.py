"""Prepares a PennyLane tape for reading: its transforms, wires, batches and noise."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pennylane as qml
from pennylane.ops.functions import bind_new_parameters

from qassay_frontends.refusals import refuse
from qassay_frontends.symbols import Symbol
from qassay_wire.limits import MAX_QUBITS

# These change how a QNode is run, and not what it computes.
_NEUTRAL_TRANSFORMS = {
    *("batch_input", "batch_params", "broadcast_expand", "cancel_inverses", "compile"),
    *("combine_global_phases", "commute_controlled", "decompose", "diagonalize_measurements"),
    *("merge_amplitude_embedding", "merge_rotations", "remove_barrier", "single_qubit_fusion"),
    *("split_non_commuting", "split_to_single_terms", "unitary_to_rot"),
}
HOLDS_ARRAY = (qml.operation.StatePrepBase, qml.MottonenStatePreparation, qml.QubitUnitary)


def transformed(tape: Any, qnode: Any) -> Any:
    """Returns a tape after those of a QNode's transforms that may change its result."""
    for bound in qnode.compile_pipeline:
        function = bound.tape_transform
        name = getattr(function, "__name__", "")
        if name in _NEUTRAL_TRANSFORMS and function.__module__.startswith("pennylane."):
            continue
        tapes, finish = function(tape, *bound.args, **bound.kwargs)
        if not (isinstance(tapes, list | tuple) and len(tapes) == 1 and _passes_on(finish)):
            raise refuse(
                f"The QNode's transform {name:.80} does more than rewrite its gates. Analyse the "
                "QNode without it."
            )
        (tape,) = tapes
    return _deferred(tape)


def _deferred(tape: Any) -> Any:
    """Turns gates that depend on a measurement into controlled ones, if that needs no new wire."""
    measurements = [item for item in tape.operations if isinstance(item, qml.ops.MidMeasure)]
    if not measurements or any(item.postselect is not None for item in measurements):
        return tape
    times = {item: time for time, item in enumerate(measurements)}
    with contextlib.suppress(ValueError, KeyError):  # It keeps its measurements, and is refused.
        operations = [_in_time_order(item, times) for item in tape.operations]
        (deferred,), _ = qml.defer_measurements(tape.copy(operations=operations))
        if set(deferred.wires) <= set(tape.wires):
            return deferred
    return tape


def _in_time_order(operation: Any, times: Mapping[Any, int]) -> Any:
    """Orders a condition's measurements by time. PennyLane's order differs between calls."""
    if not isinstance(operation, qml.ops.Conditional):
        return operation
    condition = operation.meas_val
    ordered = sorted(condition.measurements, key=times.__getitem__)
    places = [ordered.index(item) for item in condition.measurements]

    def holds(*bits: int) -> Any:
        return condition.processing_fn(*(bits[place] for place in places))

    return qml.ops.Conditional(qml.ops.MeasurementValue(ordered, holds), operation.base)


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


def device_noise(device: Any) -> str:
    """Names the noise that a device adds to every circuit, if any."""
    inner = getattr(device, "target_device", device)
    added = getattr(getattr(device, "transform", None), "__name__", "")
    backend_options = getattr(getattr(inner, "backend", None), "options", None)
    if added in ("add_noise", "insert"):
        return f"the noise that qml.noise.{added} puts on its device"
    if getattr(inner, "readout_err", None):
        return "its device's readout error"
    if getattr(backend_options, "noise_model", None):
        return "its device's noise model"
    return device_noise(device.original_device) if hasattr(device, "original_device") else ""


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

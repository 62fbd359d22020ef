"""Finds the amplitudes and matrices in a script's variables that could be its target."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from qassay.v1 import runner_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay_engine.arrays import Complexes
from qassay_engine.dense_state import first_columns
from qassay_engine.errors import QassayError
from qassay_engine.isometries import is_hermitian, is_isometry, is_on_qubits, reverse_qubits
from qassay_frontends import FRONT_ENDS
from qassay_frontends.record import is_instance
from qassay_frontends.steps import complex_array
from qassay_frontends.targets import is_gate, operator_framework
from qassay_runner.scripts.text import imported_packages
from qassay_wire.circuits import circuit_from_proto
from qassay_wire.limits import MAX_TARGET_NUMBERS

_AXES: dict[int, tuple[int, ...]] = {pb.SCRIPT_TARGET_ANY: (1, 2), pb.SCRIPT_TARGET_STATE: (1,)}


def array_of(value: Any) -> Complexes | None:
    """Returns a value's numbers without any axis of length 1, or None if it is no array.

    Raises:
        QassayError: `too_many_qubits`, before anything large is built.
    """
    if not _holds_numbers(value) or operator_framework(value):
        return None
    try:
        width = getattr(value, "num_qubits", None) or 0
        size = (2 if is_instance(value, ["qiskit.quantum_info.Statevector"]) else 4) ** width
        if max(size, math.prod(getattr(value, "shape", ()))) <= MAX_TARGET_NUMBERS:
            array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
            if array.size <= MAX_TARGET_NUMBERS:
                return None if array.dtype.kind in "SU" else array.astype(complex).squeeze()
    except Exception:  # The script's own classes may raise anything.
        return None
    raise QassayError(
        "too_many_qubits",
        f"An array is too wide, with over {MAX_TARGET_NUMBERS:,} numbers. Use fewer qubits, or "
        "name another variable, as FILE:NAME.",
    )


def _holds_numbers(value: Any) -> bool:
    """Judges a list by its first item, since NumPy would walk through a whole list of circuits."""
    for _ in range(2):
        if isinstance(value, list | tuple) and value:
            value = value[0]
            if isinstance(value, numbers.Number):
                return True
    return hasattr(type(value), "__array__") or hasattr(type(value), "toarray")


def array_target(array: Complexes, code: str) -> pb.BuildCircuitResponse:
    """Returns an array, with the framework in whose qubit order the script must have written it."""
    imported = imported_packages(code)
    framework = next((name for name in FRONT_ENDS if name in imported), "qiskit")
    found = pb.TargetArray(entries=complex_array(array), shape=array.shape)
    return pb.BuildCircuitResponse(framework=framework, circuit=Circuit(), target_array=found)


def likely_arrays(
    variables: Mapping[Any, Any], wanted: int, beside: Circuit | None = None
) -> dict[str, Complexes]:
    """Returns the distinct arrays that could be meant, without the pieces that they were made of.

    A mistyped matrix is among them, so that a sound piece of it is not taken in its place.

    Args:
        wanted: A `ScriptTarget`.
        beside: A circuit of the script's. Only sound arrays of its width that differ from it count.
    """
    arrays: dict[str, Complexes] = {}
    lists: dict[str, Complexes] = {}
    for name, value in variables.items():
        try:
            array = None if is_gate(value) else array_of(value)
        except QassayError:
            if beside is None and is_on_qubits(tuple(getattr(value, "shape", (2,)))):
                raise
            continue
        if array is None or array.ndim not in _AXES.get(wanted, (2,)):
            continue
        if is_on_qubits(array.shape) and np.isfinite(array).all():
            (lists if isinstance(value, list | tuple) else arrays)[str(name)] = array
    is_sound = is_hermitian if wanted == pb.SCRIPT_TARGET_HAMILTONIAN else is_isometry
    if beside is not None:
        fitting = {n: a for n, a in arrays.items() if len(a) == 2**beside.qubit_count}
        return _distinct({n: a for n, a in fitting.items() if is_sound(a) and _differs(a, beside)})
    # A plain list is more often of wires or of angles, and so yields to an array as wide.
    widest = max(map(len, arrays.values()), default=0)
    wider = {name: array for name, array in lists.items() if len(array) > widest}
    arrays |= {name: a for name, a in wider.items() if not arrays or a.ndim == 2 or is_sound(a)}
    sound = {name: array for name, array in arrays.items() if is_sound(array)}
    size = max(map(len, (sound or arrays).values()), default=0)

    def could_be_meant(name: str, array: Complexes) -> bool:
        if len(array) != size:
            return len(array) > size
        is_piece = array.ndim == 1 or is_hermitian(array) or is_isometry(array)
        return name in sound or not (sound and is_piece)

    return _distinct({name: a for name, a in arrays.items() if could_be_meant(name, a)})


def _distinct(arrays: Mapping[str, Complexes]) -> dict[str, Complexes]:
    kept: dict[str, Complexes] = {}
    for name, array in arrays.items():
        if not any(a.shape == array.shape and np.allclose(a, array) for a in kept.values()):
            kept[name] = array
    return kept


def _differs(array: Complexes, message: Circuit) -> bool:
    """Returns whether an array is not a circuit's state or unitary, in either qubit order."""
    given = array.reshape(len(array), -1)
    try:
        made = first_columns(circuit_from_proto(message)[0], given.shape[1])
    except QassayError:  # The circuit is then refused for its own fault.
        return False
    overlaps = (abs(np.vdot(one, made)) for one in (given, reverse_qubits(given)))
    return bool(max(overlaps) < (1 - 1e-6) * np.linalg.norm(given) * np.linalg.norm(made))

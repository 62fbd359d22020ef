"""Remembers which line of the script added each instruction of each Qiskit circuit.

Every circuit carries a list with one line for each entry of its `_data`. The list is made anew
whenever `_data` is replaced, and Qiskit's mutators are wrapped to keep the two in step. If
their lengths ever differ, something got past the wrappers, and the lines become unknown.
"""

import functools
import sys
from collections import defaultdict, deque
from types import FrameType
from typing import Any

from qiskit.circuit import QuantumCircuit
from qiskit.circuit.library import BlueprintCircuit
from qiskit.circuit.quantumcircuitdata import QuantumCircuitData

from qassay_frontends.hooks import Function
from qassay_frontends.lines import line_of

Lines = list[int | None]

_LINES = "_qassay_lines"
_CREATED = "_qassay_created"
_script_path = ""


def track_script(path: str) -> None:
    """Attributes instructions from now on to lines of the code compiled under this file name."""
    global _script_path
    _install_hooks()
    _script_path = path


def instruction_lines(circuit: QuantumCircuit) -> Lines:
    """Returns the line, from 1, that added each entry of `circuit.data`, or None if unknown."""
    _ = circuit.data  # Builds a blueprint circuit.
    return list(_aligned(circuit))


@functools.cache
def _install_hooks() -> None:
    """Wraps Qiskit's mutators, once."""
    QuantumCircuit._data = _DataSetter()
    QuantumCircuit.data = QuantumCircuit.data.setter(_assign_data(QuantumCircuit.data.fset))
    for owner, name, wrap in (
        (QuantumCircuit, "_append", _append),
        (QuantumCircuit, "_pop_previous_instruction_in_scope", _pop),
        (QuantumCircuit, "clear", _assign_data),
        (QuantumCircuit, "compose", _compose),
        (QuantumCircuit, "copy", _derive),
        (BlueprintCircuit, "copy", _derive),
        (QuantumCircuit, "__deepcopy__", _derive),
        (QuantumCircuit, "reverse_bits", _derive),
        (QuantumCircuit, "inverse", functools.partial(_derive, step=-1)),
        (QuantumCircuit, "reverse_ops", functools.partial(_derive, step=-1)),
        (QuantumCircuit, "remove_final_measurements", _remove_final),
        (QuantumCircuitData, "__setitem__", _set_item),
        (QuantumCircuitData, "__delitem__", _delete_item),
        (QuantumCircuitData, "insert", _insert),
        (QuantumCircuitData, "sort", _sort),
    ):
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(wrap(original)))


def _current_line() -> int | None:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        code = frame.f_code
        if code.co_filename == _script_path:
            return line_of(frame)
        # A blueprint circuit builds itself on first use, far from the line that asked for it.
        if code.co_name == "_build":
            owner = frame.f_locals.get("self")
            if isinstance(owner, BlueprintCircuit):
                created: int | None = vars(owner).get(_CREATED)
                return created
        frame = frame.f_back
    return None


def _aligned(circuit: QuantumCircuit) -> Lines:
    """Returns the circuit's own list, as long as its data."""
    lines: Lines | None = circuit.__dict__.get(_LINES)
    count = len(circuit._data)
    if lines is None or len(lines) != count:
        lines = [None] * count
        circuit.__dict__[_LINES] = lines
    return lines


class _DataSetter:
    """Sees circuits that arrive whole, from the transpiler or a library function.

    It has no `__get__`, so reading `_data` goes straight to the instance.
    """

    def __set__(self, circuit: QuantumCircuit, data: Any) -> None:
        line = _current_line()
        circuit.__dict__.update({"_data": data, _LINES: [line] * len(data)})
        circuit.__dict__.setdefault(_CREATED, line)


def _append(original: Function) -> Function:
    def wrapper(self: QuantumCircuit, *args: Any, **kwargs: Any) -> Any:
        lines = _aligned(self)
        result = original(self, *args, **kwargs)
        lines.append(_current_line())
        return result

    return wrapper


def _pop(original: Function) -> Function:
    def wrapper(self: QuantumCircuit) -> Any:
        lines = _aligned(self)
        result = original(self)
        del lines[len(self._data) :]
        return result

    return wrapper


def _assign_data(original: Function) -> Function:
    def wrapper(self: QuantumCircuit, *args: Any) -> None:
        original(self, *args)
        self.__dict__[_LINES] = [_current_line()] * len(self._data)

    return wrapper


def _compose(original: Function) -> Function:
    def wrapper(
        self: QuantumCircuit,
        other: Any,
        qubits: Any = None,
        clbits: Any = None,
        front: bool = False,
        inplace: bool = False,
        wrap: bool = False,
        **kwargs: Any,
    ) -> Any:
        inlined = isinstance(other, QuantumCircuit) and not wrap
        added = instruction_lines(other) if inlined else []
        lines = _aligned(self) if inplace else list(_aligned(self))
        count = len(lines)
        result = original(self, other, qubits, clbits, front, inplace, wrap, **kwargs)
        target = self if inplace else result
        del lines[count:]
        growth = len(target._data) - count
        if len(added) != growth:
            added = [_current_line()] * growth
        position = 0 if front else count
        lines[position:position] = added
        target.__dict__[_LINES] = lines
        return result

    return wrapper


def _derive(original: Function, step: int = 1) -> Function:
    """Wraps a method whose result has the same instructions, in order or reversed."""

    def wrapper(self: QuantumCircuit, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        result.__dict__[_LINES] = _aligned(self)[::step]
        return result

    return wrapper


def _remove_final(original: Function) -> Function:
    # Qiskit rebuilds the circuit in another order, but like instructions keep theirs.
    def wrapper(self: QuantumCircuit, inplace: bool = True) -> Any:
        queues: dict[object, deque[int | None]] = defaultdict(deque)
        for item, line in zip(self.data, instruction_lines(self), strict=True):
            queues[item.name, item.qubits].append(line)
        result = original(self, inplace)
        target = self if inplace else result
        matches = (queues[item.name, item.qubits] for item in target._data)
        target.__dict__[_LINES] = [queue.popleft() if queue else None for queue in matches]
        return result

    return wrapper


def _set_item(original: Function) -> Function:
    def wrapper(self: QuantumCircuitData, key: Any, value: Any) -> None:
        lines = _aligned(self._circuit)
        original(self, key, value)
        lines[key] = _current_line()

    return wrapper


def _delete_item(original: Function) -> Function:
    def wrapper(self: QuantumCircuitData, key: Any) -> None:
        lines = _aligned(self._circuit)
        original(self, key)
        del lines[key]

    return wrapper


def _insert(original: Function) -> Function:
    def wrapper(self: QuantumCircuitData, index: int, value: Any) -> None:
        # First, because Qiskit grows the data and then sets the item.
        _aligned(self._circuit).insert(index, _current_line())
        original(self, index, value)

    return wrapper


def _sort(original: Function) -> Function:
    def wrapper(self: QuantumCircuitData, *args: Any, **kwargs: Any) -> None:
        self._circuit.__dict__[_LINES] = None
        original(self, *args, **kwargs)

    return wrapper

"""Records on each Cirq operation the line of the script that made it."""

from typing import Any

import cirq

from qassay_frontends.lines import current_line

_LINE = "_qassay_line"


def track_script(path: str) -> None:
    """Attributes operations from now on to lines of the code compiled under this file name."""

    def new(cls: type, *_: Any, **__: Any) -> object:
        operation: object = object.__new__(cls)
        vars(operation)[_LINE] = current_line(path)
        return operation

    cirq.Operation.__new__ = staticmethod(new)


def instruction_lines(circuit: cirq.AbstractCircuit) -> list[int | None]:
    """Returns the line, from 1, of each of `circuit.all_operations()`, or None if unknown."""
    return list(map(line_of, circuit.all_operations()))


def line_of(operation: Any) -> int | None:
    return getattr(operation, _LINE, None)

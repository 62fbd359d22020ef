"""Runs both sides of a branch on measured bits, and merges what they assign."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qassay_frontends.qasm.output import CircuitOutput
from qassay_frontends.qasm.scalars import Unknown, lifted, number
from qassay_frontends.qasm.storage import Bits, Scope, ValueCell


def run_both(
    test: Unknown,
    if_true: Callable[[], None],
    if_false: Callable[[], None],
    scope: Scope,
    output: CircuitOutput,
) -> None:
    """Emits each side under its condition. A variable that either assigns then depends on the test.

    Raises:
        QassayError: The test depends on something other than a few measured bits.
    """
    cells = list(dict.fromkeys(_writable_cells(scope)))
    output.budget.spend(10 + len(cells))
    before, ends = [cell.value for cell in cells], []
    for wanted, run in ((True, if_true), (False, if_false)):
        for cell, value in zip(cells, before, strict=True):
            cell.value = value
        with output.only_if(test, wanted):
            run()
        ends.append([cell.value for cell in cells])
    for cell, first, second in zip(cells, *ends, strict=True):
        if first is not second:
            cell.value = _either(test, cell, first, second)


def _either(test: Unknown, cell: ValueCell, first: Any, second: Any) -> Any:
    def chosen(holds: Any, a: Any, b: Any) -> Any:
        return a if number(holds) else b

    if not (cell.type.kind == "bit" and cell.type.width):
        return lifted(chosen, test, first, second)
    # A register is merged bit by bit, so that the bits which neither side wrote stay simple.
    sides, merged = (
        (ValueCell(cell.type, first), ValueCell(cell.type, second)),
        ValueCell(cell.type, first),
    )
    for position in range(cell.type.width):
        a, b = (side.bit(position) for side in sides)
        if a is not b:
            merged.set_bit(position, lifted(chosen, test, a, b))
    return merged.value


def _writable_cells(scope: Scope) -> Iterator[ValueCell]:
    for variable in (variable for level in scope.maps for variable in level.values()):
        content = variable.content if variable.is_writable else None
        if isinstance(content, ValueCell):
            yield content
        elif isinstance(content, Bits):
            yield from (cell for cell, _ in content.places)
        elif isinstance(content, np.ndarray):
            yield from content.flat

"""Reads rows of cells as a state's amplitudes or as a matrix."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from qassay.files.targets.cells import Grid, columns_named, counts_rows, number, required_number
from qassay_engine.arrays import Complexes
from qassay_engine.isometries import is_isometry, is_on_qubits
from qassay_wire.limits import MAX_TARGET_NUMBERS

REAL_NAMES, IMAGINARY_NAMES = "re|real", "im|imag|imaginary"

_BITS = re.compile(r"(?:\||0b|')?([01]+)[>⟩']?")
_DECIMAL_COMMA = re.compile(r"-?0,\d+")
_NOT_AMPLITUDES = r"prob\w*|counts?|phase|angle|abs|magnitude|modulus"
_LABELS = r"bit\w*|basis|states?|ket|index|label"
COEFFICIENT_NAMES = r"weights?|amp|amplitudes?|coeff?|coefficients?|values?"
_TWO_COLUMNS = "real and imaginary columns"


def read_array(grid: Grid, dimensions: int | None) -> Complexes:
    """Returns the one vector or matrix that a grid can mean.

    A grid of one meaning is returned even if it is not normalized or unitary, for the evaluator to
    say so. Of several meanings, the one that is valid is taken.

    Args:
        dimensions: 1 if a state is wanted, 2 if a matrix is, and None if either will do.

    Examples:
        >>> read_array(Grid([["01", "0.6"], ["10", "0.8i"]]), None).tolist()
        [0j, (0.6+0j), 0.8j, 0j]
    """
    lengths = sorted({len(row) for row in grid.rows})
    if len(lengths) != 1 or not lengths[0]:
        found = " and ".join(map(str, lengths[:4])) or "no"
        raise ValueError(f"its rows have {found} cells. Give each row the same number")
    check_size(len(grid.rows) * lengths[0])
    readings = {name: array for name, array in _readings(grid) if is_on_qubits(array.shape)}
    if not readings:
        raise ValueError(
            f"its table is {len(grid.rows)} by {lengths[0]}. A state on n qubits has 2^n "
            "amplitudes, and a matrix 2^n rows of as many. Write a complex number as 1+2j, or "
            "name two columns re and im"
        )
    if "a matrix" in readings and dimensions != 1:  # A faulty gate must not pass for a state.
        readings.pop(_TWO_COLUMNS, None)
    readings = {name: a for name, a in readings.items() if a.ndim == dimensions} or readings
    valid = {name: array for name, array in readings.items() if is_isometry(array)}
    first, *others = (valid or readings).values()
    if all(np.array_equal(first, other) for other in others):
        return first
    meanings = ", or ".join(valid or readings)
    if not valid:
        raise ValueError(f"it is neither normalized nor unitary, whether it is {meanings}")
    raise ValueError(
        f"it is ambiguous. It could be {meanings}. Name the evaluator, or give the columns "
        "names such as bitstring, re and im"
    )


def as_entries(value: Any, axes: int) -> Any:
    """Returns an array's numbers as a config has them. Anything else is left for it to refuse.

    Examples:
        >>> as_entries([0.6, 0.8j, "1/2", [0, 1]], 1)
        [0.6, [0.0, 0.8], 0.5, [0, 1]]
    """
    if hasattr(value, "__array__"):
        check_size((array := np.asarray(value)).size)
        value = array.tolist()
    if axes and isinstance(value, list | tuple):
        return [as_entries(item, axes - 1) for item in value]
    if isinstance(value, complex | str) and (found := number(value)) is not None:
        return [found.real, found.imag] if found.imag else found.real
    return value


def check_size(count: int) -> None:
    if count > MAX_TARGET_NUMBERS:
        raise ValueError(
            f"it is too wide, with over {MAX_TARGET_NUMBERS:,} numbers. Use fewer qubits"
        )


def _readings(grid: Grid) -> Iterator[tuple[str, Complexes]]:
    """Yields each meaning that the grid's layout allows, with words for it."""
    if grid.is_array:
        yield from _of_numbers(grid)
        return
    lines = [",".join(map(str, row)) for row in grid.rows]
    if all(map(_DECIMAL_COMMA.fullmatch, lines)) and isinstance(grid.rows[0][0], str):
        column = np.array([required_number(line) for line in lines])
        if is_isometry(column):
            yield "amplitudes with decimal commas", column
    corner, *names = grid.rows[0]
    if corner == "" and len(grid.rows) > 2 and len(set(map(str, names))) == len(names):
        grid = Grid(grid.rows[1:], grid.rows[0])  # Columns are numbered or named by bitstrings.
    elif counts_rows(grid.rows[0]) and len(grid.rows) % 2 and len(grid.rows) > 1:
        grid = Grid(grid.rows[1:])
    named = columns_named(grid, _LABELS)
    if named and 0 not in named:
        order = [named[0], *(k for k in range(len(grid.header)) if k != named[0])]
        header, *rows = ([row[k] for k in order] for row in (grid.header, *grid.rows))
        grid = Grid(rows, header)
    first = [row[0] for row in grid.rows]
    labels = [_BITS.fullmatch(cell) if isinstance(cell, str) else None for cell in first]
    bitstrings = [label[1] for label in labels if label] if all(labels) else []
    rest = Grid([row[1:] for row in grid.rows], grid.header[1:])
    has_rest = bool(grid.rows and rest.rows[0])
    is_named = has_rest and bool(named)
    if is_named and not (bitstrings or counts_rows(first)):
        cell = first[labels.index(None)]
        raise ValueError(f"it has {cell!r:.40} where a bitstring such as 011 should be")
    is_labelled = is_named or any(not re.fullmatch(r"0|1[01]*", str(cell)) for cell in first)
    if has_rest and bitstrings and (is_labelled or len(set(bitstrings)) == len(bitstrings)):
        for _, values in _of_numbers(rest):
            if values.ndim == 1 and len(values) == len(bitstrings):
                yield "bitstrings with amplitudes", _scattered(bitstrings, values)
            elif is_labelled and [int(bits, 2) for bits in bitstrings] == list(range(len(values))):
                yield "a matrix with its rows named", values
        if is_labelled or len(bitstrings[0]) > 1:
            return
    if has_rest and len(first) > 1 and counts_rows(first):
        yield from ((f"{name} after row numbers", a) for name, a in _of_numbers(rest))
    if not is_named:
        yield from _of_numbers(grid)


def _of_numbers(grid: Grid) -> Iterator[tuple[str, Complexes]]:
    def columns(places: Sequence[int]) -> Complexes:
        array = np.array([[required_number(row[k]) for k in places] for row in grid.rows])
        return array[:, 0] if len(places) == 1 else array

    real, imaginary = columns_named(grid, REAL_NAMES), columns_named(grid, IMAGINARY_NAMES)
    if real and len(real) == len(imaginary) and real != imaginary:
        yield "real and imaginary parts", columns(real) + 1j * columns(imaginary)
        return
    if others := columns_named(grid, _NOT_AMPLITUDES):
        amplitudes = [k for k in columns_named(grid, COEFFICIENT_NAMES) if k not in others]
        if len(amplitudes) != 1 or columns_named(grid, "phase|angle"):
            raise ValueError(
                f"its column {grid.header[others[0]]!r:.40} does not hold amplitudes. Give one "
                "column of complex numbers, or two named re and im"
            )
        yield "amplitudes", columns(amplitudes)
        return
    yield from _of_table(columns(range(len(grid.rows[0]))))


def _of_table(table: Any) -> Iterator[tuple[str, Complexes]]:
    if table.ndim == 1 or len(table) == 1:
        yield "amplitudes", table.ravel()
        return
    yield "a matrix", table
    if table.imag.any():
        return
    height, width = table.shape
    if width == 2:
        yield _TWO_COLUMNS, table[:, 0] + 1j * table[:, 1]
    elif height == 2 and width > 4:
        yield "real and imaginary rows", table[0] + 1j * table[1]
    elif width == 2 * height:
        yield "real and imaginary parts in turn", table[:, ::2] + 1j * table[:, 1::2]
        yield "real parts beside imaginary ones", table[:, :height] + 1j * table[:, height:]


def _scattered(bitstrings: Sequence[str], amplitudes: Complexes) -> Complexes:
    """Returns a state from the amplitudes of some of its basis states."""
    width, places = max(map(len, bitstrings)), [int(bits, 2) for bits in bitstrings]
    check_size(2**width)
    if len(set(places)) < len(places):
        raise ValueError("it gives one bitstring twice. Keep one")
    if len(places) < 2**width and any(len(bits) < width for bits in bitstrings):
        raise ValueError(
            "its bitstrings differ in length, perhaps because a spreadsheet dropped their leading "
            "zeros. Write each in full, as |001>"
        )
    state = np.zeros(2**width, complex)
    state[places] = amplitudes
    return state

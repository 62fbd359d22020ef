"""Reads a target that is written as a formula: a sum of kets, or an array with a factor."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from qassay.files.targets.arrays import check_size, read_array
from qassay.files.targets.cells import read_grid
from qassay.files.targets.notation import MAX_FORMULA_LENGTH, as_one_sum, value_of
from qassay_engine.arrays import Complexes

_KET = re.compile(r"\|([^|<>\n]*)>")
_NAME = re.compile(r"^\s*\|[^|<>]*>\s*=")
_MOST_WIDEST_KETS = 256  # Each is held as a whole vector.
_QUBIT_STATES = {"0": [1, 0], "1": [0, 1], "+": [0.5**0.5] * 2, "-": [0.5**0.5, -(0.5**0.5)]}
# An array stands in square brackets, in round ones with commas, or on the lines beside a factor's.
_ARRAYS = (
    r"\[.*\]",
    r"(?<![a-z])\(((?:[^(),]|\([^(),]*\))++(?:,(?:[^(),]|\([^(),]*\))++)++)\)",
    r"(?<=\*\n)(.*)",
    r"\A(.*)(?=\n */)",
)


class _Ket:
    """A state, whose product with another is their tensor product."""

    __array_ufunc__ = None  # NumPy's numbers then leave their products with one to this class.

    def __init__(self, amplitudes: Complexes) -> None:
        self.amplitudes = amplitudes

    def __add__(self, other: Any) -> "_Ket":
        if not isinstance(other, _Ket):
            return NotImplemented
        if len(self.amplitudes) != len(other.amplitudes):
            raise ValueError("its kets differ in length. Write each in full, as |001>")
        return _Ket(self.amplitudes + other.amplitudes)

    def __mul__(self, other: Any) -> "_Ket":
        factor = other.amplitudes if isinstance(other, _Ket) else np.array([other])
        check_size(len(self.amplitudes) * len(factor))
        return _Ket(np.kron(self.amplitudes, factor).astype(complex))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "_Ket":
        return self.__mul__(1 / other)

    def __sub__(self, other: Any) -> "_Ket":
        return self.__add__(-other)

    def __neg__(self) -> "_Ket":
        return self * -1

    def __pos__(self) -> "_Ket":
        return self


def read_formula(lines: Sequence[str], dimensions: int | None) -> Complexes | None:
    """Returns a formula's vector or matrix, or None if the lines are not meant as one.

    Examples:
        >>> read_formula(["(3|0> + 4i|1>)|1>/5"], None).round(9).tolist()
        [0j, (0.6+0j), 0j, 0.8j]
        >>> read_formula(["[3, 4] / 5"], None).real.round(9).tolist()
        [0.6, 0.8]
    """
    text = "\n".join(line.strip().rstrip(",;") if ">" in line else line.strip() for line in lines)
    if len(text) > MAX_FORMULA_LENGTH:
        return None
    is_table = all(_KET.match(line.strip('" ')) and line.count(">") == 1 for line in lines)
    if not _KET.search(text):
        return _scaled_array(text.rstrip(";"), dimensions)
    if (state := _sum_of_kets(text)) is None and not is_table:
        raise ValueError(
            f"{text!r:.80} is no sum of kets with numbers for amplitudes. Write it as "
            "(|00> + i|11>)/sqrt(2)"
        )
    return state


def _sum_of_kets(text: str) -> Complexes | None:
    kets: dict[int, _Ket] = {}

    def operand(found: re.Match[str]) -> str:
        letters = re.sub(r"[ ,]", "", found[1])
        if not letters or not set(letters) <= _QUBIT_STATES.keys():
            raise ValueError(f"it has the ket {found[0]:.40}. Write each qubit as 0, 1, + or -")
        check_size(2 ** len(letters) * (1 + len(kets) // _MOST_WIDEST_KETS))
        qubits = (_Ket(np.array(_QUBIT_STATES[letter], complex)) for letter in letters)
        kets[len(kets)] = reduce(_Ket.__mul__, qubits)
        return f"@{len(kets) - 1}@"

    text = as_one_sum(_NAME.sub("", text).strip().strip('"'))
    state = None if "@" in text else value_of(_KET.sub(operand, text), kets)
    return state.amplitudes if isinstance(state, _Ket) else None


def _scaled_array(text: str, dimensions: int | None) -> Complexes | None:
    for pattern in _ARRAYS:
        if found := re.search(pattern, text, re.DOTALL):
            before, after = text[: found.start()], text[found.end() :]
            if (before + after).count(")") > (before + after).count("("):
                after = after.lstrip().removeprefix(")")  # That of `array(`, which is gone.
            formula = f"{before}@0@{after}"
            if "@" in before + after or value_of(formula, {0: np.ones(1)}) is None:
                continue
            grid = read_grid([], found[found.lastindex or 0].splitlines())
            array = value_of(formula, {0: read_array(grid, dimensions)})
            return None if array is None else np.asarray(array, complex)
    return None

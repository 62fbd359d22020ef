"""Simulates a list of one-qubit gates and CZ gates, with the derivatives that a fit needs.

`wires[gate]` holds a gate's qubit, then the other qubit of a CZ or else -1, then a mask of the
axes (1 for X, 2 for Y, 4 for Z) about which its output may turn. Each such turn is a parameter.
`gates[gate]` is its 2 by 2 matrix. `work[part, amplitude, column]` holds real and imaginary parts.
"""

import math

from qassay_engine.arrays import Complexes, Floats, Integers
from qassay_engine.compiling import inner, kernel


@inner
def _apply(work: Floats, wire: Integers, gate: Complexes, columns: int) -> None:
    bit = 1 << wire[0]
    if wire[1] >= 0:
        both = bit | 1 << wire[1]
        for row in range(work.shape[1]):
            if row & both == both:
                for column in range(columns):
                    work[0, row, column] = -work[0, row, column]
                    work[1, row, column] = -work[1, row, column]
        return
    a, b, c, d = gate[0, 0], gate[0, 1], gate[1, 0], gate[1, 1]
    for low in range(work.shape[1]):
        if not low & bit:
            xr, xi, yr, yi = work[0, low], work[1, low], work[0, low | bit], work[1, low | bit]
            for column in range(columns):
                x, y = complex(xr[column], xi[column]), complex(yr[column], yi[column])
                x, y = a * x + b * y, c * x + d * y
                xr[column], xi[column], yr[column], yi[column] = x.real, x.imag, y.real, y.imag


@kernel
def simulate(
    wires: Integers, gates: Complexes, target: Complexes, work: Floats
) -> tuple[complex, float]:
    """Leaves the circuit's first columns in `work`. Returns their overlap and their infidelity.

    The infidelity comes from the distance to the target, since 1 − |overlap|² rounds to 0 while
    half of the angles' digits are still wrong.
    """
    size, columns = target.shape
    _start(work, columns)
    for index in range(len(wires)):
        _apply(work, wires[index], gates[index], columns)
    overlap = 0j
    for row in range(size):
        for column in range(columns):
            reached = complex(work[0, row, column], work[1, row, column])
            overlap += target[row, column].conjugate() * reached
    phase, distance = overlap / abs(overlap) if overlap != 0 else 1 + 0j, 0.0
    for row in range(size):
        for column in range(columns):
            gap = complex(work[0, row, column], work[1, row, column]) - phase * target[row, column]
            distance += (gap.real**2 + gap.imag**2) / columns
    return overlap / columns, distance * (1 - distance / 4)


@inner
def _start(work: Floats, columns: int) -> None:
    for row in range(work.shape[1]):
        for column in range(columns):
            work[0, row, column] = row == column
            work[1, row, column] = 0


@kernel
def state_tangents(wires: Integers, gates: Complexes, work: Floats) -> None:
    """Leaves the state in column 0 of `work`, and twice its derivatives in those that follow."""
    _start(work, 1)
    columns = 1
    for index in range(len(wires)):
        _apply(work, wires[index], gates[index], columns)
        bit = 1 << wires[index, 0]
        for axis in range(3):
            if wires[index, 2] >> axis & 1:
                for row in range(work.shape[1]):
                    source = row if axis == 2 else row ^ bit
                    sign = -1.0 if axis and row & bit else 1.0
                    value = complex(work[0, source, 0], work[1, source, 0]) * sign
                    value = -value if axis == 1 else value * -1j
                    work[0, row, columns], work[1, row, columns] = value.real, value.imag
                columns += 1


@kernel
def unitary_tangents(
    wires: Integers, gates: Complexes, work: Floats, product: Floats, tangents: Floats
) -> None:
    """Sets `tangents[parameter]` to its axis as seen from the circuit's input.

    That is a Hermitian matrix, and is stored as the sum of its real and imaginary parts.
    """
    size, count = work.shape[1], 0
    _start(work, size)
    for index in range(len(wires)):
        _apply(work, wires[index], gates[index], size)
        bit, axes = 1 << wires[index, 0], wires[index, 2]
        if axes & 3:
            _row_products(work, bit, bit, product)
        for axis in range(3):
            if not axes >> axis & 1:
                continue
            if axis == 2:
                _row_products(work, bit, 0, product)
            real, imaginary, out = product[0], product[1], tangents[count]
            for i in range(size):
                for j in range(size):
                    if axis == 0:
                        out[i, j] = real[i, j] + real[j, i] + imaginary[i, j] - imaginary[j, i]
                    elif axis == 1:
                        out[i, j] = imaginary[i, j] + imaginary[j, i] - real[i, j] + real[j, i]
                    else:
                        out[i, j] = 2 * (real[i, j] + imaginary[i, j]) - (i == j)
            count += 1


@kernel
def wanted_turn(target: Complexes, work: Floats, scale: complex, out: Floats) -> None:
    """Sets `out` to the tangent along which the circuit in `work` nears the target fastest.

    That is (L − L†) / 2i, where L = (`scale` · target)† · circuit.
    """
    size = len(target)
    for i in range(size):
        for j in range(size):
            out[i, j] = 0
    for i in range(size):
        for j in range(size):
            left = 0j
            for row in range(size):
                left += target[row, i].conjugate() * complex(work[0, row, j], work[1, row, j])
            left *= scale.conjugate() / 2
            out[i, j] += left.imag - left.real
            out[j, i] += left.imag + left.real


@inner
def _row_products(work: Floats, bit: int, flip: int, product: Floats) -> None:
    """Sums the outer products of each row that lacks `bit`, conjugated, and that row ^ `flip`."""
    size = work.shape[1]
    for i in range(size):
        real, imaginary = product[0, i], product[1, i]
        for j in range(size):
            real[j] = imaginary[j] = 0
        for row in range(size):
            if not row & bit:
                ar, ai = work[0, row, i], work[1, row, i]
                br, bi = work[0, row | flip], work[1, row | flip]
                for j in range(size):
                    real[j] += ar * br[j] + ai * bi[j]
                    imaginary[j] += ar * bi[j] - ai * br[j]


@kernel
def turn(wires: Integers, gates: Complexes, step: Floats, turned: Complexes) -> None:
    """Sets `turned` to the gates, each turned at its output by its parameters' part of `step`."""
    count = 0
    for index in range(len(wires)):
        axes = wires[index, 2]
        x = step[count] if axes & 1 else 0.0
        count += axes & 1
        y = step[count] if axes & 2 else 0.0
        count += axes >> 1 & 1
        z = step[count] if axes & 4 else 0.0
        count += axes >> 2 & 1
        w = 1 / math.sqrt(1 + (x * x + y * y + z * z) / 4)
        a, b = complex(w, -w * z / 2), complex(-w * y / 2, -w * x / 2)
        for column in range(2):
            top, bottom = gates[index, 0, column], gates[index, 1, column]
            turned[index, 0, column] = a * top + b * bottom
            turned[index, 1, column] = a.conjugate() * bottom - b.conjugate() * top

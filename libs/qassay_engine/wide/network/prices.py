"""What one contraction costs, forwards and backwards together, on one core."""

from functools import lru_cache
from typing import NamedTuple

ENTRY_BYTES = 32
"""The size of a complex entry and its adjoint."""

_STEP_SECONDS = 50e-9
_PRODUCT_SECONDS = 2.8e-9
_RESULT_SECONDS = 1.5e-9
_BLAS_STEP_SECONDS = 40e-6
_BLAS_MATRIX_SECONDS = 1e-6
_BLAS_PRODUCT_SECONDS = 0.55e-9
_BLAS_ENTRY_SECONDS = 6e-9
# Entries beyond this many miss the processor's caches, and each takes this much longer.
_CACHED_ENTRIES = 1 << 18
_MISS_SECONDS = 5e-9


class Pattern(NamedTuple):
    """The masks of the indices of two operands and of their result.

    Every index has two values. Bit k of an entry's position in a tensor is the value of the
    tensor's k-th lowest index. An index that the result lacks is summed, and both operands have it.
    """

    first: int
    second: int
    result: int


class Price(NamedTuple):
    """The time of the quicker way, and the entries that BLAS needs aside: none if a loop wins."""

    seconds: float
    scratch: int


@lru_cache(1 << 12)
def price_of(pattern: Pattern) -> Price:
    first, second, result = (mask.bit_count() for mask in pattern)
    union = (pattern.first | pattern.second).bit_count()
    loop, blas = loop_and_blas_seconds(first, second, result, union)
    if loop <= blas:
        return Price(loop, 0)
    return Price(blas, (1 << first) + (1 << second) + (1 << result))


def loop_and_blas_seconds(first: int, second: int, result: int, union: int) -> tuple[float, float]:
    """Returns the times of a plain loop and of BLAS, given the tensors' numbers of indices.

    `union` counts the indices of either operand, and must be below 63 where numba compiles this.
    """
    products, entries = float(1 << union), float(1 << result)
    moved = float(1 << first) + float(1 << second) + entries
    matrices = float(1 << first + second + result - 2 * union)
    loop = _STEP_SECONDS + _PRODUCT_SECONDS * products
    blas = _BLAS_STEP_SECONDS + _BLAS_MATRIX_SECONDS * matrices + _BLAS_ENTRY_SECONDS * moved
    memory = _RESULT_SECONDS * entries + _MISS_SECONDS * max(moved - _CACHED_ENTRIES, 0.0)
    return loop + memory, blas + _BLAS_PRODUCT_SECONDS * products + memory

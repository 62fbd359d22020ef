"""Processor instructions on 64-bit words that numba does not offer. Only kernels call them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _bit_count(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


def _lowest_bit(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


bit_count = intrinsic(_bit_count)
"""Returns how many bits of a word are set."""

lowest_bit = intrinsic(_lowest_bit)
"""Returns the position of the lowest set bit of a word that is not 0."""

"""A numba type for one SIMD register of float64 lanes, and bit tricks to go with it.

A vector adds to, subtracts, multiplies by and divides by another vector or a float on its right.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

LANES = 8 if "+avx512f" in _FEATURES.split(",") else 4
"""Lanes in a vector. Where registers are narrower, LLVM splits each vector."""

Vector = Any

_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
# This lets a product and a sum fuse, and allows no other rewriting.
_FUSED = ("contract",)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("qassay_vector")


vector = VectorType()


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def _intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = intrinsic(function)
    return compiled


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.data_model_manager[signature.args[0]].get(builder, arguments[0], "data")
    return builder.bitcast(builder.gep(data, [arguments[1]]), _LLVM_VECTOR.as_pointer())


def _spread(builder: Any, number: Any) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(_LLVM_VECTOR(ir.Undefined), number, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, LANES)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, name), arguments)


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Returns array[start : start + LANES]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return vector(array, types.int64), emit


@_intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Sets array[start : start + LANES]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.int64, vector), emit


@_intrinsic
def add_to(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Adds to array[start : start + LANES]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        total = builder.fadd(builder.load(address, align=8), arguments[2], flags=_FUSED)
        builder.store(total, address, align=8)

    return types.void(array, types.int64, vector), emit


@_intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Asks for array[start] to be brought into the second-level cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        is_write, level, is_data = map(ir.IntType(32), (0, 2, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, is_write, level, is_data)

    return types.void(array, types.int64), emit


@_intrinsic
def splat(_: Any, number: Any) -> Any:
    """Returns the vector with `number` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0])

    return vector(types.float64), emit


@_intrinsic
def load_flipped(_: Any, array: Any, start: Any, mask: Any) -> Any:
    """Returns array[(start + lane) ^ mask] in each lane. `start` is a multiple of LANES."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries, first, flips = arguments
        place = builder.xor(first, builder.and_(flips, flips.type(-LANES)))
        value = builder.load(_address(context, builder, signature, (entries, place)), align=8)
        for bit in range(LANES.bit_length() - 1):
            order = ir.VectorType(ir.IntType(32), LANES)([k ^ 1 << bit for k in range(LANES)])
            is_set = builder.trunc(builder.lshr(flips, flips.type(bit)), ir.IntType(1))
            value = builder.select(is_set, builder.shuffle_vector(value, value, order), value)
        return value

    return vector(array, types.int64, types.int64), emit


@_intrinsic
def square_root(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{LANES}f64", _LLVM_VECTOR, *arguments)

    return vector(vector), emit


@_intrinsic
def any_greater(_: Any, left: Any, right: Any) -> Any:
    """Returns whether `left` exceeds `right` in some lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.fcmp_ordered(">", *arguments)
        return _call(builder, f"llvm.vector.reduce.or.v{LANES}i1", ir.IntType(1), lanes)

    return types.boolean(vector, vector), emit


@_intrinsic
def parity(_: Any, mask: Any) -> Any:
    """Returns 1 if an odd number of bits is set, else 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.and_(builder.ctpop(arguments[0]), ir.IntType(64)(1))

    return types.int64(types.int64), emit


@_intrinsic
def parity_sign(_: Any, mask: Any) -> Any:
    """Returns -1.0 if an odd number of bits is set, else 1.0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, one = ir.IntType(64), ir.DoubleType()(1.0)
        sign_bit = builder.shl(builder.ctpop(arguments[0]), word(63))
        return builder.bitcast(builder.or_(builder.bitcast(one, word), sign_bit), one.type)

    return types.float64(types.int64), emit


@_intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """Returns the position of a nonzero mask's lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.uint64(types.int64), emit


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return vector if left == vector and right in (vector, types.float64) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        right = right if signature.args[1] == vector else _spread(builder, right)
        return getattr(builder, instruction)(left, right, flags=_FUSED)

    type_callable(operation)(lambda context: result_type)
    lower_builtin(operation, VectorType, types.Any)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

"""Runs of float32 values that live in vector registers.

LLVM vectorises one loop at a time, and keeps its sums in memory. A product of matrices is fast only if a block of
sums stays in registers, which these types spell out. With the JIT off they are short NumPy arrays.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from ..runtime.jit import HAS_AVX512, formula, intrinsic

# Values in one register, and in a run of which five leave a few registers spare.
NARROW, WIDE = (16, 64) if HAS_AVX512 else (8, 16)
# Values in a run that is summed alone, and on the side of a square that is transposed.
LONG, SIDE = 64, 8
_FAST = ("contract", "reassoc")


class Vector(types.Type):
    """`count` float32 values."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Vector({count})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.count))


def pointer_to(context: Any, builder: Any, kind: Any, arguments: Any, count: int) -> Any:
    """To `count` values of the contiguous array `arguments[0]`, from the flat position `arguments[1]` on."""
    array, position = context.make_array(kind)(context, builder, arguments[0]), arguments[1]
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, builder.add(position, position.type(count - 1)), array.nitems)
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(builder.gep(array.data, [position]), vector.as_pointer())


def broadcast(builder: Any, value: Any, count: int) -> Any:
    """A vector of `count` copies of the value."""
    single = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), count)([0] * count))


@intrinsic(lambda count: np.zeros(count, np.float32))
def zeros(typing: Any, count: Any) -> Any:
    """`count` is a constant, here and below."""
    return Vector(count.literal_value)(count), lambda *_: ir.VectorType(ir.FloatType(), count.literal_value)(None)


@intrinsic(lambda array, position, count: array.reshape(-1)[position : position + count].copy())
def load(typing: Any, array: Any, position: Any, count: Any) -> Any:
    """`count` values of a contiguous array, from a flat position on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(pointer_to(context, builder, array, arguments, count.literal_value), align=4)

    return Vector(count.literal_value)(array, types.intp, count), generate


@intrinsic(lambda array, position, values: array.reshape(-1).put(position + np.arange(len(values)), values))
def store(typing: Any, array: Any, position: Any, values: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], pointer_to(context, builder, array, arguments, values.count), align=4)

    return types.none(array, types.intp, values), generate


@intrinsic(lambda array, position, values, sums: sums + array.reshape(-1)[position] * values)
def add_scaled(typing: Any, array: Any, position: Any, values: Any, sums: Any) -> Any:
    """sums + values * the array's entry at a flat position."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(pointer_to(context, builder, array, arguments, 1), ir.FloatType().as_pointer())
        product = builder.fmul(broadcast(builder, builder.load(pointer), sums.count), arguments[2], flags=_FAST)
        return builder.fadd(arguments[3], product, flags=_FAST)

    return sums(array, types.intp, values, sums), generate


@intrinsic(lambda left, right, sums: sums + left * right)
def add_product(typing: Any, left: Any, right: Any, sums: Any) -> Any:
    """sums + left * right."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(arguments[2], builder.fmul(*arguments[:2], flags=_FAST), flags=_FAST)

    return sums(left, right, sums), generate


@intrinsic(lambda values, shift: (values.view(np.uint32) << shift & 0xFFFF0000).view(np.float32))
def unpack_bfloat16(typing: Any, values: Any, shift: Any) -> Any:
    """The values of which each word's upper 16 bits are the start, once it is shifted left by a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), values.count)
        shifted = builder.shl(builder.bitcast(arguments[0], words), words([shift.literal_value] * values.count))
        return builder.bitcast(builder.and_(shifted, words([-1 << 16] * values.count)), arguments[0].type)

    return values(values, shift), generate


@intrinsic(np.sum)
def total(typing: Any, values: Any) -> Any:
    """The sum of the values."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (sums,), count = arguments, values.count
        while count := count // 2:
            halves = (ir.VectorType(ir.IntType(32), count)(list(range(k, k + count))) for k in (0, count))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(values), generate


def _transpose_in_numpy(source: np.ndarray, start: int, stride: int, target: np.ndarray, place: int, step: int) -> None:
    along = np.arange(SIDE)
    target.reshape(-1)[place + step * along + along[:, None]] = source.reshape(-1)[
        start + stride * along[:, None] + along
    ]


@intrinsic(_transpose_in_numpy)
def transpose(typing: Any, source: Any, start: Any, stride: Any, target: Any, place: Any, step: Any) -> Any:
    """Transpose a square of SIDE by SIDE values. Each array comes with a flat position and the length of its rows."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointers(kind: Any, array: Any, first: Any, gap: Any) -> list[Any]:
            positions = (builder.add(first, builder.mul(gap, gap.type(k))) for k in range(SIDE))
            return [pointer_to(context, builder, kind, (array, position), SIDE) for position in positions]

        rows, half = [builder.load(each, align=4) for each in pointers(source, *arguments[:3])], SIDE // 2
        zips = [
            ir.VectorType(ir.IntType(32), SIDE)([k + i // 2 + SIDE * (i % 2) for i in range(SIDE)]) for k in (0, half)
        ]
        # Three perfect shuffles of 64 cards swap the two halves of each card's position.
        for _ in range(3):
            rows = [builder.shuffle_vector(rows[k], rows[k + half], mask) for k in range(half) for mask in zips]
        for row, pointer in zip(rows, pointers(target, *arguments[3:])):
            builder.store(row, pointer, align=4)

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), generate


@intrinsic(lambda array, position: None)
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Ask for the cache line at a flat position of a contiguous array of any type, or past its end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        entry = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        address = builder.bitcast(entry, cgutils.voidptr_t)
        flags = [ir.IntType(32)(each) for each in (0, 3, 1)]  # for reading, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *flags])

    return types.none(array, types.intp), generate


@formula
def ask_for(array: np.ndarray, position: int, count: int) -> None:
    """`prefetch` for `count` float32 values."""
    for line in range(0, count, 16):
        prefetch(array, position + line)

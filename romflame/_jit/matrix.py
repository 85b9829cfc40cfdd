"""The product of a float32 matrix with one vector, or with a few, at the speed of the processor.

The sums stay in vector registers from the first row of the matrix to the last. That takes a loop
for each width of matrix, which this module writes in LLVM's own language.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from romflame._jit.simd import LANES, broadcast

NARROWEST = 8
"""Widths are multiples of this."""
ROWS_AT_ONCE = 4
"""A matrix is filled up with rows of zeros to a multiple of this."""
_WIDEST = 80
_WORD, _FLOATS = ir.IntType(64), ir.FloatType().as_pointer()
_FUSED = ["contract"]


def _typed_add_product(
    typing: Any, targets: Any, sources: Any, matrix: Any, rows: Any, width: Any
) -> Any:
    """target[i] += Σⱼ source[j] × matrix[j × stride + i], for j below `rows` and i below `width`.

    `targets` and `sources` are tuples of pointers, and each pair takes the same matrix. The stride
    is the width, rounded up to whole lanes.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = [each for both in arguments[:2] for each in cgutils.unpack_tuple(builder, both)]
        function = _product_function(context, builder.module, targets.count)
        builder.call(function, [*arguments[2:], *places])

    return types.none(targets, targets, matrix, types.int64, types.int64), generate


add_product: Callable[..., None] = intrinsic(_typed_add_product)


def _product_function(context: Any, module: Any, copies: int) -> Any:
    """A function that goes through the matrix in strips, each as wide as the registers allow."""
    kind = ir.FunctionType(ir.VoidType(), [_FLOATS, _WORD, _WORD, *[_FLOATS] * 2 * copies])
    function = cgutils.get_or_insert_function(module, kind, f"romflame_add_product_{copies}")
    if not function.is_declaration:
        return function
    function.linkage = "internal"
    function.attributes.add("noinline")
    matrix, rows, width, *places = function.args
    register = 16 if "+avx512f" in context.codegen().magic_tuple()[2] else 8
    room = 12 * register // copies  # twelve registers hold sums, and the others their operands
    widest = min(room, _WIDEST)

    builder = ir.IRBuilder(function.append_basic_block())
    stride = builder.and_(builder.add(width, _WORD(LANES - 1)), _WORD(-LANES))
    with cgutils.for_range_slice(builder, _WORD(0), width, _WORD(widest)) as (start, _):
        strip, *targets = (builder.gep(each, [start]) for each in (matrix, *places[:copies]))
        cases = {size: builder.append_basic_block() for size in range(widest, 0, -NARROWEST)}
        choice = builder.switch(builder.sub(width, start), cases[widest])
        done = builder.append_basic_block()
        for size, block in cases.items():
            choice.add_case(size, block)
            builder.position_at_end(block)
            pieces = [(at, min(register, size - at)) for at in range(0, size, register)]
            # A multiply-add waits for the one before, so narrow strips sum several rows apart.
            apart = max(count for count in (1, 2, ROWS_AT_ONCE) if count * size <= room)
            _add_strip(builder, strip, rows, stride, targets, places[copies:], pieces, apart)
            builder.branch(done)
        builder.position_at_end(done)
    builder.ret_void()
    return function


def _add_strip(
    builder: Any,
    strip: Any,
    rows: Any,
    stride: Any,
    targets: list[Any],
    sources: list[Any],
    pieces: list[tuple[int, int]],
    apart: int,
) -> None:
    """`pieces` are the first column and the size of each register's part of the strip."""

    def vector_at(pointer: Any, at: int, size: int) -> Any:
        kind = ir.VectorType(ir.FloatType(), size)
        return builder.bitcast(builder.gep(pointer, [_WORD(at)]), kind.as_pointer())

    def load(pointer: Any, at: int, size: int) -> Any:
        kind = ir.VectorType(ir.FloatType(), size)
        return builder.load(vector_at(pointer, at, size), align=4, typ=kind)

    sums = {}
    for copy, target in enumerate(targets):
        for piece in pieces:
            before = load(target, *piece)
            starts = [before, *[before.type(None)] * (apart - 1)]
            sums[copy, piece] = [cgutils.alloca_once_value(builder, each) for each in starts]
    with cgutils.for_range_slice(builder, _WORD(0), rows, _WORD(apart)) as (first_row, _):
        for turn in range(apart):
            row = builder.add(first_row, _WORD(turn))
            line = builder.gep(strip, [builder.mul(row, stride)])
            weights = {piece: load(line, *piece) for piece in pieces}
            for copy, source in enumerate(sources):
                factor = builder.load(builder.gep(source, [row]), typ=ir.FloatType())
                for piece, weight in weights.items():
                    term = builder.fmul(weight, broadcast(builder, factor, piece[1]), flags=_FUSED)
                    total = sums[copy, piece][turn]
                    builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)
    for (copy, piece), parts in sums.items():
        totals = list(map(builder.load, parts))
        while len(totals) > 1:
            totals = list(map(builder.fadd, totals[::2], totals[1::2]))
        builder.store(totals[0], vector_at(targets[copy], *piece), align=4)

"""Sixteen float32 values at a time, for the loops that numba cannot keep in registers itself.

LLVM maps these lanes onto whatever vector units the processor has. Kernels keep their float32
and int32 data inside their float64 arrays, and address it by position in 4-byte words.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from romflame._jit.compile import inlined
from romflame.arrays import Reals

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_typed: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _pointer_to(word: Any) -> Callable[..., Any]:
    def typed(typing: Any, array: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(array)(context, builder, arguments[0]).data
            return builder.bitcast(data, context.get_value_type(signature.return_type))

        return types.CPointer(word)(array), generate

    return _typed(typed)


floats = _pointer_to(types.float32)
integers = _pointer_to(types.int32)


def _vector_at(builder: Any, pointer: Any, position: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [position]), _VECTOR.as_pointer())


@_typed
def load(typing: Any, pointer: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_vector_at(builder, *arguments), align=4, typ=_VECTOR)

    return _lanes(pointer, types.int64), generate


@_typed
def store(typing: Any, pointer: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _vector_at(builder, *arguments[:2]), align=4)

    return types.none(pointer, types.int64, _lanes), generate


@_typed
def next_lanes(typing: Any, position: Any) -> Any:
    """position + LANES, hidden from LLVM, which would unroll a short loop to its detriment."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = arguments[0].type
        following = builder.add(arguments[0], word(LANES))
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", [following], False)

    return types.int64(types.int64), generate


@_typed
def offset(typing: Any, pointer: Any, position: Any) -> Any:
    """The pointer that is `position` words further on, or the same for a tuple of pointers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not isinstance(pointer, types.UniTuple):
            return builder.gep(arguments[0], [arguments[1]])
        each = cgutils.unpack_tuple(builder, arguments[0])
        return cgutils.pack_array(builder, [builder.gep(one, [arguments[1]]) for one in each])

    return pointer(pointer, types.int64), generate


@_typed
def lane_sum(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = arguments[0]
        for distance in (8, 4, 2, 1):
            partners = ir.VectorType(_INDEX, LANES)([lane ^ distance for lane in range(LANES)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
        return builder.extract_element(total, _INDEX(0))

    return types.float32(_lanes), generate


def broadcast(builder: Any, scalar: Any, size: int) -> Any:
    """The LLVM instructions that put one float32 value into every lane of a vector."""
    undefined = ir.VectorType(ir.FloatType(), size)(ir.Undefined)
    first = builder.insert_element(undefined, scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, size)(None))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    return broadcast(builder, context.cast(builder, value, kind, types.float32), LANES)


def _lanewise(instruction: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """A function of two operands, either of which may be a number that all lanes share."""

    def typed(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            a = _as_lanes(context, builder, arguments[0], left)
            return instruction(builder, a, _as_lanes(context, builder, arguments[1], right))

        return _lanes(left, right), generate

    return _typed(typed)


def _define(symbol: Callable[..., Any], name: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"]))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

# A NaN in the first operand comes through, so that a run that blows up is seen to.
at_least = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
at_most = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
_first = _lanewise(lambda builder, a, b: a)


@inlined
def zeros() -> Any:
    return _first(0.0, 0.0)


def padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


def whole_lanes(matrix: Reals) -> Reals:
    """[..., channels] in float32, with the channels filled up with zeros to whole lanes."""
    filled = np.zeros((*matrix.shape[:-1], padded(matrix.shape[-1])), np.float32)
    filled[..., : matrix.shape[-1]] = matrix
    return filled


def in_lanes(matrix: Reals) -> Reals:
    """[..., channels] as [groups of channels, ..., LANES], filled up with zeros."""
    return np.moveaxis(whole_lanes(matrix).reshape(*matrix.shape[:-1], -1, LANES), -2, 0)


class Words:
    """Lays out float32 and int32 arrays, each on a cache line, after a header of integers."""

    def __init__(self, header_size: int) -> None:
        self._pieces: list[Any] = []
        self.size = 0
        self.add(np.zeros(header_size, np.int32))

    def add(self, values: Any) -> int:
        """Append an array, and return its position."""
        values = np.ravel(values)
        piece = np.zeros(padded(len(values)), np.int32 if values.dtype.kind == "i" else np.float32)
        piece[: len(values)] = values
        self._pieces.append(piece.view(np.int32))
        self.size += len(piece)
        return self.size - len(piece)

    def packed(self, header: list[int]) -> Reals:
        self._pieces[0][: len(header)] = header
        return np.concatenate(self._pieces).view(np.float64)

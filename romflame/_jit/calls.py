"""Calls from compiled code to kernels that it has never seen, compiled or not.

A kernel is reached through a handle: eight words in memory. They hold the addresses of its two
functions, the address and length of its parameters and of its state, and the addresses of its two
functions for a batch, or zeros. So the time loop is compiled once for all flames, kernels can nest,
and exceptions pass through.
"""

from functools import lru_cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted

from romflame._jit.compile import inlined, jit
from romflame.arrays import Reals

BATCH = 4
"""How many copies of a kernel are evaluated together."""
Handles = tuple[int, int, int, int]
Values = tuple[float, float, float, float]

_ARRAY = types.float64[::1]
_HANDLES, _VALUES = types.UniTuple(types.int64, BATCH), types.UniTuple(types.float64, BATCH)
OUTPUT = types.float64(_ARRAY, _ARRAY, types.float64)
ADVANCE = types.none(_ARRAY, _ARRAY, types.float64)
OUTPUTS = _VALUES(_HANDLES, _VALUES)
ADVANCES = types.none(_HANDLES, _VALUES)
_OUTPUT, _ADVANCE, _PARAMETERS, _, _STATE, _, _OUTPUTS, _ADVANCES = range(8)
_WORD = ir.IntType(64)


def _word(builder: Any, handle: Any, slot: int) -> Any:
    return builder.load(builder.gep(builder.inttoptr(handle, _WORD.as_pointer()), [_WORD(slot)]))


def _array(context: Any, builder: Any, handle: Any, slot: int) -> Any:
    view = context.make_array(_ARRAY)(context, builder)
    data = builder.inttoptr(_word(builder, handle, slot), ir.DoubleType().as_pointer())
    shape = [_word(builder, handle, slot + 1)]
    context.populate_array(
        view, data=data, shape=shape, strides=[_WORD(8)], itemsize=8, meminfo=None
    )
    return view._getvalue()


def _call(context: Any, builder: Any, address: Any, callee: Any, values: list[Any]) -> Any:
    """Call the function at an address, by numba's own convention."""
    convention = context.call_conv
    kind = convention.get_function_type(callee.return_type, callee.args)
    function = builder.inttoptr(address, kind.as_pointer())
    status, result = convention.call_function(
        builder, function, callee.return_type, callee.args, values
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


def _through_handle(slot: int, callee: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        handle, u = arguments
        arrays = [_array(context, builder, handle, each) for each in (_PARAMETERS, _STATE)]
        return _call(context, builder, _word(builder, handle, slot), callee, [*arrays, u])

    def typed(typing: Any, handle: Any, u: Any) -> Any:
        return callee.return_type(types.int64, types.float64), generate

    return intrinsic(typed)


def _through_first_handle(slot: int, callee: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _word(builder, builder.extract_value(arguments[0], 0), slot)
        return _call(context, builder, address, callee, arguments)

    return intrinsic(lambda typing, handles, u: (callee, generate))


def _array_of_handle(slot: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _array(context, builder, arguments[0], slot)

    return intrinsic(lambda typing, handle: (_ARRAY(types.int64), generate))


_output, _advance = _through_handle(_OUTPUT, OUTPUT), _through_handle(_ADVANCE, ADVANCE)
_outputs = _through_first_handle(_OUTPUTS, OUTPUTS)
_advances = _through_first_handle(_ADVANCES, ADVANCES)
parameters_of, state_of = _array_of_handle(_PARAMETERS), _array_of_handle(_STATE)


@jit
def call_output(handle: int, u: float) -> float:
    return _output(handle, u)  # type: ignore[no-any-return]


@jit
def call_advance(handle: int, u: float) -> None:
    _advance(handle, u)


@inlined
def call_outputs(handles: Handles, u: Values) -> Values:
    """`call_output` for a batch of copies of one kernel, which must have `Kernel.batched`."""
    return _outputs(handles, u)  # type: ignore[no-any-return]


@inlined
def call_advances(handles: Handles, u: Values) -> None:
    _advances(handles, u)


def _typed_python_call(typing: Any, address: Any, u: Any, wants_result: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        result = cgutils.alloca_once_value(builder, ir.DoubleType()(0))
        lock = python.gil_ensure()
        argument = python.float_from_double(arguments[1])
        function = builder.inttoptr(arguments[0], python.pyobj)
        returned = python.call_function_objargs(function, [argument])
        with builder.if_then(builder.and_(arguments[2], cgutils.is_not_null(builder, returned))):
            builder.store(python.float_as_double(returned), result)
        python.decref(argument)
        python.decref(returned)
        failed = python.c_api_error()
        python.gil_release(lock)
        with cgutils.if_unlikely(builder, failed):
            context.call_conv.return_exc(builder)
        return builder.load(result)

    return types.float64(types.int64, types.float64, types.boolean), generate


_call_python = intrinsic(_typed_python_call)


@jit
def python_output(callables: Reals, state: Reals, u: float) -> float:
    """Stands in for a plain Python kernel, whose two bound functions `callables` points to."""
    return _call_python(int(callables[0]), u, True)  # type: ignore[no-any-return]


@jit
def python_advance(callables: Reals, state: Reals, u: float) -> None:
    _call_python(int(callables[1]), u, False)


@lru_cache(maxsize=256)
def address_of(function: Any, signature: Any) -> int:
    compiled = function.get_compile_result(signature)
    if compiled.signature.return_type != signature.return_type:
        raise TypeError(f"{function.__name__} must return {signature.return_type}")
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def is_compiled(function: Any) -> bool:
    return bool(is_jitted(function))

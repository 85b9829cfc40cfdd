"""Calls from compiled code to kernels that it has never seen, compiled or not.

A kernel is reached through a handle: six words in memory, which hold the addresses of its two
functions and the address and length of its parameters and of its state. So the time loop is
compiled once for all flames, kernels can nest, and exceptions pass through.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted

from romflame._jit.compile import jit
from romflame.arrays import Reals

_ARRAY = types.float64[::1]
OUTPUT = types.float64(_ARRAY, _ARRAY, types.float64)
ADVANCE = types.none(_ARRAY, _ARRAY, types.float64)
_WORD = ir.IntType(64)


def _through_handle(slot: int, callee: Any) -> Any:
    """An intrinsic that calls the function in a handle's `slot`, by numba's own convention."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        handle = builder.inttoptr(arguments[0], _WORD.as_pointer())
        words = [builder.load(builder.gep(handle, [_WORD(i)])) for i in range(6)]

        def array(address: Any, length: Any) -> Any:
            view = context.make_array(_ARRAY)(context, builder)
            data = builder.inttoptr(address, ir.DoubleType().as_pointer())
            context.populate_array(
                view, data=data, shape=[length], strides=[_WORD(8)], itemsize=8, meminfo=None
            )
            return view._getvalue()

        convention = context.call_conv
        kind = convention.get_function_type(callee.return_type, callee.args)
        function = builder.inttoptr(words[slot], kind.as_pointer())
        values = [array(*words[2:4]), array(*words[4:6]), arguments[1]]
        status, result = convention.call_function(
            builder, function, callee.return_type, callee.args, values
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    def typed(typing: Any, handle: Any, u: Any) -> Any:
        return callee.return_type(types.int64, types.float64), generate

    return intrinsic(typed)


_output = _through_handle(0, OUTPUT)
_advance = _through_handle(1, ADVANCE)


@jit
def call_output(handle: int, u: float) -> float:
    return _output(handle, u)  # type: ignore[no-any-return]


@jit
def call_advance(handle: int, u: float) -> None:
    _advance(handle, u)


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


def address_of(function: Any, signature: Any) -> int:
    compiled = function.get_compile_result(signature)
    if compiled.signature.return_type != signature.return_type:
        raise TypeError(f"{function.__name__} must return {signature.return_type}")
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def is_compiled(function: Any) -> bool:
    return bool(is_jitted(function))

"""Compilation of hot loops."""

import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.runtime import rtsys
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_OWN_PACKAGES = "romflame", "romflame_plugins"
_OWN_FILES = tuple(Path(__file__).parent.glob("*.py"))


def jit(function: Function) -> Function:
    """Compile a function with numba on first use, and keep the machine code between runs.

    The code releases the GIL, may reorder sums, and divides by zero as numpy does.

    Parameters
    ----------
    function
        A function in the subset of Python that numba compiles, such as a `Kernel`'s `output`.
    """
    return _cached(function, _OPTIONS)


def without_allocation(function: Function) -> Function:
    """`jit` for a function that makes and returns no array, and calls none that does.

    It counts no references to its arrays, which would cost the time loop 0.1 µs a step.
    """
    return _cached(function, _OPTIONS | {"_nrt": False})


def _cached(function: Function, options: dict[str, Any]) -> Function:
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no writable cache folder, or no source file, as in a notebook
        return cast(Function, numba.njit(**options)(function))
    # numba watches only the function's own file, and would keep old code of those that it calls.
    index = compiled._cache._cache_file
    called = _files_called_from(function.__globals__) | set(map(str, _OWN_FILES))
    index._source_stamp = index._source_stamp, sorted(map(_checksum, called))
    if function.__module__.partition(".")[0] in _OWN_PACKAGES:
        compiled._cache.load_overload = partial(_load_without_the_compiler, compiled._cache)
    return cast(Function, compiled)


def _load_without_the_compiler(cache: Any, signature: Any, context: Any) -> Any:
    """numba's `load_overload`, without first importing all that it needs to compile (0.25 s).

    Code that hashes text needs those imports to run, so others' functions are loaded as usual.
    """
    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)


def _files_called_from(namespace: dict[str, Any]) -> set[str]:
    """The files of the compiled functions that a module has imported, and that those have."""
    files, waiting = set[str](), [namespace]
    while waiting:
        for value in filter(is_jitted, list(waiting.pop().values())):
            if (file := value.py_func.__code__.co_filename) not in files:
                files.add(file)
                waiting.append(value.py_func.__globals__)
    return files - {namespace.get("__file__")}


@cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes()) if Path(file).is_file() else 0


def compiled_only(function: Function) -> Function:
    """`without_allocation` for a function that Python cannot run, as it uses vectors."""
    compiled = without_allocation(function)
    vars(compiled)["compiled_only"] = True
    return compiled


def interpreted(function: Function) -> Function:
    """The Python function that a compiled one was made from, if Python can run it."""
    if getattr(function, "compiled_only", False):
        return function
    return cast(Function, getattr(function, "py_func", function))


def inlined(function: Function) -> Function:
    """Compile into each caller: for small helpers that make and return no array."""
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**bare, **_OPTIONS, _nrt=False)(function))

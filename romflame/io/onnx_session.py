"""An onnxruntime session that cannot run for ever, or take all memory.

A graph may hold a loop without an end, or ask for a tensor of any size.
"""

import threading
import time
from contextlib import suppress
from functools import cache
from math import inf
from typing import Any

from romflame.errors import InputError

_MOST_BYTES = 2**31
_SECONDS, _SECONDS_PER_VALUE = 0.25, 1e-4
"""The processor time that one call may take: a fixed part, and a part for each input value."""
_GRACE = 1.5  # s more before a call is stopped, since the watcher counts other threads' time too


@cache
def _limit_memory() -> None:
    """Give onnxruntime one bounded pool, which only sessions that ask for it use."""
    import onnxruntime as runtime

    arena, usual = runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, runtime.OrtMemType.DEFAULT
    with suppress(Exception):  # the program has registered a pool of its own
        runtime.create_and_register_allocator(
            runtime.OrtMemoryInfo("Cpu", arena, 0, usual),
            runtime.OrtArenaCfg({"max_mem": _MOST_BYTES}),
        )


def _allowed(feed: dict[str, Any]) -> float:
    return float(_SECONDS + _SECONDS_PER_VALUE * sum(x.size for x in feed.values()))


class BoundedSession:
    """An `InferenceSession` on one thread, since more only slow down calls this small."""

    def __init__(self, content: bytes, optimised: bool) -> None:
        import onnxruntime as runtime

        _limit_memory()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.use_env_allocators", "1")
        if not optimised:
            options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            self._session = runtime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # onnxruntime has a class of its own for each cause
            raise InputError(f"onnxruntime cannot load it as ONNX: {error}") from None
        self._run_options = runtime.RunOptions()
        self._run_options.log_severity_level = 4
        self._call: tuple[dict[str, Any]] | None = None
        self._watched = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_session"), name)

    def run(self, outputs: list[str] | None, feed: dict[str, Any]) -> Any:
        self._call = (feed,)
        if self._watched.acquire(blocking=False):
            threading.Thread(target=self._watch, daemon=True).start()
        started = time.thread_time()
        try:
            answer = self._session.run(outputs, feed, self._run_options)
        except Exception as error:
            raise InputError(self._explained(error)) from None
        finally:
            self._call, self._run_options.terminate = None, False
        if (taken := time.thread_time() - started) > _SECONDS and taken > _allowed(feed):
            raise InputError(
                f"expected a graph that answers at once, since a run calls it at every step, but "
                f"one call took {taken:.2g} s"
            )
        return answer

    def _watch(self) -> None:
        """Stop a call that takes too long. The thread ends once it finds none under way."""
        watched, deadline = None, inf
        while True:
            time.sleep(0.2)
            if (call := self._call) is None:
                self._watched.release()
                # A call that began just now may have found the lock still taken.
                if self._call is None or not self._watched.acquire(blocking=False):
                    return
            elif call is not watched:
                watched, deadline = call, time.process_time() + _allowed(call[0]) + _GRACE
            elif time.process_time() > deadline:
                self._run_options.terminate = True

    def _explained(self, error: Exception) -> str:
        if self._run_options.terminate:
            return (
                "expected a graph that answers at once, but one call had to be stopped; it may "
                "hold a Loop without a bound"
            )
        if any(words in str(error) for words in ("Available memory", "to allocate", "bad_alloc")):
            return (
                f"expected a graph that needs at most {_MOST_BYTES >> 30} GiB of memory, but one "
                f"call asks for more: {error}"
            )
        return f"onnxruntime cannot run it: {error}"

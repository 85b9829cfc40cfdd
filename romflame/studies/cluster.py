"""A connection to a Dask cluster, which may have no workers yet, or go away."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from romflame.errors import InputError

T = TypeVar("T")

_log = logging.getLogger("romflame")
_TIMEOUT = 10
"""Seconds to connect, or to connect again after the scheduler has stopped answering."""


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs Dask: in romflame's folder, run pip install '.[cluster]'"
            ) from None
        try:
            self._client = Client(address, timeout=_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"scheduler: cannot connect to {address!r}: {error}") from None
        self._address, self._had_workers = address, True
        self._executor = self._client.get_executor(pure=False)
        # A cluster that scales with its load starts workers only once it has some jobs.
        self.threads = max(self.check(), 4)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        self._require_scheduler()
        future: Future[T] = self._executor.submit(job)
        return future

    def check(self) -> int:
        """The number of the workers' threads. Says so when there turn out to be none."""
        self._require_scheduler()
        try:
            threads = sum(self._client.nthreads().values())
        except (OSError, RuntimeError) as error:
            raise self._gone() from error
        if self._had_workers and not threads:
            _log.warning(
                "Waiting for a worker to join the Dask scheduler at %s. Start one with: "
                "dask worker %s",
                *[self._address] * 2,
            )
        self._had_workers = threads > 0
        return int(threads)

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise self._gone()

    def _gone(self) -> InputError:
        return InputError(
            f"the Dask scheduler at {self._address} went away. The finished points are kept: to "
            "resume, repeat the command, with a new --scheduler or with none. In Python, they are "
            "kept only if the call had a `checkpoint`"
        )

    def close(self) -> None:
        # Dask logs a traceback when it is closed while it tries to connect again.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled

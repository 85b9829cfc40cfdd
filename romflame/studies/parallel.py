"""Many independent jobs: here, on all local cores, or on a Dask cluster.

A job is a picklable function of no arguments that returns JSON values. It carries all it needs,
so workers share no disk, and it runs on one thread, so its result is the same wherever it runs.
"""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any, Self

from romflame.errors import InputError
from romflame.studies.cluster import Cluster

Outcome = dict[str, Any]
"""What a job returned, or {"error": why it failed}."""
Job = Callable[[], Outcome]
Batch = list[tuple[str, Job]]

_BATCH_SECONDS = 0.3  # of work sent at a time: long enough to hide what sending costs
_WORTH_STARTING = 2.0  # seconds of work left, since a new process takes about one to import


def outcome_of(job: Job) -> Outcome:
    try:
        return job()
    except Exception as error:
        known = isinstance(error, InputError)
        return {"error": str(error) if known else f"{type(error).__name__}: {error}"}


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 - its own BLAS must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _run_batch(batch: Batch) -> list[tuple[str, Outcome]]:
    with _thread_pools().limit(limits=1):
        return [(key, outcome_of(job)) for key, job in batch]


def _start_worker(parent: int) -> None:
    def watch() -> None:
        """A worker whose parent was killed would otherwise wait for its next job for ever."""
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.getppid() == parent:
        threading.Thread(target=watch, daemon=True).start()


@dataclass
class Workers:
    """`count` local cores, by default all; or the Dask cluster at `scheduler`."""

    count: int | None = None
    scheduler: str | None = None

    def __enter__(self) -> Self:
        from loky import cpu_count

        if self.count is not None and self.count < 1:
            raise InputError(f"workers: expected at least 1, found {self.count}")
        self._cluster = Cluster(self.scheduler) if self.scheduler else None
        self._pool: Any = None
        self._others = self._cluster.threads if self._cluster else (self.count or cpu_count()) - 1
        return self

    def __exit__(self, error: object, *details: object) -> None:
        if error and self._pool:
            self._pool.shutdown(wait=False, kill_workers=True)
        if self._cluster:
            self._cluster.close()

    def _submit(self, batch: Batch) -> Future[list[tuple[str, Outcome]]]:
        if self._cluster:
            return self._cluster.submit(partial(_run_batch, batch))
        import loky

        # It stays for a while after its last job, and replaces itself if a worker has died.
        self._pool = loky.get_reusable_executor(
            self._others, timeout=20, initializer=_start_worker, initargs=(os.getpid(),)
        )
        return self._pool.submit(_run_batch, batch)  # type: ignore[no-any-return]

    def _finished(self, futures: Collection[Future[Any]], block: bool) -> set[Future[Any]]:
        while not (done := wait(futures, float(block), FIRST_COMPLETED).done) and block:
            if self._cluster:
                self._cluster.check()
        return done

    def run(self, jobs: Iterable[tuple[str, Job]], total: int) -> Iterator[tuple[str, Outcome]]:
        """The outcome of each of about `total` jobs, with its key, as they finish."""
        waiting, running, lost = iter(jobs), dict[Future[Any], Batch](), Batch()
        left, pace = total, float("inf")
        while True:
            # This process works too, and its first jobs show whether more are worth starting.
            shared = self._pool or (total - left > 1 and pace * left > _WORTH_STARTING)
            sends = (self._cluster or shared) and len(running) < min(
                3 * self._others, self._others + left
            )
            size = max(1, min(int(_BATCH_SECONDS / pace), left // (4 * self._others + 4)))
            batch = list(islice(waiting, size)) if sends or not self._cluster else []
            left -= len(batch)
            if batch and sends:
                running[self._submit(batch)] = batch
            elif batch:
                started = time.perf_counter()
                outcomes = _run_batch(batch)
                pace = (time.perf_counter() - started) / len(batch)
                yield from outcomes
            elif not running:
                break
            for future in self._finished(running, block=not batch):
                sent = running.pop(future)
                if future.cancelled() or future.exception():
                    lost += sent
                else:
                    yield from future.result()
        # A worker that dies takes other jobs with it. One at a time, only the culprit fails again.
        for key, job in lost:
            (future,) = self._finished([self._submit([(key, job)])], block=True)
            error = "it was cancelled" if future.cancelled() else future.exception()
            yield (key, {"error": f"its worker failed: {error}"}) if error else future.result()[0]

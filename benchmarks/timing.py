"""How every benchmark takes its times, and prints them."""

import time
from collections.abc import Callable, Iterable


def best_times(*jobs: Callable[[], object], repeats: int = 5, wall: bool = False) -> list[float]:
    """The seconds that each job takes at best, after a first call that is not counted.

    The jobs take turns, so that a slow spell of the machine falls on all alike.
    """
    clock = time.perf_counter if wall else time.process_time

    def once(job: Callable[[], object]) -> float:
        start = clock()
        job()
        return clock() - start

    rounds = [[once(job) for job in jobs] for _ in range(repeats + 1)]
    return [min(times) for times in zip(*rounds[1:], strict=True)]


def heading(*columns: str) -> None:
    print()
    row(columns)
    row(["---"] * len(columns))


def row(cells: Iterable[object]) -> None:
    texts = (f"{float(f'{cell:.3g}'):,g}" if isinstance(cell, float) else cell for cell in cells)
    print("|", " | ".join(map(str, texts)), "|", flush=True)

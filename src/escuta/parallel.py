"""One ordered map over threads, and the progress it reports."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from escuta.errors import EscutaError

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage (then a tab and any news), its steps done and in all."""


def no_progress(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def worker_count(jobs: int | None) -> int:
    if jobs is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if jobs < 1:
        raise EscutaError(f"--jobs {jobs}: must be at least 1")
    return jobs


def timed(function: Callable[[Item], Result]) -> Callable[[Item], tuple[Result, float]]:
    """Make `function` also return the processor seconds that its thread spent."""

    def measured(item: Item) -> tuple[Result, float]:
        start = time.thread_time()
        return function(item), time.thread_time() - start

    return measured


class _BlasLimit:
    """Holds BLAS to one thread while anyone is inside: our own threads already fill the cores."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _BlasLimit()
_thread_pools = cache(ThreadpoolController)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` in the order of `items`, so that sums do not depend on `jobs`.

    Only a few results wait at a time, which bounds memory and lets Ctrl-C act promptly.
    """
    if (workers := worker_count(jobs)) == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

"""Ordered maps over threads, and the progress they report."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from escuta.errors import EscutaError

CALLS_A_THREAD = 4  # that are under way, or whose results wait

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage (then a tab and any news), its steps done and in all."""


def no_progress(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def worker_count(jobs: int | None) -> int:
    if jobs is None:
        return os.process_cpu_count() or 1
    if jobs < 1:
        raise EscutaError(f"--jobs {jobs}: must be at least 1")
    return jobs


def timed[Item, Result](
    function: Callable[[Item], Result],
) -> Callable[[Item], tuple[Result, float]]:
    """Make `function` also return the processor seconds that its thread spent."""

    def measured(item: Item) -> tuple[Result, float]:
        start = time.thread_time()
        return function(item), time.thread_time() - start

    return measured


def lasting[Item](seconds: float, items: Iterable[tuple[Item, float]]) -> Iterator[list[Item]]:
    """Cut a stream of (item, its seconds) into lists that last about that long."""
    run, total = list[Item](), 0.0
    for item, length in items:
        run.append(item)
        if (total := total + length) > seconds:
            yield run
            run, total = [], 0.0
    if run:
        yield run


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


_abandoned = ContextVar[threading.Event | None]("abandoned", default=None)


@contextmanager
def abandoned_when(event: threading.Event) -> Iterator[None]:
    """Make the maps inside stop at their next item once nobody wants their results."""
    token = _abandoned.set(event)
    try:
        yield
    finally:
        _abandoned.reset(token)


def _while_wanted[Item](items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if (event := _abandoned.get()) and event.is_set():
            raise CancelledError
        yield item


class Threads:
    """`jobs` threads that several maps share, so that one map's work fills another's gaps."""

    def __init__(self, jobs: int | None) -> None:
        self.count, self._ended = worker_count(jobs), threading.Event()
        self._pool = ThreadPoolExecutor(
            self.count, initializer=_abandoned.set, initargs=(self._ended,)
        )

    def __enter__(self) -> Threads:
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._pool.shutdown(cancel_futures=True)

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], calls: int = CALLS_A_THREAD
    ) -> Iterator[Result]:
        """Yield `function(item)` in the order of `items`, so that sums do not depend on `jobs`.

        Only `calls` a thread are under way or wait, which bounds memory and lets Ctrl-C act soon.
        """
        if self.count == 1:
            yield from map(function, _while_wanted(items))
            return
        pending: deque[Future[Result]] = deque()
        for item in _while_wanted(items):
            pending.append(self._pool.submit(function, item))
            if len(pending) > calls * self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def share[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """For a call that `map` made: its thread does the items that no idle one has taken."""
        if self.count == 1:
            return list(self.map(function, items))
        offered = [self._pool.submit(function, item) for item in items]
        backwards = _while_wanted(reversed(range(len(items))))
        own = {k: function(items[k]) for k in backwards if offered[k].cancel()}
        return [own[k] if k in own else taken.result() for k, taken in enumerate(offered)]


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None
) -> Iterator[Result]:
    """A map with threads of its own."""
    with Threads(jobs) as threads:
        yield from threads.map(function, items)


@contextmanager
def meanwhile[Result](
    function: Callable[[], Result], jobs: int | None
) -> Iterator[Callable[[], Result]]:
    """Yield a way to get `function()`, which runs beside the block if there is a second core."""
    if worker_count(jobs) == 1:
        yield cache(function)
    else:
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(function).result


class Workers:
    """This machine's threads, for work that `escuta.cluster` can also send to other machines."""

    remote = False

    def __init__(self, jobs: int | None) -> None:
        self.jobs = jobs

    def keep(self, value: Any, prepare: Callable[[Any], object] | None = None) -> Any:
        """What to put in calls for `value`, so that it travels to each worker only once.

        `prepare` is called on each copy that arrives.
        """
        return value

    def map(
        self,
        task: Callable[..., Any],
        calls: Iterable[tuple],
        homes: Sequence[Hashable] | None = None,
    ) -> Iterator[Any]:
        """Yield `task(*call)` in order. Calls with one home go to one worker, in every map."""
        return ordered_map(lambda call: task(*call), calls, self.jobs)

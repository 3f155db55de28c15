"""`Workers` on a Dask cluster.

Every call is pinned to a worker, since Dask would move it to one that lacks its features. What a
worker keeps can always be sent or computed again, so losing one costs only time.
"""

import logging
import os
import pickle
import secrets
import threading
import time
import weakref
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import repeat
from typing import Any

lazy from distributed import KilledWorker
lazy from distributed.client import ClosedClientError

from escuta import __version__
from escuta.errors import EscutaError, log
from escuta.parallel import CALLS_A_THREAD, Workers, abandoned_when, one_blas_thread

_CONNECT_SECONDS, _POLL_SECONDS, _FETCH_SECONDS = 10, 0.5, 60
_IDLE_SECONDS = 600  # after which a worker forgets a run whose client may have been killed
_MOST_ATTEMPTS = 4


@contextmanager
def open_workers(jobs: int | None, cluster: str | None) -> Iterator[Workers]:
    """Threads, or the cluster whose scheduler has that address or wrote that file."""
    if cluster is None:
        with one_blas_thread:
            yield Workers(jobs)
        return
    try:
        from distributed import Client
    except ImportError:
        raise EscutaError(
            "--cluster needs the extra `cluster`: pip install 'escuta[cluster]'"
        ) from None
    try:
        if not cluster:  # Dask would start a cluster of its own
            raise ValueError("the address is empty")
        where = "scheduler_file" if os.path.isfile(cluster) else "address"  # noqa: PTH113
        client = Client(**{where: cluster}, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise EscutaError(f"--cluster {cluster}: cannot reach a Dask scheduler: {error}") from None
    workers = _Cluster(client, jobs)
    try:
        with one_blas_thread:
            yield workers
    finally:
        workers.close()


class _Parcel:
    """Stands in a call for a value that each worker is sent once."""

    def __init__(self, contents: bytes) -> None:
        self.key, self.contents = secrets.token_hex(8), contents

    def __getstate__(self) -> dict[str, str]:
        return {"key": self.key}


@dataclass
class _Call:
    task: Callable[..., Any]
    arguments: tuple
    home: Hashable | None
    worker: str = ""
    future: Any = None
    attempts: int = 0


class _Cluster(Workers):
    remote = True

    def __init__(self, client: Any, jobs: int | None) -> None:
        super().__init__(jobs)
        self._client, self._run = client, secrets.token_hex(8)
        self._threads: dict[str, int] = {}  # of each live worker
        self._homes: dict[Hashable, str] = {}
        self._sent: dict[str, set[str]] = {}
        self._parcels = weakref.WeakValueDictionary[str, _Parcel]()
        self._said: set[str] = set()

    def keep(self, value: Any, prepare: Callable[[Any], object] | None = None) -> Any:
        parcel = _Parcel(pickle.dumps((value, prepare)))
        self._parcels[parcel.key] = parcel
        return parcel

    def map(
        self,
        task: Callable[..., Any],
        calls: Iterable[tuple],
        homes: Sequence[Hashable] | None = None,
    ) -> Iterator[Any]:
        pending: deque[_Call] = deque()
        self._look()
        for arguments, home in zip(calls, homes or repeat(None), strict=False):
            pending.append(_Call(task, arguments, home))
            self._submit(pending[-1], pending)
            if len(pending) >= CALLS_A_THREAD * sum(self._threads.values()):
                yield self._first_result(pending)
        while pending:
            yield self._first_result(pending)

    def close(self) -> None:
        with suppress(EscutaError), self._talking():
            if self._client.status == "running":
                self._client.run(_forget, self._run, on_error="ignore")
        self._client.close(timeout=_CONNECT_SECONDS)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (OSError, CancelledError, ClosedClientError) as error:
            raise EscutaError(f"--cluster: lost the scheduler: {error}") from None

    def _look(self) -> None:
        """Learn which workers there are, and wait for one if there is none."""
        while True:
            with self._talking():
                if self._client.status != "running":
                    raise OSError("the connection is closed")
                if threads := self._client.nthreads():
                    break
            self._say(logging.INFO, "Waiting for a worker to join the cluster.")
            time.sleep(_POLL_SECONDS)
        for worker in self._threads.keys() - threads.keys():
            log.warning(f"The worker {worker} has gone; others will do its work.")
            self._sent.pop(worker, None)
        if threads != self._threads:
            # Each keeps its share of what it has, which leaves some to those that have joined.
            share, load = len(self._homes) / sum(threads.values()), Counter[str]()
            for home, worker in list(self._homes.items()):
                if load[worker] >= share * threads.get(worker, 0):
                    del self._homes[home]
                load[worker] += 1
        self._threads = threads

    def _place(self, call: _Call, pending: Iterable[_Call]) -> str:
        if call.home in self._homes:
            return self._homes[call.home]
        busy = (other.worker for other in pending if other.future and not other.future.done())
        load = Counter(busy if call.home is None else self._homes.values())
        worker = min(self._threads, key=lambda name: (load[name] + 1) / self._threads[name])
        if call.home is not None:
            self._homes[call.home] = worker
        return worker

    def _submit(self, call: _Call, pending: Iterable[_Call]) -> None:
        if (attempts := call.attempts) >= _MOST_ATTEMPTS:
            raise EscutaError(
                f"--cluster: {attempts} workers were lost over one task; see their logs, and "
                "whether they ran out of memory"
            )
        call.worker, call.attempts = self._place(call, pending), attempts + 1
        with self._talking():
            self._send(call.worker, [a for a in call.arguments if isinstance(a, _Parcel)])
            call.future = self._client.submit(
                _call,
                self._run,
                pickle.dumps((call.task, call.arguments)),  # or Dask would search them for tasks
                key=f"escuta-{secrets.token_hex(8)}",
                workers=[call.worker],
            )

    def _send(self, worker: str, parcels: list[_Parcel]) -> None:
        sent = self._sent.setdefault(worker, set())
        if not (new := {p.key: p.contents for p in parcels if p.key not in sent}):
            return
        unwanted = {key for key in sent if key not in self._parcels}
        sent ^= unwanted | new.keys()
        answer = self._client.run(
            _receive, self._run, new, unwanted, workers=[worker], on_error="return"
        ).get(worker)
        # A worker that cannot be reached has gone, as the wait for its result will find.
        if answer != __version__ and not isinstance(answer, OSError | KeyError | None):
            raise EscutaError(f"--cluster: {worker} needs Escuta {__version__}, and has: {answer}")

    def _first_result(self, pending: deque[_Call]) -> Any:
        first = pending[0]
        while (answer := self._answer(first)) is None:
            self._look()
            for call in pending:
                if call.worker not in self._threads or call.future is None:
                    self._submit(call, pending)
        pending.popleft()
        result, messages = pickle.loads(answer)
        for message in messages:
            self._say(*message)
        if isinstance(result, EscutaError):
            raise result
        return result

    def _answer(self, call: _Call) -> bytes | None:
        """None if there is none yet. A call that has to be made again loses its future."""
        with self._talking(), suppress(TimeoutError):
            with suppress(KilledWorker):
                call.future.exception(_POLL_SECONDS)
                # The fetch has a limit too: its worker may die at this very moment.
                if answer := call.future.result(_FETCH_SECONDS):
                    return answer
            self._sent.pop(call.worker, None)
            call.future = None
        return None

    def _say(self, level: int, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.log(level, message)


# The rest runs on the workers.


class _Run:
    def __init__(self) -> None:
        self.parcels: dict[str, bytes] = {}
        self.opened: dict[str, Any] = {}
        self.lock, self.ended = threading.Lock(), threading.Event()
        self.calls, self.used = 0, time.monotonic()

    def open(self, argument: Any) -> Any:
        if not isinstance(argument, _Parcel):
            return argument
        with self.lock:
            if argument.key not in self.opened:
                value, prepare = pickle.loads(self.parcels[argument.key])
                if prepare:
                    prepare(value)
                self.opened[argument.key], self.parcels[argument.key] = value, b""
            return self.opened[argument.key]


_runs: dict[str, _Run] = {}


def _receive(name: str, parcels: dict[str, bytes], unwanted: set[str]) -> str:
    if name not in _runs:
        _runs[name] = _Run()
        threading.Thread(target=_expire, args=(name, _runs[name]), daemon=True).start()
    run = _runs[name]
    run.parcels.update(parcels)
    for key in unwanted:
        run.parcels.pop(key, None)
        run.opened.pop(key, None)
    return __version__


def _expire(name: str, run: _Run) -> None:
    while not run.ended.wait(_IDLE_SECONDS / 10):
        if not run.calls and time.monotonic() - run.used > _IDLE_SECONDS:
            _forget(name)


def _forget(name: str) -> None:
    if run := _runs.pop(name, None):
        run.ended.set()


class _Messages(logging.Handler):
    """What one thread logs, to be passed on to the client."""

    def __init__(self) -> None:
        super().__init__()
        self._thread, self.logged = threading.get_ident(), list[tuple[int, str]]()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.logged.append((record.levelno, record.getMessage()))


def _call(name: str, call: bytes) -> bytes:
    """Empty if the worker lacks a parcel, having restarted or forgotten the run."""
    task, arguments = pickle.loads(call)
    run = _runs.get(name) or _Run()
    if any(isinstance(a, _Parcel) and a.key not in run.parcels for a in arguments):
        return b""
    log.setLevel(logging.INFO)
    log.addHandler(messages := _Messages())
    run.calls += 1
    try:
        with one_blas_thread, abandoned_when(run.ended):
            result = task(*map(run.open, arguments))
    except (EscutaError, OSError, MemoryError) as error:
        result = EscutaError(f"on a worker: {str(error) or 'out of memory'}")
    except CancelledError:
        return b""
    finally:
        run.calls, run.used = run.calls - 1, time.monotonic()
        log.removeHandler(messages)
    return pickle.dumps((result, messages.logged))

"""What all the protocols share: the recogniser, and the limits on its use."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from escuta.options import PAUSE_SECONDS, ServerLimits
from escuta.parallel import worker_count
from escuta.recognizer import Recognizer


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Places:
    """A limit on clients. One too many is refused at once, not queued."""

    def __init__(self, most: int, kind: str, threads: int) -> None:
        self._most, self._kind, self.taken = most, kind, 0
        self._pool = ThreadPoolExecutor(threads)

    @contextmanager
    def take(self) -> Iterator[None]:
        if self.taken >= self._most:
            raise Refusal(503, f"the server is at its limit of {self._most} {self._kind}")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    def work[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._pool, function, *arguments)


class Service:
    def __init__(
        self,
        recognizer: Recognizer,
        limits: ServerLimits | None = None,
        pause: float = PAUSE_SECONDS,
        jobs: int | None = None,
    ) -> None:
        recognizer.stream(pause=pause)  # refuses a bad one now, and not to each client
        self.recognizer, self.pause, self.jobs = recognizer, pause, worker_count(jobs)
        self.limits = limits = limits or ServerLimits()
        # Streams have threads of their own, so that none waits behind an upload or another stream.
        self.uploads = Places(limits.max_uploads, "uploads", self.jobs)
        self.streams = Places(limits.max_streams, "streams", limits.max_streams)

    def warm_up(self) -> None:
        self.recognizer.warm_up()
        model = self.recognizer.model
        rate, word = model.features.sample_rate, next(iter(model.lexicon))
        noise = np.random.default_rng(0).normal(size=rate) * np.geomspace(1e-4, 0.1, rate)
        self.recognizer.align(noise, word, rate)

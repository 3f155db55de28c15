"""Timing commands in alternating slices, so that a machine's changing speed meets all alike."""

import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from timing.processes import Client


def in_turns[Result](jobs: Sequence[tuple[Callable[[Client], Result], float]]) -> list[Result]:
    """Each job has the machine to itself for its seconds at a time, and is stopped in between.

    It is given the client to `run` its command with.
    """
    machine = threading.Lock()

    def take_part(job: Callable[[Client], Result], seconds: float) -> Result:
        def client(launcher: subprocess.Popen) -> None:
            while not _ends_within(launcher, seconds):
                launcher.send_signal(signal.SIGUSR1)
                machine.release()
                time.sleep(0.01)  # or this thread could take the lock straight back
                machine.acquire()
                launcher.send_signal(signal.SIGUSR2)

        with machine:
            return job(client)

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(take_part, *zip(*jobs, strict=True)))


def _ends_within(process: subprocess.Popen, seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True

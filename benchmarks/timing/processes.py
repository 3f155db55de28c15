"""Running a program and measuring it, with all the processes that it starts."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

# A core type forced on OpenBLAS can halve its speed, for Escuta and for Kaldi. With no byte code
# kept, every Python process would spend a second compiling its imports.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

Client = Callable[[subprocess.Popen], None]


class Failure(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Figures:
    """What was measured. Adding gives the figures of one job followed by another."""

    seconds: float = 0.0  # of processor time
    wall: float = 0.0
    peak_mb: float = 0.0  # of the largest process
    wer: float | None = None
    audio_seconds: float | None = None
    note: str = ""

    def __add__(self, other: Figures) -> Figures:
        peak = max(self.peak_mb, other.peak_mb)
        return Figures(self.seconds + other.seconds, self.wall + other.wall, peak)

    @property
    def rtf(self) -> float | None:
        return self.seconds / self.audio_seconds if self.audio_seconds else None


class Finished(NamedTuple):
    figures: Figures
    out: str
    err: str


def run(
    *command: object,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    client: Client | None = None,
) -> Finished:
    """A `client` is given the launcher. A command that outlasts it, such as a server, is ended."""
    words = list(map(str, command))
    inherited = {name: value for name, value in os.environ.items() if name not in _UNSET}
    with (
        tempfile.NamedTemporaryFile("r") as report,
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as err,
    ):
        with subprocess.Popen(
            [sys.executable, "-IS", Path(__file__).with_name("launcher.py"), report.name, *words],
            cwd=cwd,
            env=inherited | _ONE_THREAD | dict(env or {}),
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        ) as process:
            try:
                (client or subprocess.Popen.wait)(process)
                failed = process.poll()
            finally:
                process.terminate()
        out.seek(0)
        err.seek(0)
        if failed:
            said = out.read()[-1000:] + err.read()[-1000:]
            raise Failure(f"{shlex.join(words)}\nended with status {failed}\n{said}")
        seconds, wall, peak_mb = map(float, report.read().split())
        return Finished(Figures(seconds, wall, peak_mb), out.read(), err.read())

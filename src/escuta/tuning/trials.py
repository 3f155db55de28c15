"""What is known of one set of settings, and how such results compare."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from escuta.scoring import Score
from escuta.tuning.space import Values


class Outcome(NamedTuple):
    """Of some settings on some utterances."""

    errors: list[int]  # in each
    seconds: float  # of processor time, counted or measured
    failure: str = ""


class Engine(Protocol):
    """A recogniser that can be tuned on a sample."""

    start: Values
    words: list[int]  # of each utterance of the sample
    durations: list[float]

    def identity(self) -> Any:
        """Plain data that changes whenever results could."""

    def settings(self, changes: Values) -> Values:
        """The starting settings with `changes`, checked."""

    def run(self, candidates: list[Values], part: slice) -> Iterator[Outcome]:
        """Each candidate's outcome on that part of the sample, in order."""

    def hastened(self, settings: Values) -> Values:
        """With whatever `fast` saves outside the search."""

    def held_out(self, settings: Values) -> tuple[Score, float]:
        """The errors and the measured RTF on the held-out speech."""


@dataclass(frozen=True)
class Trial:
    number: int  # 0 is the starting settings
    generation: int
    settings: Values
    errors: list[int]
    rtf: float
    awr: float  # for a dropped trial, an estimate for the whole sample
    status: str = "done"  # or "dropped", or why it failed

    @property
    def done(self) -> bool:
        return self.status == "done"

    @property
    def failed(self) -> bool:
        return self.status not in ("done", "dropped")


@dataclass(frozen=True)
class Objective:
    alpha: float
    max_rtf: float  # inf if there is none

    def fitness(self, trial: Trial) -> float:
        """η = AWR - α·RTF, less a steep charge for exceeding the limit."""
        if trial.failed:
            return -math.inf
        return trial.awr - self.alpha * trial.rtf - 100 * max(0.0, trial.rtf / self.max_rtf - 1)


def extra_errors(a: Sequence[int], b: Sequence[int]) -> tuple[float, float]:
    """How many more errors `a` has than `b` on the utterances of both, and its standard error."""
    shared = min(len(a), len(b))
    differences = np.subtract(a[:shared], b[:shared])
    return float(differences.sum()), float(differences.std() * math.sqrt(shared))


def front(trials: Iterable[Trial]) -> list[Trial]:
    """The finished trials that nothing beats in both accuracy and speed, fastest first."""
    kept: list[Trial] = []
    for trial in sorted((t for t in trials if t.done), key=lambda t: (t.rtf, -t.awr, t.number)):
        if not kept or trial.awr > kept[-1].awr:
            kept.append(trial)
    return kept

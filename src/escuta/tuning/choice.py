"""Picking settings from the front, and checking them on speech that the search never saw."""

import math
from dataclasses import dataclass, replace
from typing import Any

from escuta.errors import log
from escuta.scoring import Score, compare
from escuta.tuning.search import Search
from escuta.tuning.trials import Trial, extra_errors, front

_TIMING_SLACK = 1.05


@dataclass(frozen=True)
class Finalist:
    trial: Trial
    score: Score  # on the held-out speech
    rtf: float  # measured there

    @property
    def errors(self) -> list[int]:
        return [utterance.counts.errors for utterance in self.score.utterances]

    def to_dict(self) -> dict[str, Any]:
        return {
            "trial": self.trial.number,
            "settings": self.trial.settings,
            "sample": {"awr": round(self.trial.awr, 3), "rtf": round(self.trial.rtf, 5)},
            "held_out": {"awr": round(self.score.counts.awr, 3), "rtf": round(self.rtf, 5)},
        }


@dataclass(frozen=True)
class Choice:
    start: Finalist
    tuned: Finalist
    fast: Finalist
    accurate: Finalist
    improved: bool  # whether `tuned` beats `start` on the held-out speech

    @property
    def recommended(self) -> Finalist:
        return self.tuned if self.improved else self.start

    @property
    def gain(self) -> float:
        return self.tuned.score.counts.awr - self.start.score.counts.awr

    @property
    def gain_interval(self) -> tuple[float, float]:
        """The paired 95% bootstrap interval of the gain in AWR."""
        return compare(self.start.score, self.tuned.score).interval


def as_accurate(errors: list[int], other: list[int]) -> bool:
    """Whether `errors` exceed `other` by no more than the standard error of the difference."""
    more, error = extra_errors(errors, other)
    return more <= error


def choose(search: Search, by_fitness: bool) -> Choice:
    """Tuned means the fastest that is as accurate as the fittest, or as the most accurate."""
    trials, engine, objective = search.trials, search.engine, search.objective
    timed: dict[str, Finalist] = {}

    def finalist(trial: Trial) -> Finalist:
        if (key := repr(trial.settings)) not in timed:
            timed[key] = Finalist(trial, *engine.held_out(trial.settings))
        return timed[key]

    # A limit on time needs every trial, since the ladder may have no rung near it.
    limit = objective.max_rtf
    whole = (limit == math.inf and front(search.ladder)) or front(trials)
    allowed = [trial for trial in whole if trial.rtf <= limit] or whole[:1]
    while True:
        fittest = max(allowed, key=objective.fitness)
        anchor = fittest if by_fitness else allowed[-1]
        tuned = finalist(next(t for t in allowed if as_accurate(t.errors, anchor.errors)))
        if tuned.rtf <= _TIMING_SLACK * limit or tuned.trial is allowed[0]:
            break
        allowed = allowed[: allowed.index(tuned.trial)]  # slower in fact than its count said
    if tuned.rtf > _TIMING_SLACK * limit:
        log.warning(f"No settings met --max-rtf {limit:g}; the fastest take {tuned.rtf:.4f}.")

    start = finalist(trials[0])
    fitter = tuned.score.counts.awr - start.score.counts.awr > objective.alpha * (
        tuned.trial.rtf - start.trial.rtf
    )
    if by_fitness:
        improved = fitter
    else:
        clearer = not as_accurate(start.errors, tuned.errors)
        improved = clearer or (fitter and as_accurate(tuned.errors, start.errors))
    if (
        start.rtf > _TIMING_SLACK * limit or start.trial.rtf > limit
    ) and tuned.trial.rtf < start.trial.rtf:
        improved = True
    # Fast is never slower than what is recommended, nor accurate less accurate.
    recommended = (tuned if improved else start).trial
    fast = min(fittest, recommended, key=lambda trial: trial.rtf)
    fast = replace(fast, settings=engine.hastened(fast.settings))
    return Choice(start, tuned, finalist(fast), finalist(whole[-1]), improved)

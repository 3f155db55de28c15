"""Running a strategy against an engine, within a budget."""

import json
import math
import time
from dataclasses import replace

from escuta.errors import EscutaError
from escuta.options import TuningOptions
from escuta.parallel import Progress
from escuta.tuning.finishing import finish, finishing_cost
from escuta.tuning.journal import Journal
from escuta.tuning.space import Genome, Space, Values
from escuta.tuning.strategies import STRATEGIES
from escuta.tuning.trials import Engine, Objective, Outcome, Trial, extra_errors, front

START_COSTS = 4.6  # points of AWR: the paper's α of 2.5 times its manual settings' RTF of 1.86
PAPER_ALPHA = 2.5
_SCREENED_SHARE = 0.25  # of the sample, after which a hopeless candidate is dropped
_LEAST_TO_SCREEN = 4  # utterances
_SURE = 1.0  # standard errors
_MUCH_SLOWER = 1.5


class Search:
    objective: Objective

    def __init__(
        self, engine: Engine, space: Space, options: TuningOptions, journal: Journal
    ) -> None:
        self.engine, self.space, self.options, self.journal = engine, space, options, journal
        self.trials: list[Trial] = []
        self.ladder: list[Trial] = []  # the last trials, which differ only in their beams
        self._screened = 0  # utterances; the paper's algorithm sees every candidate whole
        if options.strategy != "genetic":
            count = round(_SCREENED_SHARE * len(engine.words))
            self._screened = count if count >= _LEAST_TO_SCREEN else 0

    def run(self, alpha: float | None, progress: Progress) -> None:
        """With no `alpha`, it is set by the starting settings' speed."""
        options, began = self.options, time.monotonic()
        [start] = self._attempt([self.engine.start], 0)
        if start.failed:
            raise EscutaError(f"the starting settings fail: {start.status}")
        alpha = START_COSTS / start.rtf if alpha is None else alpha
        self.objective = Objective(alpha, options.max_rtf or math.inf)
        budget, reserved = options.budget, finishing_cost(self.space)
        if options.strategy == "genetic" or 2 * reserved > budget:
            reserved = 0

        def attempt(genomes: list[Genome]) -> list[Trial]:
            candidates = [self.engine.settings(self.space.values(genome)) for genome in genomes]
            trials = self._attempt(candidates, self.trials[-1].generation + 1)
            best = max(self.trials, key=self.objective.fitness)
            progress(
                f"Searching\tAWR {best.awr:.2f} at RTF {best.rtf:.4f}", len(self.trials) - 1, budget
            )
            return trials

        strategy = STRATEGIES[options.strategy](self.space, options, self._genome(start))
        deadline = began + 60 * (options.minutes or math.inf) * (1 - reserved / budget)
        batch = next(strategy)
        while (left := budget - reserved - (len(self.trials) - 1)) > 0:
            trials = attempt(batch[:left])
            replaying = len(self.trials) < len(self.journal.trials)
            if len(trials) < len(batch) or (time.monotonic() > deadline and not replaying):
                break
            batch = strategy.send([self.objective.fitness(trial) for trial in trials])
        if reserved:
            ranked = sorted(self.trials[1:], key=self.objective.fitness, reverse=True)
            self._screened = 0
            self.ladder = finish(self.space, ranked, attempt)

    def _genome(self, trial: Trial) -> Genome | None:
        complete = all(gene.name in trial.settings for gene in self.space.genes)
        return self.space.nearest(trial.settings) if complete else None

    def _attempt(self, candidates: list[Values], generation: int) -> list[Trial]:
        """Turn a batch into trials, decoding only what neither the journal nor the run has."""
        first, rivals = len(self.trials), front(self.trials)
        known = {_key(trial.settings): trial for trial in self.journal.trials.values()}
        keys = [_key(values) for values in candidates]
        fresh = {
            key: values for key, values in zip(keys, candidates, strict=True) if key not in known
        }

        def settle(key: str, trial: Trial) -> None:
            known[key] = trial
            for k in (k for k, other in enumerate(keys) if other == key):
                self.journal.add(replace(trial, number=first + k, generation=generation))

        cut = self._screened if rivals else 0
        early = dict.fromkeys(fresh, Outcome([], 0.0))
        if cut:
            for key, outcome in zip(
                fresh, self.engine.run([*fresh.values()], slice(cut)), strict=True
            ):
                early[key], trial = outcome, self._trial(fresh[key], outcome)
                if trial.failed:
                    settle(key, trial)
                elif dropped := self._dropped(trial, rivals):
                    settle(key, dropped)
        rest = [key for key in fresh if key not in known]
        for key, late in zip(
            rest, self.engine.run([fresh[k] for k in rest], slice(cut, None)), strict=True
        ):
            whole = Outcome(
                early[key].errors + late.errors, early[key].seconds + late.seconds, late.failure
            )
            settle(key, self._trial(fresh[key], whole))
        for key in keys:
            settle(key, known[key])
        self.trials += [self.journal.trials[first + k] for k in range(len(keys))]
        return self.trials[first:]

    def _trial(self, settings: Values, outcome: Outcome) -> Trial:
        if outcome.failure:
            return Trial(0, 0, settings, [], 0.0, 0.0, outcome.failure)
        count = len(outcome.errors)
        rtf = outcome.seconds / sum(self.engine.durations[:count])
        return Trial(
            0, 0, settings, outcome.errors, rtf, 100 - self._points(sum(outcome.errors), count)
        )

    def _points(self, errors: float, utterances: int) -> float:
        return 100 * errors / max(sum(self.engine.words[:utterances]), 1)

    def _dropped(self, trial: Trial, rivals: list[Trial]) -> Trial | None:
        """The trial marked as dropped, if what it has shown leaves it no place on the front."""
        for rival in reversed(rivals):
            more, error = extra_errors(trial.errors, rival.errors)
            worse = more > _SURE * error and trial.rtf >= rival.rtf
            wasteful = more >= 0 and trial.rtf > _MUCH_SLOWER * rival.rtf
            if worse or wasteful or trial.rtf > 1.5 * self.objective.max_rtf:
                awr = rival.awr - self._points(more, len(trial.errors))
                return replace(trial, awr=awr, status="dropped")
        return None


def _key(settings: Values) -> str:
    return json.dumps(settings, sort_keys=True)

"""Ways of proposing settings. Each is a generator: it yields a batch and is sent its fitness."""

import warnings
from collections.abc import Generator
from itertools import count
from typing import Any

import numpy as np
lazy import optuna

from escuta.options import TuningOptions
from escuta.tuning.space import Gene, Genome, Space

Strategy = Generator[list[Genome], list[float]]

_RANDOM_BATCH, _MODEL_BATCH = 8, 4
_RANDOM_STARTS = 16


def random_search(space: Space, options: TuningOptions, start: Genome | None) -> Strategy:
    rng = np.random.default_rng(options.seed)
    while True:
        yield [space.draw(rng) for _ in range(_RANDOM_BATCH)]


def genetic(space: Space, options: TuningOptions, start: Genome | None) -> Strategy:
    """The algorithm of Silva and Wiggers. It starts with no prior knowledge."""
    rng, size = np.random.default_rng(options.seed), options.population
    population = [space.draw(rng) for _ in range(size)]
    fitness_of: dict[Genome, float] = {}
    for generation in count():
        fitness = yield population
        fitness_of.update(zip(population, fitness, strict=True))
        parents = population
        if generation:
            elite = sorted(fitness_of, key=fitness_of.__getitem__, reverse=True)[: options.elite]
            latest = sorted(population, key=fitness_of.__getitem__, reverse=True)
            parents = elite + latest[: size - len(elite)]
        drawn, crossing = [parents[k] for k in rng.permutation(size)], size - options.mutants
        population = [
            *(
                child
                for k in range(0, crossing, 2)
                for child in _cross(drawn[k], drawn[k + 1], rng)
            ),
            *(_mutate(parent, space, rng) for parent in drawn[crossing:]),
        ]


def _cross(a: Genome, b: Genome, rng: np.random.Generator) -> list[Genome]:
    pairs = [(x, y) if rng.random() < 0.5 else (y, x) for x, y in zip(a, b, strict=True)]
    return list(zip(*pairs, strict=True))


def _mutate(parent: Genome, space: Space, rng: np.random.Generator) -> Genome:
    child = list(parent)
    for k in rng.permutation(len(child))[: rng.integers(1, len(child), endpoint=True)]:
        child[k] = space.genes[k].draw(rng)
    return tuple(child)


def parzen(space: Space, options: TuningOptions, start: Genome | None) -> Strategy:
    """Optuna's tree-structured Parzen estimator, which first tries the starting settings."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_STARTS,
            seed=options.seed,
            multivariate=True,
            constant_liar=True,
        )
    study = optuna.create_study(sampler=sampler, direction="maximize")
    if start is not None:
        study.enqueue_trial({gene.name: v for gene, v in zip(space.genes, start, strict=True)})
    while True:
        trials = [study.ask() for _ in range(_MODEL_BATCH)]
        fitness = yield [tuple(_suggest(trial, gene) for gene in space.genes) for trial in trials]
        for trial, value in zip(trials, fitness, strict=True):
            study.tell(trial, value)


def _suggest(trial: Any, gene: Gene) -> Any:
    if gene.choices:
        return trial.suggest_categorical(gene.name, gene.choices)
    suggest = trial.suggest_int if gene.whole else trial.suggest_float
    return gene.nearest(suggest(gene.name, gene.low, gene.high, log=gene.log))


STRATEGIES = {"genetic": genetic, "random": random_search, "tpe": parzen}

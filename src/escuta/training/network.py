"""Training the network on the frames that the Gaussians have aligned."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, count, pairwise
from typing import NamedTuple

import numpy as np

from escuta.acoustic.network import Layer, Network
from escuta.acoustic.tree import tied_states
from escuta.training.descent import BATCH, Batch, Schedule, descend
from escuta.training.parts import Part, examples_in
from escuta.training.shards import Shard
from escuta.training.sizes import frames_in
from escuta.training.trainer import Trainer

OFFSETS = (-12, -8, -4, -2, 0, 2, 4, 8)  # each frame ahead delays live results
_POOL_FRAMES = 3_000_000  # in memory at a time
_LEAST_STEPS = 300


class Plan(NamedTuple):
    widths: tuple[int, ...]
    epochs: float
    decay: float
    noise: float


QUICK = Plan((256, 256, 256, 256, 128), 1.5, 0.02, 0.3)
THOROUGH = Plan((384, 384, 384, 384, 160), 4.5, 0.05, 0.4)
_RATE, _ADAPTING_RATE, _ADAPTING_EPOCHS = 0.01, 0.001, 2


class Pool(NamedTuple):
    features: np.ndarray
    states: np.ndarray  # -1 where the alignment failed


def trained_network(trainer: Trainer, plan: Plan, report: Callable[[int, int], None]) -> Network:
    frames = frames_in(examples_in(trainer.parts))
    counts = np.add.reduceat(trainer.moments().count, trainer.model.mixtures.first[:-1]) + 1
    network = untrained(trainer.data_mean, trainer.data_variance, counts, plan.widths)
    steps = max(_LEAST_STEPS, round(plan.epochs * frames / BATCH))
    schedule = Schedule(steps, _RATE, plan.decay, plan.noise)
    return descend(network, _batches(trainer), schedule, trainer.workers.jobs, report)


def adapted_network(
    network: Network, trainer: Trainer, report: Callable[[int, int], None]
) -> Network:
    """A few small steps, so that it keeps what the new speech lacks."""
    steps = math.ceil(_ADAPTING_EPOCHS * frames_in(examples_in(trainer.parts)) / BATCH)
    schedule = Schedule(steps, _ADAPTING_RATE, 0.0, QUICK.noise)
    return descend(network, _batches(trainer), schedule, trainer.workers.jobs, report)


def untrained(
    mean: np.ndarray, variance: np.ndarray, counts: np.ndarray, widths: tuple[int, ...]
) -> Network:
    """It starts by answering with about the states' shares of the frames."""
    rng, log_prior = np.random.default_rng(0), np.log(counts / counts.sum()).astype(np.float32)
    layers = [
        Layer(
            rng.standard_normal((inputs, outputs), np.float32) * inputs**-0.5,
            np.zeros(outputs, np.float32),
        )
        for inputs, outputs in pairwise([len(OFFSETS) * len(mean), *widths, len(counts)])
    ]
    layers[-1] = layers[-1]._replace(bias=log_prior)
    centre, spread = mean.astype(np.float32), np.sqrt(variance, dtype=np.float32)
    return Network(np.array(OFFSETS, np.int32), centre, spread, tuple(layers), log_prior)


def shuffled(pool: Pool, rng: np.random.Generator) -> Iterator[Batch]:
    frames = rng.permutation(np.flatnonzero(pool.states >= 0))
    for chosen in np.array_split(frames, math.ceil(len(frames) / BATCH)) if len(frames) else ():
        yield Batch(pool.features, chosen, pool.states[chosen])


def _batches(trainer: Trainer) -> Iterator[Batch]:
    """Without end. A large corpus comes in turns, each with some speech of every speaker."""
    turns = math.ceil(frames_in(examples_in(trainer.parts)) / _POOL_FRAMES)
    rng = np.random.default_rng(0)
    for turn in count():
        if turn == 0 or turns > 1:
            pool = _pool(trainer, turn % turns, turns)
        yield from shuffled(pool, rng)


def _share(part: Part, turn: int, turns: int) -> slice:
    return slice((turn + part.number) % turns, None, turns)


def _pool(trainer: Trainer, turn: int, turns: int) -> Pool:
    size = sum(frames_in(part.examples[_share(part, turn, turns)]) for part in trainer.parts)
    pool = Pool(np.empty((size, len(trainer.data_mean)), np.float16), np.empty(size, np.int32))
    end = 0
    for features, states in chain.from_iterable(trainer.sums(_pieces, turn, turns)):
        start, end = end, end + len(states)
        pool.features[start:end], pool.states[start:end] = features, states
    return pool


def _pieces(shard: Shard, turn: int, turns: int) -> list[Pool]:
    edge, depth = shard.likeliest()
    states = tied_states(shard.model.tree, shard.labels.contexts)[edge, depth]
    states = np.where(edge < 0, -1, states).astype(np.int32)
    spans = shard.spans[_share(shard.part, turn, turns)]
    return [Pool(shard.features[span].astype(np.float16), states[span]) for span in spans]

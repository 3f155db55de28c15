"""The steps of training, each a map over the shards and a sum of what they return."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.model import AcousticModel
from escuta.acoustic.statistics import Moments
from escuta.acoustic.tree import flat_tree
from escuta.errors import EscutaError, log
from escuta.parallel import ordered_map
from escuta.training import gaussians, transitions
from escuta.training.shards import Example, Shard, Space, distinct_rows, split_evenly
from escuta.training.tying import grow_tree, monophone_states

_LEAST_VARIANCE = 1e-4  # stands in for that of a feature that never changes


class Trainer:
    model: AcousticModel
    shards: list[Shard]

    def __init__(self, jobs: int | None) -> None:
        self.jobs = jobs
        self.failed: list[str] = []  # utterances that the last alignment could not fit
        self.log_likelihood = 0.0  # a frame, in the last alignment
        self.space = Space()
        self._splits = 0

    def use(self, examples: Sequence[Example]) -> None:
        """Train on these from now on."""
        self.shards = []
        self.shards = list(
            ordered_map(partial(Shard, self.space), split_evenly(examples), self.jobs)
        )

    def move_to(self, space: Space) -> None:
        """Keep the alignment, and change the features under it."""
        self.space = space
        self.each(lambda shard: shard.view(space))
        self._measure()

    def _measure(self) -> np.ndarray:
        """Note the variance of all the data, and return its mean."""
        sample = np.concatenate([shard.features[::7] for shard in self.shards])
        self.data_variance = sample.var(axis=0, dtype=float).clip(_LEAST_VARIANCE)
        return sample.mean(axis=0, dtype=float)

    def flat_start(self, phones: tuple[str, ...]) -> None:
        """Give every state the mean and variance of all the data."""
        states = monophone_states(len(phones))
        self.model = AcousticModel(
            phones,
            transitions.lengths(len(phones)),
            transitions.TransitionCounts.zeros(len(phones)).estimate(),
            flat_tree(states),
            self._flat_mixtures(states.max() + 1),
        )

    def _flat_mixtures(self, states: int) -> Mixtures:
        everywhere, mean = np.ones((states, 1)), self._measure()
        return gaussians.single_gaussians(everywhere * mean, everywhere * self.data_variance)

    def align(self, beam: float, *, soft: bool, pauses: bool = True) -> None:
        """The E-step over states; it also re-estimates the transitions."""
        total = self.sum(lambda shard: shard.align(self.model, beam, soft, pauses))
        if not total.frames:
            raise EscutaError("no recording could be aligned with its transcript")
        self.failed, self.log_likelihood = total.failed, total.log_likelihood / total.frames
        log.debug(f"log-likelihood a frame: {self.log_likelihood:.3f}")
        self.model = replace(self.model, transitions=total.transitions.estimate())

    def moments(self) -> Moments:
        return self.sum(lambda shard: shard.gaussian_moments(self.model))

    def update(self, grow_to: int = 0) -> None:
        """The E-step over Gaussians, the M-step, and then any splitting."""
        moments = self.moments()
        frames = np.add.reduceat(moments.count, self.model.mixtures.first[:-1])
        mixtures = gaussians.updated(self.model.mixtures, moments, self.data_variance)
        if grow_to > len(mixtures.weights):
            self._splits += 1
            mixtures = gaussians.grown(mixtures, frames, grow_to, seed=self._splits)
        self.model = replace(self.model, mixtures=mixtures)

    def tie(self, leaves: int, questions: Sequence[frozenset[int]] | None) -> None:
        """Grow a new tree from the alignment, with one Gaussian in each leaf."""
        parts = self.each(Shard.context_moments)
        keys, row = distinct_rows(np.concatenate([keys for keys, _ in parts]))
        moments, done = np.zeros((len(keys), 1 + 2 * len(self.data_variance))), 0
        for _, part in parts:
            moments[row[done : done + len(part.count)]] += np.c_[
                part.count, part.sums, part.squares
            ]
            done += len(part.count)
        floor = gaussians.VARIANCE_FLOOR * self.data_variance
        tree = grow_tree(keys, moments, floor, len(self.model.phones), leaves, questions)

        size = monophone_states(len(self.model.phones)).max() + 1 + len(tree.nodes)
        self.model = replace(self.model, tree=tree, mixtures=self._flat_mixtures(size))
        self.each(lambda shard: shard.relabel(self.model))
        self.update()

    def restart_mixtures(self) -> None:
        """Go back to one Gaussian a state, estimated from the alignment."""
        self.model = replace(self.model, mixtures=self._flat_mixtures(self.model.mixtures.states))
        self.update()

    def each(self, task: Callable[[Shard], Any]) -> list[Any]:
        return list(ordered_map(task, self.shards, self.jobs))

    def sum(self, task: Callable[[Shard], Any]) -> Any:
        parts = ordered_map(task, self.shards, self.jobs)
        total = next(parts)
        for part in parts:
            total += part
        return total

"""The steps of training, each a map over the shards and a sum of what they return."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from escuta.acoustic.model import AcousticModel
from escuta.acoustic.tree import flat_tree
from escuta.errors import EscutaError, log
from escuta.parallel import ordered_map
from escuta.training import gaussians, transitions
from escuta.training.shards import Example, Shard, distinct_rows, split_evenly
from escuta.training.tying import grow_tree, monophone_states

_LEAST_VARIANCE = 1e-4  # stands in for that of a feature that never changes


class Trainer:
    model: AcousticModel
    shards: list[Shard]

    def __init__(self, jobs: int | None) -> None:
        self.jobs = jobs
        self.failed: list[str] = []  # utterances that the last alignment could not fit
        self.log_likelihood = 0.0  # a frame, in the last alignment
        self._splits = 0

    def use(self, examples: Sequence[Example]) -> None:
        """Train on these from now on."""
        self.shards = []
        self.shards = list(ordered_map(Shard, split_evenly(examples), self.jobs))

    def flat_start(self, phones: tuple[str, ...]) -> None:
        """Give every state the mean and variance of all the data."""
        features = np.concatenate([shard.features for shard in self.shards])
        self.data_variance = features.var(axis=0, dtype=float).clip(_LEAST_VARIANCE)
        states = monophone_states(len(phones))
        everywhere = np.ones((states.max() + 1, 1))
        self.model = AcousticModel(
            phones,
            transitions.lengths(len(phones)),
            transitions.TransitionCounts.zeros(len(phones)).estimate(),
            flat_tree(states),
            gaussians.single_gaussians(
                everywhere * features.mean(axis=0, dtype=float), everywhere * self.data_variance
            ),
        )

    def align(self, beam: float, *, soft: bool, pauses: bool = True) -> None:
        """The E-step over states; it also re-estimates the transitions."""
        total = self._sum(lambda shard: shard.align(self.model, beam, soft, pauses))
        if not total.frames:
            raise EscutaError("no recording could be aligned with its transcript")
        self.failed, self.log_likelihood = total.failed, total.log_likelihood / total.frames
        log.debug(f"log-likelihood a frame: {self.log_likelihood:.3f}")
        self.model = replace(self.model, transitions=total.transitions.estimate())

    def update(self, grow_to: int = 0) -> None:
        """The E-step over Gaussians, the M-step, and then any splitting."""
        moments = self._sum(lambda shard: shard.gaussian_moments(self.model))
        frames = np.add.reduceat(moments.count, self.model.mixtures.first[:-1])
        mixtures = gaussians.updated(self.model.mixtures, moments, self.data_variance)
        if grow_to > len(mixtures.weights):
            self._splits += 1
            mixtures = gaussians.grown(mixtures, frames, grow_to, seed=self._splits)
        self.model = replace(self.model, mixtures=mixtures)

    def tie(self, leaves: int, questions: Sequence[frozenset[int]] | None) -> None:
        """Grow a new tree from the alignment, with one Gaussian in each leaf."""
        parts = list(ordered_map(Shard.context_moments, self.shards, self.jobs))
        keys, row = distinct_rows(np.concatenate([keys for keys, _ in parts]))
        moments, done = np.zeros((len(keys), 1 + 2 * len(self.data_variance))), 0
        for _, part in parts:
            moments[row[done : done + len(part.count)]] += np.c_[
                part.count, part.sums, part.squares
            ]
            done += len(part.count)
        floor = gaussians.VARIANCE_FLOOR * self.data_variance
        tree = grow_tree(keys, moments, floor, len(self.model.phones), leaves, questions)

        # Any start will do: with one Gaussian a state, an update does not depend on it.
        size = monophone_states(len(self.model.phones)).max() + 1 + len(tree.nodes)
        mean = moments[:, 1 : 1 + len(floor)].sum(axis=0) / moments[:, 0].sum()
        broad = gaussians.single_gaussians(
            *(np.tile(v, (size, 1)) for v in (mean, self.data_variance))
        )
        self.model = replace(self.model, tree=tree, mixtures=broad)
        list(ordered_map(lambda shard: shard.relabel(self.model), self.shards, self.jobs))
        self.update()

    def _sum(self, task: Callable[[Shard], Any]) -> Any:
        parts = ordered_map(task, self.shards, self.jobs)
        total = next(parts)
        for part in parts:
            total += part
        return total

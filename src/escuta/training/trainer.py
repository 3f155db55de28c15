"""The steps of training, each a map over the shards and a sum of what they return."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.model import AcousticModel
from escuta.acoustic.statistics import Moments
from escuta.acoustic.tree import flat_tree
from escuta.errors import EscutaError, log
from escuta.parallel import Progress, Workers, ordered_map
from escuta.training import gaussians, transitions
from escuta.training.depot import Contents, Depot
from escuta.training.parts import Part, bundled
from escuta.training.shards import Search, Shard, Space
from escuta.training.tying import grow_tree, monophone_states

_LEAST_VARIANCE = 1e-4  # stands in for that of a feature that never changes

Task = Callable[..., Any]
"""Takes a `Shard` and any further arguments. It goes to workers by name, so it is no closure."""


class Trainer:
    model: AcousticModel
    search: Search
    data_mean: np.ndarray
    data_variance: np.ndarray

    def __init__(self, workers: Workers, depot: Depot) -> None:
        self.workers, self.store, self._depot = workers, depot.store, workers.keep(depot)
        self.parts: Sequence[Part] = ()
        self.space = self.searched = Space()
        self.failed: list[str] = []  # utterances that the last alignment could not fit
        self.log_likelihood = 0.0  # a frame, in the last alignment
        self.splits = 0
        self._kept: dict[str, tuple[Any, Any]] = {}

    def read(
        self, parts: Sequence[Part], stage: str, progress: Progress
    ) -> list[tuple[Part, Contents]]:
        """Make the cepstra of each part where it will be trained on."""
        bundles = bundled(parts)
        parts, found = [part for own in bundles.values() for part in own], {}
        progress(stage, 0, len(parts))
        calls = ((self._depot, own) for own in bundles.values())
        for results in self.workers.map(_read, calls, list(bundles)):
            found.update(results)
            progress(stage, len(found), len(parts))
        return [(part, found[part.number]) for part in sorted(parts, key=lambda p: p.number)]

    def use(self, parts: Sequence[Part]) -> None:
        """Train on these from now on."""
        self.parts = parts
        self._bundles = {k: (own, self.workers.keep(own)) for k, own in bundled(parts).items()}

    def move_to(self, space: Space) -> None:
        """Keep the alignment, and change the features under it."""
        self.space = space
        self.measure()

    def measure(self) -> None:
        [self.data_mean], [variance] = self.sum(Shard.data_moments).mean_and_variance()
        self.data_variance = variance.clip(_LEAST_VARIANCE)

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
        self.measure()
        everywhere = np.ones((states, 1))
        return gaussians.single_gaussians(
            everywhere * self.data_mean, everywhere * self.data_variance
        )

    def align(self, beam: float, *, soft: bool, pauses: bool = True) -> None:
        """The E-step over states; it also re-estimates the transitions."""
        self.search, self.searched = Search(self.model, beam, soft, pauses), self.space
        total = self.sum(Shard.align)
        if not total.frames:
            raise EscutaError("no recording could be aligned with its transcript")
        self.failed, self.log_likelihood = total.failed, total.log_likelihood / total.frames
        log.debug(f"log-likelihood a frame: {self.log_likelihood:.3f}")
        self.model = replace(self.model, transitions=total.transitions.estimate())

    def moments(self) -> Moments:
        return self.sum(Shard.gaussian_moments)

    def update(self, grow_to: int = 0) -> None:
        """The E-step over Gaussians, the M-step, and then any splitting."""
        moments = self.moments()
        frames = np.add.reduceat(moments.count, self.model.mixtures.first[:-1])
        mixtures = gaussians.updated(self.model.mixtures, moments, self.data_variance)
        if grow_to > len(mixtures.weights):
            self.splits += 1
            mixtures = gaussians.grown(mixtures, frames, grow_to, seed=self.splits)
        self.model = replace(self.model, mixtures=mixtures)

    def tie(self, leaves: int, questions: Sequence[frozenset[int]] | None) -> None:
        """Grow a new tree from the alignment, with one Gaussian in each leaf."""
        keys, moments = self.sum(Shard.context_moments).merged()
        phones = len(self.model.phones)
        floor = gaussians.VARIANCE_FLOOR * self.data_variance
        tree = grow_tree(keys, moments, floor, phones, leaves, questions)
        size = monophone_states(phones).max() + 1 + len(tree.nodes)
        self.model = replace(self.model, tree=tree, mixtures=self._flat_mixtures(size))
        self.update()

    def restart_mixtures(self) -> None:
        """Go back to one Gaussian a state, estimated from the alignment."""
        self.model = replace(self.model, mixtures=self._flat_mixtures(self.model.mixtures.states))
        self.update()

    def sum(self, task: Task, *arguments: Any) -> Any:
        return _total(self.sums(task, *arguments))

    def sums(self, task: Task, *arguments: Any) -> Iterator[Any]:
        """The sum over each bundle."""
        shared = [self._depot, self._current("model"), self._current("search")]
        shared += map(self.workers.keep, arguments)
        calls = (
            (task, kept, self.space.of(parts), self.searched.of(parts), *shared)
            for parts, kept in self._bundles.values()
        )
        return self.workers.map(_bundle_sum, calls, list(self._bundles))

    def _current(self, name: str) -> Any:
        """An attribute, which travels again only when it has changed. None until it is set."""
        value = getattr(self, name, None)
        if name not in self._kept or self._kept[name][0] is not value:
            self._kept[name] = value, self.workers.keep(value)
        return self._kept[name][1]


def _read(depot: Depot, parts: Sequence[Part]) -> dict[int, Contents]:
    return dict(zip((p.number for p in parts), ordered_map(depot.read, parts, 1), strict=True))


def _bundle_sum(
    task: Task,
    parts: Sequence[Part],
    space: Space,
    searched: Space,
    depot: Depot,
    model: AcousticModel,
    search: Search,
    *arguments: Any,
) -> Any:
    shards = (Shard(depot, part, model, space, search, searched) for part in parts)
    return _total(ordered_map(lambda shard: task(shard, *arguments), shards, 1))


def _total(results: Iterable[Any]) -> Any:
    return reduce(_added, results)


def _added(total: Any, more: Any) -> Any:
    if isinstance(total, tuple):
        return tuple(map(_added, total, more, strict=True))
    total += more
    return total

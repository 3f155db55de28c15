"""Adapting to the speakers of recordings, from frames that a search or a transcript labels."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from escuta.adaptation.fmllr import transformed
from escuta.adaptation.unsupervised import Labelled, own_transform, shared_transform
from escuta.features import vectors
from escuta.model import Model
from escuta.parallel import lasting, ordered_map, timed
from escuta.speakers import Recording

_GROUP_SECONDS = 600  # of one speaker that share a transform; more would add nothing
_EARLY_SECONDS = 30  # of a speaker, in passes that only give the next a start
_BATCH_SECONDS = 900  # enough to keep the cores busy, and little enough to hold


@dataclass(frozen=True)
class Prepared:
    recording: Recording
    projection: np.ndarray | None
    transform: np.ndarray | None = None

    def plain(self, start: int = 0) -> np.ndarray:
        return vectors(self.recording.cepstra[start:], self.projection)

    def features(self, start: int = 0) -> np.ndarray:
        plain = self.plain(start)
        return plain if self.transform is None else transformed(plain, self.transform)


Labeller = Callable[[Prepared], Labelled]


def adapted(
    model: Model,
    label: Labeller,
    speakers: Iterable[list[Recording]],
    passes: int,
    jobs: int | None,
    seconds: float = 0,
) -> Iterator[Prepared]:
    """Yield each recording, in order, with the transform that suits it and the cost of that.

    The last pass hears about `seconds` of each speaker, or with 0 all.
    """
    groups = (
        [Prepared(recording, model.projection) for recording in group]
        for recordings in speakers
        for group in lasting(_GROUP_SECONDS, ((r, r.seconds) for r in recordings))
    )
    lengths = ((group, sum(p.recording.seconds for p in group)) for group in groups)
    for batch in lasting(_BATCH_SECONDS, lengths):
        spoken = [own for group in batch if (own := [p for p in group if p.recording.has_speech])]
        for left in reversed(range(passes)):
            most = min(seconds or math.inf, _EARLY_SECONDS if left else math.inf)
            spoken = _refined(model, label, spoken, most, jobs)
        done = chain.from_iterable(spoken)
        yield from (next(done) if p.recording.has_speech else p for group in batch for p in group)


def _refined(
    model: Model, label: Labeller, groups: list[list[Prepared]], seconds: float, jobs: int | None
) -> list[list[Prepared]]:
    """From about `seconds` of each group. If that is all, each recording's transform is its own."""
    how = model.acoustic.mixtures, model.basis

    def fit(task: tuple[list[Prepared], list[tuple[Labelled, float]]]) -> list[Prepared]:
        start, group, (parts, costs) = time.thread_time(), task[0], zip(*task[1], strict=True)
        transforms = [shared_transform(parts, *how)] * len(group)
        if len(parts) == len(group) > 1:
            transforms = [own_transform(part, transforms[0], *how) for part in parts]
        cost = (sum(costs) + time.thread_time() - start) / len(group)
        return [
            replace(p, transform=transform, recording=p.recording.charged(cost))
            for p, transform in zip(group, transforms, strict=True)
        ]

    samples = [g[:: max(1, round(sum(p.recording.seconds for p in g) / seconds))] for g in groups]
    labels = iter(list(ordered_map(timed(label), chain.from_iterable(samples), jobs)))
    tasks = [(g, [next(labels) for _ in sample]) for g, sample in zip(groups, samples, strict=True)]
    return list(ordered_map(fit, tasks, jobs))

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
from escuta.parallel import Threads, lasting, timed
from escuta.speakers import Recording

_GROUP_SECONDS = 600  # of one speaker that share a transform; more would add nothing
_EARLY_SECONDS = 30  # of a speaker, in passes that only give the next a start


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
    threads: Threads,
    seconds: float = 0,
) -> Iterator[Prepared]:
    """Yield each recording, in order, with the transform that suits it and the cost of that.

    The last pass hears about `seconds` of each speaker, or with 0 all.
    """

    def adapt(group: list[Recording]) -> list[Prepared]:
        everything = [Prepared(recording, model.projection) for recording in group]
        spoken = [p for p in everything if p.recording.has_speech]
        for left in reversed(range(passes if spoken else 0)):
            most = min(seconds or math.inf, _EARLY_SECONDS if left else math.inf)
            spoken = _refined(model, label, spoken, most, threads)
        done = iter(spoken)
        return [next(done) if p.recording.has_speech else p for p in everything]

    groups = (
        group
        for recordings in speakers
        for group in lasting(_GROUP_SECONDS, ((r, r.seconds) for r in recordings))
    )
    return chain.from_iterable(threads.map(adapt, groups, calls=1))


def _refined(
    model: Model, label: Labeller, group: list[Prepared], seconds: float, threads: Threads
) -> list[Prepared]:
    """From about `seconds` of the group. If that is all, each recording's transform is its own."""
    sample = group[:: max(1, round(sum(p.recording.seconds for p in group) / seconds))]
    parts, costs = zip(*threads.share(timed(label), sample), strict=True)
    start, how = time.thread_time(), (model.acoustic.mixtures, model.basis)
    transforms = [shared_transform(parts, *how)] * len(group)
    if len(parts) == len(group) > 1:
        transforms = [own_transform(part, transforms[0], *how) for part in parts]
    cost = (sum(costs) + time.thread_time() - start) / len(group)
    return [
        replace(p, transform=transform, recording=p.recording.charged(cost))
        for p, transform in zip(group, transforms, strict=True)
    ]

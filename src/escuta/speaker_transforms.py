"""Adapting to the speakers of recordings, from frames that a search or a transcript labels."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from escuta.adaptation.fmllr import transformed
from escuta.adaptation.unsupervised import Labelled, fit_transforms
from escuta.features import vectors
from escuta.model import Model
from escuta.parallel import lasting, ordered_map, timed
from escuta.speakers import Recording

_GROUP_SECONDS = 600  # of one speaker that share a transform; more would add nothing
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
) -> Iterator[Prepared]:
    """Yield each recording, in order, with the transform that suits it and the cost of that."""
    groups = (
        [Prepared(recording, model.projection) for recording in group]
        for recordings in speakers
        for group in lasting(_GROUP_SECONDS, ((r, r.seconds) for r in recordings))
    )
    lengths = ((group, sum(p.recording.seconds for p in group)) for group in groups)
    for batch in lasting(_BATCH_SECONDS, lengths):
        spoken = [own for group in batch if (own := [p for p in group if p.recording.has_speech])]
        for _ in range(passes):
            spoken = _refined(model, label, spoken, jobs)
        done = chain.from_iterable(spoken)
        yield from (next(done) if p.recording.has_speech else p for group in batch for p in group)


def _refined(
    model: Model, label: Labeller, groups: list[list[Prepared]], jobs: int | None
) -> list[list[Prepared]]:
    def fit(task: tuple[list[Prepared], list[tuple[Labelled, float]]]) -> list[Prepared]:
        group, (parts, costs) = task[0], zip(*task[1], strict=True)
        transforms, shared = timed(
            lambda _: fit_transforms(parts, model.acoustic.mixtures, model.basis)
        )(None)
        return [
            replace(
                p, transform=transform, recording=p.recording.charged(cost + shared / len(group))
            )
            for p, transform, cost in zip(group, transforms, costs, strict=True)
        ]

    labels = iter(list(ordered_map(timed(label), (p for group in groups for p in group), jobs)))
    return list(
        ordered_map(fit, [(group, [next(labels) for _ in group]) for group in groups], jobs)
    )

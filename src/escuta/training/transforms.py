"""The steps of training that change the features: LDA, MLLT and speakers' transforms."""

from collections import Counter
from dataclasses import replace
from functools import reduce
from itertools import chain, groupby
from operator import iadd

import numpy as np

from escuta.acoustic.model import SIL, AcousticModel
from escuta.acoustic.statistics import Posteriors, accumulate
from escuta.adaptation import fmllr
from escuta.adaptation.basis import learn_basis, speaker_transform
from escuta.adaptation.unsupervised import PAUSE_WEIGHT
from escuta.features import spliced, vectors
from escuta.parallel import ordered_map
from escuta.training import projections
from escuta.training.shards import Shard, Space, weighted_sums
from escuta.training.trainer import Trainer

_MLLT_FRAMES = 400_000  # ample for 1,600 parameters
_SPEAKER_FRAMES = 20_000
_BASIS_UTTERANCES = 3000


def _speech(shard: Shard, model: AcousticModel) -> Posteriors:
    """The alignment with pauses all but left out: they say little about phones or speakers."""
    found = shard.posteriors
    states = np.repeat(np.arange(model.mixtures.states), np.diff(found.first))
    pause = np.isin(states, ~model.tree.roots[SIL])
    return found._replace(weight=np.where(pause, np.float32(PAUSE_WEIGHT), 1) * found.weight)


def project(trainer: Trainer) -> None:
    """Move to LDA features, with the tied states as classes. The mixtures are then void."""

    def scatter(shard: Shard) -> projections.Scatter:
        frames = np.concatenate(
            [spliced(e.cepstra, projections.SPLICED_FRAMES) for e in shard.examples]
        )
        first, frame, weight = _speech(shard, trainer.model)
        state = np.repeat(np.arange(len(first) - 1), np.diff(first))
        count, sums, _ = weighted_sums(frames, frame, state, weight, len(first) - 1)
        frames *= np.sqrt(np.bincount(frame, weight, len(frames)), dtype=np.float32)[:, None]
        return projections.Scatter(count, sums, (frames.T @ frames).astype(float))

    trainer.move_to(Space(projections.lda(trainer.sum(scatter))))


def decorrelate(trainer: Trainer) -> None:
    """One step of MLLT: turn the projection, and the means with it."""
    model, mixtures = trainer.model, trainer.model.mixtures
    step = 1 + sum(len(shard.features) for shard in trainer.shards) // _MLLT_FRAMES

    def spread(shard: Shard) -> fmllr.Statistics:
        pulls = fmllr.frame_pulls(mixtures, shard.features, _speech(shard, model).thinned(step))
        return fmllr.statistics(shard.features, pulls)

    moments = trainer.sum(
        lambda s: accumulate(mixtures, s.features, _speech(s, model).thinned(step))
    )
    turn = projections.mllt(mixtures, trainer.sum(spread), moments).astype(np.float32)
    trainer.model = replace(model, mixtures=replace(mixtures, means=mixtures.means @ turn.T))
    trainer.move_to(Space(turn @ np.asarray(trainer.space.projection)))


def _by_speaker(shard: Shard, trainer: Trainer, sizes: Counter[str]) -> list:
    """The statistics of each speaker's frames in this shard, thinned to about _SPEAKER_FRAMES."""
    posteriors = _speech(shard, trainer.model)
    pulls = fmllr.frame_pulls(trainer.model.mixtures, shard.features, posteriors)
    parts: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
    for example, span in zip(shard.examples, shard.spans, strict=True):
        step = max(1, sizes[example.speaker] // _SPEAKER_FRAMES)
        plain = vectors(example.cepstra, trainer.space.projection)
        parts.setdefault(example.speaker, []).append((plain[::step], step * pulls[span][::step]))
    return [
        (speaker, fmllr.statistics(*map(np.concatenate, zip(*own, strict=True))))
        for speaker, own in parts.items()
    ]


def adapt_speakers(trainer: Trainer, basis: np.ndarray | None) -> None:
    """Estimate every speaker's transform against the present model, and apply it."""
    sizes = Counter[str]()
    for shard in trainer.shards:
        for example in shard.examples:
            sizes[example.speaker] += len(example.cepstra)

    # A speaker's utterances are neighbours, so only a few speakers' statistics wait at a time.
    shards = ordered_map(lambda s: _by_speaker(s, trainer, sizes), trainer.shards, trainer.jobs)
    speakers = groupby(chain.from_iterable(shards), key=lambda part: part[0])
    totals = ((name, reduce(iadd, (stats for _, stats in parts))) for name, parts in speakers)
    found = ordered_map(lambda s: (s[0], speaker_transform(s[1], basis)), totals, trainer.jobs)
    trainer.move_to(replace(trainer.space, transforms=dict(found)))


def speaker_basis(trainer: Trainer) -> np.ndarray:
    """Learn how single utterances, before any transform, pull away from the present model."""
    step = 1 + sum(len(shard.examples) for shard in trainer.shards) // _BASIS_UTTERANCES

    def pulls_of(shard: Shard) -> tuple[list[np.ndarray], fmllr.Statistics]:
        posteriors, gradients = _speech(shard, trainer.model), []
        pulls = fmllr.frame_pulls(trainer.model.mixtures, shard.features, posteriors)
        size = shard.features.shape[1]
        for example, span in list(zip(shard.examples, shard.spans, strict=True))[::step]:
            plain, pull = vectors(example.cepstra, trainer.space.projection), pulls[span]
            count, residual = pull[:, -1].sum(), pull[:, size:-1] - pull[:, :size] * plain
            gradient = np.c_[residual.T @ plain, residual.sum(axis=0)] + count * fmllr.identity(
                size
            )
            gradients.append(gradient.ravel() / np.sqrt(count + 1))
        return gradients, fmllr.statistics(shard.features[::8], pulls[::8])

    gradients, totals = zip(*trainer.each(pulls_of), strict=True)
    return learn_basis(np.concatenate(gradients), reduce(iadd, totals))

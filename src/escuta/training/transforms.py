"""The steps of training that change the features: LDA, MLLT and speakers' transforms."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from escuta.acoustic.model import SIL
from escuta.acoustic.statistics import Moments, Posteriors, accumulate
from escuta.adaptation import fmllr
from escuta.adaptation.basis import speaker_transform
from escuta.adaptation.unsupervised import PAUSE_WEIGHT
from escuta.features import spliced
from escuta.training import projections
from escuta.training.parts import examples_in
from escuta.training.shards import Shard, Space, weighted_sums
from escuta.training.sizes import frames_in
from escuta.training.trainer import Trainer

_MLLT_FRAMES = 400_000  # ample for 1,600 parameters
_SPEAKER_FRAMES = 20_000
_BASIS_UTTERANCES = 3000


def _speech(shard: Shard) -> Posteriors:
    """The alignment with pauses all but left out: they say little about phones or speakers."""
    found, model = shard.posteriors, shard.model
    states = np.repeat(np.arange(model.mixtures.states), np.diff(found.first))
    pause = np.isin(states, ~model.tree.roots[SIL])
    return found._replace(weight=np.where(pause, np.float32(PAUSE_WEIGHT), 1) * found.weight)


def project(trainer: Trainer) -> None:
    """Move to LDA features, with the tied states as classes. The mixtures are then void."""
    trainer.move_to(Space(projections.lda(trainer.sum(_scatter))))


def _scatter(shard: Shard) -> projections.Scatter:
    frames = np.concatenate(
        [spliced(shard.cepstra(e), projections.SPLICED_FRAMES) for e in shard.part.examples]
    )
    first, frame, weight = _speech(shard)
    state = np.repeat(np.arange(len(first) - 1), np.diff(first))
    count, sums, _ = weighted_sums(frames, frame, state, weight, len(first) - 1)
    frames *= np.sqrt(np.bincount(frame, weight, len(frames)), dtype=np.float32)[:, None]
    return projections.Scatter(count, sums, (frames.T @ frames).astype(float))


def decorrelate(trainer: Trainer) -> None:
    """One step of MLLT: turn the projection, and the means with it."""
    model, mixtures = trainer.model, trainer.model.mixtures
    step = 1 + frames_in(examples_in(trainer.parts)) // _MLLT_FRAMES
    turn = projections.mllt(mixtures, *trainer.sum(_spread, step)).astype(np.float32)
    trainer.model = replace(model, mixtures=replace(mixtures, means=mixtures.means @ turn.T))
    trainer.move_to(Space(turn @ np.asarray(trainer.space.projection)))


def _spread(shard: Shard, step: int) -> tuple[fmllr.Statistics, Moments]:
    mixtures, wanted = shard.model.mixtures, np.arange(len(shard.features)) % step == 0
    features, speech = shard.features[wanted], _speech(shard).only(wanted)
    pulls = fmllr.frame_pulls(mixtures, features, speech)
    return fmllr.statistics(features, pulls), accumulate(mixtures, features, speech)


def adapt_speakers(trainer: Trainer, basis: np.ndarray | None) -> None:
    """Estimate every speaker's transform against the present model, and apply it."""
    found = (pair for pairs in trainer.sums(_speaker_transforms, basis) for pair in pairs)
    held = {number: trainer.store.hold({"transforms": own}) for number, own in found}
    trainer.move_to(Space(trainer.space.projection, held))


def _speaker_transforms(shard: Shard, basis: np.ndarray | None) -> list[tuple[int, np.ndarray]]:
    """Each speaker's frames are thinned to about _SPEAKER_FRAMES."""
    part, (frames, size) = shard.part, shard.features.shape
    wanted, speakers = np.zeros(frames, bool), []
    pairs = zip(part.examples, shard.spans, strict=True)
    for speaker, group in groupby(pairs, key=lambda pair: pair[0].speaker):
        examples, spans = zip(*group, strict=True)
        step = max(1, frames_in(examples) // _SPEAKER_FRAMES)
        for span in spans:
            wanted[span][::step] = True
        speakers.append((speaker, examples, step))
    features, speech = shard.features[wanted], _speech(shard).only(wanted)
    pulls = fmllr.frame_pulls(shard.model.mixtures, features, speech)
    transforms = np.zeros((len(part.speakers), size, size + 1), np.float32)
    for speaker, examples, step in speakers:
        plain = np.concatenate([shard.plain(example)[::step].copy() for example in examples])
        own, pulls = np.split(pulls, [len(plain)])
        own *= step
        transforms[speaker] = speaker_transform(fmllr.statistics(plain, own), basis)
    return [(part.number, transforms)]


def speaker_pulls(trainer: Trainer) -> tuple[np.ndarray, fmllr.Statistics]:
    """How single utterances, before any transform, pull away from the model; for `learn_basis`."""
    step = 1 + len(examples_in(trainer.parts)) // _BASIS_UTTERANCES
    gradients, total = trainer.sum(_gradients, step)
    return np.array(gradients), total


def _gradients(shard: Shard, step: int) -> tuple[list[np.ndarray], fmllr.Statistics]:
    pulls = fmllr.frame_pulls(shard.model.mixtures, shard.features, _speech(shard))
    size, gradients = shard.features.shape[1], []
    pairs = list(zip(shard.part.examples, shard.spans, strict=True))
    for example, span in pairs[shard.part.number % step :: step]:
        plain, pull = shard.plain(example), pulls[span]
        count, residual = pull[:, -1].sum(), pull[:, size:-1] - pull[:, :size] * plain
        gradient = np.c_[residual.T @ plain, residual.sum(axis=0)] + count * fmllr.identity(size)
        gradients.append(gradient.ravel() / np.sqrt(count + 1))
    return gradients, fmllr.statistics(shard.features[::8], pulls[::8])

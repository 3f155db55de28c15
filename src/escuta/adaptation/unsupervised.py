"""Transforms from frames that a search, not a transcript, has labelled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.statistics import by_state
from escuta.adaptation import fmllr
from escuta.adaptation.basis import refined, speaker_transform

PAUSE_WEIGHT = 0.1
_ROUNDS = 2


class Labelled(NamedTuple):
    features: np.ndarray  # before any transform
    transform: np.ndarray  # under which they were labelled
    state: np.ndarray  # of each frame
    weight: np.ndarray  # how far each frame is trusted

    def statistics(self, mixtures: Mixtures, transform: np.ndarray) -> fmllr.Statistics:
        frames = np.arange(len(self.state), dtype=np.int32)
        # Digital silence is one vector repeated, which a transform would bend itself to fit.
        moving = np.abs(np.diff(self.features, axis=0, prepend=np.inf)).max(axis=1) > 1e-3
        posteriors = by_state(frames, self.state, self.weight * moving, mixtures.states)
        pulls = fmllr.frame_pulls(mixtures, fmllr.transformed(self.features, transform), posteriors)
        return fmllr.statistics(self.features, pulls)


def shared_transform(
    parts: Sequence[Labelled], mixtures: Mixtures, basis: np.ndarray | None
) -> np.ndarray:
    """One transform for all these utterances of a speaker."""
    transform = None
    # Frames are shared among Gaussians better once the features have moved.
    for _ in range(_ROUNDS):
        total = fmllr.Statistics.zeros(parts[0].features.shape[1])
        for part in parts:
            total += part.statistics(mixtures, part.transform if transform is None else transform)
        transform = speaker_transform(total, basis)
    assert transform is not None
    return transform


def own_transform(
    part: Labelled, shared: np.ndarray, mixtures: Mixtures, basis: np.ndarray | None
) -> np.ndarray:
    """The speaker's, moved a little for one of several utterances: voices and rooms drift."""
    return shared if basis is None else refined(shared, part.statistics(mixtures, shared), basis)

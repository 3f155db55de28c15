"""A speaker's transform from frames that a search, not a transcript, has labelled."""

from typing import NamedTuple

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.statistics import by_state
from escuta.adaptation import fmllr
from escuta.adaptation.basis import speaker_transform

PAUSE_WEIGHT = 0.1
_ROUNDS = 2  # of sharing frames among Gaussians, which improves as the features move


class Labelled(NamedTuple):
    features: np.ndarray  # before any transform
    state: np.ndarray  # of each frame
    weight: np.ndarray  # how far each frame is trusted


def fit_transform(
    parts: list[Labelled], mixtures: Mixtures, basis: np.ndarray | None, start: np.ndarray | None
) -> np.ndarray:
    features, state, weight = map(np.concatenate, zip(*parts, strict=True))
    posteriors = by_state(np.arange(len(state), dtype=np.int32), state, weight, mixtures.states)
    transform = fmllr.identity(features.shape[1]) if start is None else start
    for _ in range(_ROUNDS):
        pulls = fmllr.frame_pulls(mixtures, fmllr.transformed(features, transform), posteriors)
        transform = speaker_transform(fmllr.statistics(features, pulls), basis)
    return transform

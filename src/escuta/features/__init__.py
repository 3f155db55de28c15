"""The front end: from samples to feature vectors."""

import numpy as np

from escuta.audio import Audio
from escuta.features.mfcc import Cepstra, cepstra
from escuta.features.normalise import (
    cepstral_mean,
    is_steady,
    normalised,
    peak_scaled,
    speech_mean,
    with_dynamics,
)
from escuta.features.projection import spliced, vectors
from escuta.options import FeatureOptions

__all__ = [
    "Cepstra",
    "analyse",
    "cepstral_mean",
    "is_steady",
    "mfcc",
    "normalised",
    "peak_scaled",
    "speech_mean",
    "spliced",
    "vectors",
    "with_dynamics",
]


def analyse(audio: Audio, options: FeatureOptions) -> Cepstra:
    return cepstra(audio.resampled(options.sample_rate).samples, options)


def mfcc(audio: Audio, options: FeatureOptions | None = None) -> np.ndarray:
    """One recording's cepstra less their mean, with deltas and accelerations."""
    options = options or FeatureOptions()
    recording = peak_scaled(analyse(audio, options), options)
    return with_dynamics(normalised(recording, cepstral_mean([recording], options)))

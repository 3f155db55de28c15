"""The front end: from samples to feature vectors."""

import numpy as np

from escuta.audio import Audio
from escuta.features.mfcc import Cepstra, cepstra
from escuta.features.normalise import is_steady, normalised, speech_mean, with_dynamics
from escuta.features.projection import spliced, vectors
from escuta.options import FeatureOptions

__all__ = [
    "Cepstra",
    "analyse",
    "is_steady",
    "mfcc",
    "normalised",
    "speech_mean",
    "spliced",
    "vectors",
    "with_dynamics",
]


def analyse(audio: Audio, options: FeatureOptions) -> Cepstra:
    return cepstra(audio.resampled(options.sample_rate).samples, options)


def mfcc(audio: Audio, options: FeatureOptions | None = None) -> np.ndarray:
    """One recording's cepstra less their mean, with deltas and accelerations."""
    recording = analyse(audio, options or FeatureOptions())
    return with_dynamics(normalised(recording, speech_mean([recording])))

"""From cepstra to the vectors that a model scores: mean normalisation and dynamic features."""

from collections.abc import Sequence

import numpy as np

from escuta.features.mfcc import Cepstra
from escuta.jit import kernel
from escuta.options import LN_10, FeatureOptions

_SPEECH_RANGE_DB = 35.0  # frames further below the loud ones are pauses
_STEADY_RANGE_DB = 4.0  # speech varies more than this even under noise as loud as itself
_SYLLABLE_FRAMES = 8


def speech_mean(recordings: Sequence[Cepstra]) -> np.ndarray:
    """The mean of the frames with speech, so that the share of pauses does not move it."""
    total, count = np.zeros(recordings[0].values.shape[1]), 0
    for values, level in recordings:
        if len(audible := level[np.isfinite(level)]):
            # By rank from the top, which ignores both a click and any amount of added pause.
            loud = np.sort(audible)[-1 - min(len(audible) // 20, 50)]
            speech = values[level > loud - _SPEECH_RANGE_DB]
            total, count = total + speech.sum(axis=0, dtype=float), count + len(speech)
    return (total / max(count, 1)).astype(np.float32)


def cepstral_mean(recordings: Sequence[Cepstra], options: FeatureOptions) -> np.ndarray:
    """What a model with these options takes off the cepstra of the recordings."""
    if options.mean_of == "speech":
        mean = speech_mean(recordings)
    else:
        audible = np.concatenate([values[np.isfinite(level)] for values, level in recordings])
        mean = (audible.sum(axis=0, dtype=float) / max(len(audible), 1)).astype(np.float32)
    if options.mean_by == "none":
        mean[:] = 0
    elif options.like_htk and options.energy != "c0":
        mean[-1] = 0
    return mean


def peak_scaled(recording: Cepstra, options: FeatureOptions, peak: float | None = None) -> Cepstra:
    """HTK's ENORMALISE: log energy measured from `peak`, by default the recording's own."""
    if not options.peak_scale or not len(recording.values):
        return recording
    values = recording.values.copy()
    below = (values[:, -1].max() if peak is None else peak) - values[:, -1]
    values[:, -1] = 1 - options.peak_scale * below.clip(max=options.peak_range_db * LN_10 / 10)
    return Cepstra(values, recording.level)


def is_steady(recording: Cepstra) -> bool:
    """Whether there is only silence, hum or hiss, which normalising would make look like speech."""
    level = recording.level[np.isfinite(recording.level)]
    if len(level) <= _SYLLABLE_FRAMES:
        return True
    smooth = np.convolve(level, np.ones(_SYLLABLE_FRAMES) / _SYLLABLE_FRAMES, "valid")
    return bool(smooth.max() - np.percentile(smooth, 10) < _STEADY_RANGE_DB)


def normalised(recording: Cepstra, mean: np.ndarray) -> np.ndarray:
    """Cepstra less `mean`. Digital silence becomes the recording's own quietest sound."""
    values, silent = recording.values - mean, np.isinf(recording.level)
    if silent.any() and not silent.all():
        # Frames that overlap the silence are unnaturally quiet too.
        near = np.convolve(silent, np.ones(5), "full")[2:-2] > 0
        sound = np.flatnonzero(~silent if near.all() else ~near)
        quietest = sound[np.argsort(recording.level[sound], kind="stable")[:10]]
        quieter = recording.level < recording.level[quietest[0]]
        values[near & quieter] = values[quietest].mean(axis=0)
    return values


@kernel
def with_dynamics(static: np.ndarray) -> np.ndarray:
    """Append deltas and accelerations: d[t] = Σ_k k (c[t + k] - c[t - k]) / 10 for k = 1, 2."""
    frames, size = static.shape
    out = np.empty((frames, 3 * size), np.float32)
    for t in range(frames):
        for d in range(size):
            out[t, d] = static[t, d]
    for base in (0, size):
        for t in range(frames):
            next1, next2 = out[min(t + 1, frames - 1), base:], out[min(t + 2, frames - 1), base:]
            last1, last2 = out[max(t - 1, 0), base:], out[max(t - 2, 0), base:]
            slope = out[t, base + size :]
            for d in range(size):
                slope[d] = (next1[d] - last1[d] + 2 * (next2[d] - last2[d])) / 10
    return out

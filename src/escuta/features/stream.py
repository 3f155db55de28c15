"""Cepstra of audio that comes in blocks, and where to cut a long recording."""

import numpy as np
import soxr

from escuta.audio import Audio
from escuta.features.mfcc import Cepstra, cepstra
from escuta.options import FeatureOptions

WHOLE_SECONDS = 40  # a recording up to this long is never cut
_SHORTEST, _LONGEST = 8, 25  # seconds of a piece
_PAUSE_SECONDS = 0.35


class CepstraStream:
    """Gives the same frames however the samples are split."""

    def __init__(self, rate: int, options: FeatureOptions) -> None:
        self._options, self._waiting = options, np.empty(0, np.float32)
        same = rate == options.sample_rate
        self._resampler = None if same else soxr.ResampleStream(rate, options.sample_rate, 1)

    def feed(self, audio: Audio, last: bool) -> Cepstra:
        samples = (
            self._resampler.resample_chunk(audio.samples, last)
            if self._resampler
            else audio.samples
        )
        samples = np.concatenate([self._waiting, samples]) if len(self._waiting) else samples
        frames = cepstra(samples, self._options)
        self._waiting = samples[len(frames.level) * self._options.shift :].copy()
        return frames


def cut_at_pauses(level: np.ndarray, options: FeatureOptions) -> list[int]:
    """The frames at which to cut, each in the quietest stretch within reach."""
    rate, cuts = options.sample_rate / options.shift, [0]
    width = round(_PAUSE_SECONDS * rate)
    while len(level) - cuts[-1] > WHOLE_SECONDS * rate:
        low, high = (cuts[-1] + round(seconds * rate) for seconds in (_SHORTEST, _LONGEST))
        loudness = np.convolve(level[low : high + width].clip(0), np.ones(width), "valid")
        cuts.append(low + int(loudness.argmin()) + width // 2)
    return cuts[1:]

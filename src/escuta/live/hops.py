"""Chunks of any size as cepstra in steps of one size, so that no result depends on the chunks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from escuta.audio import Audio, from_samples
from escuta.features import Cepstra
from escuta.features.stream import CepstraStream
from escuta.options import FeatureOptions

HOP_FRAMES = 16  # fewer would answer sooner, but the scorer's time is that of 32

Chunk = bytes | bytearray | memoryview | ArrayLike


class Hops:
    def __init__(self, rate: int, options: FeatureOptions) -> None:
        self._rate = from_samples([0], rate).rate
        self._front = CepstraStream(self._rate, options)
        self._size = round(HOP_FRAMES * options.shift * rate / options.sample_rate)
        self._samples, self._half_sample = np.empty(0, np.float32), b""

    def feed(self, chunk: Chunk) -> Iterator[Cepstra]:
        if isinstance(chunk, bytes | bytearray | memoryview):
            data = self._half_sample + bytes(chunk)
            chunk = np.frombuffer(data, "<i2", len(data) // 2)
            self._half_sample = data[chunk.nbytes :]
        if np.size(chunk):
            self._samples = np.concatenate([self._samples, from_samples(chunk, self._rate).samples])
        while len(self._samples) >= self._size:
            hop, self._samples = np.split(self._samples, [self._size])
            yield self._front.feed(Audio(hop, self._rate), last=False)

    def rest(self, last: bool) -> Cepstra:
        samples, self._samples = self._samples, self._samples[:0]
        return self._front.feed(Audio(samples, self._rate), last)


def joined(*parts: Cepstra) -> Cepstra:
    return Cepstra(*map(np.concatenate, zip(*parts, strict=True)))


def part(cepstra: Cepstra, start: int, end: int | None = None) -> Cepstra:
    return Cepstra(cepstra.values[start:end], cepstra.level[start:end])

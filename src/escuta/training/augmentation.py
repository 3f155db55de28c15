"""Changed copies of the training audio, which stand for the rooms and noises that it lacks."""

import zlib

import numpy as np

from escuta.audio import Audio
from escuta.corpus import Utterance


def with_noise(audio: Audio, snr_db: float, slope: float, rng: np.random.Generator) -> Audio:
    """Add steady noise whose power falls as frequency ** -slope above 100 Hz."""
    size = 1 << (len(audio.samples) - 1).bit_length()
    shape = np.fft.rfftfreq(size, 1 / audio.rate).clip(100).astype(np.float32) ** (-slope / 2)
    spectrum = rng.standard_normal(2 * len(shape), np.float32).view(np.complex64) * shape
    noise = np.fft.irfft(spectrum, size)[: len(audio.samples)]
    gain = audio.samples.std() / (noise.std() + 1e-30) * 10 ** (-snr_db / 20)
    return Audio(audio.samples + np.float32(gain) * noise, audio.rate)


def with_reverberation(
    audio: Audio, rt60: float, direct_db: float, rng: np.random.Generator
) -> Audio:
    """Convolve with the direct sound and, `direct_db` below it, noise that decays in `rt60` s."""
    times = np.arange(int(rt60 * audio.rate)) / audio.rate
    response = rng.standard_normal(len(times)) * 10 ** (-3 * times / rt60) * (times > 0.002)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    size = 1 << (len(audio.samples) + len(response)).bit_length()
    spectrum = np.fft.rfft(audio.samples, size) * np.fft.rfft(response.astype(np.float32), size)
    return Audio(np.fft.irfft(spectrum, size)[: len(audio.samples)], audio.rate)


def in_a_room(audio: Audio, utterance: Utterance) -> Audio:
    """A synthetic room and noise of the utterance's own."""
    rng = np.random.default_rng(zlib.crc32(utterance.id.encode(errors="replace")))
    if rng.random() < 0.7:
        audio = with_reverberation(audio, rng.uniform(0.2, 0.8), rng.uniform(-3, 10), rng)
    return with_noise(audio, rng.uniform(8, 30), rng.uniform(0, 2), rng)

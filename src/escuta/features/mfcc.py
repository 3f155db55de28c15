"""Mel-frequency cepstra, with the window, filters and lifter of the HTK Book."""

from functools import cache
from typing import NamedTuple

import numpy as np

from escuta.jit import f32, kernel, summing_kernel
from escuta.options import LN_10, FeatureOptions

_FULL_SCALE = 32768.0
_POWER_FLOOR = 1e-3  # far below the rounding noise of 16-bit audio
_BLOCK_FRAMES = 256  # keeps a block's spectra in cache


class Cepstra(NamedTuple):
    """A recording before mean normalisation."""

    values: np.ndarray  # (frames, cepstra + 1), the energy term last
    level: np.ndarray  # each frame's power in dB after pre-emphasis; -inf for digital silence


class _Analysis(NamedTuple):
    window: np.ndarray
    first_bin: np.ndarray  # of each filter
    offsets: np.ndarray  # filter m has weights[offsets[m]:offsets[m + 1]]
    weights: np.ndarray
    cosines: np.ndarray  # (filters, cepstra + 1), lifter included
    preemphasis: float
    remove_dc: bool
    magnitude: bool


def cepstra(samples: np.ndarray, options: FeatureOptions) -> Cepstra:
    """Frame t covers the samples from t * shift on; a last, partial frame is left out."""
    analysis, size = _analysis(options), _fft_size(options)
    frames = max(0, (len(samples) - options.window) // options.shift + 1)
    bands = np.empty((frames, options.filters), np.float32)
    swing, energy = np.empty((2, frames), np.float32)
    block = np.zeros((min(frames, _BLOCK_FRAMES), size), np.float32)
    for start in range(0, frames, _BLOCK_FRAMES):
        span = slice(start, start + _BLOCK_FRAMES)
        rest, windowed = samples[start * options.shift :], block[: len(energy[span])]
        _window(rest, options.shift, analysis, windowed, swing[span], energy[span])
        # Unscaled, NumPy would work in doubles. The window makes up for the division by `size`.
        _filter(np.fft.rfft(windowed, norm="forward").view(np.float32), analysis, bands[span])
        if options.energy == "windowed":
            energy[span] = np.square(windowed).sum(axis=1) / size**2
    level = np.where(swing > 0, decibels_a_nat(options) * np.log(bands.sum(axis=1)), f32(-np.inf))
    if options.like_htk:
        bands.clip(1, out=bands)
    values = _project(np.log(bands, out=bands), analysis.cosines)
    if options.energy != "c0":
        values[:, -1] = np.log(energy + _POWER_FLOOR)
    return Cepstra(values, level)


def decibels_a_nat(options: FeatureOptions) -> float:
    """Of a filter's output."""
    return (10 if options.spectrum == "power" else 20) / LN_10


def _fft_size(options: FeatureOptions) -> int:
    return 1 << (options.window - 1).bit_length()


def _mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


def _triangles(options: FeatureOptions) -> np.ndarray:
    """Each filter's weight for each bin."""
    size, rate, top = _fft_size(options), float(options.sample_rate), options.top_hz
    if options.like_htk:  # which holds the sample period in whole units of 100 ns
        rate = 1e7 / int(1e7 / rate)
        top = rate / 2 if top == options.sample_rate / 2 else top
    bins = _mel(np.fft.rfftfreq(size, 1 / rate))
    edges = np.linspace(_mel(options.low_hz), _mel(top), options.filters + 2)
    triangles = (1 - np.abs(bins - edges[1:-1, None]) / (edges[1] - edges[0])).clip(0)
    if options.like_htk:  # the bin nearest to each end of the band is left out
        triangles[:, : int(options.low_hz * size / rate + 1.5)] = 0
        triangles[:, int(top * size / rate + 0.5) :] = 0
    return triangles


@cache
def _analysis(options: FeatureOptions) -> _Analysis:
    triangles, length = _triangles(options), options.lifter
    orders = np.roll(np.arange(options.cepstra + 1), -1)
    angles = np.pi * np.outer(np.arange(options.filters) + 0.5, orders) / options.filters
    lifted = orders if options.like_htk else np.minimum(orders, length)
    lifter = 1 + length / 2 * np.sin(np.pi * lifted / max(length, 1))
    taper = np.hamming if options.hamming else np.ones
    return _Analysis(
        window=(taper(options.window) * _FULL_SCALE * _fft_size(options)).astype(np.float32),
        first_bin=(triangles > 0).argmax(axis=1),
        offsets=np.cumsum([0, *(triangles > 0).sum(axis=1)]),
        weights=triangles[triangles > 0].astype(np.float32),
        cosines=(np.cos(angles) * lifter * np.sqrt(2 / options.filters)).astype(np.float32),
        preemphasis=options.preemphasis,
        remove_dc=options.remove_dc,
        magnitude=options.spectrum == "magnitude",
    )


@summing_kernel
def _window(
    samples: np.ndarray,
    shift: int,
    analysis: _Analysis,
    block: np.ndarray,
    swing: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Pre-emphasise and window each frame. `swing` is its energy about its own mean."""
    window, keep = analysis.window, f32(analysis.preemphasis)
    for t in range(len(energy)):
        frame, out = samples[t * shift : t * shift + len(window)], block[t]
        # Measured from the first sample, a constant frame has exactly no energy.
        total = squares = f32(0)
        for i in range(len(frame)):
            total += frame[i] - frame[0]
            squares += (frame[i] - frame[0]) * (frame[i] - frame[0])
        swing[t] = energy[t] = max(squares - total * total / len(frame), 0) * _FULL_SCALE**2
        mean, offset = frame[0] + total / len(frame), f32(0)
        if analysis.remove_dc:
            offset = f32((1 - analysis.preemphasis) * mean)
        else:
            energy[t] += len(frame) * (mean * _FULL_SCALE) ** 2
        out[0] = ((f32(1) - keep) * frame[0] - offset) * window[0]
        for i in range(len(frame) - 1):
            out[i + 1] = (frame[i + 1] - keep * frame[i] - offset) * window[i + 1]


@summing_kernel
def _filter(spectra: np.ndarray, analysis: _Analysis, bands: np.ndarray) -> None:
    """`spectra` has real and imaginary parts side by side."""
    for t in range(len(bands)):
        row = spectra[t]
        for m in range(bands.shape[1]):
            weights = analysis.weights[analysis.offsets[m] : analysis.offsets[m + 1]]
            parts = row[2 * analysis.first_bin[m] :]
            power = f32(_POWER_FLOOR)
            for k in range(len(weights)):
                real, imaginary = parts[2 * k], parts[2 * k + 1]
                square = real * real + imaginary * imaginary
                power += weights[k] * (np.sqrt(square) if analysis.magnitude else square)
            bands[t, m] = power


# Not BLAS, whose rounding depends on how many frames come at once.
@kernel
def _project(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    out = np.zeros((len(rows), matrix.shape[1]), np.float32)
    for t in range(len(rows)):
        for k in range(matrix.shape[0]):
            value = rows[t, k]
            for d in range(matrix.shape[1]):
                out[t, d] += value * matrix[k, d]
    return out

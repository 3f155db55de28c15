import numpy as np
import pytest
import toy_speech

from escuta.audio import from_samples
from escuta.features import analyse, is_steady, mfcc, spliced
from escuta.options import FeatureOptions

SPEECH = toy_speech.speak(["mesa", "sol"], np.random.default_rng(0))[0]


def plain_mfcc(samples, options):
    """The HTK Book's formulas, a frame at a time."""
    size, rate, count = 512, options.sample_rate, options.filters
    mel = 1127 * np.log(1 + np.arange(size // 2 + 1) * rate / size / 700)
    edges = np.linspace(
        *1127 * np.log(1 + np.array([options.low_hz, options.top_hz]) / 700), count + 2
    )
    rows = []
    for start in range(0, len(samples) - options.window + 1, options.shift):
        frame = 32768 * samples[start : start + options.window]
        frame = frame - frame.mean()
        emphasised = frame - 0.97 * np.r_[frame[0], frame[:-1]]
        power = np.abs(np.fft.rfft(emphasised * np.hamming(len(frame)), size)) ** 2
        bands = np.log([power @ np.interp(mel, edges[m : m + 3], [0, 1, 0]) for m in range(count)])
        c = [
            (1 + 11 * np.sin(np.pi * i / 22))
            * np.sqrt(2 / count)
            * bands
            @ np.cos(np.pi * i * (np.arange(count) + 0.5) / count)
            for i in range(13)
        ]
        rows.append([*c[1:], c[0] if options.energy == "c0" else np.log(frame @ frame)])
    return np.array(rows)


@pytest.mark.parametrize(
    "options",
    [
        FeatureOptions(),
        FeatureOptions(
            window_ms=20, shift_ms=8, filters=20, energy="log", low_hz=100, high_hz=7000
        ),
    ],
)
def test_equals_the_formulas(options):
    values = analyse(from_samples(SPEECH, 16000), options).values
    np.testing.assert_allclose(values, plain_mfcc(SPEECH, options), atol=0.02)


def test_dynamics_are_regressions_over_five_frames():
    features = mfcc(from_samples(SPEECH, 16000))
    assert features.shape[1] == 39
    padded = np.pad(features[:, :26], ((2, 2), (0, 0)), "edge")
    slopes = [np.polyfit(range(5), padded[t : t + 5], 1)[0] for t in range(len(features))]
    np.testing.assert_allclose(features[:, 13:], slopes, atol=1e-3)


def test_gain_offset_and_padding_change_little():
    features = mfcc(from_samples(SPEECH, 16000))
    assert np.array_equal(features, mfcc(from_samples(SPEECH, 16000)))
    for changed in (SPEECH * 0.03, SPEECH + 0.2):
        np.testing.assert_allclose(mfcc(from_samples(changed, 16000)), features, atol=0.05)
    padded = mfcc(from_samples(np.pad(SPEECH, 80000), 16000))
    assert np.isfinite(padded).all()
    np.testing.assert_allclose(padded[506 : 494 + len(features)], features[6:-6], atol=1)


def test_only_speech_is_unsteady():
    noise = np.random.default_rng(0).normal(0, 0.1, 160000)
    hum = np.sin(np.arange(32000) * 2 * np.pi * 60 / 16000) / 2 + noise[:32000] / 100
    for samples in (
        noise,
        hum,
        np.zeros(9000),
        np.full(9000, 0.3),
        noise[:10],
        np.pad(noise, 9000),
    ):
        assert is_steady(analyse(from_samples(samples, 16000), FeatureOptions()))
    noisy = SPEECH + noise[: len(SPEECH)] / 2
    assert not is_steady(analyse(from_samples(noisy, 16000), FeatureOptions()))


@pytest.mark.parametrize("frames", [0, 1, 2, 9])
def test_splicing_repeats_the_ends(frames):
    rows = np.random.default_rng(0).random((frames, 3), np.float32)
    around = (np.arange(frames)[:, None] + np.arange(-2, 3)).clip(0, frames - 1)
    assert np.array_equal(spliced(rows, 5), rows[around].reshape(frames, 15))

import numpy as np
import pytest
import soundfile

from escuta import EscutaError
from escuta.audio import from_samples, read_audio


def tone(rate):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)


@pytest.mark.parametrize(
    ("container", "subtype", "rate"),
    [
        *(("WAV", subtype, 16000) for subtype in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT")),
        ("WAV", "ULAW", 8000),
        ("WAVEX", "PCM_16", 96000),
        ("FLAC", "PCM_16", 44100),
        ("OGG", "VORBIS", 22050),
        ("OGG", "OPUS", 48000),
        ("MP3", "MPEG_LAYER_III", 32000),
        ("NIST", "PCM_16", 16000),
    ],
)
def test_formats_and_rates(container, subtype, rate, tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(rate), rate, subtype, format=container)
    samples = read_audio(tmp_path / "a.wav").resampled(16000).samples
    assert np.abs(samples - tone(16000))[1000:-1000].max() < 0.05


@pytest.mark.parametrize("claimed", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_from_a_pipe_is_read_to_its_end(claimed, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", tone(16000), 16000)
    data, size = path.read_bytes(), claimed.to_bytes(4, "little")
    path.write_bytes(data[:4] + size + data[8:40] + size + data[44:])
    assert read_audio(path).seconds == 1


@pytest.mark.parametrize("other", [0, -1, 1])
def test_a_second_channel_never_cancels_the_first(other):
    mixed = from_samples(np.c_[tone(8000), other * tone(8000)], 8000).samples
    assert np.abs(mixed).max() > 0.24
    picked = from_samples(np.c_[other * tone(8000), tone(8000)], 8000, channel=2).samples
    np.testing.assert_allclose(picked, tone(8000), atol=1e-6)


def test_bad_files_are_named(tmp_path, write):
    soundfile.write(tmp_path / "nan.wav", [0, np.nan], 16000, "FLOAT")
    soundfile.write(tmp_path / "good.wav", tone(16000), 16000)
    write("cut.wav", (tmp_path / "good.wav").read_bytes()[:9000])
    write("empty.wav", "")
    write("text.wav", "hello " * 50)
    write("lfs.wav", "version https://git-lfs.github.com/spec/v1\n")
    causes = {
        "nan": "NaN",
        "cut": "truncated",
        "empty": "empty",
        "text": "not readable",
        "lfs": "LFS",
    }
    for name, cause in (causes | {"absent": "No such"}).items():
        with pytest.raises(EscutaError, match=f"{name}.wav: .*{cause}"):
            read_audio(tmp_path / f"{name}.wav")


@pytest.mark.parametrize("channel", [None, 2])
@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_sixteen_bits_read_as_the_same_samples_in_floats_do(channel, suffix, tmp_path):
    samples = np.random.default_rng(0).integers(-(2**15), 2**15, (5000, 2), np.int16)
    soundfile.write(whole := tmp_path / f"whole.{suffix}", samples, 16000)
    soundfile.write(floats := tmp_path / "floats.wav", samples / 2**15, 16000, "FLOAT")
    assert np.array_equal(read_audio(whole, channel).samples, read_audio(floats, channel).samples)

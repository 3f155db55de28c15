"""Reading audio as one channel at a given rate."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from escuta.errors import EscutaError
from escuta.files import PathLike

MIN_RATE, MAX_RATE = 4_000, 384_000
_BLOCK_FRAMES = 1 << 20


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray  # float32, full scale 1
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def resampled(self, rate: int) -> "Audio":
        if rate == self.rate:
            return self
        return Audio(soxr.resample(self.samples, self.rate, rate), rate)


def read_audio(path: PathLike, channel: int | None = None) -> Audio:
    """Read any format of libsndfile. `channel` counts from 1; by default all are mixed."""
    path = Path(path)
    try:
        with soundfile.SoundFile(_opened(path)) as stream:
            # In blocks, because a header can claim far more than the file holds.
            blocks = [np.zeros((0, stream.channels), np.float32)]
            while len(block := stream.read(_BLOCK_FRAMES, "float32", always_2d=True)):
                blocks.append(block)
            rate = stream.samplerate
        return from_samples(np.concatenate(blocks), rate, channel)
    except soundfile.LibsndfileError as error:
        raise EscutaError(f"{path}: not readable as audio: {error.error_string}") from None
    except OSError as error:
        raise EscutaError(f"{path}: {error.strerror}") from None
    except EscutaError as error:
        raise EscutaError(f"{path}: {error}") from None


def _opened(path: Path) -> io.BytesIO:
    data = path.read_bytes()
    if not data:
        raise EscutaError("the file is empty")
    if data.startswith(b"version https://git-lfs"):
        raise EscutaError("a Git LFS pointer, not audio; run `git lfs pull`")
    return io.BytesIO(_with_true_length(data) if data[:4] + data[8:12] == b"RIFFWAVE" else data)


def _with_true_length(wav: bytes) -> bytes:
    """Tell a WAV written to a pipe, whose length is a placeholder, from one that was cut short."""
    at = 12
    while at + 8 <= len(wav):
        claimed = int.from_bytes(wav[at + 4 : at + 8], "little")
        if wav[at : at + 4] == b"data":
            held = len(wav) - at - 8
            if claimed == 0:
                return wav[: at + 4] + min(held, 2**32 - 1).to_bytes(4, "little") + wav[at + 8 :]
            if held + 1 < claimed < 0x7FFF0000:  # writers' placeholders lie above this
                raise EscutaError(f"truncated: it holds {held} of {claimed} bytes of audio")
            break
        at += 8 + claimed + claimed % 2
    return wav


def from_samples(samples: ArrayLike, rate: int, channel: int | None = None) -> Audio:
    """Check samples of shape (frames,) or (frames, channels); integers are scaled to their type."""
    array = np.asarray(samples)
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
        raise EscutaError("samples must be numbers, shaped (frames,) or (frames, channels)")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise EscutaError(f"a sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if not array.size:
        raise EscutaError("there are no samples")
    if array.ndim == 2 and array.shape[1] > max(len(array), 64):
        raise EscutaError(f"samples are shaped {array.shape}; transpose to (frames, channels)")
    # 64-bit integers come from Python lists, which hold 16-bit values.
    scale = 1.0 if array.dtype.kind == "f" else 2.0 ** (1 - 8 * (array.itemsize % 8 or 2))
    channels = array.reshape(len(array), -1).astype(np.float32, copy=False)
    if not np.abs(channels).max() < 1e10:
        raise EscutaError("some samples are NaN or infinite")
    if channel is not None:
        if not 1 <= channel <= channels.shape[1]:
            raise EscutaError(f"--channel {channel}: there are {channels.shape[1]}, counted from 1")
        channels = channels[:, channel - 1 : channel]
    mono = _mix(channels)
    return Audio(np.ascontiguousarray(mono if scale == 1 else mono * np.float32(scale)), int(rate))


def _mix(channels: np.ndarray) -> np.ndarray:
    if channels.shape[1] == 1:
        return channels[:, 0]
    # A channel in opposite phase to the loudest would cancel it, so it is inverted.
    covariance = np.cov(channels, rowvar=False, bias=True, dtype=np.float32)
    signs = np.where(covariance[covariance.diagonal().argmax()] < 0, -1, 1)
    return channels @ (signs / len(signs)).astype(np.float32)

"""Reading audio as one channel, whole or in blocks."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from escuta.errors import EscutaError
from escuta.files import PathLike

MIN_RATE, MAX_RATE = 4_000, 384_000
CONTAINERS = (".m4a", ".mp4", ".aac", ".mov", ".mkv", ".webm", ".avi", ".wma", ".3gp", ".amr")
"""What only FFmpeg, through PyAV, can read."""

Span = tuple[float, float]  # seconds; the end may be inf

_DEMUXERS = "mov,aac,matroska,avi,asf,amr"  # and never a playlist, which could name other files
_BLOCK_SAMPLES = 1 << 21
_USUAL_BYTES_A_SECOND, _LEAST_BYTES_A_SECOND = 8000, 250  # of compressed speech


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray  # float32, full scale 1
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def resampled(self, rate: int) -> Audio:
        if rate == self.rate:
            return self
        return Audio(soxr.resample(self.samples, self.rate, rate), rate)


def read_audio(path: PathLike, channel: int | None = None, span: Span | None = None) -> Audio:
    """`channel` counts from 1; by default all are mixed."""
    blocks = list(read_blocks(path, channel, span))
    return Audio(np.concatenate([block.samples for block in blocks]), blocks[0].rate)


def read_blocks(
    path: PathLike, channel: int | None = None, span: Span | None = None
) -> Iterator[Audio]:
    """At least one block. No header is trusted for how much memory to take."""
    path = Path(path)
    try:
        with path.open("rb") as stream:
            yield from decoded_blocks(stream, path.suffix, channel, span)
    except (OSError, EscutaError) as error:
        raise EscutaError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def decoded_blocks(
    stream: IO[bytes], suffix: str, channel: int | None = None, span: Span | None = None
) -> Iterator[Audio]:
    """The blocks of an open file, whose name ended in `suffix`."""
    decode, empty = _ffmpeg_blocks if suffix.lower() in CONTAINERS else _sndfile_blocks, True
    try:
        for samples, rate in decode(stream, *(span or (0.0, np.inf))):
            yield from_samples(samples, rate, channel)
            empty = False
    except soundfile.LibsndfileError as error:
        raise EscutaError(f"not readable as audio: {error.error_string}") from None
    if empty:
        where = f" from {span[0]:g} to {span[1]:g} s" if span else ""
        raise EscutaError(f"there are no samples{where}")


def duration(path: PathLike) -> float:
    return sum(block.seconds for block in read_blocks(path))


def claimed_seconds(path: Path, span: Span | None = None) -> float:
    """A length that costs no decoding, and is good enough to share out work by."""
    start, end = span or (0.0, np.inf)
    if end == np.inf:
        end = 0.0
        with suppress(OSError, soundfile.LibsndfileError):
            if path.is_file():  # a pipe can be read only once
                end = (size := path.stat().st_size) / _USUAL_BYTES_A_SECOND
                with path.open("rb") as stream, soundfile.SoundFile(stream) as sound:
                    end = min(sound.frames / sound.samplerate, size / _LEAST_BYTES_A_SECOND)
    return max(end - start, 0.0)


def _sndfile_blocks(
    stream: IO[bytes], start: float, end: float
) -> Iterator[tuple[np.ndarray, int]]:
    with soundfile.SoundFile(_checked(stream), closefd=False) as sound:
        first = round(start * sound.samplerate)
        left = min(sound.frames, end * sound.samplerate + 0.5) - first
        if first and left > 0:
            sound.seek(first)
        most = _BLOCK_SAMPLES // sound.channels
        # To convert 16 bits itself, libsndfile would call back into Python for every 8 kB.
        kind = "int16" if sound.subtype == "PCM_16" else "float32"
        while left >= 1 and len(block := sound.read(int(min(most, left)), kind, always_2d=True)):
            left -= len(block)
            yield block, sound.samplerate


def _checked(stream: IO[bytes]) -> Any:
    """What to give libsndfile, which reads a file that was cut short without a word."""
    if not stream.seekable():
        stream = io.BytesIO(stream.read())
    head, size = stream.read(1 << 16), stream.seek(0, io.SEEK_END)
    if not head:
        raise EscutaError("the file is empty")
    if head.startswith(b"version https://git-lfs"):
        raise EscutaError("a Git LFS pointer, not audio; run `git lfs pull`")
    at = 12
    while head[:4] + head[8:12] == b"RIFFWAVE" and at + 8 <= len(head):
        claimed, held = int.from_bytes(head[at + 4 : at + 8], "little"), size - at - 8
        if head[at : at + 4] == b"data":
            # A WAV written to a pipe claims 0, or a placeholder above this bound.
            if held + 1 < claimed < 0x7FFF0000:
                raise EscutaError(f"truncated: it holds {held} of {claimed} bytes of audio")
            if claimed == 0:
                stream.seek(at + 8)
                stream = io.BytesIO(head[: at + 4] + b"\xff" * 4 + stream.read())
            break
        at += 8 + claimed + claimed % 2
    stream.seek(0)
    return stream


def _ffmpeg_blocks(stream: IO[bytes], start: float, end: float) -> Iterator[tuple[np.ndarray, int]]:
    try:
        import av
    except ImportError:
        raise EscutaError("this format needs the extra `av`: pip install 'escuta[av]'") from None
    try:
        with av.open(stream, "r", container_options={"format_whitelist": _DEMUXERS}) as container:
            if not container.streams.audio:
                raise EscutaError("there is no sound track")
            track, position = container.streams.audio[0], 0
            converter = av.AudioResampler("fltp", rate=track.cctx.rate, frame_size=1 << 19)
            for frame in (
                out
                for raw in _then_none(container.decode(track))
                for out in converter.resample(raw)
            ):
                low, high = (
                    min(max(t * frame.rate - position, 0), frame.samples) for t in (start, end)
                )
                position += frame.samples
                if round(high) > round(low):
                    yield frame.to_ndarray().T[round(low) : round(high)], frame.rate
                if position >= end * frame.rate:
                    return
    except (av.FFmpegError, ValueError) as error:
        raise EscutaError(f"not readable as audio: {getattr(error, 'strerror', error)}") from None


def _then_none(frames: Iterator[Any]) -> Iterator[Any]:
    yield from frames
    yield None  # flushes the converter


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
    if array.dtype.kind == "f" and not np.abs(channels).max() < 1e10:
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

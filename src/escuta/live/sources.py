"""Where live audio comes from: a microphone, or 16-bit samples in a pipe."""

import io
import queue
import wave
from collections.abc import Generator
from itertools import chain
from typing import IO, Any, NamedTuple

from escuta.errors import EscutaError, log

_CHUNK_SECONDS = 0.05
_BACKLOG_SECONDS = 60


class Source(NamedTuple):
    rate: int
    chunks: Generator[bytes]  # 16-bit, one channel; closing it frees the device


def without_header(data: bytes, rate: int) -> tuple[int, bytes]:
    """People pipe a WAV where bare samples are asked for. Its own rate then counts."""
    if data[:4] + data[8:12] != b"RIFFWAVE":
        if data[:4] in (b"fLaC", b"OggS", b"\x1aE\xdf\xa3") or data[:4] in _ID3:
            raise EscutaError("this audio is compressed; a stream takes 16-bit samples or WAV")
        return rate, data
    try:
        # A header written to a pipe may claim any length, or none.
        with wave.open(head := io.BytesIO(b"RIFF\xff\xff\xff\xff" + data[8:])) as sound:
            if (sound.getnchannels(), sound.getsampwidth()) == (1, 2):
                return sound.getframerate(), head.read()
    except wave.Error, EOFError:
        pass
    raise EscutaError("a WAV stream must begin with its whole header, and be 16-bit and mono")


_ID3 = (b"ID3\x02", b"ID3\x03", b"ID3\x04")


def piped(pipe: IO[bytes], rate: int) -> Source:
    rate, first = without_header(pipe.read(4096), rate)
    size = 2 * round(_CHUNK_SECONDS * rate)
    return Source(rate, (chunk for chunk in chain([first], iter(lambda: pipe.read(size), b""))))


def microphone(device: str | None, rate: int | None = None) -> Source:
    """By default at the device's own rate, which every driver supports."""
    sounddevice = _sounddevice()
    chosen = int(device) if device and device.isdecimal() else device
    try:
        rate = rate or round(sounddevice.query_devices(chosen, "input")["default_samplerate"])
    except (ValueError, sounddevice.PortAudioError) as error:
        raise _no_microphone(error) from None
    return Source(rate, _recorded(chosen, rate))


def devices() -> str:
    found = _sounddevice().query_devices()
    return "".join(f"{d['index']}\t{d['name']}\n" for d in found if d["max_input_channels"])


def _recorded(device: int | str | None, rate: int) -> Generator[bytes]:
    sounddevice = _sounddevice()
    # The driver's own buffer is too short to outlast the end of a long utterance.
    waiting = queue.Queue[bytes](round(_BACKLOG_SECONDS / _CHUNK_SECONDS))

    def keep(data: Any, *_: Any) -> None:
        if not waiting.full():
            waiting.put(bytes(data))

    size = round(_CHUNK_SECONDS * rate)
    try:
        with sounddevice.RawInputStream(rate, size, device, 1, "int16", callback=keep):
            while True:
                if waiting.full():
                    log.warning("Recognition has fallen behind, and audio is lost.")
                yield waiting.get(timeout=5)
    except sounddevice.PortAudioError as error:
        raise _no_microphone(error) from None
    except queue.Empty:
        raise EscutaError("the microphone has stopped giving audio") from None


def _no_microphone(error: Exception) -> EscutaError:
    return EscutaError(f"cannot open the microphone: {error}; see `escuta listen --list-devices`")


def _sounddevice() -> Any:
    try:
        import sounddevice
    except ImportError:
        raise EscutaError("the microphone needs: pip install 'escuta[microphone]'") from None
    except OSError:
        raise EscutaError("the microphone needs PortAudio (Debian: libportaudio2)") from None
    return sounddevice

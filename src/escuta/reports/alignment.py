"""The page that shows a recording's spectrogram over its tiers."""

import base64
import io
from pathlib import Path

import numpy as np
import soundfile
lazy from matplotlib.image import imsave

from escuta.audio import read_audio
from escuta.reports.pages import render
from escuta.transcript.tiers import Annotation

MOST_SECONDS = 300  # of a long recording; the page holds its audio
PIXELS_A_SECOND = 400
_LEAD_SECONDS = 20  # before the first flag
_RATE, _WINDOW, _STEP = 16000, 128, 40
_TILE_SECONDS = 10  # browsers refuse very wide pictures
_RANGE_DB = 60


def alignment_report(path: Path, annotation: Annotation, channel: int | None) -> str:
    flags = [flag for alignment in annotation.speakers.values() for flag in alignment.flags]
    first = min((flag.start for flag in flags), default=0.0) - _LEAD_SECONDS
    start = int(max(0.0, min(first, annotation.duration - MOST_SECONDS)))
    audio = read_audio(path, channel, (start, start + MOST_SECONDS)).resampled(_RATE)
    sound = io.BytesIO()
    soundfile.write(sound, audio.samples.clip(-1, 1), _RATE, "PCM_16", format="FLAC")
    end = start + audio.seconds
    tiers = [
        (tier.name, [entry[:4] for entry in tier.entries if start <= entry[1] < end])
        for tier in annotation.tiers()
        if not tier.points
    ]
    return render(
        "alignment.html",
        annotation=annotation,
        start=start,
        end=end,
        scale=PIXELS_A_SECOND,
        tiers=tiers,
        flags=flags,
        pictures=_spectrogram(audio.samples),
        sound=base64.b64encode(sound.getvalue()).decode(),
    )


def _spectrogram(samples: np.ndarray) -> list[str]:
    """Broad band, a pixel every 2.5 ms."""
    padded = np.pad(samples - 0.97 * np.r_[samples[:1], samples[:-1]], _WINDOW // 2)
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_STEP]
    power = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW).astype(np.float32), 2 * _WINDOW))
    levels = 20 * np.log10(power + 1e-9)
    top, width, pictures = np.percentile(levels[::7], 99.9), _TILE_SECONDS * PIXELS_A_SECOND, []
    for tile in (levels[k : k + width] for k in range(0, len(levels), width)):
        imsave(
            out := io.BytesIO(),
            tile.T,
            vmin=top - _RANGE_DB,
            vmax=top,
            cmap="Greys",
            origin="lower",
            format="jpeg",
        )
        pictures.append(base64.b64encode(out.getvalue()).decode())
    return pictures

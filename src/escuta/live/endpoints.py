"""Where utterances begin and end in a stream."""

import numpy as np

from escuta.acoustic.model import SP, AcousticModel
from escuta.features import Cepstra, is_steady
from escuta.live.hops import part

LONGEST_SECONDS = 30.0
_PATIENT_SECONDS = 12.0  # past this, shorter and shorter pauses end an utterance
_SHORTEST_PAUSE = 0.15
_SMOOTHING = 8  # frames
_PAUSE_GAP = 6.0  # nats a frame by which the best state may beat the pause's, in a pause


class Endpoints:
    """A pause is what sounds like one to the model, or any sound that does not change."""

    def __init__(self, acoustic: AcousticModel, pause: float, frame_seconds: float) -> None:
        self._pauses = np.flatnonzero(acoustic.state_phones <= SP)
        self._pause, self._frame_seconds = pause, frame_seconds
        self._gaps = np.empty(0, np.float32)

    @property
    def spoken(self) -> bool:
        """Whether anything so far has sounded like speech."""
        return bool(len(self._gaps) and _smoothed(self._gaps).max() >= _PAUSE_GAP)

    def restart(self) -> None:
        self._gaps = self._gaps[:0]

    def see(self, table: np.ndarray) -> None:
        gaps = table.max(axis=1) - table[:, self._pauses].max(axis=1)
        self._gaps = np.concatenate([self._gaps, gaps])

    def reached(self, cepstra: Cepstra) -> bool:
        seconds = len(cepstra.level) * self._frame_seconds
        left = (LONGEST_SECONDS - seconds) / (LONGEST_SECONDS - _PATIENT_SECONDS)
        pause = min(self._pause, max(self._pause * left, _SHORTEST_PAUSE))
        frames = max(round(pause / self._frame_seconds), _SMOOTHING + 1)
        if left <= 0 or len(self._gaps) < frames:
            return left <= 0
        if _smoothed(self._gaps[-frames:]).max() < _PAUSE_GAP:
            return True
        # A long vowel is steady too, so this rule never takes a shorter pause.
        return is_steady(part(cepstra, -round(max(self._pause, 0.5) / self._frame_seconds)))


def _smoothed(gaps: np.ndarray) -> np.ndarray:
    return np.convolve(gaps, np.full(_SMOOTHING, 1 / _SMOOTHING), "valid")

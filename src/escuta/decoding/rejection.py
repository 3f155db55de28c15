"""Telling a sentence of a grammar from other speech that was forced to match it."""

import numpy as np

_STRETCH = 30  # frames: about one word
_STRETCH_SHARE = 0.5


def misfit(table: np.ndarray, states: np.ndarray, in_word: np.ndarray) -> float:
    """How far a path's states fall below each frame's best, in nats a frame.

    The mean over its words finds a wrong sentence. The worst stretch finds one wrong word in a
    long sentence, and speech that the path took for a pause.
    """
    gaps = table.max(axis=1) - table[np.arange(len(table)), states]
    worst = np.convolve(gaps, np.full(_STRETCH, 1 / _STRETCH)).max()
    return float(gaps[in_word].sum() / max(in_word.sum(), 1) + _STRETCH_SHARE * worst)

"""From normalised cepstra to a model's vectors: dynamics, or spliced frames projected down."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from escuta.features.normalise import with_dynamics


def spliced(cepstra: np.ndarray, width: int) -> np.ndarray:
    """Each frame with its neighbours, `width` in all; the ends repeat."""
    if not len(cepstra):
        return np.empty((0, width * cepstra.shape[1]), np.float32)
    padded = cepstra[np.arange(-(width // 2), len(cepstra) + width // 2).clip(0, len(cepstra) - 1)]
    return sliding_window_view(padded.ravel(), width * cepstra.shape[1])[:: cepstra.shape[1]].copy()


def vectors(cepstra: np.ndarray, projection: np.ndarray | None) -> np.ndarray:
    if projection is None:
        return with_dynamics(cepstra)
    return spliced(cepstra, projection.shape[1] // cepstra.shape[1]) @ projection.T

"""From normalised cepstra to a model's vectors: dynamics, or spliced frames projected down."""

import numpy as np

from escuta.features.normalise import with_dynamics
from escuta.jit import kernel


@kernel
def spliced(cepstra: np.ndarray, width: int) -> np.ndarray:
    """Each frame with its neighbours, `width` in all; the ends repeat."""
    frames, size = cepstra.shape
    out = np.empty((frames, width * size), cepstra.dtype)
    for t in range(frames):
        for k in range(width):
            source, place = cepstra[min(max(t + k - width // 2, 0), frames - 1)], out[t, k * size :]
            for d in range(size):
                place[d] = source[d]
    return out


def vectors(cepstra: np.ndarray, projection: np.ndarray | None) -> np.ndarray:
    if projection is None:
        return with_dynamics(cepstra)
    return spliced(cepstra, projection.shape[1] // cepstra.shape[1]) @ projection.T

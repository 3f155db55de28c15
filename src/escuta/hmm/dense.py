"""Rabiner's scaled forward-backward, for models in which every state is always within reach.

It needs no logarithm a state, and its sums vectorise. It gives way to `escuta.hmm.graph` wherever
underflow could matter.
"""

import math
from typing import NamedTuple

import numpy as np

from escuta.jit import inlined, summing_kernel

# Underflow takes less than 1e-200 from a sum, which is nothing beside one this large.
_SAFE = 1e-100


class Expectations(NamedTuple):
    log_likelihood: float
    gamma: np.ndarray  # (frames, states)
    moves: np.ndarray  # ξ summed over time


def expectations(
    initial: np.ndarray, transitions: np.ndarray, scores: np.ndarray
) -> Expectations | None:
    """From the (frames, states) log-likelihoods; None if some state's mass is too faint."""
    alpha, arriving = np.empty_like(scores), np.empty_like(scores)
    shift = _less_the_best(scores, alpha)
    arriving[0] = initial
    scale = _forward(np.ascontiguousarray(transitions.T), np.exp(alpha, out=alpha), arriving)
    if math.isnan(scale):
        return None
    gamma = np.empty_like(scores)
    _smooth(np.ascontiguousarray(transitions), alpha, arriving, gamma)
    return Expectations(shift + scale, gamma, transitions * (alpha[:-1].T @ arriving[1:]))


@summing_kernel
def _less_the_best(scores: np.ndarray, out: np.ndarray) -> float:
    """Take each frame's best score off, and return the sum of those."""
    total = 0.0
    for t in range(len(scores)):
        best = -np.inf
        for i in range(scores.shape[1]):
            best = max(best, scores[t, i])
        for i in range(scores.shape[1]):
            out[t, i] = scores[t, i] - best
        total += best
    return total


@inlined
def _dot(matrix: np.ndarray, row: int, table: np.ndarray, t: int) -> float:
    total = 0.0
    for k in range(matrix.shape[1]):
        total += matrix[row, k] * table[t, k]
    return total


# α[t, j] = b[j](o[t]) * arriving[t, j] / c[t];  arriving[t, j] = Σ_i α[t - 1, i] * a[i, j].
@summing_kernel
def _forward(into: np.ndarray, alpha: np.ndarray, arriving: np.ndarray) -> float:
    """`alpha` comes holding b. Return Σ ln c[t], or NaN if that is not safe."""
    scale = 0.0
    for t in range(len(alpha)):
        for j in range(len(into) if t else 0):
            arriving[t, j] = _dot(into, j, alpha, t - 1)
            if not arriving[t, j] > _SAFE:
                return np.nan
        total = _dot(arriving, t, alpha, t)
        if not total > _SAFE:
            return np.nan
        for j in range(len(into)):
            alpha[t, j] *= arriving[t, j] / total
        scale += math.log(total)
    return scale


# γ[t, i] = α[t, i] * Σ_j a[i, j] * γ[t + 1, j] / arriving[t + 1, j], as in the sparse recursion.
@summing_kernel
def _smooth(out_of: np.ndarray, alpha: np.ndarray, arriving: np.ndarray, gamma: np.ndarray) -> None:
    """Past the first frame, `arriving` is left holding γ / arriving."""
    for i in range(len(out_of)):
        gamma[-1, i] = alpha[-1, i]
    for t in range(len(alpha) - 1, 0, -1):
        for j in range(len(out_of)):
            arriving[t, j] = gamma[t, j] / arriving[t, j]
        for i in range(len(out_of)):
            gamma[t - 1, i] = alpha[t - 1, i] * _dot(out_of, i, arriving, t)

"""Re-estimating and growing the mixtures."""

from collections.abc import Sequence

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.statistics import Moments

MIN_FRAMES = 3.0  # a Gaussian with fewer is dropped
FRAMES_TO_SPLIT = 20  # a state grows while each Gaussian would keep this many
SIZE_EXPONENT = 0.25  # Gaussians go to states by this power of their frames
SPLIT_DEVIATIONS = 0.2
VARIANCE_FLOOR = 0.01  # of the variance of all the data
VARIANCE_PRIOR_FRAMES = 10.0  # weight of the state's average variance in each Gaussian's


def single_gaussians(means: np.ndarray, variances: np.ndarray) -> Mixtures:
    return _mixtures(np.arange(len(means)), np.ones(len(means)), means, variances)


def updated(mixtures: Mixtures, moments: Moments, data_variance: np.ndarray) -> Mixtures:
    """The maximum-likelihood update, smoothed. A state with too few frames stays as it is."""
    owner, count, starts = mixtures.owner, moments.count, mixtures.first[:-1]
    means, variances = moments.mean_and_variance()
    # The prior is the state's own variance about its Gaussians, or everyone's if it has few frames.
    scatter = np.add.reduceat(variances * count[:, None], starts)
    typical = scatter.sum(axis=0) / count.sum().clip(1e-10)
    frames = np.add.reduceat(count, starts)[:, None]
    prior = (scatter + VARIANCE_PRIOR_FRAMES * typical) / (frames + VARIANCE_PRIOR_FRAMES)
    trust = (count / (count + VARIANCE_PRIOR_FRAMES))[:, None]
    variances = (trust * variances + (1 - trust) * prior[owner]).clip(
        VARIANCE_FLOOR * data_variance
    )

    fed = count >= MIN_FRAMES
    stale = ~np.logical_or.reduceat(fed, starts)[owner]
    means[stale], variances[stale] = mixtures.means[stale], mixtures.variances[stale]
    weights, kept = np.where(stale, mixtures.weights, count), fed | stale
    return _mixtures(owner[kept], weights[kept], means[kept], variances[kept])


def grown(mixtures: Mixtures, frames: np.ndarray, total: int, seed: int) -> Mixtures:
    """Split the heaviest Gaussians, toward `total` in all. `frames` is each state's count."""
    wanted = _sizes(frames, total) - mixtures.sizes
    order = np.lexsort((-mixtures.weights, mixtures.owner))
    rank = np.arange(len(order)) - mixtures.first[mixtures.owner]
    split = order[rank < wanted[mixtures.owner]]
    signs = np.random.default_rng(seed).choice([-1, 1], mixtures.means[split].shape)
    step = SPLIT_DEVIATIONS * np.sqrt(mixtures.variances[split]) * signs
    rows = np.r_[np.arange(len(order)), split]
    weights, means = mixtures.weights.copy(), mixtures.means[rows]
    weights[split] /= 2
    means[split] += step
    means[len(order) :] -= step
    return _mixtures(mixtures.owner[rows], weights[rows], means, mixtures.variances[rows])


def pooled(sets: Sequence[Mixtures]) -> Mixtures:
    """Each state's density is the average of its densities in `sets`."""
    names = ("owner", "weights", "means", "variances")
    return _mixtures(*(np.concatenate([getattr(each, name) for each in sets]) for name in names))


def _sizes(frames: np.ndarray, total: int) -> np.ndarray:
    """The most Gaussians, in proportion to a power of the frames, that stay within `total`."""
    shares, most = frames**SIZE_EXPONENT, (frames // FRAMES_TO_SPLIT).clip(1)
    low, high = 0.0, float(total)
    for _ in range(50):
        scale = (low + high) / 2
        fits = (scale * shares).round().clip(1, most).sum() <= total
        low, high = (scale, high) if fits else (low, scale)
    return (low * shares).round().clip(1, most).astype(int)


def _mixtures(
    owner: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> Mixtures:
    order = np.argsort(owner, kind="stable")
    first = np.cumsum([0, *np.bincount(owner)], dtype=np.int32)
    weights = weights / np.bincount(owner, weights)[owner]
    return Mixtures(first, *(a[order].astype(np.float32) for a in (weights, means, variances)))

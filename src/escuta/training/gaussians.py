"""Re-estimating and growing the mixtures: statistics that add, and the updates they give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from escuta.acoustic.mixtures import Densities, Mixtures
from escuta.acoustic.scorer import Scratch, put_frame, score_gaussians, scratch_for, sum_relative
from escuta.jit import f64, inlined, kernel, tight_kernel
from escuta.lanes import LANES, store
from escuta.training.transitions import STATES

MIN_SHARE = 1e-3  # a Gaussian with less of a frame than this ignores it
MIN_FRAMES = 3.0  # a Gaussian with fewer is dropped
FRAMES_TO_SPLIT = 20  # a state grows while each Gaussian would keep this many
SIZE_EXPONENT = 0.25  # Gaussians go to states by this power of their frames
PAUSE_SHARE = 1.0  # times their due, since pauses hold every kind of noise
SPLIT_DEVIATIONS = 0.2
VARIANCE_FLOOR = 0.01  # of the variance of all the data
VARIANCE_PRIOR_FRAMES = 10.0  # weight of the state's average variance in each Gaussian's


class Posteriors(NamedTuple):
    """How much of each frame belongs to each tied state, sorted by state."""

    first: np.ndarray  # state s has the entries first[s]:first[s + 1]
    frame: np.ndarray
    weight: np.ndarray


@dataclass
class Moments:
    count: np.ndarray
    sums: np.ndarray
    squares: np.ndarray

    @classmethod
    def zeros(cls, rows: int, dimensions: int) -> "Moments":
        return cls(np.zeros(rows), np.zeros((rows, dimensions)), np.zeros((rows, dimensions)))

    def __iadd__(self, other: "Moments") -> "Moments":
        self.count += other.count
        self.sums += other.sums
        self.squares += other.squares
        return self

    def mean_and_variance(self) -> tuple[np.ndarray, np.ndarray]:
        count = self.count.clip(1e-10)[:, None]
        mean = self.sums / count
        return mean, (self.squares / count - mean**2).clip(0)


@kernel
def by_state(frame: np.ndarray, state: np.ndarray, weight: np.ndarray, states: int) -> Posteriors:
    first = np.zeros(states + 2, np.int64)
    for s in state:
        first[s + 2] += 1
    for s in range(states):
        first[s + 2] += first[s + 1]
    out = Posteriors(first[:-1], np.empty(len(frame), np.int32), np.empty(len(frame), np.float32))
    for k in range(len(frame)):
        place = first[state[k] + 1]
        out.frame[place], out.weight[place] = frame[k], weight[k]
        first[state[k] + 1] += 1
    return out


def accumulate(mixtures: Mixtures, features: np.ndarray, posteriors: Posteriors) -> Moments:
    moments = Moments.zeros(*mixtures.means.shape)
    sums = (moments.count, moments.sums, moments.squares)
    _accumulate(mixtures.densities, features, posteriors, scratch_for(mixtures), *sums)
    return moments


@inlined
def share_frames(
    densities: Densities, state: int, features: np.ndarray, frames: np.ndarray, scratch: Scratch
) -> None:
    """Leave in `scratch.gaussians[g, k] * scratch.ranks[0, k]` Gaussian g's share of frames[k]."""
    for lane in range(len(frames)):
        put_frame(features, frames[lane], scratch, lane)
    best = score_gaussians(densities, state, scratch)
    count = densities.first[state + 1] - densities.first[state]
    store(scratch.ranks, 0, 1.0 / sum_relative(scratch.gaussians, count, best))


@tight_kernel
def _accumulate(
    densities: Densities,
    features: np.ndarray,
    posteriors: Posteriors,
    scratch: Scratch,
    count: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    for state in range(len(posteriors.first) - 1):
        base, end = densities.first[state], posteriors.first[state + 1]
        for start in range(posteriors.first[state], end, LANES):
            frames = posteriors.frame[start : min(start + LANES, end)]
            share_frames(densities, state, features, frames, scratch)
            for g in range(base, densities.first[state + 1]):
                first, second = sums[g], squares[g]
                for lane in range(len(frames)):
                    share = scratch.gaussians[g - base, lane] * scratch.ranks[0, lane]
                    if share >= MIN_SHARE:
                        weight = f64(share * posteriors.weight[start + lane])
                        x = features[frames[lane]]
                        count[g] += weight
                        for d in range(len(x)):
                            first[d] += weight * x[d]
                            second[d] += weight * x[d] * x[d]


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


def _sizes(frames: np.ndarray, total: int) -> np.ndarray:
    """The most Gaussians, in proportion to a power of the frames, that stay within `total`."""
    shares, most = frames**SIZE_EXPONENT, (frames // FRAMES_TO_SPLIT).clip(1)
    shares[:STATES] *= PAUSE_SHARE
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

"""What aligned frames say about each Gaussian. Statistics add."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from escuta.acoustic.mixtures import Densities, Mixtures
from escuta.acoustic.scorer import Scratch, put_frame, score_gaussians, scratch_for, sum_relative
from escuta.jit import f64, inlined, kernel, tight_kernel, totals
from escuta.lanes import LANES, store

MIN_SHARE = 1e-3  # a Gaussian with less of a frame than this ignores it


class Posteriors(NamedTuple):
    """How much of each frame belongs to each tied state, sorted by state."""

    first: np.ndarray  # state s has the entries first[s]:first[s + 1]
    frame: np.ndarray
    weight: np.ndarray

    def only(self, wanted: np.ndarray) -> Posteriors:
        """Those of `features[wanted]`, where `wanted` has a truth value for each frame."""
        kept, place = wanted[self.frame], np.cumsum(wanted, dtype=np.int32) - 1
        first = np.r_[0, np.cumsum(kept)][self.first]
        return Posteriors(first, place[self.frame[kept]], self.weight[kept])


@dataclass
class Moments:
    count: np.ndarray
    sums: np.ndarray
    squares: np.ndarray

    @classmethod
    def zeros(cls, rows: int, dimensions: int) -> Moments:
        return cls(np.zeros(rows), *(totals((rows, dimensions), np.float64) for _ in range(2)))

    def __iadd__(self, other: Moments) -> Moments:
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

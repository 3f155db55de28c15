"""Affine transforms of the features that raise their likelihood (fMLLR; Gales, 1998).

For W = [A b], whose rows are w[i], the objective is

    Q(W) = count * ln|det A| + Σ_i (w[i]·linear[i] - w[i]·quadratic[i]·w[i] / 2).
"""

from dataclasses import dataclass

import numpy as np

from escuta.acoustic.mixtures import Densities, Mixtures
from escuta.acoustic.scorer import Scratch, scratch_for
from escuta.acoustic.statistics import MIN_SHARE, Posteriors, share_frames
from escuta.jit import f32, kernel, summing_kernel, tight_kernel, totals
from escuta.lanes import LANES

_BLOCK_FRAMES = 256
_SWEEPS = 20
_RIDGE = 1e-6  # of the mean diagonal; keeps constant features from making a singular system


@dataclass
class Statistics:
    count: float
    linear: np.ndarray  # (d, d + 1)
    quadratic: np.ndarray  # (d, d + 1, d + 1)

    @classmethod
    def zeros(cls, size: int) -> Statistics:
        return cls(0.0, np.zeros((size, size + 1)), np.zeros((size, size + 1, size + 1)))

    def __iadd__(self, other: Statistics) -> Statistics:
        self.count += other.count
        self.linear += other.linear
        self.quadratic += other.quadratic
        return self

    def curve(self, transform: np.ndarray) -> np.ndarray:
        return (self.quadratic @ transform[:, :, None])[:, :, 0]

    def anchored(self, transform: np.ndarray, frames: float) -> Statistics:
        """With a prior, as strong as that many frames, that W is near `transform`."""
        share = frames / self.count
        linear = self.linear + share * self.curve(transform)
        return Statistics(self.count, linear, (1 + share) * self.quadratic)


def identity(size: int) -> np.ndarray:
    return np.eye(size, size + 1)


def transformed(features: np.ndarray, transform: np.ndarray) -> np.ndarray:
    matrix = transform.astype(np.float32)
    out = features @ matrix[:, :-1].T
    out += matrix[:, -1]
    return out


def frame_pulls(mixtures: Mixtures, features: np.ndarray, posteriors: Posteriors) -> np.ndarray:
    """For each frame, Σ γ/σ², Σ γμ/σ² and Σ γ over the Gaussians, side by side."""
    pulls = totals((len(features), 2 * features.shape[1] + 1), np.float32)
    _pull(mixtures.densities, features, posteriors, scratch_for(mixtures), pulls)
    return pulls


def statistics(features: np.ndarray, pulls: np.ndarray) -> Statistics:
    """The statistics for a transform of `features`; `pulls` may come from transformed ones."""
    size, used = features.shape[1], np.flatnonzero(pulls[:, -1])
    rows, columns = np.triu_indices(size + 1)
    linear, packed = np.zeros((size + 1, size)), np.zeros((len(rows), size))
    for start in range(0, len(used), _BLOCK_FRAMES):
        block = used[start : start + _BLOCK_FRAMES]
        (extended, products), pull = _products(features, block), pulls.take(block, axis=0)
        linear += extended @ pull[:, size:-1]
        packed += products @ pull[:, :size]
    quadratic = np.empty((size, size + 1, size + 1))
    quadratic[:, rows, columns] = quadratic[:, columns, rows] = packed.T
    return Statistics(float(pulls[:, -1].sum(dtype=float)), linear.T.copy(), quadratic)


@kernel
def _products(features: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With a column for each frame: x = [features, 1], and the upper triangle of x xᵀ."""
    size, row = features.shape[1] + 1, 0
    extended = np.ones((size, len(frames)), np.float32)
    for k in range(len(frames)):
        for d in range(size - 1):
            extended[d, k] = features[frames[k], d]
    products = np.empty((size * (size + 1) // 2, len(frames)), np.float32)
    for i in range(size):
        for j in range(i, size):
            left, right, out, row = extended[i], extended[j], products[row], row + 1
            for k in range(len(out)):
                out[k] = left[k] * right[k]
    return extended, products


def best_transform(
    count: float, linear: np.ndarray, quadratic: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Maximise Q a row at a time. The matrices may also be square, for no offset."""
    size = quadratic.shape[1]
    ridge = _RIDGE * (np.trace(quadratic, axis1=1, axis2=2) / size + 1)
    inverses = np.linalg.inv(quadratic + ridge[:, None, None] * np.eye(size))
    transform = start.copy()
    cofactors = np.zeros_like(transform)
    cofactors[:, : len(start)] = np.linalg.inv(start[:, : len(start)]).T
    unforced = (inverses @ linear[:, :, None])[:, :, 0]
    _sweep_rows(count, unforced, inverses, transform, cofactors, np.empty(size))
    return transform


@summing_kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


# With c the cofactors of row i, the best row is (α c + linear[i]) / quadratic[i], where
# α² c·G⁻¹·c + α c·G⁻¹·linear[i] = count. The positive root keeps the determinant's sign.
@tight_kernel
def _sweep_rows(
    count: float,
    unforced: np.ndarray,
    inverses: np.ndarray,
    transform: np.ndarray,
    cofactors: np.ndarray,
    push: np.ndarray,
) -> None:
    for _ in range(_SWEEPS):
        for i in range(len(transform)):
            row, own = transform[i], cofactors[i]
            for k in range(len(push)):
                push[k] = _dot(inverses[i, k], own)
            a, b = _dot(own, push), _dot(own, unforced[i])
            alpha = (np.sqrt(b * b + 4 * a * count) - b) / (2 * a)
            for k in range(len(push)):
                row[k] = alpha * push[k] + unforced[i, k]
            # The cofactors are the rows of A⁻ᵀ, which a changed row moves by a rank-one step.
            scale = 1 / _dot(row, own)
            for k in range(len(own)):
                own[k] *= scale
            for j in range(len(transform)):
                other = cofactors[j]
                overlap = 0.0 if j == i else _dot(row, other)
                for k in range(len(own)):
                    other[k] -= overlap * own[k]


@tight_kernel
def _pull(
    densities: Densities,
    features: np.ndarray,
    posteriors: Posteriors,
    scratch: Scratch,
    pulls: np.ndarray,
) -> None:
    size, terms = features.shape[1], densities.terms.reshape(len(densities.terms), -1)
    for state in range(len(posteriors.first) - 1):
        base, end = densities.first[state], posteriors.first[state + 1]
        for start in range(posteriors.first[state], end, LANES):
            frames = posteriors.frame[start : min(start + LANES, end)]
            share_frames(densities, state, features, frames, scratch)
            for lane in range(len(frames)):
                pull = pulls[frames[lane]]
                of_means = pull[size:]
                for g in range(base, densities.first[state + 1]):
                    share = scratch.gaussians[g - base, lane] * scratch.ranks[0, lane]
                    if share >= MIN_SHARE:
                        weight, own = f32(share * posteriors.weight[start + lane]), terms[g]
                        pull[-1] += weight
                        for d in range(size):  # the terms are 1 and -μ, over σ√2
                            scaled = f32(2) * weight * own[2 * d]
                            pull[d] += scaled * own[2 * d]
                            of_means[d] -= scaled * own[2 * d + 1]

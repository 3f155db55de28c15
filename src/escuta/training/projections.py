"""Estimating the projection of spliced frames: LDA, then MLLT to suit diagonal Gaussians."""

from dataclasses import dataclass

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.statistics import Moments
from escuta.adaptation.fmllr import Statistics, best_transform

SPLICED_FRAMES = 7
DIMENSIONS = 40
_RIDGE = 1e-6


@dataclass
class Scatter:
    """Of spliced frames: counts and sums for each tied state, and Σ x xᵀ over all."""

    count: np.ndarray
    sums: np.ndarray
    products: np.ndarray

    def __iadd__(self, other: Scatter) -> Scatter:
        self.count += other.count
        self.sums += other.sums
        self.products += other.products
        return self


def lda(scatter: Scatter) -> np.ndarray:
    """The directions that best tell the states apart, scaled to unit variance within a state."""
    frames = scatter.count.sum()
    mean = scatter.sums.sum(axis=0) / frames
    of_means = (scatter.sums.T / scatter.count.clip(1e-10)) @ scatter.sums / frames
    spreads, axes = np.linalg.eigh(scatter.products / frames - of_means)
    whitening = axes / np.sqrt(spreads.clip(_RIDGE * (spreads.max() + 1)))
    _, directions = np.linalg.eigh(whitening.T @ (of_means - np.outer(mean, mean)) @ whitening)
    return (whitening @ directions[:, ::-1][:, :DIMENSIONS]).T.astype(np.float32, "C")


def mllt(mixtures: Mixtures, stats: Statistics, moments: Moments) -> np.ndarray:
    """The square matrix that, applied to features and means alike, fits the variances best.

    It needs Σ γ (x - μ)(x - μ)ᵀ / σ², which is fMLLR's Σ γ x xᵀ / σ² less terms in the means.
    """
    means = mixtures.means.astype(float)
    partner = moments.sums - 0.5 * moments.count[:, None] * means
    cross = np.array([(means / variance[:, None]).T @ partner for variance in mixtures.variances.T])
    scatter = stats.quadratic[:, :-1, :-1] - cross - cross.transpose(0, 2, 1)
    size = len(scatter)
    return best_transform(stats.count, np.zeros((size, size)), scatter, np.eye(size))

"""The diagonal Gaussian mixtures of all tied states."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Densities(NamedTuple):
    """ln w·N(x) = constant - Σ_d (x[d] * terms[d, 0] + terms[d, 1])², for each Gaussian."""

    first: np.ndarray
    constant: np.ndarray
    terms: np.ndarray


@dataclass(frozen=True)
class Mixtures:
    """State s owns the Gaussians first[s]:first[s + 1]."""

    first: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @property
    def states(self) -> int:
        return len(self.first) - 1

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.first)

    @cached_property
    def largest(self) -> int:
        """The most Gaussians of any state."""
        return int(self.sizes.max())

    @cached_property
    def owner(self) -> np.ndarray:
        """The state of each Gaussian."""
        return np.repeat(np.arange(self.states), self.sizes)

    @cached_property
    def densities(self) -> Densities:
        count, size = self.means.shape
        terms = np.zeros((count, padded(size), 2), np.float32)
        terms[:, :size, 0] = scale = np.sqrt(0.5 / self.variances)
        terms[:, :size, 1] = -self.means * scale
        constant = np.log(self.weights) - 0.5 * np.log(2 * np.pi * self.variances).sum(axis=1)
        return Densities(self.first.astype(np.int32), constant.astype(np.float32), terms)


def padded(dimensions: int) -> int:
    """The scorer takes dimensions four at a time; the extra ones are zero."""
    return -(-dimensions // 4) * 4

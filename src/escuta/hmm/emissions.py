"""What the states of an `HMM` emit: symbols, Gaussians or mixtures of Gaussians."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from escuta.errors import EscutaError
from escuta.jit import tight_kernel

Statistics = tuple[np.ndarray, ...]
"""Sufficient statistics; those of two sequences add, element by element."""

_NO_DATA = 1e-10  # a state or component seen less than this keeps its parameters


class Emissions(Protocol):
    @property
    def states(self) -> int: ...

    def log_likelihoods(self, sequence: ArrayLike) -> np.ndarray:
        """Shaped (frames, states)."""

    def statistics(self, sequence: ArrayLike, gamma: np.ndarray) -> Statistics: ...

    def updated(self, statistics: Statistics) -> Emissions: ...

    def sample(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...


def distributions(values: ArrayLike, name: str, ndim: int) -> np.ndarray:
    """Check that `values` holds probabilities that sum to 1 along its last axis."""
    array = np.array(values, dtype=float)
    if array.ndim != ndim or not array.size:
        raise EscutaError(f"{name} must have {ndim} dimension(s), not the shape {array.shape}")
    if not (array >= 0).all() or not np.allclose(array.sum(-1), 1, atol=1e-6):
        raise EscutaError(f"{name} must be probabilities that sum to 1 in each row")
    return array


def ln(probabilities: np.ndarray) -> np.ndarray:
    """The logarithm, with -inf for what is forbidden."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def normalised(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    totals = counts.sum(-1, keepdims=True)
    return np.divide(counts, totals, out=otherwise.copy(), where=totals > _NO_DATA)


def _draw(probabilities: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    drawn = np.empty(len(rows), np.int64)
    for row, distribution in enumerate(probabilities):
        chosen = rows == row
        drawn[chosen] = rng.choice(
            len(distribution), chosen.sum(), p=distribution / distribution.sum()
        )
    return drawn


@tight_kernel
def _add_rows(rows: np.ndarray, places: np.ndarray, totals: np.ndarray) -> None:
    for t in range(len(rows)):
        for k in range(rows.shape[1]):
            totals[places[t], k] += rows[t, k]


class Discrete:
    """State i emits the symbol k with `probabilities[i, k]`."""

    def __init__(self, probabilities: ArrayLike) -> None:
        self.probabilities = distributions(probabilities, "emission probabilities", 2)

    @property
    def states(self) -> int:
        return len(self.probabilities)

    def log_likelihoods(self, sequence: ArrayLike) -> np.ndarray:
        return ln(self.probabilities).T.take(self._symbols(sequence), axis=0)

    def statistics(self, sequence: ArrayLike, gamma: np.ndarray) -> Statistics:
        symbols, counts = self._symbols(sequence), np.zeros(self.probabilities.shape[::-1])
        if gamma.shape != (len(symbols), self.states):
            raise EscutaError(f"gamma must be shaped {len(symbols), self.states}")
        _add_rows(gamma, symbols, counts)
        return (counts.T,)

    def updated(self, statistics: Statistics) -> Discrete:
        return Discrete(normalised(statistics[0], self.probabilities))

    def sample(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _draw(self.probabilities, states, rng)

    def _symbols(self, sequence: ArrayLike) -> np.ndarray:
        symbols, size = np.asarray(sequence), self.probabilities.shape[1]
        if symbols.ndim == 2 and symbols.shape[1] == 1:
            symbols = symbols[:, 0]
        integers = symbols.ndim == 1 and symbols.dtype.kind in "iu"
        if not integers or not ((symbols >= 0) & (symbols < size)).all():
            raise EscutaError(f"a sequence must be a list of integers from 0 to {size - 1}")
        return np.ascontiguousarray(symbols, np.int64)


class Gaussian:
    """One Gaussian a state: `means` is (states, dimensions).

    `variances` has the same shape, or is (states, dimensions, dimensions) for full covariances.
    No update leaves the variance along any direction below `variance_floor`.
    """

    def __init__(
        self, means: ArrayLike, variances: ArrayLike, *, variance_floor: float = 1e-6
    ) -> None:
        self.means = np.array(means, dtype=float)
        self.variances = np.array(variances, dtype=float)
        self.variance_floor = variance_floor
        if self.means.ndim == self.variances.ndim == 1:
            self.means, self.variances = self.means[:, None], self.variances[:, None]
        shape = self.means.shape
        if len(shape) != 2 or self.variances.shape not in (shape, shape + shape[1:]):
            raise EscutaError(f"means {shape} and variances {self.variances.shape} do not match")
        if not (np.isfinite(self.means).all() and np.isfinite(self.variances).all()):
            raise EscutaError("means and variances must be finite")
        self._full = self.variances.ndim == 3
        spreads, self._axes = self.variances, np.empty(0)
        if self._full:
            spreads, self._axes = np.linalg.eigh(self.variances)
        if not (spreads > 0).all() or not variance_floor > 0:
            raise EscutaError("variances and their floor must be positive (definite)")
        self._deviations = np.sqrt(spreads)

    @property
    def states(self) -> int:
        return len(self.means)

    def log_likelihoods(self, sequence: ArrayLike) -> np.ndarray:
        vectors = self._vectors(sequence)
        distances = np.empty((len(vectors), self.states))
        for state, mean in enumerate(self.means):
            centred = (vectors - mean) @ self._axes[state] if self._full else vectors - mean
            distances[:, state] = centred**2 @ self._deviations[state] ** -2
        return -0.5 * distances - np.log(self._deviations * np.sqrt(2 * np.pi)).sum(1)

    def statistics(self, sequence: ArrayLike, gamma: np.ndarray) -> Statistics:
        # Moments about the present mean keep their precision when the data is far from zero.
        vectors = self._vectors(sequence)
        first, second = np.empty_like(self.means), np.empty_like(self.variances)
        for state, weights in enumerate(gamma.T):
            centred = vectors - self.means[state]
            first[state] = weights @ centred
            second[state] = (centred.T * weights) @ centred if self._full else weights @ centred**2
        return gamma.sum(0), first, second

    def updated(self, statistics: Statistics) -> Gaussian:
        counts, first, second = statistics
        means, variances = self.means.copy(), self.variances.copy()
        for state in np.flatnonzero(counts > _NO_DATA):
            step, moment = first[state] / counts[state], second[state] / counts[state]
            means[state] += step
            if self._full:
                spreads, axes = np.linalg.eigh(moment - np.outer(step, step))
                variances[state] = (axes * spreads.clip(self.variance_floor)) @ axes.T
            else:
                variances[state] = (moment - step**2).clip(self.variance_floor)
        return Gaussian(means, variances, variance_floor=self.variance_floor)

    def sample(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal((len(states), self.means.shape[1])) * self._deviations[states]
        for state, axes in enumerate(self._axes):
            noise[states == state] = noise[states == state] @ axes.T
        return self.means[states] + noise

    def _vectors(self, sequence: ArrayLike) -> np.ndarray:
        vectors, size = np.asarray(sequence, dtype=float), self.means.shape[1]
        if vectors.ndim == 1:
            vectors = vectors[:, None]
        if vectors.shape[1:] != (size,) or not np.isfinite(vectors).all():
            raise EscutaError(f"a sequence must be finite numbers, shaped (frames, {size})")
        return vectors


class Mixture:
    """A mixture a state: `weights` is (states, components); the rest is as in `Gaussian`, with
    that pair of axes in place of the first."""

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        variances: ArrayLike,
        *,
        variance_floor: float = 1e-6,
    ) -> None:
        self.weights = distributions(weights, "mixture weights", 2)
        means, variances = np.asarray(means), np.asarray(variances)
        if not self.weights.shape == means.shape[:2] == variances.shape[:2]:
            raise EscutaError(f"means and variances must begin with the axes {self.weights.shape}")
        self._components = Gaussian(
            np.concatenate(means), np.concatenate(variances), variance_floor=variance_floor
        )
        self.means = self._by_state(self._components.means)
        self.variances = self._by_state(self._components.variances)

    @property
    def states(self) -> int:
        return len(self.weights)

    def log_likelihoods(self, sequence: ArrayLike) -> np.ndarray:
        return np.logaddexp.reduce(self._joint(sequence), axis=2)

    def statistics(self, sequence: ArrayLike, gamma: np.ndarray) -> Statistics:
        joint = self._joint(sequence)
        shares = np.exp(joint - np.logaddexp.reduce(joint, axis=2, keepdims=True))
        weights = (shares * gamma[:, :, None]).reshape(len(gamma), -1)
        return self._components.statistics(sequence, weights)

    def updated(self, statistics: Statistics) -> Mixture:
        components = self._components.updated(statistics)
        return Mixture(
            normalised(self._by_state(statistics[0]), self.weights),
            self._by_state(components.means),
            self._by_state(components.variances),
            variance_floor=components.variance_floor,
        )

    def sample(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chosen = states * self.weights.shape[1] + _draw(self.weights, states, rng)
        return self._components.sample(chosen, rng)

    def _joint(self, sequence: ArrayLike) -> np.ndarray:
        scores = self._components.log_likelihoods(sequence)
        return scores.reshape(-1, *self.weights.shape) + ln(self.weights)

    def _by_state(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.weights.shape + values.shape[1:])

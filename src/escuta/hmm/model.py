"""The three problems of a hidden Markov model: evaluation, decoding and learning."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from escuta.errors import EscutaError
from escuta.hmm.dense import Expectations, expectations
from escuta.hmm.emissions import Emissions, Statistics, distributions, ln, normalised
from escuta.hmm.graph import Graph, Path, Sweep, forward_backward, log_likelihood, sweep, viterbi
from escuta.jit import kernel
from escuta.parallel import ordered_map

_IMPOSSIBLE = "the model gives this sequence a probability of zero"
_DENSE = 0.1  # the share of allowed moves from which a matrix is quicker than a list of arcs


class Sample(NamedTuple):
    observations: np.ndarray
    states: np.ndarray


class HMM:
    """λ = (π, A, B). A zero in `initial` or `transitions` forbids that move, also in training."""

    def __init__(self, initial: ArrayLike, transitions: ArrayLike, emissions: Emissions) -> None:
        self.initial = distributions(initial, "initial probabilities", 1)
        self.transitions = distributions(transitions, "transition probabilities", 2)
        self.emissions = emissions
        if {len(self.initial), *self.transitions.shape} != {emissions.states}:
            raise EscutaError(
                f"initial {self.initial.shape} and transitions {self.transitions.shape} "
                f"do not fit the {emissions.states} states of the emissions"
            )

    def log_likelihood(self, sequence: ArrayLike) -> float:
        """ln P(O | λ); -inf for a sequence that the model cannot produce."""
        return log_likelihood(_summed(self._graph(), self._scores(sequence)))

    def forward(self, sequence: ArrayLike) -> np.ndarray:
        """ln α[t, i] = ln P(o[0..t], q[t] = i)."""
        swept = _summed(self._graph(), self._scores(sequence))
        return _dense(swept, "score") + np.cumsum(swept.shifts)[:, None]

    def backward(self, sequence: ArrayLike) -> np.ndarray:
        """ln β[t, i] = ln P(o[t + 1..] | q[t] = i)."""
        swept = self._swept_backward(self._scores(sequence))
        return (_dense(swept, "arriving") + (np.cumsum(swept.shifts) - swept.shifts)[:, None])[::-1]

    def viterbi(self, sequence: ArrayLike) -> Path:
        """The likeliest sequence of states, with ln P(O, Q | λ)."""
        scores = self._scores(sequence)
        path = viterbi(self._graph(), scores, len(scores))
        if path is None:
            raise EscutaError(_IMPOSSIBLE)
        return path

    def gamma(self, sequence: ArrayLike) -> np.ndarray:
        """γ[t, i] = P(q[t] = i | O)."""
        return self._expect(sequence).gamma

    def xi(self, sequence: ArrayLike) -> np.ndarray:
        """ξ[t, i, j] = P(q[t] = i, q[t + 1] = j | O), for every frame but the last."""
        scores = self._scores(sequence)
        forward = _summed(self._graph(), scores)
        if log_likelihood(forward) == -math.inf:
            raise EscutaError(_IMPOSSIBLE)
        onward = _dense(self._swept_backward(scores), "score")[::-1]
        joint = _dense(forward, "score")[:-1, :, None] + ln(self.transitions) + onward[1:, None, :]
        joint = np.exp(joint - joint.max(axis=(1, 2), keepdims=True))
        return joint / joint.sum(axis=(1, 2), keepdims=True)

    def sample(self, frames: int, *, seed: int | np.random.Generator | None = None) -> Sample:
        rng = np.random.default_rng(seed)
        bounds = np.cumsum(np.vstack([self.transitions, self.initial]), axis=1)
        states = _walk(bounds / bounds[:, -1:], rng.random(frames))
        return Sample(self.emissions.sample(states, rng), states)

    def _scores(self, sequence: ArrayLike) -> np.ndarray:
        if not np.size(sequence):
            raise EscutaError("a sequence must have at least one frame")
        return np.ascontiguousarray(self.emissions.log_likelihoods(sequence), dtype=float)

    def _graph(self) -> Graph:
        return _as_graph(self.initial, self.transitions)

    def _swept_backward(self, scores: np.ndarray) -> Sweep:
        # β is the forward recursion with both time and the arcs turned round.
        reverse = _as_graph(np.ones_like(self.initial), self.transitions.T)
        return _summed(reverse, np.ascontiguousarray(scores[::-1]))

    def _expect(self, sequence: ArrayLike) -> Expectations:
        scores = self._scores(sequence)
        full = np.count_nonzero(self.transitions) >= _DENSE * self.transitions.size
        if full and (result := expectations(self.initial, self.transitions, scores)):
            return result
        occupancy = forward_backward(self._graph(), scores, len(scores))
        if occupancy is None:
            raise EscutaError(_IMPOSSIBLE)
        gamma, moves = np.zeros_like(scores), np.zeros_like(self.transitions)
        gamma[occupancy.frame, occupancy.node] = occupancy.gamma
        moves[np.nonzero(self.transitions)] = occupancy.arc_counts
        return Expectations(occupancy.log_likelihood, gamma, moves)


@dataclass(frozen=True)
class Fit:
    model: HMM
    log_likelihoods: list[float]  # of all the sequences, before each update
    converged: bool


def baum_welch(
    model: HMM,
    sequences: Iterable[ArrayLike],
    *,
    iterations: int = 100,
    tolerance: float = 1e-4,
    jobs: int | None = None,
) -> Fit:
    """Re-estimate a copy of `model` until an update gains less than `tolerance` in ln P."""
    sequences = list(sequences)
    if not sequences or any(np.ndim(sequence) == 0 for sequence in sequences):
        raise EscutaError("baum_welch takes a list of sequences; pass one as [sequence]")
    history: list[float] = []
    for _ in range(iterations):
        parts = ordered_map(partial(_statistics, model), sequences, jobs)
        totals = next(parts)
        for part in parts:
            totals = tuple(total + more for total, more in zip(totals, part, strict=True))
        score, starts, moves, *emitted = totals
        model = HMM(
            normalised(starts, model.initial),
            normalised(moves, model.transitions),
            model.emissions.updated(tuple(emitted)),
        )
        history.append(float(score))
        if len(history) > 1 and abs(history[-1] - history[-2]) < tolerance:
            return Fit(model, history, converged=True)
    return Fit(model, history, converged=False)


def _statistics(model: HMM, sequence: ArrayLike) -> Statistics:
    score, gamma, moves = model._expect(sequence)
    return np.array(score), gamma[0], moves, *model.emissions.statistics(sequence, gamma)


def _as_graph(initial: np.ndarray, transitions: np.ndarray) -> Graph:
    source, target = np.nonzero(transitions)
    size, prob = len(initial), transitions[source, target]
    first = np.searchsorted(source, np.arange(size + 1)).astype(np.int32)
    columns = np.arange(size, dtype=np.int32)
    return Graph(
        first, target.astype(np.int32), ln(prob), prob, columns, ln(initial), np.zeros(size)
    )


def _summed(graph: Graph, scores: np.ndarray) -> Sweep:
    return sweep(graph, scores, len(scores), math.inf, summing=True)


def _dense(swept: Sweep, field: str) -> np.ndarray:
    table = np.full((len(swept.shifts), len(swept.graph.column)), -np.inf)
    table[swept.frames, swept.cells["node"]] = swept.cells[field]
    return table


@kernel
def _walk(bounds: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """`bounds` has each state's cumulative transitions, then the initial ones as a last row."""
    states = np.empty(len(draws), np.int64)
    state = len(bounds) - 1
    for t in range(len(draws)):
        state = states[t] = np.searchsorted(bounds[state], draws[t], side="right")
    return states

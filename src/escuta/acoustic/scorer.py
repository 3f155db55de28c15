"""State log-likelihoods, computed for LANES frames at a time.

Recognition takes a whole table of them. Alignment needs few states, and asks for each on demand.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from escuta import lanes
from escuta.acoustic.mixtures import Densities, Mixtures, padded
from escuta.hmm.graph import emission
from escuta.jit import inlined, tight_kernel, u32
from escuta.lanes import LANES, Lanes, load, multiply_add, splat, store


class Scratch(NamedTuple):
    frames: np.ndarray  # (dimensions, LANES): the frames being scored, one in each lane
    gaussians: np.ndarray  # their scores under each Gaussian of one state
    ranks: np.ndarray


class OnDemand(NamedTuple):
    """A source of emissions for `escuta.hmm.graph`, whose columns are tied states."""

    densities: Densities
    features: np.ndarray
    scratch: Scratch
    scores: np.ndarray  # (states, LANES)
    block: np.ndarray  # the block of frames, from 1, in each row of `scores` and `scratch.frames`


def scratch_for(mixtures: Mixtures) -> Scratch:
    size, most = padded(mixtures.means.shape[1]), mixtures.largest
    rows = lanes.rows(size + 2 * most)
    return Scratch(rows[:size], rows[size:-most], rows[-most:])


def score_states(mixtures: Mixtures, features: np.ndarray, top: int = 0) -> np.ndarray:
    """The (frames, states) table. With `top`, only that many Gaussians of a state count."""
    table = np.empty((len(features), mixtures.states), np.float32)
    _fill(mixtures.densities, features, top, scratch_for(mixtures), lanes.rows(_TILE), table)
    return table


def on_demand(mixtures: Mixtures, features: np.ndarray) -> OnDemand:
    scores = np.empty((mixtures.states, LANES), np.float32)
    block = np.zeros(mixtures.states + 1, np.int32)
    return OnDemand(mixtures.densities, features, scratch_for(mixtures), scores, block)


def score_path(mixtures: Mixtures, features: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Each frame's score in its own state."""
    scores = np.empty(len(states), np.float32)
    _follow(on_demand(mixtures, features), states, scores)
    return scores


@tight_kernel
def _follow(source: OnDemand, states: np.ndarray, scores: np.ndarray) -> None:
    for t in range(len(states)):
        scores[t] = emission(source, t, states[t])


@inlined
def put_frame(features: np.ndarray, frame: int, scratch: Scratch, lane: int) -> None:
    for d in range(features.shape[1]):
        scratch.frames[d, lane] = features[frame, d]


@inlined
def _add_square(total: Lanes, frames: np.ndarray, terms: np.ndarray, g: int, d: int) -> Lanes:
    distance = multiply_add(load(frames, d), terms[g, d, 0], terms[g, d, 1])
    return multiply_add(distance, distance, total)


@inlined
def score_gaussians(densities: Densities, state: int, scratch: Scratch) -> Lanes:
    """Fill `scratch.gaussians` for one state, and return the largest in each lane."""
    first, frames, terms = densities.first[state], scratch.frames, densities.terms
    best = splat(-np.inf)
    for row in range(densities.first[state + 1] - first):
        # Four sums, so that no addition waits for the one before.
        a = b = c = d = splat(0.0)
        g = u32(first + row)
        for four in range(len(frames) // 4):
            a = _add_square(a, frames, terms, g, 4 * four)
            b = _add_square(b, frames, terms, g, 4 * four + 1)
            c = _add_square(c, frames, terms, g, 4 * four + 2)
            d = _add_square(d, frames, terms, g, 4 * four + 3)
        score = densities.constant[g] - ((a + b) + (c + d))
        store(scratch.gaussians, row, score)
        best = lanes.maximum(best, score)
    return best


@inlined
def sum_relative(rows: np.ndarray, count: int, best: Lanes) -> Lanes:
    """Replace each of the first `count` rows by exp(row - best), and return their sum."""
    total = splat(0.0)
    for row in range(count):
        share = lanes.exp(load(rows, row) - best)
        store(rows, row, share)
        total = total + share
    return total


@inlined
def _score_state(densities: Densities, state: int, top: int, scratch: Scratch) -> Lanes:
    best = score_gaussians(densities, state, scratch)
    count = densities.first[state + 1] - densities.first[state]
    if not 0 < top < count:
        return best + lanes.log(sum_relative(scratch.gaussians, count, best))
    for rank in range(top):
        store(scratch.ranks, rank, splat(-np.inf))
    for row in range(count):
        lanes.keep_largest(scratch.ranks, top, load(scratch.gaussians, row))
    return best + lanes.log(sum_relative(scratch.ranks, top, best))


_TILE = 64  # states scored before they are copied out, so that the copy fills whole cache lines


@tight_kernel
def _fill(
    densities: Densities,
    features: np.ndarray,
    top: int,
    scratch: Scratch,
    tile: np.ndarray,
    table: np.ndarray,
) -> None:
    states = table.shape[1]
    for start in range(0, len(features), LANES):
        lanes.from_frames(features, start, scratch.frames)
        for base in range(0, states, _TILE):
            count = min(_TILE, states - base)
            for k in range(count):
                store(tile, k, _score_state(densities, base + k, top, scratch))
            lanes.to_frames(tile[:count], table[start:], base)


@overload(emission, jit_options={"forceinline": True, "_nrt": False})
def _on_demand_emission(source: Any, frame: Any, column: Any) -> Any:
    def score(source: Any, frame: Any, column: Any) -> Any:
        block = frame // LANES + 1
        if source.block[column] != block:
            if source.block[-1] != block:
                lanes.from_frames(source.features, (block - 1) * LANES, source.scratch.frames)
            source.block[column] = source.block[-1] = block
            store(source.scores, column, _score_state(source.densities, column, 0, source.scratch))
        return source.scores[column, frame % LANES]

    return score if getattr(source, "instance_class", None) is OnDemand else None

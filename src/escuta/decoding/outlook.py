"""Acoustic look-ahead: how well each tied state can go on through the next few frames.

It only guides pruning. With it, pass 1 needs about half as many tokens for the same accuracy.
"""

from typing import NamedTuple

import numpy as np

from escuta import lanes
from escuta.acoustic.topology import JUNCTION, StateGraph
from escuta.jit import tight_kernel, u32
from escuta.lanes import LANES, load, maximum, splat, store

_WORST = -1e4  # stands in for lower scores, so that differences stay finite


class Followers(NamedTuple):
    """Somewhere in the network, column c is followed by each of column[first[c]:first[c + 1]]."""

    first: np.ndarray
    column: np.ndarray


def followers(states: StateGraph, exit_roots: np.ndarray, roots: int) -> Followers:
    emitting = np.count_nonzero(states.column != JUNCTION)
    columns = int(states.column.max()) + 1
    # Exits and their roots are named after the columns.
    names = np.r_[states.column[:emitting], columns + exit_roots, columns + np.arange(roots)]
    size = columns + roots
    codes = _distinct(np.repeat(names, np.diff(states.first)) * size + names[states.target])
    source, target = np.divmod(codes, size)
    first = np.searchsorted(source, np.arange(size + 1))
    # An arc into a root stands for all the root's own.
    count = np.where(target < columns, 1, np.diff(first)[target])
    start = np.where(target < columns, np.arange(len(codes)), first[target])
    arcs = np.repeat(start - np.cumsum(count) + count, count) + np.arange(count.sum())
    source, target = np.divmod(_distinct(np.repeat(source, count) * size + target[arcs]), size)
    source, target = source[target < columns], target[target < columns]
    return Followers(np.searchsorted(source, np.arange(columns + 1)), target.astype(np.uint32))


def _distinct(codes: np.ndarray) -> np.ndarray:
    codes = np.sort(codes)
    return codes[np.r_[True, codes[1:] != codes[:-1]]]


def outlook(table: np.ndarray, frames: int, following: Followers, depth: int) -> np.ndarray:
    """For the first `frames` rows, the best sum of the next `depth` scores after each column."""
    out = np.zeros((frames, len(following.first) - 1), np.float32)
    if depth:
        _fill(table, following, depth, *(lanes.rows(out.shape[1]) for _ in range(3)), out)
    return out


# ahead[t, c] = max over followers f of (table[t + 1, f] + ahead[t + 1, f]), `depth` times over.
@tight_kernel
def _fill(
    table: np.ndarray,
    following: Followers,
    depth: int,
    block: np.ndarray,
    onward: np.ndarray,
    ahead: np.ndarray,
    out: np.ndarray,
) -> None:
    columns = out.shape[1]
    for start in range(0, len(out), LANES - depth):
        lanes.from_frames(table, start, block)
        for level in range(depth):
            for c in range(columns):
                score = maximum(load(block, c), _WORST)
                store(onward, c, lanes.shift_down(score + load(ahead, c) if level else score))
            for c in range(columns):
                best = splat(_WORST * depth)
                for k in range(u32(following.first[c]), u32(following.first[c + 1])):
                    best = maximum(best, load(onward, following.column[k]))
                store(ahead, c, best)
        lanes.to_frames(ahead, out[start : start + LANES - depth], 0)

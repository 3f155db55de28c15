"""Language model look-ahead: the best probability among the words that a node can still reach.

Nothing is tabulated for a history. A node reaches a few ranges of labels, a history's successors
are sorted by label, and the best of their overlap is found on demand and cached.
"""

import math
from typing import NamedTuple

import numpy as np

from escuta.acoustic.topology import StateGraph
from escuta.decoding.labels import Labels, label_log_prob
from escuta.jit import f32, i64, inlined, kernel, u32, u64
from escuta.lm.automaton import NO_STATE, Automaton, lower_bound
from escuta.lm.ngram import MAX_ORDER

_CACHE_BITS = 18
_RUN = 16  # successors that one entry of `run_best` covers
_LOWEST = -32.0  # a log probability that stands for all below it

ANSWER = np.dtype(
    [
        ("state", "i4"),
        ("key", "i4"),  # a set of labels, or ~label
        ("next", "i4"),  # for a set, the longest history that matters; for a label, the one after
        ("best", "f4"),  # the log probability from `state`
        ("paid", "f4"),  # how much of it is back-off on the way to `next`
    ]
)


class LabelSets(NamedTuple):
    """Set s is the labels in the sorted, disjoint ranges[first[s]:first[s + 1]]."""

    first: np.ndarray
    ranges: np.ndarray


class Successors(NamedTuple):
    """An automaton's arcs with a label in place of each word, sorted by label in each state.

    An arc is its label above `bits` bits of level. Its log probability is at most that many
    `step`s above _LOWEST: a bound is enough to prune by, and it halves the table.
    """

    first: np.ndarray
    arcs: np.ndarray
    run_best: np.ndarray  # levels
    bits: int
    step: float


class Lookahead(NamedTuple):
    lm: Automaton
    labels: Labels
    successors: Successors
    sets: LabelSets
    cache: np.ndarray
    chain: np.ndarray  # room for a state and its shorter ones


def label_sets(
    states: StateGraph, edge_ranges: np.ndarray, labels: int
) -> tuple[np.ndarray, LabelSets]:
    """The set that each emitting node reaches through its edges, and the distinct sets."""
    starts, ranges = _node_ranges(states.edge_nodes, edge_ranges)
    # Equal sets have equal sums of random marks at the bounds of their ranges.
    marks = np.random.default_rng(0).integers(2**64, size=labels + 1, dtype=np.uint64)
    sums = np.add.reduceat(marks[ranges[:, 1]] - marks[ranges[:, 0]], starts[:-1])
    _, example, reach = np.unique(sums, return_index=True, return_inverse=True)
    sizes = np.diff(starts)[example]
    first = np.r_[0, np.cumsum(sizes)]
    rows = np.repeat(starts[example] - first[:-1], sizes) + np.arange(first[-1])
    return reach.astype(np.int32), LabelSets(first.astype(np.int32), ranges[rows])


def _node_ranges(edge_nodes: np.ndarray, edge_ranges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each node's ranges start, and the ranges, joined where they touch or overlap."""
    used = edge_nodes >= 0
    node, ranges = edge_nodes[used], np.repeat(edge_ranges, used.sum(axis=1), axis=0)
    order = np.lexsort((ranges[:, 0], node))
    ranges, starts = ranges[order], np.r_[0, np.cumsum(np.bincount(node))]
    return starts, ranges[: _join(starts, ranges)]


@kernel
def _join(starts: np.ndarray, ranges: np.ndarray) -> int:
    size = k = 0
    for node in range(len(starts) - 1):
        starts[node] = size
        while k < starts[node + 1]:
            low, high, k = ranges[k, 0], ranges[k, 1], k + 1
            if size > starts[node] and low <= ranges[size - 1, 1]:
                ranges[size - 1, 1] = max(ranges[size - 1, 1], high)
            else:
                ranges[size, 0], ranges[size, 1], size = low, high, size + 1
    starts[-1] = size
    return size


def successors(lm: Automaton, labels: Labels) -> Successors:
    words = labels.word[: labels.end + 1]
    by_word = np.argsort(words, kind="stable")
    first_of_word = np.searchsorted(words[by_word], np.arange(max(lm.word.max(), words.max()) + 2))
    bits = 32 - len(words).bit_length()
    step = -_LOWEST / (2**bits - 1)
    first, arcs = _label_arcs(lm, first_of_word, by_word, labels.log_prob, bits, step)
    for state in np.flatnonzero(np.diff(first) > _SMALL).tolist():
        arcs[first[state] : first[state + 1]].sort()
    run_best = np.maximum.reduceat(arcs & (2**bits - 1), np.arange(0, len(arcs), _RUN))
    return Successors(first, arcs, run_best, bits, step)


_SMALL = 64  # up to here an insertion sort beats a call to NumPy's


@kernel
def _label_arcs(
    lm: Automaton,
    first_of_word: np.ndarray,
    by_word: np.ndarray,
    label_log_probs: np.ndarray,
    bits: int,
    step: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The `first` and `arcs` of `Successors`; small states come sorted."""
    size = 0
    for word in lm.word:
        size += first_of_word[word + 1] - first_of_word[word]
    first, keys, size = np.zeros(len(lm.first), np.int32), np.empty(size, np.uint32), 0
    for state in range(len(first) - 1):
        for arc in range(lm.first[state], lm.first[state + 1]):
            for k in range(first_of_word[lm.word[arc]], first_of_word[lm.word[arc] + 1]):
                log_prob = max(lm.log_prob[arc] + label_log_probs[by_word[k]], _LOWEST)
                level = min(math.ceil((log_prob - _LOWEST) / step), (1 << bits) - 1)
                key, at = by_word[k] << bits | level, size
                while size - first[state] < _SMALL and at > first[state] and keys[at - 1] > key:
                    keys[at] = keys[at - 1]
                    at -= 1
                keys[at] = key
                size += 1
        first[state + 1] = size
    return first, keys


def new_lookahead(lm: Automaton, labels: Labels, arcs: Successors, sets: LabelSets) -> Lookahead:
    """Each search needs its own, for the cache."""
    cache = np.zeros(1 << _CACHE_BITS, ANSWER)
    cache["state"] = NO_STATE
    return Lookahead(lm, labels, arcs, sets, cache, np.empty(MAX_ORDER, np.int32))


@inlined
def pair_hash(a: int, b: int, bits: int) -> int:
    mixed = (u64(a) << u64(32) | u64(u32(b))) * u64(0x9E3779B97F4A7C15)
    return mixed >> u64(64 - bits)


@inlined
def _holds(ahead: Lookahead, slot: int, state: int, key: int) -> bool:
    return ahead.cache[slot].state == state and ahead.cache[slot].key == key


@inlined
def _put(ahead: Lookahead, state: int, key: int, after: int, best: float, paid: float) -> None:
    answer = ahead.cache[pair_hash(state, key, _CACHE_BITS)]
    answer.state, answer.key, answer.next, answer.best, answer.paid = state, key, after, best, paid


@inlined
def answer_for_label(ahead: Lookahead, state: int, label: int) -> int:
    """The slot of the cache that has the label's probability, and the state after it."""
    slot = pair_hash(state, ~label, _CACHE_BITS)
    if not _holds(ahead, slot, state, ~label):
        log_prob, after = label_log_prob(ahead.lm, ahead.labels, state, label)
        _put(ahead, state, ~label, after, log_prob, 0.0)
    return slot


# best(h, set) = max(best arc of h into the set, backoff(h) + best(shorter(h), set)).
# If h has no arc into the set, paths move to the shorter history, where they merge with others.
@inlined
def answer_for_set(ahead: Lookahead, state: int, reach: int) -> int:
    lm, depth = ahead.lm, 0
    slot = pair_hash(state, reach, _CACHE_BITS)
    while state != NO_STATE and not _holds(ahead, slot, state, reach):
        ahead.chain[depth], state, depth = state, lm.shorter[state], depth + 1
        slot = pair_hash(state, reach, _CACHE_BITS)
    for level in range(depth - 1, -1, -1):
        longer = ahead.chain[level]
        best, after, paid = _best_arc(ahead, longer, reach), longer, f32(0)
        if state != NO_STATE:
            lower = ahead.cache[slot]
            if best == -np.inf:
                after, paid = lower.next, lm.backoff[longer] + lower.paid
            best = max(best, lm.backoff[longer] + lower.best)
        _put(ahead, longer, reach, after, best, paid)
        state, slot = longer, pair_hash(longer, reach, _CACHE_BITS)
    return slot


@inlined
def _best_arc(ahead: Lookahead, state: int, reach: int) -> float:
    first, arcs, run_best, bits, step = ahead.successors
    at, end, ranges = i64(first[state]), first[state + 1], ahead.sets.ranges
    best, levels = -1, (1 << bits) - 1
    for r in range(ahead.sets.first[reach], ahead.sets.first[reach + 1]):
        if at == end:
            break
        low, high = i64(ranges[r, 0]) << bits, i64(ranges[r, 1]) << bits
        if arcs[at] < low:
            at = lower_bound(arcs, at + 1, end, low)
        while at < end and arcs[at] < high:
            if at % _RUN == 0 and at + _RUN <= end and arcs[at + _RUN - 1] < high:
                best, at = max(best, i64(run_best[at // _RUN])), at + _RUN
            else:
                best, at = max(best, i64(arcs[at]) & levels), at + 1
    return f32(-np.inf if best < 0 else _LOWEST + step * best)

"""Counting the n-grams of a text, in one pass over its sorted windows."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from escuta.errors import EscutaError
from escuta.jit import inlined, tight_kernel
from escuta.lm.sentences import END, START, Sentences
from escuta.lm.windows import Windows

MEMORY_MB = 1000
COUNTS_TOLD_APART = 8  # in the counts of counts; discounts need no more

_WORD, _COUNT, _KEPT, _TOTAL, _TYPES, _SEEN, _SINCE = range(7)


class Counts(NamedTuple):
    """The n-grams of one order that the cut-off keeps, sorted, and their histories."""

    times: np.ndarray  # each one's count
    total: np.ndarray  # for each history, the sum of the counts after it, kept or not
    types: np.ndarray  # ... and how many those are
    with_count: np.ndarray  # how many n-grams, kept or not, have each count


class Tally(NamedTuple):
    word: np.ndarray  # this and `first` are as in an `NgramModel`
    first: np.ndarray
    orders: list[Counts]


class _Walk(NamedTuple):
    """A depth-first walk of the tree of n-grams. Row n is for order n; row 0 is the root."""

    path: np.ndarray  # the n-grams that begin the present window
    preceded: np.ndarray  # (orders, words): the last window in which each word came before
    with_count: np.ndarray
    min_count: np.ndarray
    position: np.ndarray  # the depth, and the number of windows so far


def count_ngrams(text: Sentences, order: int, memory_mb: float = MEMORY_MB) -> Windows:
    """Every occurrence of every n-gram. `tally` adds them up, once the cut-offs are known."""
    return Windows(text, order, int(memory_mb * 1e6))


def tally(windows: Windows, min_counts: Sequence[int], continuations: bool) -> Tally:
    """With `continuations`, an n-gram below the highest order counts the distinct words before it,
    unless it starts a sentence. Cut-offs always apply to occurrences."""
    order, size = windows.order, len(windows.text.words)
    walk = _Walk(
        np.zeros((order + 1, _SINCE + 1), np.int32),
        np.full((order if continuations else 0, size), -1, np.int32),
        np.zeros((order + 1, COUNTS_TOLD_APART), np.int64),
        np.array([0, 1, *min_counts[1:order]]).clip(max=2**31 - 1).astype(np.int32),
        np.zeros(2, np.int64),
    )
    # Five columns of each order's rows, but two of the highest, which are no histories.
    columns: list[list[bytearray]] = [
        [bytearray() for _ in range(_TYPES + 1 if n < order else _KEPT)]
        for n in range(1, order + 1)
    ]
    for block in chain(windows, [np.full((1, order + 1), -1, np.int32)]):
        out = np.empty((order + 1, _TYPES + 1, len(block)), np.int32)
        _walk(walk, block, out, filled := np.zeros(order + 1, np.int64))
        for n, own in enumerate(columns, 1):
            for column, values in zip(own, out[n], strict=False):
                column += values[: filled[n]].data
    rows = [[np.frombuffer(column, np.int32) for column in own] for own in columns]
    # Every word is a unigram, seen or not.
    unigrams = np.zeros((len(rows[0]), size), np.int32)
    unigrams[:, rows[0][_WORD]], unigrams[_WORD] = rows[0], np.arange(size)
    walk.path[0, _KEPT] = size
    rows[:1] = [list(walk.path[0, :_SEEN, None]), list(unigrams)]
    if (kept := sum(len(own[_WORD]) for own in rows[1:])) >= 2**31:
        raise EscutaError(f"{kept} n-grams are too many for a model; raise the cut-offs")
    first = np.concatenate([[0], *(own[_KEPT] for own in rows[:-1])], dtype=np.int32)
    return Tally(
        np.concatenate([own[_WORD] for own in rows[1:]]),
        np.cumsum(first, out=first),
        [
            Counts(own[_COUNT], histories[_TOTAL], histories[_TYPES], walk.with_count[n])
            for n, (histories, own) in enumerate(pairwise(rows), 1)
        ],
    )


@tight_kernel
def _walk(walk: _Walk, windows: np.ndarray, out: np.ndarray, filled: np.ndarray) -> None:
    path, order = walk.path, len(walk.path) - 1
    depth, number = walk.position[0], walk.position[1]
    for row in range(len(windows)):
        shared = 0
        while shared < depth and path[shared + 1, _WORD] == windows[row, shared + 1]:
            shared += 1
        while depth > shared:
            _leave(walk, depth, out, filled)
            depth -= 1
        while depth < order and (depth == 0 or windows[row, depth] != END):
            depth += 1
            for column in range(_SINCE):
                path[depth, column] = 0
            path[depth, _WORD], path[depth, _SINCE] = windows[row, depth], number
        before, opens = windows[row, 0], windows[row, 1] == START
        for n in range(1, depth + 1):
            path[n, _SEEN] += 1
            if n < len(walk.preceded) and not opens:
                path[n, _COUNT] += walk.preceded[n, before] < path[n, _SINCE]
                walk.preceded[n, before] = number
            else:
                path[n, _COUNT] += n > 1 or not opens  # nothing predicts the start
        number += 1
    walk.position[0], walk.position[1] = depth, number


@inlined
def _leave(walk: _Walk, n: int, out: np.ndarray, filled: np.ndarray) -> None:
    """The n-gram of order n has no more occurrences: tell its history, and list it if kept."""
    path, count = walk.path, walk.path[n, _COUNT]
    walk.with_count[n, min(count, COUNTS_TOLD_APART - 1)] += 1
    path[n - 1, _TOTAL] += count
    path[n - 1, _TYPES] += count > 0
    if path[n, _SEEN] >= walk.min_count[n]:
        path[n - 1, _KEPT] += 1
        for column in range(_TYPES + 1):
            out[n, column, filled[n]] = path[n, column]
        filled[n] += 1

"""Growing the trees that tie the states of phones in context."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import SIL, SP, SPN
from escuta.acoustic.tree import LEFT, PHONE, POSITION, RIGHT, Position, Tree
from escuta.jit import inlined, kernel, u64
from escuta.training.questions import clustered_questions, log_likelihood
from escuta.training.transitions import STATES

DEPTH = 4  # the column of the keys that says which state of the phone a row is for
MIN_LEAF_FRAMES = 60.0
MIN_GAIN = 100.0
_ASKED = (LEFT, RIGHT, POSITION)
_MIXER = u64(0x9E3779B97F4A7C15)

_POSITION_QUESTIONS = [
    *({position} for position in Position),
    {Position.FIRST, Position.ALONE},
    {Position.LAST, Position.ALONE},
]


class _Split(NamedTuple):
    loss: float  # the gain, negated for the heap
    state: int
    column: int
    question: int


def monophone_states(phones: int) -> np.ndarray:
    """A state for each phone and depth; the short pause is tied to the middle of the long one."""
    states = STATES * (np.arange(phones) - (np.arange(phones) > SP))[:, None] + np.arange(STATES)
    states[SP] = states[SIL, 1]
    return states


def grow_tree(
    keys: np.ndarray,
    moments: np.ndarray,
    floor: np.ndarray,
    phones: int,
    leaves: int,
    questions: Sequence[frozenset[int]] | None,
) -> Tree:
    """Split the leaf that gains most until there are `leaves` or no split is worth making.

    Each row of `keys` is a context and a depth; `moments` has its [count, Σx, Σx²].
    """
    start = monophone_states(phones)
    root = start[keys[:, PHONE], keys[:, DEPTH]]
    if questions is None:
        by_phone = _sum_by(moments, np.arange(len(keys)), root[:, None], start.max() + 1)[0, start]
        by_phone[SP] = 0
        questions = clustered_questions(by_phone, floor)
    answers = np.zeros((len(_POSITION_QUESTIONS) + len(questions), phones), bool)
    for row, members in zip(answers, [*_POSITION_QUESTIONS, *questions], strict=True):
        row[list(members)] = True
    splitter = _Splitter(keys, moments, floor, answers)

    roots, nodes = ~start, np.empty((max(leaves, 1), 4), np.int32)
    # For each leaf: its rows, and the array and place that link to it.
    rows = [np.flatnonzero(root == state) for state in range(start.max() + 1)]
    links = {int(start[p, k]): (roots[p], k) for p in range(SPN + 1, phones) for k in range(STATES)}
    heap = sorted(split for state in links if (split := splitter.best(state, rows[state])))
    used = 0
    while heap and len(rows) < leaves:
        _, state, column, question = heapq.heappop(heap)
        new, (holder, place) = len(rows), links[state]
        holder[place], nodes[used] = used, (column, question, ~state, ~new)
        links[state], links[new] = (nodes[used], 2), (nodes[used], 3)
        used += 1
        yes = answers[question, keys[rows[state], column]]
        rows.append(rows[state][yes])
        rows[state] = rows[state][~yes]
        for leaf in (state, new):
            if split := splitter.best(leaf, rows[leaf]):
                heapq.heappush(heap, split)
    return Tree(roots.astype(np.int32), nodes[:used].copy(), answers)


class _Splitter:
    def __init__(
        self, keys: np.ndarray, moments: np.ndarray, floor: np.ndarray, answers: np.ndarray
    ) -> None:
        self.values = keys[:, _ASKED].astype(np.int64, "C")
        self.moments, self.floor, self.answers = moments, floor, answers

    def best(self, state: int, rows: np.ndarray) -> _Split | None:
        """The split of `rows` that raises their likelihood most, if any is allowed."""
        positions, splits = len(_POSITION_QUESTIONS), []
        sums = _sum_by(self.moments, rows, self.values, self.answers.shape[1])
        for column, by_value in zip(_ASKED, sums, strict=True):
            low, high = (0, positions) if column == POSITION else (positions, None)
            gain, question = _best_question(by_value, self.answers[low:high], self.floor)
            # Rounded, so that of two columns that split alike the first always wins.
            splits.append(_Split(-round(gain, 3), state, column, low + question))
        return min((split for split in splits if -split.loss >= MIN_GAIN), default=None)


@kernel
def _best_question(by_value: np.ndarray, answers: np.ndarray, floor: np.ndarray) -> tuple:
    """Its gain and its number. `by_value` has the moments for each phone or position."""
    seen, halves = np.flatnonzero(by_value[:, 0]), np.zeros((2, by_value.shape[1]))
    for value in seen:
        _add(halves[0], by_value[value])
    unsplit, best, tried = log_likelihood(halves[0], floor), (-np.inf, 0), [u64(0)]
    for question in range(len(answers)):
        mark = u64(0)  # among the few phones that a leaf has seen, most questions divide alike
        for value in seen:
            mark = mark * _MIXER + u64(answers[question, value] != answers[question, seen[0]])
        if mark in tried:
            continue
        tried.append(mark)
        halves[:] = 0
        for value in seen:
            _add(halves[int(answers[question, value])], by_value[value])
        if min(halves[0, 0], halves[1, 0]) >= MIN_LEAF_FRAMES:
            gain = log_likelihood(halves[0], floor) + log_likelihood(halves[1], floor) - unsplit
            best = (gain, question) if gain > best[0] else best
    return best


@kernel
def _sum_by(moments: np.ndarray, rows: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """For each column of `values`, the moments of the rows that have each value."""
    sums = np.zeros((values.shape[1], size, moments.shape[1]))
    for row in rows:
        for column in range(len(sums)):
            _add(sums[column, values[row, column]], moments[row])
    return sums


@inlined
def _add(total: np.ndarray, part: np.ndarray) -> None:
    for d in range(len(part)):
        total[d] += part[d]

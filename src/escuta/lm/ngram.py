"""A back-off n-gram model as one sorted table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from escuta.jit import kernel
from escuta.lm.automaton import NO_STATE, Automaton, find_arc, score_words
from escuta.text import SENTENCE_END, SENTENCE_START, UNKNOWN, fold

MAX_ORDER = 16
NEVER = -99 * math.log(10)  # how ARPA files write a probability of zero


@dataclass(frozen=True)
class NgramModel:
    """N-grams are sorted by order, then history, then word; the unigram of word w is row w.

    As a history, row r is state r + 1; state 0 is the empty history.
    """

    words: list[str]
    counts: tuple[int, ...]  # rows of each order
    word: np.ndarray  # each row's last word
    log_prob: np.ndarray
    first: np.ndarray  # the rows that continue state s are first[s]:first[s + 1]
    backoff: np.ndarray  # of each state; the highest order has none
    _automata: dict[int, Automaton] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def from_orders(
        cls,
        words: list[str],
        keys: Sequence[np.ndarray],
        log_probs: Sequence[np.ndarray],
        backoffs: Sequence[np.ndarray],
    ) -> NgramModel:
        """Each order's sorted `keys` are (index of the history in the order below) * V + word."""
        counts, size = tuple(map(len, keys)), len(words)
        histories = (1, *counts[:-1])
        successors = [
            np.bincount(key // size, minlength=n) for key, n in zip(keys, histories, strict=True)
        ]
        return cls(
            words,
            counts,
            np.concatenate([(key % size).astype(np.int32) for key in keys]),
            np.concatenate(log_probs, dtype=np.float32),
            np.cumsum(np.concatenate([[0], *successors]), dtype=np.int32),
            np.concatenate([[0], *backoffs[: len(counts) - 1]], dtype=np.float32),
        )

    @property
    def order(self) -> int:
        return len(self.counts)

    @cached_property
    def history(self) -> np.ndarray:
        """The state that each row continues."""
        return np.repeat(np.arange(len(self.backoff), dtype=np.int32), np.diff(self.first))

    @cached_property
    def ids(self) -> dict[str, int]:
        """Words by spelling, and by folded spelling where that is free."""
        exact = {word: index for index, word in enumerate(self.words)}
        return {fold(word): index for word, index in reversed(exact.items())} | exact

    def automaton(self, history: int = 0) -> Automaton:
        longest = min(history or self.order, self.order - 1)
        if longest not in self._automata:
            states = 1 + sum(self.counts[:longest])
            target, shorter = _link(self.first, self.word, self.backoff, states)
            start, end = self.words.index(SENTENCE_START), self.words.index(SENTENCE_END)
            rows = slice(self.first[states])
            self._automata[longest] = Automaton(
                self.first[: states + 1],
                self.word[rows],
                self.log_prob[rows],
                target,
                shorter,
                self.backoff[:states],
                self.word[: states - 1],
                int(target[start]),
                end,
            )
        return self._automata[longest]

    def log10_probabilities(self, words: Sequence[str]) -> np.ndarray:
        """log10 P of each word of a sentence and of its end; unknown words count as <unk>."""
        unknown = self.ids.get(UNKNOWN, -1)
        ids = [self.ids.get(word, self.ids.get(fold(word), unknown)) for word in words]
        sentence = np.array([*ids, self.ids[SENTENCE_END]], np.int32)
        return score_words(self.automaton(), sentence) / math.log(10)


@kernel
def _link(
    first: np.ndarray, word: np.ndarray, backoff: np.ndarray, states: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give each row the longest history among the first `states` that affects what follows."""
    target = np.empty(first[states], np.int32)
    shorter = np.full(states, NO_STATE, np.int32)
    for state in range(states):
        for row in range(first[state], first[state + 1]):
            suffix, lower = 0, shorter[state]
            while lower != NO_STATE:
                found = find_arc(first, word, lower, word[row])
                if found >= 0:
                    suffix = target[found]
                    break
                lower = shorter[lower]
            target[row], own = suffix, row + 1
            if own < states:
                shorter[own] = suffix
                if first[own + 1] > first[own] or backoff[own] != 0:
                    target[row] = own
    return target, shorter

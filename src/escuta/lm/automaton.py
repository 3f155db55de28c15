"""What the decoder sees of a language model or a grammar."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from escuta.jit import i64, inlined, kernel, u64

NO_STATE = NO_WORD = -1


class Automaton(NamedTuple):
    """A deterministic automaton over words, with back-off; weights are natural logarithms.

    A word with no arc from a state is sought from its `shorter` state, at the cost `backoff`.
    A grammar has NO_STATE there, which forbids the word. A sentence ends by the word `end`.
    """

    first: np.ndarray  # state s has the arcs first[s]:first[s + 1], sorted by word
    word: np.ndarray
    log_prob: np.ndarray
    target: np.ndarray
    shorter: np.ndarray
    backoff: np.ndarray
    last_word: np.ndarray  # that leads to each state from 1 on, where all agree; else NO_WORD
    start: int
    end: int


class LanguageModel(Protocol):
    @property
    def words(self) -> Sequence[str]: ...

    def automaton(self, history: int = 0) -> Automaton:
        """With `history`, a cheaper approximation that may forget all but that many words."""


@inlined
def lower_bound(values: np.ndarray, low: int, high: int, value: int) -> int:
    """The first index in low:high whose value is not below `value`."""
    low, high = i64(low), i64(high)
    while low < high:
        middle = (low + high) >> 1
        if values[u64(middle)] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def find_arc(first: np.ndarray, words: np.ndarray, state: int, word: int) -> int:
    arc = lower_bound(words, first[state], first[state + 1], word)
    return arc if arc < first[state + 1] and words[arc] == word else -1


@inlined
def advance(lm: Automaton, state: int, word: int) -> tuple[float, int]:
    """The log probability of `word` in `state`, and the state after it."""
    cost = 0.0
    while state != NO_STATE:
        arc = find_arc(lm.first, lm.word, state, word)
        if arc >= 0:
            return cost + lm.log_prob[arc], i64(lm.target[arc])
        cost += lm.backoff[state]
        state = lm.shorter[state]
    return -np.inf, NO_STATE


@kernel
def score_words(lm: Automaton, words: np.ndarray) -> np.ndarray:
    """Each word's log probability in a run of sentences. An impossible word clears the history."""
    scores = np.empty(len(words))
    state = lm.start
    for k in range(len(words)):
        scores[k], state = advance(lm, state, words[k])
        if words[k] == lm.end:
            state = lm.start
        elif state == NO_STATE:
            state = 0
    return scores

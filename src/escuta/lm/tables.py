"""A model as plain tables of n-grams, which is how files list it and how it is edited."""

import math
from typing import NamedTuple

import numpy as np

from escuta.errors import EscutaError
from escuta.jit import kernel
from escuta.lm.automaton import NO_STATE, Automaton, advance
from escuta.lm.ngram import NEVER, NgramModel


class Section(NamedTuple):
    """The n-grams of one order."""

    words: np.ndarray  # (n-grams, order)
    log_prob: np.ndarray  # NaN for a history that is only implied
    backoff: np.ndarray

    @classmethod
    def of(cls, words: np.ndarray, log_prob: np.ndarray | float) -> Section:
        zeros = np.zeros(len(words), np.float32)
        return cls(words.astype(np.int32), (zeros + log_prob).astype(np.float32), zeros)

    def joined(self, other: Section) -> Section:
        return Section(*map(np.concatenate, zip(self, other, strict=True)))

    def taken(self, rows: np.ndarray) -> Section:
        return Section(*(column[rows] for column in self))


def sections_of(model: NgramModel) -> list[Section]:
    sections, words, start, below = [], np.empty((1, 0), np.int32), 0, -1
    backoffs = np.pad(model.backoff[1:], (0, model.counts[-1]))
    for count in model.counts:
        rows = slice(start, start + count)
        words = np.c_[words[model.history[rows] - 1 - below], model.word[rows]]
        sections.append(Section(words, model.log_prob[rows].copy(), backoffs[rows]))
        below, start = start, start + count
    return sections


def _find(keys: list[np.ndarray], ngrams: np.ndarray) -> np.ndarray:
    """The index of each n-gram in its order, or -1."""
    index = ngrams[:, 0].astype(np.int64)
    for n in range(1, ngrams.shape[1]):
        wanted = index * len(keys[0]) + ngrams[:, n]
        order = np.argsort(wanted)  # a search for sorted values stays in cache
        index[order] = np.searchsorted(keys[n], wanted[order])
        index[np.append(keys[n], np.iinfo(np.int64).max)[index] != wanted] = -1
    return index


def assemble(words: list[str], sections: list[Section], *, merge: bool = False) -> NgramModel:
    """Unigrams must be in the order of `words`. With `merge`, a repeated n-gram keeps its best."""
    keys, sections = [np.arange(len(words))], list(sections)
    while (n := len(keys)) < len(sections):
        ngrams = sections[n].words
        history = _find(keys, ngrams[:, :-1])
        if (history < 0).any():  # pruning can remove a history and keep what continues it
            missing = np.unique(ngrams[history < 0, :-1], axis=0)
            sections[n - 1] = sections[n - 1].joined(Section.of(missing, math.nan))
            del keys[-1]
            continue
        key = history * len(words) + ngrams[:, -1]
        order = np.argsort(key)
        starts = np.flatnonzero(np.diff(key[order], prepend=-1))
        if len(starts) < len(key) and not merge:
            repeated = ngrams[order[np.diff(key[order]).argmin()]]
            raise EscutaError(
                f"the {n + 1}-gram {' '.join(words[w] for w in repeated)!r} is listed twice"
            )
        best = np.maximum.reduceat(sections[n].log_prob[order], starts)
        keys.append(key[order[starts]])
        sections[n] = sections[n].taken(order[starts])._replace(log_prob=best)
        implied = np.isnan(best)
        best[implied] = _backed_off(keys, sections, sections[n].words[implied])
    _, log_probs, backoffs = zip(*sections, strict=True)
    return NgramModel.from_orders(words, keys, log_probs, backoffs)


def _backed_off(keys: list[np.ndarray], sections: list[Section], ngrams: np.ndarray) -> np.ndarray:
    """The log probabilities of n-grams that are not listed."""
    below, suffixes = sections[ngrams.shape[1] - 2], ngrams[:, 1:]
    history, suffix = _find(keys, ngrams[:, :-1]), _find(keys, suffixes)
    lower = np.append(below.log_prob, 0)[suffix]
    if (suffix < 0).any():
        lower[suffix < 0] = _backed_off(keys, sections, suffixes[suffix < 0])
    return np.append(below.backoff, 0)[history] + lower


def normalised(model: NgramModel) -> NgramModel:
    """The model with the back-off weights that make every history's probabilities sum to 1."""
    fresh = NgramModel(
        model.words, model.counts, model.word, model.log_prob.copy(), model.first, 0 * model.backoff
    )
    _normalise(fresh.automaton())
    return fresh


@kernel
def _normalise(lm: Automaton) -> None:
    for state in range(len(lm.backoff)):
        listed, covered = 0.0, 0.0
        for arc in range(lm.first[state], lm.first[state + 1]):
            listed += math.exp(lm.log_prob[arc])
            covered += math.exp(advance(lm, lm.shorter[state], lm.word[arc])[0])
        if state == 0 or covered > 1 - 1e-5 or listed > 1 - 1e-6:  # nothing is left to back off to
            lm.backoff[state] = NEVER if state else 0.0
            for arc in range(lm.first[state], lm.first[state + 1]):
                lm.log_prob[arc] = max(lm.log_prob[arc] - math.log(listed), NEVER)
        else:
            lm.backoff[state] = math.log((1 - listed) / (1 - covered))


@kernel
def conditional(lm: Automaton, ngrams: np.ndarray) -> np.ndarray:
    """ln P(last word | the others) for each row. An unknown word, -1, clears the history."""
    scores = np.empty(len(ngrams))
    for row in range(len(ngrams)):
        state = 0
        for word in ngrams[row]:
            scores[row], state = advance(lm, 0 if state == NO_STATE else state, word)
    return scores

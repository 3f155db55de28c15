"""Counting the n-grams of a text."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from escuta.jit import kernel
from escuta.lm.sentences import END, MARKS, UNK, Sentences
from escuta.text import fold


class Counts(NamedTuple):
    """The distinct n-grams of one order, sorted."""

    history: np.ndarray  # the n-gram less its last word, as an index into the order below
    word: np.ndarray
    suffix: np.ndarray  # ... and less its first
    seen: np.ndarray  # how many times


def limit_vocabulary(text: Sentences, size: int, allowed: Collection[str] | None) -> Sentences:
    """Turn into <unk> what is not `allowed` or not among the `size` commonest words.

    Allowed words that the text lacks join the vocabulary, and get the probability of unseen ones.
    """
    counts = np.bincount(text.ids, minlength=len(text.words))
    ranked = (len(MARKS) + np.argsort(-counts[len(MARKS) :], kind="stable")).tolist()
    unseen: list[str] = []
    if allowed is not None:
        wanted = {fold(word): word for word in allowed if fold(word) not in MARKS}
        ranked = [word for word in ranked if wanted.pop(fold(text.words[word]), None)]
        capitals = any(word.isupper() for word in text.words)
        unseen = [spelling if capitals else word for word, spelling in wanted.items()]
    kept = [*range(len(MARKS)), *ranked[: size or None]]
    renumbered = np.full(len(text.words), UNK, np.int32)
    renumbered[kept] = np.arange(len(kept))
    vocabulary = [text.words[word] for word in kept] + unseen
    return Sentences(vocabulary[: size + len(MARKS) if size else None], renumbered[text.ids])


def count_ngrams(text: Sentences, order: int) -> list[Counts]:
    size = len(text.words)
    none = np.zeros(size, np.int32)
    counts = np.bincount(text.ids, minlength=size).astype(np.int32)
    orders = [Counts(none, np.arange(size, dtype=np.int32), none, counts)]
    ending = text.ids.copy()
    for _ in range(1, order):
        orders.append(Counts(*_extend(text.ids, ending, len(orders[-1].word), size)))
    return orders


@kernel
def _extend(ids: np.ndarray, ending: np.ndarray, histories: int, size: int) -> tuple:
    """Count the next order. `ending` has the n-gram that ends at each place, or -1; it is updated.

    Two stable counting sorts, by word and then by history, put equal n-grams side by side.
    """
    by_word, by_history = np.zeros(size + 1, np.int32), np.zeros(histories + 1, np.int32)
    for at in range(1, len(ids)):
        if ending[at - 1] >= 0 and ids[at - 1] != END:
            by_word[ids[at] + 1] += 1
            by_history[ending[at - 1] + 1] += 1
    for cursor in (by_word, by_history):
        for k in range(1, len(cursor)):
            cursor[k] += cursor[k - 1]
    total = by_word[size]
    # Each record is a place, its history and its suffix.
    unsorted = np.empty((total, 3), np.int32)
    for at in range(1, len(ids)):
        if ending[at - 1] >= 0 and ids[at - 1] != END:
            k = by_word[ids[at]]
            unsorted[k, 0], unsorted[k, 1], unsorted[k, 2] = at, ending[at - 1], ending[at]
            by_word[ids[at]] += 1
    order = np.empty(total, np.int32)
    for k in range(total):
        order[by_history[unsorted[k, 1]]] = k
        by_history[unsorted[k, 1]] += 1

    history, word = np.empty(total, np.int32), np.empty(total, np.int32)
    suffix, count = np.empty(total, np.int32), np.zeros(total, np.int32)
    ending[:] = -1
    n = -1
    for k in order:
        at = unsorted[k, 0]
        if n < 0 or history[n] != unsorted[k, 1] or suffix[n] != unsorted[k, 2]:
            n += 1
            history[n], suffix[n], word[n] = unsorted[k, 1], unsorted[k, 2], ids[at]
        count[n] += 1
        ending[at] = n
    return history[: n + 1], word[: n + 1], suffix[: n + 1], count[: n + 1]

"""A backward n-gram model, as Julius's second pass takes, turned to run forward."""

from itertools import pairwise

import numpy as np

from escuta.lm import NgramModel
from escuta.lm.ngram import NEVER
from escuta.lm.tables import Section, assemble, conditional, sections_of
from escuta.text import SENTENCE_END, SENTENCE_START


def turned_forward(backward: NgramModel) -> NgramModel:
    """The model that gives every sentence the probability that `backward` gives its reverse.

    A sentence's log probability is a sum over the listed n-grams in it: each adds what it gains
    over backing off, and its own back-off weight. That sum has no direction. Read forward, an
    n-gram's score is the sum over itself and its histories in `backward`, and backing off is free.
    """
    words, sections = list(backward.words), sections_of(backward)
    first, last = words.index(SENTENCE_START), words.index(SENTENCE_END)
    # Toolkits differ on which mark begins a reversed sentence; that one is continued.
    continued = np.bincount(backward.history, minlength=len(words) + 1)[1:]
    if continued[last] > continued[first]:
        first, last = last, first
    words[first], words[last] = SENTENCE_END, SENTENCE_START

    log_prob, history = backward.log_prob.astype(float), backward.history
    log_prob[first] = 0
    backoff = np.pad(backward.backoff, (0, backward.counts[-1])).astype(float)
    backoff[1:][backward.word == last] = 0
    sums = np.zeros(len(log_prob) + 1)  # by state, as `backoff` is
    for section, (start, end) in zip(
        sections, pairwise(np.cumsum([0, *backward.counts])), strict=True
    ):
        rows, own = slice(start, end), slice(start + 1, end + 1)
        gain = log_prob[rows] - backoff[history[rows]]
        if start:
            gain = gain - conditional(backward.automaton(), section.words[:, 1:].copy())
        sums[own] = sums[history[rows]] + gain + backoff[own]
    scores = sums[1:]
    # A forward model never scores its first mark, so the other pays for both.
    scores[np.concatenate([s.words[:, 0] == first for s in sections])] += scores[last]
    scores[last] = NEVER
    parts = np.split(scores, np.cumsum(backward.counts)[:-1])
    return assemble(
        words, [Section.of(s.words[:, ::-1], p) for s, p in zip(sections, parts, strict=True)]
    )

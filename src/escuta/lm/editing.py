"""New models from old: mixing, pruning, and favouring some words and phrases."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np

from escuta.errors import EscutaError
from escuta.lm.automaton import score_words
from escuta.lm.ngram import NEVER, NgramModel
from escuta.lm.sentences import START, number_sentences
from escuta.lm.tables import Section, assemble, conditional, normalised, sections_of
from escuta.text import NO_LANGUAGE, SENTENCE_END, SENTENCE_START, fold

ADDED_WORD = 2e-4  # the least probability of a word that is added: that of a common one
BOOSTED_START, BOOSTED_NEXT = 2e-3, 0.3  # ... of a phrase's first word, and of each next one
_MOST_ADDED = 0.5  # of any history's probability


def _numbers(model: NgramModel, words: Sequence[str]) -> np.ndarray:
    return np.array([model.ids.get(w, model.ids.get(fold(w), -1)) for w in words], np.int32)


def fit_weights(
    models: Sequence[NgramModel], text: str, language: str = NO_LANGUAGE
) -> list[float]:
    """The mixture weights that make `text` likeliest, by EM."""
    sentences = number_sentences(text, models[0].ids, language)
    said = sentences.ids[:]
    stream = said[said != START]
    probs = np.exp(
        [score_words(m.automaton(), _numbers(m, sentences.words)[stream]) for m in models]
    )
    probs, weights = probs[:, probs.any(axis=0)], np.full(len(models), 1 / len(models))
    if not probs.size:
        raise EscutaError("the held-out text has no words")
    for _ in range(500):
        weights, before = weights * (probs / (weights @ probs)).mean(axis=1), weights
        if np.abs(weights - before).max() < 1e-6:
            break
    return list(map(float, weights))


def mix(models: Sequence[NgramModel], weights: Sequence[float]) -> NgramModel:
    """One back-off model that gives every n-gram of any of `models` its mixed probability."""
    if len(weights) != len(models) or not min(weights) >= 0 or not 0 < sum(weights) < math.inf:
        raise EscutaError(f"mixing {len(models)} models needs as many weights, none negative")
    spellings = {fold(word): word for model in models[::-1] for word in model.words}
    number = {word: k for k, word in enumerate(spellings)}
    words, tables = list(spellings.values()), []
    for model in models:
        renumbered = np.array([number[fold(word)] for word in model.words], np.int32)
        tables.append([renumbered[section.words] for section in sections_of(model)])
    sections = []
    for n in range(max(map(len, tables))):
        ngrams = np.concatenate([t[n] for t in tables if n < len(t)]) if n else np.c_[: len(words)]
        total = np.zeros(len(ngrams))
        for model, weight in zip(models, weights, strict=True):
            own = conditional(model.automaton(), _numbers(model, words)[ngrams])
            total += weight / sum(weights) * np.exp(own)
        sections.append(Section.of(ngrams, np.log(total.clip(math.exp(NEVER)))))
    return normalised(assemble(words, sections, merge=True))


def prune(model: NgramModel, size: int) -> NgramModel:
    """Keep the `size` n-grams whose loss would raise the entropy most (Stolcke, 1998)."""
    if size < model.counts[0]:
        raise EscutaError(f"a size of {size} cannot hold the model's {model.counts[0]} words")
    sections, history = sections_of(model), model.history
    prob = np.exp(model.log_prob, dtype=float)
    lower = np.exp(
        np.concatenate(
            [conditional(model.automaton(), s.words[:, 1:].copy()) for s in sections[1:]] or [[]]
        )
    )
    lower = np.r_[prob[: model.counts[0]], lower]
    bounds = np.cumsum([0, *model.counts])
    # How often each history comes; sentences start as often as they end.
    reached = np.r_[1.0, prob]
    reached[1 + model.ids[SENTENCE_START]] = prob[model.ids[SENTENCE_END]]
    for start, end in pairwise(bounds[1:]):
        reached[1 + start : 1 + end] *= reached[history[start:end]]
    left, uncovered = ((1 - np.bincount(history, p)).clip(1e-12)[history] for p in (prob, lower))
    backoff = np.log((left + prob) / (uncovered + lower))
    change = prob * (np.log(lower / prob) + backoff) + left * (backoff - np.log(left / uncovered))
    worth = -reached[history] * change
    worth[: model.counts[0]] = np.inf
    for start, end in zip(
        bounds[-2:1:-1], bounds[:2:-1], strict=True
    ):  # a history outlives its rows
        np.maximum.at(worth, history[start:end] - 1, worth[start:end])
    kept = np.zeros(len(worth), bool)
    kept[np.argsort(-worth, kind="stable")[:size]] = True
    parts = [s.taken(own) for s, own in zip(sections, np.split(kept, bounds[1:-1]), strict=True)]
    return normalised(assemble(model.words, [part for part in parts if len(part.words)]))


def favour(model: NgramModel, added: Sequence[str], phrases: Sequence[Sequence[str]]) -> NgramModel:
    """Make the folded words `added` as likely as common ones, and `phrases` far likelier."""
    fresh = [
        w for w in dict.fromkeys([*added, *(w for p in phrases for w in p)]) if w not in model.ids
    ]
    number = model.ids | {word: len(model.words) + k for k, word in enumerate(fresh)}
    floors: dict[tuple[int, ...], float] = {
        (number[word],): ADDED_WORD for word in [*added, *fresh]
    }
    for phrase in phrases:
        ids = tuple(number[word] for word in phrase)
        floors[ids[:1]] = BOOSTED_START
        for end in range(2, len(ids) + 1):
            floors.setdefault(
                ids[max(0, end - model.order) : end],
                BOOSTED_NEXT if model.order > 1 else BOOSTED_START,
            )

    sections = sections_of(model)
    sections[0] = sections[0].joined(
        Section.of(np.c_[len(model.words) : len(model.words) + len(fresh)], NEVER)
    )
    histories: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
    for ngram in floors:
        histories.setdefault(ngram[:-1], []).append(ngram)
    additions = []
    for history, ngrams in histories.items():
        # The history's old distribution is mixed with one over the favoured words.
        section, rows = sections[len(history)], np.array(ngrams, np.int32)
        shares = np.array([floors[ngram] for ngram in ngrams])
        shares *= min(1.0, _MOST_ADDED / shares.sum())
        section.log_prob[_rows_after(section, history)] += math.log1p(-shares.sum())
        mixed = np.log(shares + (1 - shares.sum()) * np.exp(conditional(model.automaton(), rows)))
        if history:
            additions.append(Section.of(rows, mixed))
        else:
            section.log_prob[rows[:, 0]] = mixed
    for n, section in enumerate(sections):
        if own := [addition for addition in additions if addition.words.shape[1] == n + 1]:
            sections[n] = section.joined(reduce(Section.joined, own))
    return normalised(assemble(model.words + fresh, sections, merge=True))


def _rows_after(section: Section, history: tuple[int, ...]) -> slice:
    low, high = 0, len(section.words)
    for column, word in enumerate(history):
        low, high = low + np.searchsorted(section.words[low:high, column], [word, word + 1])
    return slice(low, high)

"""Estimating a language model from text, and measuring one on text."""

import math
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from escuta.errors import EscutaError
from escuta.lm.automaton import score_words
from escuta.lm.counts import MEMORY_MB, count_ngrams
from escuta.lm.ngram import MAX_ORDER, NgramModel
from escuta.lm.sentences import END, START, Text, limit_vocabulary, number_sentences
from escuta.lm.smoothing import Smoothing, smoothed
from escuta.text import NO_LANGUAGE, UNKNOWN, fold, language_tag

_MOST_MEMORY_MB = 32_000  # places in a sort are 32-bit


def train(
    text: Text,
    *,
    order: int = 3,
    smoothing: Smoothing = "kneser-ney",
    language: str = NO_LANGUAGE,
    min_counts: Sequence[int] = (1,),
    max_words: int = 0,
    vocabulary: Collection[str] | None = None,
    known: Container[str] = (),
    memory_mb: float = MEMORY_MB,
) -> NgramModel:
    """Estimate a model from `text`, one sentence a line.

    `min_counts` has the cut-offs from the bigrams up; its last value serves all higher orders.
    Words outside `vocabulary`, or past the `max_words` commonest, count as <unk>.
    Words in `known` or `vocabulary` keep their punctuation, as "e-mail" does.
    Counting goes through temporary files rather than take more than `memory_mb`.
    """
    if not 1 <= order <= MAX_ORDER:
        raise EscutaError(f"the order is {order}, but must be from 1 to {MAX_ORDER}")
    if not min_counts or list(min_counts) != sorted(min_counts) or min_counts[0] < 1:
        raise EscutaError("count cut-offs must be at least 1, and must not fall as the order rises")
    if smoothing not in get_args(Smoothing):
        raise EscutaError(f"smoothing must be one of {', '.join(get_args(Smoothing))}")
    if max_words < 0:
        raise EscutaError(f"the vocabulary limit is {max_words}, but must not be negative")
    if not 0 < memory_mb <= _MOST_MEMORY_MB:
        raise EscutaError(f"the memory budget must be above 0 and at most {_MOST_MEMORY_MB} MB")
    known = known or {fold(word) for word in vocabulary or ()}
    # A quarter for the text, and the rest for sorting it.
    sentences = number_sentences(text, known, language_tag(language), int(memory_mb * 1e6 / 4))
    if not len(sentences.ids):
        raise EscutaError("the text has no words")
    sentences = limit_vocabulary(sentences, max_words, vocabulary)
    cutoffs = [1, *min_counts, *[min_counts[-1]] * order]
    windows = count_ngrams(sentences, order, memory_mb)
    return smoothed(sentences.words, windows, cutoffs, smoothing, warn=True)


@dataclass(frozen=True)
class Perplexity:
    perplexity: float  # over known words and sentence ends
    oov: int  # words that the model does not know
    words: int
    sentences: int
    log10_probability: float


def perplexity(model: NgramModel, text: Text, language: str = NO_LANGUAGE) -> Perplexity:
    sentences = number_sentences(text, model.ids, language_tag(language))
    if not len(sentences.ids):
        raise EscutaError("the text has no words")
    unknown = model.ids.get(UNKNOWN, -1)
    ids = np.array([model.ids.get(fold(word), unknown) for word in sentences.words], np.int32)
    said = sentences.ids[:]
    stream = ids[said[said != START]]
    known = score_words(model.automaton(), stream)[stream != unknown]
    ends = int((said == END).sum())
    return Perplexity(
        perplexity=math.exp(min(-known.mean(), 700)),
        oov=len(stream) - len(known),
        words=len(stream) - ends,
        sentences=ends,
        log10_probability=float(known.sum() / math.log(10)),
    )

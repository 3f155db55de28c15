"""A text, one sentence a line, as word numbers."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from escuta.lm.tokens import as_sentences, tokenise
from escuta.text import NO_LANGUAGE, SENTENCE_END, SENTENCE_START, UNKNOWN, spelt_out, split_token

UNK, START, END = range(3)
MARKS = (UNKNOWN, SENTENCE_START, SENTENCE_END)


class Sentences(NamedTuple):
    words: list[str]  # the marks first
    ids: np.ndarray  # each sentence between START and END


def number_sentences(
    text: str, known: Container[str] = (), language: str = NO_LANGUAGE
) -> Sentences:
    """Normalise a text. Words are in lower case, unless the text has only capitals."""
    tokens, numbers = tokenise(spelt_out(text, language))
    ids = {mark: index for index, mark in enumerate(MARKS)}
    spoken = [
        [
            ids.setdefault(word, len(ids))
            for part in token.split()
            for word in split_token(part, known)
        ]
        for token in tokens
    ]
    first = np.cumsum([0, *map(len, spoken)])
    flat = np.array([word for token in spoken for word in token], np.int32)
    vocabulary = list(ids)
    if all(token == token.upper() for token in tokens if token not in MARKS):
        vocabulary[len(MARKS) :] = map(_capitals, vocabulary[len(MARKS) :])
    return Sentences(vocabulary, as_sentences(numbers, first, flat, START, END))


def _capitals(word: str) -> str:
    return word.upper() if word.upper().lower() == word else word

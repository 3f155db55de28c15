"""A text, one sentence a line, as word numbers."""

from collections.abc import Collection, Container, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from escuta.errors import EscutaError
from escuta.lm.spool import Spool
from escuta.lm.tokens import as_sentences, tokenise
from escuta.text import (
    NO_LANGUAGE,
    SENTENCE_END,
    SENTENCE_START,
    UNKNOWN,
    fold,
    spelt_out,
    split_token,
)

UNK, START, END = range(3)
MARKS = (UNKNOWN, SENTENCE_START, SENTENCE_END)
MAX_WORDS = 2**31 - 1  # in a text, with its sentence marks; counts are 32-bit

Text = str | Iterable[str]
"""A text whole, or in pieces that join up to it, as the lines of an open file do."""

_BLOCK_LETTERS = 1 << 20
_BLOCK_WORDS = 1 << 18


class Sentences(NamedTuple):
    words: list[str]  # the marks first
    ids: Spool  # each sentence between START and END


def number_sentences(
    text: Text, known: Container[str] = (), language: str = NO_LANGUAGE, memory: int = 2**62
) -> Sentences:
    """Normalise a text. Words are in lower case, unless the text has only capitals.

    Past `memory` bytes, the numbers go to disk.
    """
    ids, spool = {mark: index for index, mark in enumerate(MARKS)}, Spool(memory)
    said: dict[str, list[int]] = {}

    def say(token: str) -> list[int]:
        words = (word for part in token.split() for word in split_token(part, known))
        return said.setdefault(token, [ids.setdefault(word, len(ids)) for word in words])

    for block in _blocks(text):
        tokens, numbers = tokenise(spelt_out(block, language))
        spoken = [said.get(token) or say(token) for token in tokens]
        first = np.cumsum([0, *map(len, spoken)])
        flat = np.fromiter(chain.from_iterable(spoken), np.int32)
        spool.append(as_sentences(numbers, first, flat, START, END))
        if len(spool) > MAX_WORDS:
            raise EscutaError(f"a text is limited to {MAX_WORDS} words, with its sentence marks")
    vocabulary = list(ids)
    if all(token == token.upper() for token in said if token not in MARKS):
        vocabulary[len(MARKS) :] = map(_capitals, vocabulary[len(MARKS) :])
    return Sentences(vocabulary, spool)


def _blocks(text: Text) -> Iterator[str]:
    """Whole lines, cut at the same places however the text came."""
    held, size = list[str](), 0
    for piece in [text] if isinstance(text, str) else text:
        start = 0
        while end := piece.find("\n", start + max(_BLOCK_LETTERS - size, 0)) + 1:
            yield "".join([*held, piece[start:end]])
            held, size, start = [], 0, end
        held.append(piece[start:])
        size += len(held[-1])
    yield "".join(held)


def _capitals(word: str) -> str:
    return word.upper() if word.upper().lower() == word else word


def limit_vocabulary(text: Sentences, size: int, allowed: Collection[str] | None) -> Sentences:
    """Turn into <unk> what is not `allowed` or not among the `size` commonest words, in place.

    Allowed words that the text lacks join the vocabulary, and get the probability of unseen ones.
    """
    blocks = [slice(at, at + _BLOCK_WORDS) for at in range(0, len(text.ids), _BLOCK_WORDS)]
    counts = np.zeros(len(text.words), np.int64)
    for block in blocks:
        counts += np.bincount(text.ids[block], minlength=len(counts))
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
    for block in blocks:
        text.ids[block] = renumbered.take(text.ids[block])
    vocabulary = [text.words[word] for word in kept] + unseen
    return Sentences(vocabulary[: size + len(MARKS) if size else None], text.ids)

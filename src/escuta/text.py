"""From written text to the words that are spoken."""

import unicodedata
from collections.abc import Container
from functools import lru_cache

SENTENCE_START, SENTENCE_END, UNKNOWN = "<s>", "</s>", "<unk>"

_UNSPOKEN = frozenset({SENTENCE_START, SENTENCE_END, "<sil>"})
# Typographic apostrophes become plain; soft hyphens and zero-width spaces go.
_PLAIN = str.maketrans("’‘´`", "''''", "\u00ad\u200b\u2060\ufeff")
_JOINERS = "'\u200c\u200d"  # parts of words in English, Persian and the Indic scripts


def fold(word: str) -> str:
    """The form in which two spellings of a word are compared."""
    return unicodedata.normalize("NFC", word.translate(_PLAIN).lower())


def words(text: str, known: Container[str] = ()) -> list[str]:
    """Split text into folded words with no punctuation.

    Words in `known`, such as "e-mail" or "'em", keep the punctuation that is part of them.
    """
    return [word for token in fold(text).split() for word in _token_words(token, known)]


def _token_words(token: str, known: Container[str]) -> tuple[str, ...]:
    if token in _UNSPOKEN:
        return ()
    if token in known or token == UNKNOWN or token.isalnum():
        return (token,)
    for form in (token.strip('"“”«»()¿¡,;:!?…'), token.strip('"“”«»()¿¡,;:!?….')):
        if form in known:
            return (form,)
    return _without_punctuation(token)


@lru_cache(maxsize=1 << 16)
def _without_punctuation(token: str) -> tuple[str, ...]:
    token = token.replace(SENTENCE_START, " ").replace(SENTENCE_END, " ")
    spaced = "".join(
        char if char in _JOINERS or unicodedata.category(char)[0] in "LMN" else " "
        for char in token
    )
    return tuple(word for part in spaced.split() if (word := part.strip(_JOINERS)))

"""Splitting text into words, in any script."""

import unicodedata
from collections.abc import Container
from functools import lru_cache

SENTENCE_START, SENTENCE_END, UNKNOWN, NOISE_MARK = "<s>", "</s>", "<unk>", "<noise>"

_UNSPOKEN = frozenset({SENTENCE_START, SENTENCE_END, "<sil>"})
# Typographic apostrophes become plain; soft hyphens and zero-width spaces go. The lower case of
# Turkish İ would otherwise keep a second dot.
_PLAIN = str.maketrans("’‘´`İ", "''''i", "\u00ad\u200b\u2060\ufeff")
_JOINERS = "'\u200c\u200d"  # parts of words in English, Persian and the Indic scripts
AROUND_WORDS = '"“”„«»()¿¡,;:!?…'


def fold(word: str) -> str:
    """The form in which two spellings of a word are compared."""
    if word.isascii() and "`" not in word:
        return word.lower()
    return unicodedata.normalize(
        "NFC", unicodedata.normalize("NFC", word).translate(_PLAIN).lower()
    )


def split_token(token: str, known: Container[str] = ()) -> tuple[str, ...]:
    """The folded words in a run of text with no spaces.

    Words in `known`, such as "e-mail" or "'em", keep the punctuation that is part of them.
    """
    token = fold(token)
    if token in _UNSPOKEN:
        return ()
    if token.isalnum() or token in (UNKNOWN, NOISE_MARK) or token in known:
        return (token,)
    for form in (token.strip(AROUND_WORDS), token.strip(AROUND_WORDS + ".")):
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

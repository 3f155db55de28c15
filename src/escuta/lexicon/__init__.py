"""Words and their pronunciations."""

from escuta.lexicon.entries import (
    MAX_PHONES,
    NOISE,
    SHORT_PAUSE,
    SILENCE,
    Lexicon,
    Pronunciation,
    read_lexicon,
    spelt,
)

__all__ = [
    "MAX_PHONES",
    "NOISE",
    "SHORT_PAUSE",
    "SILENCE",
    "Lexicon",
    "Pronunciation",
    "read_lexicon",
    "spelt",
]

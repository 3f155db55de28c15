"""Words and their pronunciations."""

from escuta.lexicon.entries import (
    MAX_PHONES,
    NOISE,
    SHORT_PAUSE,
    SILENCE,
    Lexicon,
    Pronunciation,
    read_lexicon,
)
from escuta.lexicon.guessing import Guesser
from escuta.lexicon.joint_sequence import JointSequence

__all__ = [
    "MAX_PHONES",
    "NOISE",
    "SHORT_PAUSE",
    "SILENCE",
    "Guesser",
    "JointSequence",
    "Lexicon",
    "Pronunciation",
    "read_lexicon",
]

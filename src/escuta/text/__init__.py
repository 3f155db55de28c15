"""Text normalisation; see docs/languages.md."""

from escuta.text.normaliser import (
    NO_LANGUAGE,
    Token,
    base_language,
    language_tag,
    spelt_out,
    tokens,
    words,
)
from escuta.text.splitting import (
    NOISE_MARK,
    SENTENCE_END,
    SENTENCE_START,
    UNKNOWN,
    fold,
    split_token,
)

__all__ = [
    "NOISE_MARK",
    "NO_LANGUAGE",
    "SENTENCE_END",
    "SENTENCE_START",
    "UNKNOWN",
    "Token",
    "base_language",
    "fold",
    "language_tag",
    "spelt_out",
    "split_token",
    "tokens",
    "words",
]

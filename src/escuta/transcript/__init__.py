"""Timed words and their file forms."""

from escuta.transcript.results import (
    AlignedWord,
    Alignment,
    Flag,
    Link,
    Phone,
    Sentence,
    Transcript,
    Word,
)

__all__ = ["AlignedWord", "Alignment", "Flag", "Link", "Phone", "Sentence", "Transcript", "Word"]

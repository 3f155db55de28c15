"""What recognition returns."""

import dataclasses
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Word:
    text: str
    start: float  # seconds
    end: float
    confidence: float  # the probability that it is right


@dataclass(frozen=True)
class Sentence:
    text: str
    score: float  # log10, acoustic and weighted language model


@dataclass(frozen=True)
class Transcript:
    words: tuple[Word, ...]
    duration: float  # of the audio, in seconds
    sentences: tuple[Sentence, ...] = ()  # the N best, this one first
    complete: bool = True  # False if the search failed and this is its best partial result

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, **dataclasses.asdict(self)}

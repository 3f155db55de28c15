"""What recognition and alignment return. Times are in seconds."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Word(NamedTuple):
    text: str
    start: float
    end: float
    confidence: float  # the probability that it is right


class Sentence(NamedTuple):
    text: str
    score: float  # log10, acoustic and weighted language model


class Link(NamedTuple):
    """A word of a lattice. Its span runs from the last phone of the word before to its own."""

    source: int
    target: int
    text: str  # empty for a pause or the end
    start: float
    end: float
    score: float  # log10, acoustic and weighted language model
    posterior: float


@dataclass(frozen=True)
class Transcript:
    words: tuple[Word, ...]
    duration: float  # of the audio
    sentences: tuple[Sentence, ...] = ()  # the N best, this one first
    complete: bool = True  # False if the search failed and this is its best partial result
    lattice: tuple[Link, ...] = ()  # if asked for; paths run from node 0 to the highest
    rejected: bool = False  # True if there was speech, but no sentence of the grammar

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    def to_dict(self) -> dict[str, Any]:
        lists = {
            name: [item._asdict() for item in getattr(self, name)]
            for name in ("words", "sentences", "lattice")
        }
        if not self.lattice:
            del lists["lattice"]
        facts = {name: getattr(self, name) for name in ("text", "duration", "complete", "rejected")}
        return facts | lists


class Phone(NamedTuple):
    text: str
    start: float
    end: float
    score: float  # how much better than speech in general it fits, in nats a frame


class AlignedWord(NamedTuple):
    text: str  # as it was written
    start: float
    end: float
    score: float
    phones: tuple[Phone, ...]
    syllables: tuple[Phone, ...] = ()  # where the G2P knows them; a stressed one begins with ˈ


class Flag(NamedTuple):
    """A stretch where audio and transcript do not agree."""

    kind: Literal["untranscribed", "unspoken", "doubtful"]
    start: float
    end: float  # equal to `start` for unspoken text
    text: str


@dataclass(frozen=True)
class Alignment:
    words: tuple[AlignedWord, ...]
    duration: float
    flags: tuple[Flag, ...] = ()

    @property
    def phones(self) -> list[Phone]:
        return [phone for word in self.words for phone in word.phones]

    @property
    def score(self) -> float:
        """The words' scores, averaged over time."""
        length = sum(word.end - word.start for word in self.words)
        return sum(word.score * (word.end - word.start) for word in self.words) / (length or 1)

"""One transcript from those of a long recording's pieces."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from escuta.transcript.results import Link, Sentence, Transcript, Word


def shifted(transcript: Transcript, seconds: float) -> Transcript:
    def later[Timed: (Word, Link)](item: Timed) -> Timed:
        return item._replace(start=round(item.start + seconds, 4), end=round(item.end + seconds, 4))

    words, lattice = tuple(map(later, transcript.words)), tuple(map(later, transcript.lattice))
    return replace(transcript, words=words, lattice=lattice)


def joined(pieces: Sequence[Transcript]) -> Transcript:
    """Of pieces whose times each count from 0."""
    if len(pieces) == 1:
        return pieces[0]
    starts = accumulate((piece.duration for piece in pieces), initial=0.0)
    return together(list(map(shifted, pieces, starts, strict=False)))


def together(pieces: Sequence[Transcript]) -> Transcript:
    """Of pieces whose times count from one start."""
    words, links, node = tuple(word for piece in pieces for word in piece.words), list[Link](), 0
    for piece in pieces:
        links += [k._replace(source=k.source + node, target=k.target + node) for k in piece.lattice]
        node += max((link.target for link in piece.lattice), default=0)
    duration = round(sum(piece.duration for piece in pieces), 6)
    complete = all(piece.complete for piece in pieces)
    rejected = not words and any(piece.rejected for piece in pieces)
    return Transcript(words, duration, _sentences(pieces), complete, tuple(links), rejected)


def _sentences(pieces: Sequence[Transcript]) -> tuple[Sentence, ...]:
    """The first, and those that differ from it in one piece."""
    lists = [piece.sentences for piece in pieces if piece.sentences]
    changes = [(0.0, 0, 0)] + sorted(  # noqa: RUF005
        (own[0].score - own[rank].score, k, rank)
        for k, own in enumerate(lists)
        for rank in range(1, len(own))
    )
    sentences = []
    for _, changed, rank in changes[: max(map(len, lists), default=0)]:
        parts = [own[rank if k == changed else 0] for k, own in enumerate(lists)]
        text = " ".join(part.text for part in parts if part.text)
        sentences.append(Sentence(text, round(sum(part.score for part in parts), 3)))
    return tuple(sentences)

"""One transcript from those of a long recording's pieces."""

from collections.abc import Sequence

from escuta.transcript.results import Link, Sentence, Transcript, Word


def joined(pieces: Sequence[Transcript]) -> Transcript:
    if len(pieces) == 1:
        return pieces[0]
    words, links, at, node = list[Word](), list[Link](), 0.0, 0
    for piece in pieces:
        words += [
            w._replace(start=round(w.start + at, 4), end=round(w.end + at, 4)) for w in piece.words
        ]
        links += [
            Link(
                source + node,
                target + node,
                text,
                round(start + at, 4),
                round(end + at, 4),
                *scores,
            )
            for source, target, text, start, end, *scores in piece.lattice
        ]
        at, node = (
            at + piece.duration,
            node + max((link.target for link in piece.lattice), default=0),
        )
    complete = all(piece.complete for piece in pieces)
    return Transcript(tuple(words), round(at, 6), _sentences(pieces), complete, tuple(links))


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

"""From aligned utterances to one annotation for each audio file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from escuta.audio import duration
from escuta.corpus import Corpus, Utterance
from escuta.transcript import Alignment
from escuta.transcript.textgrid import read_tiers
from escuta.transcript.tiers import Annotation

Aligned = tuple[Utterance, Alignment]


def annotations(
    corpus: Corpus, results: Iterable[Aligned]
) -> Iterator[tuple[Utterance, Annotation]]:
    """Yield each file, by its first utterance, once all that are in it are done."""
    expected = Counter(utterance.audio for utterance in corpus.utterances)
    waiting: dict[Path, list[Aligned]] = defaultdict(list)
    for utterance, alignment in results:
        waiting[utterance.audio].append((utterance, alignment))
        if len(waiting[utterance.audio]) == expected[utterance.audio]:
            yield _annotation(waiting.pop(utterance.audio))
    yield from map(_annotation, waiting.values())  # some of whose utterances failed


def _annotation(parts: list[Aligned]) -> tuple[Utterance, Annotation]:
    first, only = parts[0]
    grid = first.source if first.source and first.source.suffix.lower() == ".textgrid" else None
    kept = read_tiers(grid) if grid else []
    if len(parts) == 1 and first.span is None:
        return first, Annotation(first.id, only.duration, {"": only}, kept)
    length, named = round(duration(first.audio), 6), grid or len({u.speaker for u, _ in parts}) > 1
    words, flags = defaultdict[str, list](list), defaultdict[str, list](list)
    for utterance, alignment in sorted(parts, key=lambda part: part[0].span or (0, 0)):
        speaker, start = (utterance.speaker or "") if named else "", (utterance.span or (0, 0))[0]
        words[speaker] += [
            _later(word, start)._replace(
                phones=tuple(_later(phone, start) for phone in word.phones),
                syllables=tuple(_later(syllable, start) for syllable in word.syllables),
            )
            for word in alignment.words
        ]
        flags[speaker] += [_later(flag, start) for flag in alignment.flags]
    order = {tier.name: k for k, tier in enumerate(kept)}
    speakers = {
        name: Alignment(tuple(words[name]), length, tuple(flags[name]))
        for name in sorted(words, key=lambda name: order.get(name, 0))
    }
    return first, Annotation(first.place.rpartition("/")[2], length, speakers, kept)


def _later(item: Any, seconds: float) -> Any:
    return item._replace(start=round(item.start + seconds, 6), end=round(item.end + seconds, 6))


def doubt(annotation: Annotation) -> dict[str, Any]:
    """What a summary says of a file; it ranks by flagged time and words, then by score."""
    flags = [flag for alignment in annotation.speakers.values() for flag in alignment.flags]
    scores = [alignment.score for alignment in annotation.speakers.values()]
    return {
        "id": annotation.name,
        "score": round(min(scores), 2),
        "flagged_seconds": round(sum(flag.end - flag.start for flag in flags), 2),
        "unspoken_words": sum(len(flag.text.split()) for flag in flags if flag.kind == "unspoken"),
        "flags": [flag._asdict() for flag in flags],
    }


def worst_first(doubts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(
        doubts, key=lambda d: (-d["flagged_seconds"] - d["unspoken_words"] / 3, d["score"])
    )

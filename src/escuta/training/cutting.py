"""Cutting long recordings with whole transcripts into utterances to train on."""

from collections.abc import Iterator
from pathlib import Path

from escuta.aligning import ForcedAligner
from escuta.audio import read_blocks
from escuta.corpus import Corpus, Utterance
from escuta.errors import EscutaError, log
from escuta.model import Model
from escuta.parallel import Progress
from escuta.transcript import AlignedWord, Alignment

LONG_SECONDS = 60
_LEAST_SECONDS, _MOST_SECONDS = 3, 15
_PAUSE, _MARGIN = 0.15, 0.3  # seconds between words to cut at, and of them to keep


def short_and_long(corpus: Corpus) -> tuple[list[Utterance], list[Utterance]]:
    short, long = list[Utterance](), list[Utterance]()
    for utterance in corpus.utterances:
        (long if _is_long(utterance) else short).append(utterance)
    return short, long


def _is_long(utterance: Utterance) -> bool:
    start, end = utterance.span or (0.0, float("inf"))
    if end - start <= LONG_SECONDS:
        return False
    try:  # only a seek: is there any audio that far in?
        beyond = start + LONG_SECONDS, start + LONG_SECONDS + 0.01
        return bool(next(read_blocks(utterance.audio, None, beyond)))
    except EscutaError:
        return False


def cut_long(
    corpus: Corpus,
    model: Model,
    channel: int | None,
    jobs: int | None,
    progress: Progress,
    cluster: str | None = None,
    ledger: Path | None = None,
) -> list[Utterance]:
    """Stretches in which audio and transcript disagree are left out."""
    pieces, total = [], 0.0
    aligned = ForcedAligner(model).corpus(corpus, channel, jobs, progress, cluster, ledger)
    for utterance, alignment in aligned:
        offset, total = utterance.span[0] if utterance.span else 0.0, total + alignment.duration
        for k, (start, end, text) in enumerate(_clean_runs(alignment), 1):
            span = offset + start, offset + end
            pieces.append(utterance._replace(id=f"{utterance.id}-{k}", text=text, span=span))
    kept = sum(piece.span[1] - piece.span[0] for piece in pieces if piece.span)
    log.info(f"Cut {len(pieces)} utterances, {kept / 60:.1f} min, from {total / 60:.1f} min.")
    return pieces


def _clean_runs(alignment: Alignment) -> Iterator[tuple[float, float, str]]:
    words, flags = alignment.words, sorted(alignment.flags, key=lambda flag: -flag.end)
    run: list[AlignedWord] = []
    start = 0.0
    for k, word in enumerate(words):
        before = words[k - 1].end if k else word.start - 2 * _MARGIN
        after = words[k + 1].start if k + 1 < len(words) else word.end + 2 * _MARGIN
        if not run:
            start = max(0.0, word.start - min(_MARGIN, (word.start - before) / 2))
        run.append(word)
        length, gap = word.end - run[0].start, after - word.end
        if (
            gap >= 2 * _MARGIN - 1e-6
            or (gap >= _PAUSE and length >= _LEAST_SECONDS)
            or length >= _MOST_SECONDS
        ):
            end = min(alignment.duration, word.end + min(_MARGIN, gap / 2))
            while flags and flags[-1].end < start:
                flags.pop()
            if not flags or flags[-1].start > end:
                yield start, end, " ".join(each.text for each in run)
            run = []

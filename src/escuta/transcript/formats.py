"""Transcripts as subtitles, CTM, master label files and lattices."""

import html
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from escuta.transcript.htk_names import htk_string, quoted
from escuta.transcript.results import Link, Transcript, Word

LINE_LETTERS = 42
CUE_SECONDS = 6.0
_PAUSE_SECONDS = 0.6  # ends a cue
_LINGER_SECONDS = 0.4


def ctm(name: str, words: Iterable[tuple]) -> Iterator[str]:
    """NIST's lines: file, channel, start, length, word and, for recognised words, confidence."""
    name = "_".join(name.split())
    for word in words:
        text, start, end = "_".join(word[0].split()), word[1], word[2]
        confidence = f" {word.confidence:.3f}" if isinstance(word, Word) else ""
        yield f"{name} 1 {start:.3f} {end - start:.3f} {text}{confidence}\n"


def subtitles(transcript: Transcript, *, vtt: bool) -> Iterator[str]:
    """SubRip or WebVTT: at most two lines a cue, cut at pauses."""
    groups = list(cues(transcript.words))
    if vtt:
        yield "WEBVTT\n\n"
    for k, cue in enumerate(groups):
        following = groups[k + 1][0].start if k + 1 < len(groups) else transcript.duration
        times = (
            _clock(t, "." if vtt else ",")
            for t in (cue[0].start, min(cue[-1].end + _LINGER_SECONDS, following))
        )
        text = "\n".join(_lines(cue))
        # SubRip has no escapes, so what would start a tag or a time line gets a look-alike.
        text = (
            html.escape(text, quote=False) if vtt else text.translate(str.maketrans("<>{", "‹›｛"))
        )
        yield f"{k + 1}\n{' --> '.join(times)}\n{text}\n\n"


def cues(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    start = 0
    while start < len(words):
        end = start + 1
        while end < len(words) and words[end].start - words[end - 1].end < _PAUSE_SECONDS:
            longer = words[start : end + 1]
            if (
                longer[-1].end - longer[0].start > CUE_SECONDS
                or max(map(len, _lines(longer))) > LINE_LETTERS
            ):
                # Full: go back to the longest pause in its second half.
                places = range(end, (start + end) // 2, -1)
                end = max(places, key=lambda k: round(words[k].start - words[k - 1].end, 2))
                break
            end += 1
        yield words[start:end]
        start = end


def _lines(words: Sequence[Word]) -> list[str]:
    texts = [word.text for word in words]
    if len(whole := " ".join(texts)) <= LINE_LETTERS or len(texts) == 1:
        return [whole]
    splits = ([" ".join(texts[:k]), " ".join(texts[k:])] for k in range(1, len(texts)))
    return min(splits, key=lambda lines: max(map(len, lines)))


def _clock(seconds: float, point: str) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    rest = f"{milliseconds / 1000:06.3f}".replace(".", point)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest}"


def slf(transcript: Transcript) -> Iterator[str]:
    """HTK's lattice format. `a` has the whole score, in natural logs."""
    links = _one_word_a_node(transcript.lattice)
    times = {0: 0.0} | {link.target: link.end for link in links}
    yield f"VERSION=1.0\nN={len(times)} L={len(links)}\n"
    yield from (f"I={node} t={time:.2f}\n" for node, time in sorted(times.items()))
    for k, link in enumerate(links):
        word, score = htk_string(link.text) or "!NULL", link.score * math.log(10)
        yield f"J={k} S={link.source} E={link.target} W={word} "
        yield f"a={score:.2f} p={link.posterior:.4g}\n"


def _one_word_a_node(lattice: Sequence[Link]) -> list[Link]:
    """HTK needs the links into a node to agree, so a word among others gets a node of its own."""
    spare = 1 + max((link.target for link in lattice), default=0)
    shared = Counter(target for target, _ in {(link.target, link.text) for link in lattice})
    links = []
    for link in lattice:
        if link.text and shared[link.target] > 1:
            links.append(link._replace(target=spare))
            link = link._replace(source=spare, text="", start=link.end, score=0.0)
            spare += 1
        links.append(link)
    return links


def mlf(transcripts: Iterable[tuple[str, Transcript]]) -> Iterator[str]:
    """HTK's master label file, as HVite writes it; a word's score is its confidence."""
    yield "#!MLF!#\n"
    for name, transcript in transcripts:
        yield f'"*/{" ".join(name.split())}.rec"\n'
        for text, start, end, confidence in transcript.words:
            # HTK would take a bare number for a time or a score.
            label = quoted(text) if text[0] in "0123456789+-." else htk_string(text)
            yield f"{round(start * 1e7)} {round(end * 1e7)} {label} {confidence:.4f}\n"
        yield ".\n"

"""A transcript on its way through alignment: its words, and the times found for them."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, groupby, pairwise

import numpy as np

from escuta.alignment.tolerant import LOST, Frames
from escuta.alignment.transcript_graph import Phones
from escuta.lexicon.entries import Syllable
from escuta.text import NOISE_MARK, Token
from escuta.transcript import AlignedWord, Alignment, Flag, Phone

LEAST_UNTRANSCRIBED = 0.15  # seconds; less is only the step by which words are skipped
DOUBT = -45.0  # nats that neighbouring words lose against speech in general


class Script:
    def __init__(self, tokens: Iterator[Token], pronounce: Callable[[str], list[Phones]]) -> None:
        self._written: list[str] = []
        self._owner: list[int] = []  # of each spoken word, among the written ones
        self.spoken: list[str] = []
        shared: dict[str, str] = {}  # ten hours have few distinct words
        for token in tokens:
            self._owner += [len(self._written)] * len(token.spoken)
            self._written.append(shared.setdefault(token.written, token.written))
            self.spoken += [shared.setdefault(word, word) for word in token.spoken]
        self.pronunciations = [pronounce(word) for word in self.spoken]
        self._words: list[AlignedWord] = []
        self._placed: list[int] = []  # the written word that each of those is
        self._flags: list[Flag] = []

    def record(
        self,
        frames: Frames,
        words: list[int],
        times: np.ndarray,
        names: Mapping[int, str],
        syllables: Callable[[str, tuple[str, ...]], list[Syllable]],
    ) -> None:
        """Add the next stretch. `times` has each frame's start, and the last one's end."""
        if not len(frames.word):
            return
        changes = frames.phone_starts[1:] | (np.diff(frames.word) != 0)
        bounds = np.flatnonzero(np.r_[True, changes, True])
        scores = (np.add.reduceat(frames.gain, bounds[:-1]) / np.diff(bounds)).tolist()
        starts, edges = bounds[:-1], times[bounds].tolist()
        segments = zip(
            frames.word[starts].tolist(),
            frames.phone[starts].tolist(),
            pairwise(edges),
            scores,
            strict=True,
        )
        for word, group in groupby(segments, key=lambda segment: segment[0]):
            phones = tuple(Phone(names.get(p, ""), *span, round(s, 2)) for _, p, span, s in group)
            if word == LOST:
                self._flag_speech(phones[0].start, phones[-1].end)
            elif word >= 0:
                spoken = self.spoken[words[word]]
                self._add_word(
                    words[word], phones, syllables(spoken, tuple(p.text for p in phones))
                )
        self._flag_doubts(frames, words, times)

    def _add_word(self, index: int, phones: tuple[Phone, ...], parts: list[Syllable]) -> None:
        bounds = pairwise(accumulate([len(part.phones) for part in parts], initial=0))
        syllables = tuple(
            _span("ˈ" * part.stressed + "".join(part.phones), phones[low:high])
            for part, (low, high) in zip(parts, bounds, strict=True)
        )
        owner = self._owner[index]
        if self._placed[-1:] == [owner]:  # one written word can be several spoken ones
            earlier, _ = self._words.pop(), self._placed.pop()
            phones, syllables = earlier.phones + phones, earlier.syllables + syllables
        self._words.append(AlignedWord(*_span(self._written[owner], phones), phones, syllables))
        self._placed.append(owner)

    def _flag_speech(self, start: float, end: float) -> None:
        last = self._flags[-1] if self._flags else None
        if (
            last
            and last.kind == "untranscribed"
            and (not self._words or self._words[-1].end <= last.start)
        ):
            self._flags[-1] = last._replace(end=end)
        elif end - start >= LEAST_UNTRANSCRIBED:
            self._flags.append(Flag("untranscribed", start, end, ""))

    def _flag_doubts(self, frames: Frames, words: list[int], times: np.ndarray) -> None:
        spoken = np.flatnonzero(frames.word >= 0)
        indices, first, count = np.unique(
            frames.word[spoken], return_index=True, return_counts=True
        )
        gains = np.add.reduceat(frames.gain[spoken], first)
        unsure = (gains < 0) & np.array(
            [self.spoken[words[k]] != NOISE_MARK for k in indices], bool
        )
        for doubted, group in groupby(range(len(indices)), key=unsure.__getitem__):
            if doubted and gains[run := list(group)].sum() < DOUBT:
                start, end = spoken[first[run[0]]], spoken[first[run[-1]] + count[run[-1]] - 1] + 1
                owners = dict.fromkeys(self._owner[words[indices[k]]] for k in run)
                text = " ".join(self._written[owner] for owner in owners)
                self._flags.append(Flag("doubtful", times.item(start), times.item(end), text))

    def result(self, duration: float) -> Alignment:
        flags = list(self._flags)
        for before, after in pairwise([-1, *self._placed, len(self._written)]):
            if after - before > 1:
                time = self._words[bisect_left(self._placed, before)].end if before >= 0 else 0.0
                flags.append(
                    Flag("unspoken", time, time, " ".join(self._written[before + 1 : after]))
                )
        return Alignment(
            tuple(self._words), duration, tuple(sorted(flags, key=lambda flag: flag.start))
        )


def _span(text: str, phones: tuple[Phone, ...]) -> Phone:
    lengths = [phone.end - phone.start for phone in phones]
    score = sum(phone.score * length for phone, length in zip(phones, lengths, strict=True)) / sum(
        lengths
    )
    return Phone(text, phones[0].start, phones[-1].end, round(score, 2))

"""Cutting a long recording and its transcript into stretches that can be aligned apart.

A window of audio is aligned with the next words, and cut only where several words in a row fit.
What follows the last cut starts the next window, so memory does not depend on the length.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from escuta.alignment.tolerant import LOST, Frames, TolerantAligner
from escuta.alignment.transcript_graph import Phones

WINDOW_FRAMES = 6000
WINDOW_WORDS = 400
SEARCH_FRAMES, SEARCH_WORDS = 1500, 3000  # when the window's words are not found in it
_UNSETTLED_FRAMES = 600  # at a window's end, where the path may still change
_SHORTEST, _LONGEST = 400, 2000  # frames of a stretch
_RUN_WORDS, _SEARCH_RUN_WORDS = 5, 9
_MARGIN_FRAMES = 30
_RETRIED_WORDS = 40  # a longer run of skipped words is not offered to the final alignment


class Stretch(NamedTuple):
    offset: int  # frames before it
    cepstra: np.ndarray
    words: list[int]  # those that may be in it


class _Cut(NamedTuple):
    frame: int
    word: int  # the first after it
    pause: int  # frames


class Cutter:
    def __init__(
        self,
        aligner: TolerantAligner,
        to_vectors: Callable[[np.ndarray], np.ndarray],
        words: Sequence[Sequence[Phones]],
    ) -> None:
        self._aligner, self._to_vectors, self._words = aligner, to_vectors, words
        self._held: list[np.ndarray] = []
        self._offset = self._word = 0

    def feed(self, cepstra: np.ndarray, last: bool) -> Iterator[Stretch]:
        held = np.concatenate([*self._held, cepstra])
        while len(held) > WINDOW_FRAMES or (last and len(held)):
            window, final = held[:WINDOW_FRAMES], last and len(held) <= WINDOW_FRAMES
            cuts, heard = self._cuts(self._to_vectors(window), final)
            frame = word = 0
            for cut in cuts:
                chosen = [self._word + k for k in _worth_trying(heard, word, cut.word)]
                yield Stretch(self._offset + frame, window[frame : cut.frame].copy(), chosen)
                frame, word = cut.frame, cut.word
            held, self._offset, self._word = held[frame:], self._offset + frame, self._word + word
        self._held = [held]

    def _cuts(self, features: np.ndarray, final: bool) -> tuple[list[_Cut], np.ndarray]:
        """Where to cut this window, and which of the coming words it has."""
        coming = self._words[self._word : self._word + SEARCH_WORDS]
        frames = self._aligner.loosely(coming[:WINDOW_WORDS], features, "open")
        settled = len(features) - (0 if final else _UNSETTLED_FRAMES)
        places = _places(frames, min(_RUN_WORDS, len(coming)), settled)
        lost = np.flatnonzero(frames.word == LOST)
        if not places and len(lost) > SEARCH_FRAMES // 3 and len(coming) > _SEARCH_RUN_WORDS:
            opening = features[: lost[0] + SEARCH_FRAMES]
            found = self._aligner.loosely(coming, opening, "anywhere")
            if far := _places(found, _SEARCH_RUN_WORDS, len(opening) - _MARGIN_FRAMES):
                # Only the first, and early: the next window aligns from there with full care.
                start = far[0]
                if start.word > 0:
                    return [start._replace(frame=max(start.frame, 1))], np.zeros(len(coming), bool)
        heard = np.isin(np.arange(len(coming)), frames.word)
        if final:
            ending = _Cut(len(features), len(coming), 0)
            return [
                *_spaced([p for p in places if p.frame < len(features) - _SHORTEST]),
                ending,
            ], heard
        return _spaced(places) or [_halfway(frames)], heard


def _places(frames: Frames, run: int, settled: int) -> list[_Cut]:
    """The gaps in and around each run of that many words with nothing lost or skipped."""
    spoken = np.flatnonzero(frames.word >= 0)
    words, first, count = np.unique(frames.word[spoken], return_index=True, return_counts=True)
    starts, ends = spoken[first], spoken[first + count - 1] + 1
    lost = np.r_[0, np.cumsum(frames.word == LOST)]
    breaks = np.flatnonzero((np.diff(words) > 1) | (lost[starts[1:]] > lost[ends[:-1]])) + 1
    places = []
    for members in np.split(np.arange(len(words)), breaks):
        if len(members) >= max(run, 1):
            for k in (*members, members[-1] + 1):
                low, high = (
                    ends[k - 1] if k else 0,
                    starts[k] if k < len(words) else len(frames.word),
                )
                if k == members[0]:
                    place = max((low + high) // 2, high - _MARGIN_FRAMES), words[k], 0
                elif k > members[-1]:
                    place = min((low + high) // 2, low + _MARGIN_FRAMES), words[k - 1] + 1, 0
                else:
                    place = (low + high) // 2, words[k], high - low
                places.append(_Cut(*map(int, place)))
    return [place for place in places if place.frame < settled]


def _spaced(places: list[_Cut]) -> list[_Cut]:
    """From each cut, the longest pause at a good distance; failing that, the nearest place."""
    cuts, frame = list[_Cut](), 0
    while later := [place for place in places if place.frame >= frame + _SHORTEST]:
        near = [place for place in later if place.frame <= frame + _LONGEST]
        best = max(near, key=lambda place: place.pause) if near else later[0]
        if cuts and near == later and best.pause < 10:
            break  # the next window may offer a real pause
        cuts.append(best)
        frame = best.frame
    return cuts or [place for place in places[-1:] if place.frame and place.word]


def _halfway(frames: Frames) -> _Cut:
    """With no run of words to trust, move on by half a window, and past no word."""
    return _Cut(len(frames.word) // 2, 0, 0)


def _worth_trying(heard: np.ndarray, low: int, high: int) -> list[int]:
    indices = np.arange(low, high)
    runs = np.split(indices, np.flatnonzero(np.diff(heard[low:high])) + 1)
    return [int(k) for run in runs if len(run) <= _RETRIED_WORDS or heard[run[0]] for k in run]

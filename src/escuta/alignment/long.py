"""Cutting a long recording and its transcript into stretches that can be aligned apart.

Runs of the coming words are sought in a window of audio, and it is cut only at those. What
follows the last cut starts the next window, so memory does not depend on the length.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from escuta.alignment.tolerant import LOST, TolerantAligner
from escuta.alignment.transcript_graph import Phones

WINDOW_FRAMES = 9000
WINDOW_WORDS = 400
SEARCH_WORDS = 4000  # when none of the window's words is found in it
_UNSETTLED_FRAMES = 300  # at a window's end, where the path may still change
_SHORTEST, _LONGEST = 400, 2000  # frames of a stretch
_RUN_WORDS = 4
_SKIP_COST, _MOST_SKIP_COST = 0.03, 9.0  # in words of a run: a far jump needs a long one
_MARGIN_FRAMES = 30
_FASTEST_WORD = 15  # frames, on average
_RETRIED_WORDS = 40


class Stretch(NamedTuple):
    offset: int  # frames before it
    cepstra: np.ndarray
    words: list[int]  # those that may be in it


class _Cut(NamedTuple):
    frame: int
    word: int  # the first after it
    pause: int  # frames


class _Run(NamedTuple):
    """Words that follow each other in both the text and the audio."""

    first: int
    starts: np.ndarray
    ends: np.ndarray

    @property
    def after(self) -> int:
        return self.first + len(self.starts)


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
            runs, frame, word = self._runs(self._to_vectors(window)), 0, 0
            settled = len(window) - (_SHORTEST if final else _UNSETTLED_FRAMES)
            cuts = _spaced(
                [place for run in runs for place in _places(run) if 0 < place.frame < settled]
            )
            if final and not (runs and runs[-1].after == WINDOW_WORDS and cuts):
                cuts.append(_Cut(len(window), len(self._words) - self._word, 0))
            # With no run to trust, move on by half a window, and past no word.
            for cut in cuts or [_Cut(len(window) // 2, 0, 0)]:
                chosen = _worth_trying(runs, range(word, cut.word), cut.frame - frame)
                yield Stretch(
                    self._offset + frame,
                    window[frame : cut.frame].copy(),
                    [self._word + k for k in chosen],
                )
                frame, word = cut.frame, cut.word
            held, self._offset, self._word = held[frame:], self._offset + frame, self._word + word
        self._held = [held]

    def _runs(self, features: np.ndarray) -> list[_Run]:
        coming, runs = self._words[self._word : self._word + SEARCH_WORDS], list[_Run]()
        for count in sorted({min(len(coming), WINDOW_WORDS), len(coming)} - {0}):
            heard = self._aligner.spot(coming[:count], features)
            runs = _in_order(_found_runs(heard), min(_RUN_WORDS, len(coming)))
            if runs or np.count_nonzero(heard == LOST) < _SHORTEST:
                break
        return runs


def _found_runs(heard: np.ndarray) -> list[_Run]:
    bounds = np.flatnonzero(np.r_[True, np.diff(heard) != 0, True])
    marked = np.flatnonzero((heard[bounds[:-1]] >= 0) | (heard[bounds[:-1]] == LOST))
    words, starts, ends = heard[bounds[marked]], bounds[marked], bounds[marked + 1]
    groups = np.split(np.arange(len(words)), np.flatnonzero(np.diff(words) != 1) + 1)
    return [
        _Run(int(words[k[0]]), starts[k], ends[k]) for k in groups if len(k) and words[k[0]] >= 0
    ]


def _in_order(runs: list[_Run], least: int) -> list[_Run]:
    """The chain of long enough runs, in the order of the text, that has the most words."""
    chains: list[tuple[float, int, list[_Run]]] = [(0.0, 0, [])]  # worth, the next word, runs
    for run in (run for run in runs if len(run.starts) >= least):
        worth, _, chain = max(
            (
                (worth - min(_SKIP_COST * (run.first - after), _MOST_SKIP_COST), after, chain)
                for worth, after, chain in chains
                if after <= run.first
            ),
            key=lambda option: option[0],
        )
        chains.append((worth + len(run.starts), run.after, [*chain, run]))
    return max(chains, key=lambda option: option[0])[2]


def _places(run: _Run) -> Iterator[_Cut]:
    """Its inner gaps, but for those beside its end words, which may have matched by chance."""
    for k in range(2, len(run.starts) - 1):
        low, high = int(run.ends[k - 1]), int(run.starts[k])
        yield _Cut(min((low + high) // 2, low + _LONGEST), run.first + k, high - low)
    if len(run.starts) < _RUN_WORDS:  # the last words of the text
        yield _Cut(int(run.ends[-1]) + _MARGIN_FRAMES, run.after, 0)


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
    return cuts or places[-1:]


def _worth_trying(runs: list[_Run], words: range, frames: int) -> list[int]:
    """All the words if they could fit; otherwise those in and near the runs."""
    if len(words) <= frames // _FASTEST_WORD + _RETRIED_WORDS:
        return list(words)
    near = [(words.start, words.start), *((run.first, run.after) for run in runs)]
    wanted = {k for low, high in near for k in range(low - _RETRIED_WORDS, high + _RETRIED_WORDS)}
    return sorted(k for k in wanted if k in words)

"""Sorting the places of a text by the words that start there, in bounded memory.

A window is a row of the word before a place and the `order` words from it on. Sorted by those,
the occurrences of each n-gram lie side by side, for every n at once.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from escuta.jit import tight_kernel, u32
from escuta.lm.sentences import END, Sentences
from escuta.lm.spool import Spool

_BLOCK_ROWS = 1 << 15
_RANGES = 16
_WORD_BYTES = 16  # in a sort: a word, its place twice, and its share of the text that waits


@dataclass(frozen=True)
class Windows:
    """Iterates over blocks of sorted windows, using about `memory` bytes. It empties the text."""

    text: Sentences
    order: int
    memory: int

    def __iter__(self) -> Iterator[np.ndarray]:
        length, step = len(self.text.ids), max(self.memory // _WORD_BYTES, 1)
        if length <= step:
            return self._sorted_part(0, length)
        spool, bounds = Spool(0), [0]
        for start in range(0, length, step):
            bounds.append(min(start + step, length))
            for block in self._sorted_part(start, bounds[-1]):
                spool.append(block)
        return self._merged(spool, bounds)

    def _sorted_part(self, start: int, stop: int) -> Iterator[np.ndarray]:
        # Sentence ends stand in for the words outside the text.
        ids = self.text.ids[max(start - 1, 0) : stop + self.order - 1]
        margins = int(start == 0), stop - start + self.order - len(ids) - (start == 0)
        if stop == len(self.text.ids):
            self.text.ids.clear()
        ids = np.pad(ids, margins, constant_values=END)
        # A range of first words at a time, so that few places are held at once.
        firsts, sizes = ids[1 : 1 + stop - start], np.zeros(len(self.text.words), np.int64)
        np.add.at(sizes, firsts, 1)
        ends = np.cumsum(sizes).searchsorted(np.arange(_RANGES) * len(firsts) // _RANGES, "right")
        for low, high in pairwise(np.unique([*ends, len(sizes)]).tolist()):
            _find(firsts, low, high, places := np.empty(sizes[low:high].sum() + 1, np.int32))
            yield from self._sorted(ids, places[:-1])

    def _merged(self, spool: Spool, bounds: list[int]) -> Iterator[np.ndarray]:
        """Merge the sorted runs between `bounds`, by sorting their next few rows together."""
        width, starts, stops = self.order + 1, bounds[:-1], bounds[1:]
        share = max(self.memory // (_WORD_BYTES * width * len(stops)), 1)

        def key(row: int) -> list[int]:
            return spool[row * width + 1 : (row + 1) * width].tolist()

        while starts != stops:
            spans = [(low, min(low + share, stop)) for low, stop in zip(starts, stops, strict=True)]
            # No row beyond the spans comes before this one.
            last = min(key(high - 1) for low, high in spans if low < high)
            spans = [(a, bisect_right(range(b), last, a, key=key)) for a, b in spans]
            rows = np.concatenate([spool[low * width : high * width] for low, high in spans])
            yield from self._sorted(rows, np.arange(0, len(rows), width, dtype=np.int32))
            starts = [high for _, high in spans]

    def _sorted(self, ids: np.ndarray, places: np.ndarray) -> Iterator[np.ndarray]:
        """A radix sort of the windows that begin at `places`, with a word for a digit."""
        spare, sizes = np.empty_like(places), np.zeros((self.order, len(self.text.words)), np.int32)
        _count_words(ids[1:], places, sizes)
        for k in reversed(range(self.order)):
            firsts = np.cumsum(sizes[k], dtype=np.int32) - sizes[k]
            _distribute(ids[1 + k :], places, firsts, spare)
            places, spare = spare, places
        del spare
        for start in range(0, len(places), _BLOCK_ROWS):
            chosen = places[start : start + _BLOCK_ROWS]
            _gather(ids, chosen, block := np.empty((len(chosen), self.order + 1), np.int32))
            yield block


@tight_kernel
def _find(ids: np.ndarray, low: int, high: int, places: np.ndarray) -> None:
    """List the places of the words low:high. One more is written, which spares a branch."""
    count = 0
    for place in range(len(ids)):
        places[u32(count)] = place
        count += u32(ids[place] - low) < high - low


@tight_kernel
def _count_words(ids: np.ndarray, places: np.ndarray, sizes: np.ndarray) -> None:
    for place in places:
        for k in range(len(sizes)):
            sizes[k, u32(ids[u32(place + k)])] += 1


@tight_kernel
def _distribute(ids: np.ndarray, places: np.ndarray, firsts: np.ndarray, out: np.ndarray) -> None:
    for place in places:
        word = u32(ids[u32(place)])
        out[u32(firsts[word])] = place
        firsts[word] += 1


@tight_kernel
def _gather(ids: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(places)):
        for k in range(out.shape[1]):
            out[row, k] = ids[u32(places[row] + k)]

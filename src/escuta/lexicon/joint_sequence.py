"""Pronunciation by an n-gram model of letters paired with their phones (Bisani and Ney, 2008).

Words are read from their ends, since endings decide more of a word's sound than beginnings do.
"""

import unicodedata
from functools import cached_property
from itertools import chain

import numpy as np

from escuta.errors import EscutaError
from escuta.files import PathLike
from escuta.jit import kernel
from escuta.lexicon.entries import MAX_PRONUNCIATION, Lexicon, Pronunciation
from escuta.lm.automaton import Automaton, advance
from escuta.lm.binary import read_binary, write_binary
from escuta.lm.counts import count_ngrams
from escuta.lm.editing import prune
from escuta.lm.ngram import NgramModel
from escuta.lm.sentences import END, MARKS, START, Sentences
from escuta.lm.smoothing import smoothed
from escuta.lm.spool import Spool

_KIND = "a G2P model"
_EM_PASSES = 8
_SEVERAL_PHONES = 0.1  # the handicap of each phone past a letter's first, or EM would favour them
_BEAM, _PATHS = 12.0, 40


class JointSequence:
    """Each word of `ngrams` is a letter followed by its phones, with spaces between those."""

    def __init__(self, ngrams: NgramModel) -> None:
        self.ngrams = ngrams

    @classmethod
    def train(cls, lexicon: Lexicon, *, order: int = 8, size: int = 0) -> JointSequence:
        """With `size`, only that many n-grams are kept."""
        sentences = _aligned(lexicon)
        ngrams = smoothed(
            sentences.words, count_ngrams(sentences, order), [1] * order, "kneser-ney", warn=False
        )
        return cls(
            prune(ngrams, max(size, ngrams.counts[0])) if 0 < size < sum(ngrams.counts) else ngrams
        )

    @classmethod
    def load(cls, path: PathLike) -> JointSequence:
        return cls(read_binary(path, _KIND))

    def save(self, path: PathLike, *, compact: bool = False) -> None:
        write_binary(self.ngrams, path, _KIND, compact=compact)

    @property
    def phones(self) -> set[str]:
        return {phone for pair in self.ngrams.words[len(MARKS) :] for phone in pair[1:].split()}

    @cached_property
    def _letters(self) -> tuple[dict[str, int], np.ndarray, np.ndarray]:
        """Each letter's number; the pairs of letter k are pairs[first[k]:first[k + 1]]."""
        groups: dict[str, list[int]] = {}
        for number, pair in list(enumerate(self.ngrams.words))[len(MARKS) :]:
            groups.setdefault(pair[:1], []).append(number)
        pairs = np.array([number for group in groups.values() for number in group], np.int32)
        return (
            {c: k for k, c in enumerate(groups)},
            np.cumsum([0, *map(len, groups.values())]),
            pairs,
        )

    def __call__(self, word: str) -> Pronunciation:
        numbers, first, pairs = self._letters
        # A letter that the lexicon never had is read without its accent, or not at all.
        letters = (
            c if c in numbers else unicodedata.normalize("NFKD", c)
            for c in word[:MAX_PRONUNCIATION]
        )
        spelling = np.array([numbers[c] for c in "".join(letters)[::-1] if c in numbers], np.int64)
        for path in _best_paths(self.ngrams.automaton(), spelling, first, pairs):
            if phones := tuple(
                p for pair in path[::-1] for p in self.ngrams.words[pair][1:].split()
            ):
                return phones[:MAX_PRONUNCIATION]
        return ()


def _aligned(lexicon: Lexicon) -> Sentences:
    """Every entry as its likeliest pairs, after EM over all the ways to share out its phones."""
    entries = [(word, phones) for word, known in lexicon.items() for phones in known]
    ratios = [len(phones) / len(word) for word, phones in entries]
    most = int(np.clip(np.ceil(np.percentile(ratios, 95)), 2, 5))  # phones for one letter
    entries = [(w, phones) for w, phones in entries if len(phones) <= most * len(w) <= 400]
    if not entries:
        raise EscutaError("no word of the lexicon has enough letters to learn pronunciations from")
    starts, chunks = _chunks([phones for _, phones in entries], most)
    letters: dict[str, int] = {}
    spelling = np.array([letters.setdefault(c, len(letters)) for word, _ in entries for c in word])
    bounds = np.cumsum([(0, 0), *((len(w), len(phones) + 1) for w, phones in entries)], axis=0)
    cells, pairs = _cells(spelling, spelling.argsort(), starts, bounds)
    handicap = _SEVERAL_PHONES ** (
        np.array([len(c) for c in chunks])[pairs % len(chunks)] - 1
    ).clip(0)
    prob, chosen = np.ones(len(pairs)), np.empty(len(spelling), np.int64)
    for _ in range(_EM_PASSES):
        counts = _expect(cells, bounds, most + 1, prob * handicap, chosen)
        prob = counts / counts.max() + 1e-12
    used, chosen = np.unique(pairs[chosen], return_inverse=True)
    letter = list(letters)
    names = [letter[code // len(chunks)] + " ".join(chunks[code % len(chunks)]) for code in used]
    edges = np.repeat(len(chosen) - bounds[::-1, 0], 2)[1:-1]  # of each word, read backwards
    text = Sentences([*MARKS, *names], Spool())
    text.ids.append(np.insert(chosen[::-1] + len(MARKS), edges, [START, END] * len(entries)))
    return text


def _chunks(spoken: list[Pronunciation], most: int) -> tuple[np.ndarray, list[Pronunciation]]:
    """For each phone, and each word's end, the chunks of 0 to `most` phones that start there."""
    names = ["", *dict.fromkeys(chain.from_iterable(spoken))]
    number = {name: k for k, name in enumerate(names)}
    flat = np.array([number[p] for phones in spoken for p in (*phones, "")] + [0] * most)
    starts, chunks = np.zeros((len(flat) - most, most + 1), np.int64), [tuple[str, ...]()]
    growing = np.arange(len(starts))
    for n in range(most):
        growing = growing[flat[growing + n] > 0]
        codes = starts[growing, n] * len(names) + flat[growing + n]
        codes, own = np.unique(codes, return_inverse=True)
        starts[:, n + 1] = starts[:, n]  # a chunk stops at its word's end
        starts[growing, n + 1] = len(chunks) + own
        chunks += [
            (*chunks[code // len(names)], names[code % len(names)]) for code in codes.tolist()
        ]
    return starts, chunks


@kernel
def _cells(
    spelling: np.ndarray, order: np.ndarray, starts: np.ndarray, bounds: np.ndarray
) -> tuple:
    """For each word, letter, first phone and number of phones, a pair; and each pair's code.

    `order` sorts `spelling`, so that a letter's pairs can be numbered in a table of its own.
    """
    word, first = np.empty(len(spelling), np.int64), np.zeros(len(spelling) + 1, np.int64)
    for own in range(len(bounds) - 1):
        for letter in range(bounds[own, 0], bounds[own + 1, 0]):
            word[letter] = own
            first[letter + 1] = first[letter] + starts[bounds[own, 1] : bounds[own + 1, 1]].size
    cells, chunks = np.empty(first[-1], np.int32), starts.max() + 1
    codes, pair = [-1], np.zeros(chunks, np.int32)
    for letter in order:
        rows, at = starts[bounds[word[letter], 1] : bounds[word[letter] + 1, 1]], first[letter]
        for chunk in rows.flat:
            if codes[pair[chunk]] != spelling[letter] * chunks + chunk:
                pair[chunk] = len(codes)
                codes.append(spelling[letter] * chunks + chunk)
            cells[at], at = pair[chunk] - 1, at + 1
    return cells, np.array(codes[1:])


@kernel
def _expect(
    cells: np.ndarray, bounds: np.ndarray, width: int, prob: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Return each pair's expected count, and leave each letter's pair on the best path."""
    counts, at = np.zeros(len(prob)), 0
    for word in range(len(bounds) - 1):
        letters, places = (
            bounds[word + 1, 0] - bounds[word, 0],
            bounds[word + 1, 1] - bounds[word, 1],
        )
        pair = cells[at : at + letters * places * width].reshape((letters, places, width))
        at += pair.size
        forward, backward = np.zeros((letters + 1, places)), np.zeros((letters + 1, places))
        best, step = np.zeros((letters + 1, places)), np.zeros((letters, places), np.int64)
        forward[0, 0] = backward[letters, places - 1] = best[letters, places - 1] = 1.0
        for i in range(letters):
            for j in range(places):
                for n in range(min(width, places - j)):
                    forward[i + 1, j + n] += forward[i, j] * prob[pair[i, j, n]]
        total = max(forward[letters, places - 1], 1e-300)
        for i in range(letters - 1, -1, -1):
            for j in range(places):
                for n in range(min(width, places - j)):
                    own = prob[pair[i, j, n]]
                    backward[i, j] += own * backward[i + 1, j + n]
                    counts[pair[i, j, n]] += forward[i, j] * own * backward[i + 1, j + n] / total
                    # The margin makes both halves of a double letter not tie: the first is silent.
                    if own * best[i + 1, j + n] > best[i, j] * 1.000001:
                        best[i, j], step[i, j] = own * best[i + 1, j + n], n
        j = 0
        for i in range(letters):
            chosen[bounds[word, 0] + i] = pair[i, j, step[i, j]]
            j += step[i, j]
    return counts


@kernel
def _best_paths(
    lm: Automaton, spelling: np.ndarray, first: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """A beam search, a letter at a time. Returns the paths of pairs that remain, the best first."""
    shape = (len(spelling) + 1, _PATHS)
    score, state = np.full(shape, -np.inf), np.full(shape, lm.start)
    back, taken = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    score[0, 0], alive = 0.0, 1
    for i in range(len(spelling)):
        size, top = 0, -np.inf
        for path in range(alive):
            for pair in pairs[first[spelling[i]] : first[spelling[i] + 1]]:
                total, after = advance(lm, state[i, path], pair)
                total += score[i, path] + (
                    advance(lm, after, lm.end)[0] if i == len(spelling) - 1 else 0
                )
                top = max(top, total)
                if total > top - _BEAM:
                    # Its place: a path in the same state, a free one, or the worst.
                    slot = worst = 0
                    while slot < size and state[i + 1, slot] != after:
                        worst = slot if score[i + 1, slot] < score[i + 1, worst] else worst
                        slot += 1
                    slot = worst if slot == _PATHS else slot
                    size = max(size, slot + 1)
                    if total > score[i + 1, slot]:
                        score[i + 1, slot], state[i + 1, slot] = total, after
                        back[i + 1, slot], taken[i + 1, slot] = path, pair
        alive = size
    paths = np.empty((alive, len(spelling)), np.int64)
    for rank in range(alive):
        path = 0
        for other in range(alive):
            path = other if score[-1, other] > score[-1, path] else path
        score[-1, path] = -np.inf
        for i in range(len(spelling), 0, -1):
            paths[rank, i - 1], path = taken[i, path], back[i, path]
    return paths

"""Pass 2 as a backward A* search over the trellis, with exact contexts and the full n-gram.

A hypothesis is the end of a sentence, and the trellis entry at which it begins. Its estimate is
the score of a real path: pass 1's path up to that entry, under the weights of pass 2, and then the
hypothesis. That needs only the forward n-gram, and any hypothesis can serve as a result.
"""

import bisect
import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import SIL, AcousticModel
from escuta.decoding.backward import Acoustics, Window, through_gap, through_middle
from escuta.decoding.trellis import (
    Hypothesis,
    Scoring,
    Step,
    Trellis,
    label_score,
)
from escuta.jit import i64, inlined, kernel
from escuta.lm.automaton import NO_STATE, lower_bound
from escuta.options import DecoderOptions, natural_beam

_SUFFIX = np.dtype([("lm", "f8"), ("label", "i4"), ("state", "i4")])
_CHANGE = np.dtype([("gain", "f8"), ("label", "i4"), ("old", "i4"), ("new", "i4"), ("after", "i4")])
_MEMO_SIZE = 1 << 15
_CHILD = np.dtype([("estimate", "f8"), ("lm", "f8"), ("entry", "i8")])


class _Prefixes(NamedTuple):
    """Pass 1's path to each entry, under the language model and weights of pass 2."""

    entries: np.ndarray
    frames: np.ndarray
    score: np.ndarray
    state: np.ndarray
    scoring: Scoring


@dataclass
class _Partial:
    estimate: float
    lm: float  # of the words after this one
    entry: int
    parent: _Partial | None
    # Known once it is extended:
    window: Window | None = None  # backward scores at its word's second phone
    suffix: np.ndarray | None = None
    words: int = 0  # names the sequence of words
    length: int = 0


class StackSearch:
    def __init__(
        self,
        trellis: Trellis,
        table: np.ndarray,
        acoustic: AcousticModel,
        roots: np.ndarray,
        scoring: Scoring,
        options: DecoderOptions,
    ) -> None:
        entries, size = trellis.entries, acoustic.transitions.shape[1]
        self._trellis, self._options, self._labels = trellis, options, scoring.labels
        scores, states = _rescore(entries, trellis.scoring, scoring)
        self._prefixes = _Prefixes(entries, entries["frame"].copy(), scores, states, scoring)
        self._sound = Acoustics(
            np.ascontiguousarray(table, np.float32),
            acoustic.tree,
            acoustic.topology,
            roots,
            scoring.labels,
            np.full(len(table), -np.inf),
            natural_beam(options.stack_beam),
            np.empty(size),
            np.empty(size, np.int32),
        )
        self.expansions = 0

    def run(self) -> tuple[list[Hypothesis], bool]:
        """The sentences found, best first, and whether there were any; if not, the best guess."""
        options, entries = self._options, self._trellis.entries
        stack = [_Partial(-math.inf, 0.0, self._trellis.best, None)]
        furthest, found, too_short = stack[0], list[Hypothesis](), -1
        closed, sequences, popped = set(), dict[tuple[int, int], int](), Counter[int]()
        while stack and len(found) < options.sentences:
            partial = stack.pop()
            _, frame, label, root, *_ = entries[partial.entry].item()
            if parent := partial.parent:
                partial.words, partial.length = parent.words, parent.length + 1
            if label < self._labels.end:
                key = int(self._labels.word[label]), partial.words
                partial.words = sequences.setdefault(key, len(sequences) + 1)
            # The same words from the same place differ only in pauses and pronunciations.
            if (place := (partial.words, label, root, frame)) in closed:
                continue
            if partial.entry == 0:
                closed.add(place)
                found.append(self._hypothesis(partial))
                continue
            if partial.length <= too_short:
                continue
            if self.expansions == options.max_expansions > 0:
                break
            closed.add(place)
            popped[partial.length] += 1
            if popped[partial.length] == options.stack_width:
                too_short = partial.length
            furthest = max(partial, furthest, key=_estimate)
            for child in self._extend(partial):
                bisect.insort(stack, child, key=_estimate)
            del stack[: -options.stack_size or 0]
        if found:
            return sorted(found, key=lambda hypothesis: -hypothesis.score), True
        return [self._hypothesis(max([furthest, *stack], key=_estimate))], False

    def _extend(self, partial: _Partial) -> list[_Partial]:
        self.expansions += 1
        prefixes, reach, frames = self._prefixes, self._options.lookup_range, len(self._sound.table)
        _, frame, label, root, _, back, _ = prefixes.entries[partial.entry].item()
        boundary = int(prefixes.frames[back])
        start = max(0, boundary - 2 * reach)
        scores = np.full(min(frame + reach, frames) + 1 - start, -np.inf)
        window = partial.window = Window(scores, start)
        own = np.array([(partial.lm, label, prefixes.state[partial.entry])], _SUFFIX)
        if (parent := partial.parent) is None:
            scores[-1], partial.suffix = 0.0, own
        else:
            assert parent.window is not None and parent.suffix is not None
            later = parent.window._replace(scores=parent.window.scores.copy())
            through_gap(self._sound, later, int(parent.suffix["label"][0]), root)
            low, high = (
                max(start, later.start),
                min(start + len(scores), later.start + len(later.scores)),
            )
            scores[low - start : high - start] = later.scores[
                low - later.start : high - later.start
            ]
            partial.suffix = np.frombuffer(
                bytearray(own.tobytes() + parent.suffix.tobytes()), _SUFFIX
            )
        through_middle(self._sound, window, label)
        children = _children(
            self._sound, prefixes, window, partial.suffix, root, boundary - reach, boundary + reach
        )
        if 0 < (room := self._options.stack_size) < len(children):
            children = children[np.argpartition(children["estimate"], -room)[-room:]]
        return [_Partial(total, lm, entry, partial) for total, lm, entry in children.tolist()]

    def _hypothesis(self, partial: _Partial) -> Hypothesis:
        entries, steps = self._trellis.entries, self._trellis.steps_to(partial.entry)
        score = partial.estimate if partial.parent else self._prefixes.score[partial.entry]
        while (parent := partial.parent) is not None:
            if (label := int(entries["label"][parent.entry])) < self._labels.end:
                steps.append(Step(label, *entries["frame"][[partial.entry, parent.entry]].tolist()))
            partial = parent
        return Hypothesis(float(score), steps)


def _estimate(partial: _Partial) -> float:
    return partial.estimate


@kernel
def _rescore(entries: np.ndarray, first_pass: Scoring, scoring: Scoring) -> tuple:
    score, state = np.zeros(len(entries)), np.full(len(entries), scoring.lm.start, np.int32)
    # A word ends in many frames running, so most look-ups have just been made.
    memo = np.zeros(_MEMO_SIZE, _CHANGE)
    memo["label"][:] = -1
    for k in range(1, len(entries)):
        label, back = entries[k].label, entries[k].back
        old, new = entries[back].state, state[back]
        known = memo[(label * 40503 + new * 31153 + old) % _MEMO_SIZE]
        if known.label != label or known.old != old or known.new != new:
            lm, known.after = label_score(scoring, new, label)
            known.gain = lm - label_score(first_pass, old, label)[0]
            known.label, known.old, known.new = label, old, new
        state[k] = known.after
        score[k] = score[back] + (entries[k].score - entries[back].score) + known.gain
    return score, state


@inlined
def _suffix_score(scoring: Scoring, suffix: np.ndarray, state: int) -> float:
    """Score the suffix from `state`, until that history no longer makes a difference."""
    total = 0.0
    for word in suffix:
        score, state = label_score(scoring, state, word.label)
        total += score
        if state == word.state or state == NO_STATE:
            return total + word.lm
    return total


@kernel
def _by_root(entries: np.ndarray, low: int, high: int, roots: int) -> np.ndarray:
    """Those of these entries that end a word, in order of their roots: a counting sort."""
    place, own = np.zeros(roots + 1, np.int64), entries["root"]
    for k in range(low, high):
        place[own[k] + 1] += own[k] >= 0
    for root in range(roots):
        place[root + 1] += place[root]
    order = np.empty(place[roots], np.int64)
    for k in range(low, high):
        if own[k] >= 0:
            order[place[own[k]]] = k
            place[own[k]] += 1
    return order


@kernel
def _children(
    sound: Acoustics,
    prefixes: _Prefixes,
    window: Window,
    suffix: np.ndarray,
    root: int,
    earliest: int,
    latest: int,
) -> np.ndarray:
    """The best entry for each word and root that ends between the frames given."""
    entries, labels, label = prefixes.entries, sound.labels, i64(suffix[0].label)
    latest = min(latest, window.start + len(window.scores) - 1)
    low = lower_bound(prefixes.frames, 0, len(entries), earliest)
    high = lower_bound(prefixes.frames, low, len(entries), latest + 1)
    # A word of one phone was scored with its left context, which the word before must supply.
    alone = labels.length[label] == 1 and labels.phones[label, 0] != SIL
    children, count = np.empty(high - low, _CHILD), 0
    gap = Window(np.empty_like(window.scores), window.start)
    child_of, first_child = np.full(len(labels.word), -1, np.int32), 0  # by label, for one root
    last_root, last_state, lm = -1, NO_STATE, 0.0
    for k in _by_root(entries, low, high, len(sound.roots)):
        entry = entries[k]
        if alone and sound.roots[entry.root, 1] != sound.roots[root, 0]:
            continue
        if entry.root != last_root:
            last_root, first_child = entry.root, count
            for t in range(len(gap.scores)):
                gap.scores[t] = window.scores[t]
            through_gap(sound, gap, label, i64(entry.root))
        estimate = prefixes.score[k] + gap.scores[entry.frame - window.start]
        if estimate > -np.inf and prefixes.state[k] != last_state:
            last_state = prefixes.state[k]
            lm = _suffix_score(prefixes.scoring, suffix, last_state)
        if estimate + lm > -np.inf:
            if child_of[entry.label] < first_child:
                child_of[entry.label], children[count].estimate, count = count, -np.inf, count + 1
            child = children[child_of[entry.label]]
            if estimate + lm > child.estimate:
                child.estimate, child.lm, child.entry = estimate + lm, lm, k
    return children[:count]

"""The graph of all the ways in which a known sentence can be spoken."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import SIL, SP
from escuta.acoustic.topology import NO_PHONE, PhoneGraph, phone_graph
from escuta.acoustic.tree import Position
from escuta.jit import inlined, tight_kernel

Phones = tuple[int, ...]

NO_WORD = -1
PAUSE_PROBABILITY = 0.15  # of a full pause between two words

ENTER_LOST, SKIP_WORD = -70.0, -2.5  # log probabilities
_LEAVE, _REJOIN, _DISTANCE = -30.0, -70.0, -0.002  # the last makes the nearest repeat win
_LONGEST_SKIP = 64  # words in one step

_START, _END = 0, 1  # junctions
# The kinds of the other junctions. For each Python integer, Numba would compile a step again.
_AFTER, _BEFORE, _SHORT, _PAUSE, _PAUSED, _LOST, _FOUND, _INSIDE = np.arange(1, 9)
_FIRST, _LAST, _ALONE = np.array([Position.FIRST, Position.LAST, Position.ALONE])
_EDGES_A_PHONE = 6  # a first guess


class TranscriptGraph(NamedTuple):
    phones: PhoneGraph
    contexts: np.ndarray  # of each edge, as `escuta.acoustic.tree` takes them
    word: np.ndarray  # which word of the sentence each edge is part of, or NO_WORD
    variant: np.ndarray  # ... and which of its pronunciations


class Detours(NamedTuple):
    """Lets a path leave the text in any gap, and come back in a later one or in any at all."""

    phone: int  # that takes the frames meanwhile
    in_order: bool


class _Text(NamedTuple):
    """Lists of phones, end to end: the pronunciations, and then a `_Gap`'s four for each gap."""

    phones: np.ndarray
    first: np.ndarray  # list k is phones[first[k]:first[k + 1]]
    first_variant: np.ndarray  # likewise, each word's share of the lists


class _Gap(NamedTuple):
    """Gap k comes before word k. Beyond the ends of the sentence there is a pause."""

    number: int
    words: int  # in the sentence
    lasts: np.ndarray  # the phones that the word before may end in
    firsts: np.ndarray  # ... and that the next may begin with


class _Edges(NamedTuple):
    rows: np.ndarray  # source, target, phone, the four columns of its context, word and variant
    weights: np.ndarray
    used: np.ndarray  # one number; edges past the capacity all take the last row


def transcript_graph(
    words: Sequence[Sequence[Phones]], *, pauses: bool = True, detours: Detours | None = None
) -> TranscriptGraph:
    """`words` has each word's pronunciations. Pauses may begin and end the sentence.

    Between words there may be a short pause, across which phones still see each other, or a full
    one, which is their context. Without `pauses` there is neither, and both ends have a pause.
    """
    text = _text(words, pauses)
    size = 1 + _EDGES_A_PHONE * text.first[text.first_variant[-1]]
    while True:
        out = _Edges(np.empty((size, 9), np.int64), np.empty(size), np.zeros(1, np.int64))
        _add_sentence(out, text, pauses, detours or Detours(NO_PHONE, False))
        if (size := out.used[0]) <= len(out.rows):
            return _numbered(out.rows[:size], out.weights[:size])


def _text(words: Sequence[Sequence[Phones]], pauses: bool) -> _Text:
    lasts = [{SIL}, *({phones[-1] for phones in word} for word in words)]
    firsts = [*({phones[0] for phones in word} for word in words), {SIL}]
    pause, lists = {SIL} if pauses else set(), list[Sequence[int]](chain.from_iterable(words))
    for last, first, following in zip(lasts, firsts, [*firsts[1:], set()], strict=True):
        lists += map(sorted, (last, first, last | pause, following | pause))
    bounds = (accumulate(map(len, items), initial=0) for items in (lists, words))
    return _Text(*(np.fromiter(own, np.int64) for own in (chain.from_iterable(lists), *bounds)))


def _numbered(edges: np.ndarray, weights: np.ndarray) -> TranscriptGraph:
    """Junctions trade their names for numbers, in the order in which they first appear."""
    names = np.concatenate(([_START, _END], edges[:, :2].ravel()))
    _, first, junction = np.unique(names, return_index=True, return_inverse=True)
    edges[:, :2] = first.argsort().argsort()[junction[2:]].reshape(-1, 2)
    order = np.argsort(edges[:, 0], kind="stable")
    edges, kept = edges[order].astype(np.int32), np.arange(len(first)) <= _END
    phone_edges = phone_graph(edges, weights[order], kept)
    return TranscriptGraph(phone_edges, edges[:, 3:7].copy(), *edges[:, 7:].T.copy())


@tight_kernel
def _add_sentence(out: _Edges, text: _Text, pauses: bool, detours: Detours) -> None:
    words, phones = len(text.first_variant) - 1, text.phones
    for word in range(words + 1):
        at = text.first[text.first_variant[-1] + 4 * word :]
        gap = _Gap(word, words, phones[at[0] : at[1]], phones[at[1] : at[2]])
        _add_gap(out, gap, pauses)
        if detours.phone != NO_PHONE:
            _add_detour(out, gap, detours)
        if word < words:
            _add_word(out, text, word, phones[at[2] : at[3]], phones[at[3] : at[4]])


@inlined
def _junction(kind: int, place: int, left: int = 0, right: int = 0) -> int:
    """Its name, with 16 bits for each phone."""
    return (place << 36) + (kind << 32) + (left << 16) + right


@inlined
def _after(gap: int, last: int, right: int) -> int:
    """Where a word that ends in `last` has led, when `right` is to follow."""
    return _junction(_AFTER, gap, last, right) if gap else _START


@inlined
def _before(gap: int, words: int, left: int, first: int) -> int:
    """From where a word that begins with `first` may follow `left`."""
    return _junction(_BEFORE, gap, left, first) if gap < words else _END


@inlined
def _link(out: _Edges, source: int, target: int, log_prob: float) -> None:
    """An edge with no phone."""
    edge = min(out.used[0], len(out.rows) - 1)
    row, out.weights[edge] = out.rows[edge], log_prob
    row[0], row[1], row[2], row[3:], row[7] = source, target, NO_PHONE, 0, NO_WORD
    out.used[0] += 1


@inlined
def _phone(out: _Edges, source: int, target: int, context: tuple, word: int, variant: int) -> None:
    row = out.rows[min(out.used[0], len(out.rows) - 1)]
    _link(out, source, target, 0.0)
    row[3], row[4], row[5], row[6] = context
    row[2], row[7], row[8] = context[1], word, variant


@inlined
def _pause(out: _Edges, source: int, target: int, phone: int) -> None:
    _phone(out, source, target, (SIL, phone, SIL, _ALONE), NO_WORD, 0)


@inlined
def _add_gap(out: _Edges, gap: _Gap, pauses: bool) -> None:
    k, words, lasts, firsts = gap
    inside = 0 < k < words
    chance = PAUSE_PROBABILITY if inside else 0.5
    if pauses or not inside:
        begin, end = _junction(_PAUSE, k), _junction(_PAUSED, k)
        _pause(out, begin, end, SIL)
        for last in lasts:
            _link(out, _after(k, last, SIL), begin, math.log(chance))
        for first in firsts:
            _link(out, end, _before(k, words, SIL, first), 0.0)
    for last in lasts:
        for first in firsts:
            source, target = _after(k, last, first), _before(k, words, last, first)
            if inside and pauses:
                middle = _junction(_SHORT, k, last, first)
                _pause(out, source, middle, SP)
                _link(out, middle, target, math.log(1 - chance))
            elif inside or (pauses and words):
                _link(out, source, target, math.log(1 - chance))


@inlined
def _add_detour(out: _Edges, gap: _Gap, detours: Detours) -> None:
    k, words, lasts, firsts = gap
    own = k if detours.in_order else 0
    begin, end = _junction(_LOST, own), _junction(_FOUND, own)
    if own == k:
        _pause(out, begin, end, detours.phone)
    # Out of order, the cost comes mostly on the way back, where the beam then cuts most returns.
    leave, rejoin = (ENTER_LOST, 0.0) if detours.in_order else (_LEAVE, _REJOIN + _DISTANCE * k)
    for last in lasts:
        _link(out, _after(k, last, SIL), begin, leave)
    _link(out, _junction(_PAUSED, k), begin, leave)
    for first in firsts:
        _link(out, end, _before(k, words, SIL, first), rejoin)
    if detours.in_order:
        _link(out, end, _junction(_PAUSE, k), 0.0)
        step = 1  # It doubles, so that a long skip takes few frames.
        while step <= min(_LONGEST_SKIP, words - k):
            _link(out, end, _junction(_LOST, k + step), SKIP_WORD * step)
            step *= 2


@inlined
def _add_word(out: _Edges, text: _Text, word: int, lefts: np.ndarray, rights: np.ndarray) -> None:
    """`lefts` and `rights` are the phones that it may stand between."""
    bounds = text.first[text.first_variant[word] : text.first_variant[word + 1] + 1]
    for variant in range(len(bounds) - 1):
        start, end = bounds[variant], bounds[variant + 1]
        for k in range(start, end):
            phone, begins, ends = text.phones[k], k == start, k == end - 1
            where = begins * _FIRST + ends * _LAST
            for left in lefts if begins else text.phones[k - 1 : k]:
                source = _junction(_BEFORE, word, left, phone) if begins else _junction(_INSIDE, k)
                for right in rights if ends else text.phones[k + 1 : k + 2]:
                    target = _after(word + 1, phone, right) if ends else _junction(_INSIDE, k + 1)
                    _phone(out, source, target, (left, phone, right, where), word, variant)

"""The graph of all the ways in which a known sentence can be spoken."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import SIL, SP
from escuta.acoustic.topology import NO_PHONE, PhoneGraph, phone_graph
from escuta.acoustic.tree import Position, position

Phones = tuple[int, ...]

NO_WORD = -1
PAUSE_PROBABILITY = 0.15  # of a full pause between two words

ENTER_LOST, SKIP_WORD = -70.0, -2.5  # log probabilities
_LEAVE, _REJOIN, _DISTANCE = -30.0, -70.0, -0.002  # the last makes the nearest repeat win
_LONGEST_SKIP = 64  # words in one step

_START, _END = 0, 1


class TranscriptGraph(NamedTuple):
    phones: PhoneGraph
    contexts: np.ndarray  # of each edge, as `escuta.acoustic.tree` takes them
    word: np.ndarray  # which word of the sentence each edge is part of, or NO_WORD
    variant: np.ndarray  # ... and which of its pronunciations


class Detours(NamedTuple):
    """Lets a path leave the text in any gap, and come back in a later one or in any at all."""

    phone: int  # that takes the frames meanwhile
    in_order: bool


class _Builder:
    def __init__(self) -> None:
        self.junctions: dict[object, int] = {"start": _START, "end": _END}
        self.edges: list[int] = []  # rows end to end, which NumPy takes far faster
        self.weights: list[float] = []

    def junction(self, *key: object) -> int:
        return self.junctions.setdefault(key, len(self.junctions))

    def link(self, source: int, target: int, probability: float = 1.0) -> None:
        self.edges += source, target, NO_PHONE, 0, 0, 0, 0, NO_WORD, 0
        self.weights.append(math.log(probability))

    def phone(self, source: int, target: int, context: Phones, word: int, variant: int) -> None:
        self.edges += source, target, context[1], *context, word, variant
        self.weights.append(0.0)

    def pause(self, source: int, target: int, phone: int) -> None:
        self.phone(source, target, (SIL, phone, SIL, Position.ALONE), NO_WORD, 0)


def transcript_graph(
    words: Sequence[Sequence[Phones]], *, pauses: bool = True, detours: Detours | None = None
) -> TranscriptGraph:
    """`words` has each word's pronunciations. Pauses may begin and end the sentence.

    Between words there may be a short pause, across which phones still see each other, or a full
    one, which is their context. Without `pauses` there is neither, and both ends have a pause.
    """
    graph = _Builder()
    for gap in range(len(words) + 1):
        # Junction ("after", gap, l, r) follows a word ending in l, and ("before", gap, l, r) comes
        # before one beginning with r.
        lasts = sorted({phones[-1] for phones in words[gap - 1]}) if gap else []
        firsts = sorted({phones[0] for phones in words[gap]}) if gap < len(words) else []
        _add_gap(graph, gap, lasts, firsts, pauses)
        if detours is not None:
            _add_detour(graph, gap, len(words), lasts, firsts, detours)
        if firsts:
            following = {phones[0] for phones in words[gap + 1]} if gap + 1 < len(words) else set()
            lefts = sorted({*lasts, SIL} if pauses or not lasts else lasts)
            rights = sorted({*following, SIL} if pauses or not following else following)
            for variant, phones in enumerate(words[gap]):
                _add_word(graph, gap, variant, phones, lefts, rights)

    edges = np.fromiter(graph.edges, np.int32).reshape(len(graph.weights), -1)
    order = np.argsort(edges[:, 0], kind="stable")
    edges, kept = edges[order], np.arange(len(graph.junctions)) <= _END
    phone_edges = phone_graph(edges, np.array(graph.weights)[order], kept)
    return TranscriptGraph(phone_edges, edges[:, 3:7].copy(), *edges[:, 7:].T.copy())


def _add_gap(graph: _Builder, gap: int, lasts: list[int], firsts: list[int], pauses: bool) -> None:
    chance = PAUSE_PROBABILITY if lasts and firsts else 0.5
    if pauses or not (lasts and firsts):
        begin, end = graph.junction("pause", gap), graph.junction("paused", gap)
        graph.pause(begin, end, SIL)
        for source in [graph.junction("after", gap, last, SIL) for last in lasts] or [_START]:
            graph.link(source, begin, chance)
        for target in [graph.junction("before", gap, SIL, first) for first in firsts] or [_END]:
            graph.link(end, target)
    for last in lasts or [SIL]:
        for first in firsts or [SIL]:
            source = graph.junction("after", gap, last, first) if lasts else _START
            target = graph.junction("before", gap, last, first) if firsts else _END
            if lasts and firsts and pauses:
                graph.pause(source, middle := graph.junction("short", gap, last, first), SP)
                graph.link(middle, target, 1 - chance)
            elif (lasts and firsts) or (pauses and (lasts or firsts)):
                graph.link(source, target, 1 - chance)


def _add_detour(
    graph: _Builder, gap: int, words: int, lasts: list[int], firsts: list[int], detours: Detours
) -> None:
    own = gap if detours.in_order else 0
    begin, end = graph.junction("lost", own), graph.junction("found", own)
    if own == gap:
        graph.pause(begin, end, detours.phone)
    # Out of order, the cost comes mostly on the way back, where the beam then cuts most returns.
    leave, rejoin = (ENTER_LOST, 0.0) if detours.in_order else (_LEAVE, _REJOIN + _DISTANCE * gap)
    ends = [graph.junction("after", gap, last, SIL) for last in lasts] or [_START]
    for source in (*ends, graph.junction("paused", gap)):
        graph.link(source, begin, math.exp(leave))
    for target in [graph.junction("before", gap, SIL, first) for first in firsts] or [_END]:
        graph.link(end, target, math.exp(rejoin))
    if detours.in_order:
        graph.link(end, graph.junction("pause", gap))
        # Steps that double, so that a long skip takes few frames.
        for step in (1 << k for k in range(_LONGEST_SKIP.bit_length()) if gap + (1 << k) <= words):
            graph.link(end, graph.junction("lost", gap + step), math.exp(SKIP_WORD * step))


def _add_word(
    graph: _Builder, word: int, variant: int, phones: Phones, lefts: list[int], rights: list[int]
) -> None:
    sources = [(left, graph.junction("before", word, left, phones[0])) for left in lefts]
    for k, phone in enumerate(phones):
        if k + 1 < len(phones):
            targets = [(phones[k + 1], graph.junction(word, variant, k + 1))]
        else:
            targets = [(right, graph.junction("after", word + 1, phone, right)) for right in rights]
        where = position(k, len(phones))
        for left, source in sources:
            for right, target in targets:
                graph.phone(source, target, (left, phone, right, where), word, variant)
        sources = [(phone, targets[0][1])]

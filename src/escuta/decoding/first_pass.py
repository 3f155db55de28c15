"""Pass 1: frame-synchronous beam search, with a token for each node and language model state."""

import math
from typing import NamedTuple

import numpy as np

from escuta.decoding.labels import Weights, weighted, weights
from escuta.decoding.lookahead import Lookahead, answer_for_label, answer_for_set, pair_hash
from escuta.decoding.network import START_ROOT, Network
from escuta.decoding.pseudo_states import PseudoStates, with_pseudo_states
from escuta.decoding.trellis import ENTRY, NO_ROOT, Scoring, Trellis
from escuta.jit import inlined, tight_kernel
from escuta.options import DecoderOptions, natural_beam

_BINS = 256
_BEAM_MARGIN = 2.0  # above the width at which `max_active` last cut
_NO_SET = -1
_TOKENS_FULL, _ENTRIES_FULL = 1, 2

_TOKEN = np.dtype(
    [
        ("first", "i4"),  # the arcs of its node; `first` also serves as the node's name
        ("end", "i4"),
        ("reach", "i4"),
        ("state", "i4"),
        ("back", "i4"),
        ("score", "f4"),  # with the look-ahead, less the last frame's best
        ("ahead", "f4"),  # the look-ahead's log probability
        ("slot", "u4"),  # in the hash table
    ]
)
_STATUS = np.dtype(
    [
        ("offset", "f8"),  # the sum of every frame's best score
        ("frame", "i8"),
        ("tokens", "i8"),
        ("entries", "i8"),
        ("expanded", "i8"),  # entries whose roots have been entered
        ("nodes", "i8"),
        ("work", "i8"),  # tokens made so far
        ("new_tokens", "i8"),
        ("bits", "i8"),  # of the hash table
        ("full", "i8"),  # which table ran out of room in this frame, or 0
        ("closing", "i8"),  # whether the audio has ended
        ("width", "f4"),  # of the beam for this frame
        ("best", "f4"),  # among the new tokens
    ]
)


class _Limits(NamedTuple):
    weights: Weights
    beam: float
    word_beam: float
    max_active: int


class _Search(NamedTuple):
    network: Network
    ahead: Lookahead
    limits: _Limits
    status: np.ndarray  # one record
    tokens: np.ndarray  # the best first
    new: np.ndarray
    slots: np.ndarray  # hash table of the new tokens; -1 is free
    entries: np.ndarray
    root_node: np.ndarray  # the last trellis node made for each root
    histogram: np.ndarray


class FirstPass:
    """Feed it blocks of state scores; how the frames are split makes no difference."""

    def __init__(
        self, network: Network, pseudo: PseudoStates | None, ahead: Lookahead, options: DecoderOptions
    ) -> None:
        self._pseudo, self._options = pseudo, options
        limits = _Limits(
            weights(options.lm_weight, options.word_penalty),
            natural_beam(options.beam),
            natural_beam(options.word_beam),
            options.max_active or 2**62,
        )
        status, entries = np.zeros(1, _STATUS), np.empty(1 << 14, ENTRY)
        status["entries"], status["nodes"], status["width"] = 1, 1, limits.beam
        entries[0] = (0.0, 0, ahead.labels.end + 1, START_ROOT, ahead.lm.start, -1, 0)
        root_node = np.full(len(network.roots) + 1, -1, np.int32)
        tables = (*_token_tables(status, 12), entries, root_node, np.zeros(_BINS, np.int32))
        self._search = _Search(network, ahead, limits, status, *tables)

    @property
    def lookahead(self) -> Lookahead:
        return self._search.ahead

    @property
    def work(self) -> int:
        """Tokens made so far: a measure of effort that no clock disturbs."""
        return int(self._search.status["work"][0])

    def advance(self, table: np.ndarray) -> None:
        """Search on through `table`, the (frames, tied states) log-likelihoods."""
        if self._pseudo is not None:
            table = with_pseudo_states(table, self._pseudo, self._options)
        self._run(np.ascontiguousarray(table, np.float32))

    def trellis(self) -> Trellis:
        """The trellis if the audio ended here. The search can still go on."""
        status = self._search.status
        saved = status.copy()
        status["closing"] = True
        self._run(np.empty((1, 0), np.float32))
        search = self._search
        entries = search.entries[: status["entries"][0]].copy()
        saved["bits"], saved["nodes"] = status["bits"], status["nodes"]
        status[:] = saved
        scoring = Scoring(search.ahead.lm, search.ahead.labels, search.limits.weights)
        ends = np.flatnonzero(entries["root"] == NO_ROOT)
        if len(ends):
            return Trellis(entries, int(ends[entries["score"][ends].argmax()]), True, scoring)
        best = search.tokens["back"][0] if status["tokens"][0] else len(entries) - 1
        return Trellis(entries, int(best), False, scoring)

    def _run(self, table: np.ndarray) -> None:
        while len(table := table[_advance(self._search, table) :]):
            old, status = self._search, self._search.status
            if status["full"][0] == _TOKENS_FULL:
                tokens, new, slots = _token_tables(status, int(status["bits"][0]))
                tokens[: len(old.tokens)] = old.tokens
                self._search = old._replace(tokens=tokens, new=new, slots=slots)
            else:
                entries = np.empty(2 * len(old.entries), ENTRY)
                entries.view(np.uint8)[: old.entries.nbytes] = old.entries.view(np.uint8)
                self._search = old._replace(entries=entries)


def _token_tables(status: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for 2**(bits - 1) tokens, in a hash table that is at most a quarter full."""
    status["bits"] = bits + 1
    room = 1 << (bits - 1)
    return np.empty(room, _TOKEN), np.empty(room, _TOKEN), np.full(4 * room, -1, np.int32)


@tight_kernel
def _advance(search: _Search, table: np.ndarray) -> int:
    """Return how many frames were searched before a table became full."""
    status = search.status[0]
    for t in range(len(table)):
        entries, expanded = status.entries, status.expanded
        status.new_tokens, status.full, status.best = 0, 0, -np.inf
        # Tokens come first; then word ends, which may lead at once to more word ends.
        done, layer_end, first_node = 0, expanded, status.nodes
        while done < status.tokens or status.expanded < status.entries:
            if done < status.tokens:
                source = search.tokens[done]
                done += 1
            else:
                if status.expanded == layer_end:
                    layer_end, first_node = status.entries, status.nodes
                source = _enter_root(search, status.expanded, first_node)
                status.expanded += 1
            _follow_arcs(search, source, table[t])
        for k in range(status.new_tokens):
            search.slots[search.new[k].slot] = -1
        if status.full:
            status.entries, status.expanded = entries, expanded
            return t
        if not status.closing:
            _prune(search)
    return len(table)


@inlined
def _enter_root(search: _Search, index: int, first_node: int) -> np.void:
    """Give a word end its node in the trellis, and return a token at its root."""
    status, entry = search.status[0], search.entries[index]
    if index:
        if search.root_node[entry.root] < first_node:
            search.root_node[entry.root] = status.nodes
            status.nodes += 1
        entry.node = search.root_node[entry.root]
    token = search.tokens[-1]  # never in use, since `_relax` leaves room
    token.first = token.end = 0
    if entry.root != NO_ROOT:
        token.first = search.network.root_first[entry.root]
        token.end = search.network.root_first[entry.root + 1]
    token.reach, token.state, token.back = _NO_SET, entry.state, index
    token.score, token.ahead = entry.score - status.offset, 0.0
    return token


@inlined
def _follow_arcs(search: _Search, token: np.void, scores: np.ndarray) -> None:
    status, lm_weight = search.status[0], np.float32(search.limits.weights.lm)
    for a in range(np.uint32(token.first), np.uint32(token.end)):
        arc = search.network.arcs[a]
        score = token.score + arc.weight
        if arc.column < 0:
            _end_word(search, token, score, ~arc.column, arc.first)
            continue
        if status.closing:
            continue
        # The look-ahead only falls along a path, so it is not asked about a lost cause.
        score += scores[np.uint32(arc.column)]
        if score < status.best - status.width:
            continue
        state, ahead = token.state, token.ahead
        if arc.reach != token.reach:
            answer = search.ahead.cache[answer_for_set(search.ahead, state, arc.reach)]
            score += lm_weight * (answer.best - ahead)
            state, ahead = answer.next, answer.best - answer.paid
        if score > status.best - status.width:
            _relax(search, arc, state, ahead, score, token.back)


@inlined
def _relax(search: _Search, arc: np.void, state: int, ahead: float, score: float, back: int) -> None:
    """Keep the better of this path and any other in the same node and state."""
    status = search.status[0]
    status.best = max(status.best, score)
    slot = pair_hash(state, arc.first, status.bits)
    while search.slots[slot] >= 0:
        held = search.new[np.uint32(search.slots[slot])]
        if held.first == arc.first and held.state == state:
            if score > held.score:
                held.score, held.back = score, back
            return
        slot = (slot + np.uint64(1)) & np.uint64(len(search.slots) - 1)
    if status.new_tokens == len(search.new) - 1:
        status.full = _TOKENS_FULL
        return
    token = search.new[np.uint64(status.new_tokens)]
    token.first, token.end, token.reach, token.slot = arc.first, arc.end, arc.reach, slot
    token.state, token.ahead, token.score, token.back = state, ahead, score, back
    search.slots[slot] = status.new_tokens
    status.new_tokens += 1


@inlined
def _end_word(search: _Search, token: np.void, score: float, label: int, root: int) -> None:
    status, limits, labels = search.status[0], search.limits, search.ahead.labels
    floor = -np.inf if status.closing else -limits.word_beam
    if score + max(limits.weights.penalty, 0.0) < floor:
        return
    if status.closing and label > labels.end:  # where a pause could start, the sentence can end
        label, root = labels.end, NO_ROOT
    answer = search.ahead.cache[answer_for_label(search.ahead, token.state, label)]
    total = score - limits.weights.lm * token.ahead
    total += weighted(answer.best, label, labels, limits.weights)
    if not total > floor:
        return
    if status.entries == len(search.entries):
        status.full = _ENTRIES_FULL
        return
    entry = search.entries[status.entries]
    entry.score, entry.frame, entry.label = total + status.offset, status.frame, label
    entry.root, entry.state, entry.back = root, answer.next, token.back
    status.entries += 1


@inlined
def _prune(search: _Search) -> None:
    """Make the new tokens that are within both beams the current ones."""
    status, limits = search.status[0], search.limits
    width, kept, best = status.width, 0, 0
    if status.new_tokens > limits.max_active:
        width = min(width, _width_for_count(search))
    for k in range(status.new_tokens):
        search.tokens[kept] = search.new[k]
        score = search.tokens[kept].score = search.new[k].score - status.best
        best = kept if score == 0 else best
        kept += score >= -width
    # With the best token first, the next frame's beam is tight from its start.
    search.tokens[-1] = search.tokens[0]
    search.tokens[0] = search.tokens[best]
    search.tokens[best] = search.tokens[-1]
    status.width = min(limits.beam, width + _BEAM_MARGIN)
    status.offset += status.best if kept else 0.0
    status.tokens, status.frame = kept, status.frame + 1
    status.work += status.new_tokens


@inlined
def _width_for_count(search: _Search) -> float:
    """The beam that holds about `max_active` new tokens, from a histogram of their scores."""
    status, histogram = search.status[0], search.histogram
    span = status.width
    if span == math.inf:
        span = np.float32(1)
        for k in range(status.new_tokens):
            span = max(span, status.best - search.new[k].score)
    histogram[:] = 0
    for k in range(status.new_tokens):
        place = (status.best - search.new[k].score) * np.float32((_BINS - 1) / span)
        histogram[np.uint32(min(place, np.float32(_BINS - 1)))] += 1
    count = 0
    for full in range(_BINS):
        count += histogram[full]
        if count > search.limits.max_active:
            return span * full / (_BINS - 1)
    return span

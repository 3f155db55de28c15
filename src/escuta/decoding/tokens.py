"""The kernel of pass 1: moving tokens through the network, one frame at a time.

Whether a move survives is close to a coin toss, and a mispredicted branch costs more than the
move. So each step is a loop of its own that always writes its result, and only counts it if it
is wanted.
"""

import math
from typing import NamedTuple

import numpy as np

from escuta.decoding.labels import NO_WORD, Weights, weighted
from escuta.decoding.lookahead import Lookahead, answer_for_label, answer_for_set, pair_hash
from escuta.decoding.network import Network
from escuta.decoding.trellis import NO_ROOT
from escuta.jit import Record, f32, inlined, tight_kernel, u32, u64

BINS = 256
BATCH = 512  # moves gathered at a time, few enough to stay in the nearest cache
TOKENS_FULL, ENTRIES_FULL = 1, 2
_BEAM_MARGIN = 2.0  # above the width at which `max_active` last cut
_NO_SET = 2**31 - 1

TOKEN = np.dtype(
    [
        ("first", "u4"),  # the arcs of its node; `first` also serves as the node's name
        ("end", "u4"),
        ("reach", "i4"),
        ("state", "i4"),
        ("back", "i4"),
        ("score", "f4"),  # with the look-ahead, less the last frame's best
        ("ahead", "f4"),  # the look-ahead's log probability
        ("slot", "u4"),  # in the hash table
        ("column", "u4"),
    ]
)
MOVE = np.dtype([("token", "u4"), ("arc", "u4"), ("score", "f4"), ("state", "i4"), ("ahead", "f4")])
STATUS = np.dtype(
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


class Limits(NamedTuple):
    weights: Weights
    beam: float
    word_beam: float
    max_active: int


class Search(NamedTuple):
    network: Network
    ahead: Lookahead
    limits: Limits
    status: np.ndarray  # one record
    tokens: np.ndarray  # the best first
    new: np.ndarray  # from index 1
    slots: np.ndarray  # hash table of the new tokens; 0 is free
    entries: np.ndarray
    root_node: np.ndarray  # the last trellis node made for each root
    moves: np.ndarray
    turns: np.ndarray  # the moves that change the set of reachable labels, or end a word
    histogram: np.ndarray


@tight_kernel
def advance(search: Search, table: np.ndarray, outlook: np.ndarray) -> int:
    """Return how many frames were searched before there was no more room.

    `table` has the acoustic look-ahead, `outlook`, added in; pruning takes it out again.
    """
    status = search.status[0]
    for t in range(len(table)):
        tokens, entries, expanded = status.tokens, status.entries, status.expanded
        status.new_tokens, status.full, status.best = 0, 0, -np.inf
        done = 0
        while not status.full and (done < status.tokens or status.expanded < status.entries):
            if done == status.tokens:
                _enter_roots(search)
            done, count = _gather(search, done, table[t])
            _recombine(search, _look_ahead(search, count))
        for k in range(status.new_tokens):
            search.slots[search.new[k + 1].slot] = 0
        if status.full:
            status.tokens, status.entries, status.expanded = tokens, entries, expanded
            return t
        if not status.closing:
            _prune(search, outlook[t])
    return len(table)


@inlined
def _enter_roots(search: Search) -> None:
    """Give each new word end its node in the trellis, and a token at its root."""
    status, root_first = search.status[0], search.network.root_first
    first_node = status.nodes
    if status.tokens + status.entries - status.expanded >= len(search.tokens):
        status.full = TOKENS_FULL
        return
    for index in range(status.expanded, status.entries):
        entry = search.entries[index]
        if index:
            if search.root_node[entry.root] < first_node:
                search.root_node[entry.root] = status.nodes
                status.nodes += 1
            entry.node = search.root_node[entry.root]
        if entry.root != NO_ROOT:
            token = search.tokens[status.tokens]
            token.first, token.end = root_first[entry.root], root_first[entry.root + 1]
            token.reach, token.state, token.back = _NO_SET, entry.state, index
            token.score, token.ahead = entry.score - status.offset, 0.0
            status.tokens += 1
    status.expanded = status.entries


@inlined
def _gather(search: Search, done: int, scores: np.ndarray) -> tuple[int, int]:
    """List a batch of moves that are in the beam before any fall of the look-ahead."""
    status, arcs, moves = search.status[0], search.network.arcs, search.moves
    floor, count = status.best - status.width, 0
    # The best token goes alone, to give the others a floor.
    for k in range(done, status.tokens if done else min(status.tokens, 1)):
        token = search.tokens[u32(k)]
        before, done = token.score, k + 1
        for a in range(u64(token.first), u64(token.end)):
            arc, move = arcs[a], moves[u32(count)]
            score = before + arc.weight + scores[arc.column]
            move.token, move.arc, move.score = k, a, score
            count += (score > floor) | (arc.reach < 0)
        if count >= BATCH:
            break
    return done, count


@inlined
def _look_ahead(search: Search, count: int) -> int:
    """Apply the language model to the moves. Return how many go on to emitting nodes."""
    status, moves, turns = search.status[0], search.moves, search.turns
    kept = turning = 0
    for k in range(count):
        token, arc = search.tokens[moves[k].token], search.network.arcs[moves[k].arc]
        turns[u32(turning)] = moves[k]
        moves[u32(kept)] = moves[k]
        moves[u32(kept)].state, moves[u32(kept)].ahead = token.state, token.ahead
        straight = arc.reach == token.reach
        kept, turning = kept + straight, turning + (not straight)
    lm_weight, floor = f32(search.limits.weights.lm), status.best - status.width
    for k in range(turning):
        turn = turns[k]
        token, arc = search.tokens[turn.token], search.network.arcs[turn.arc]
        if arc.reach < 0:
            _end_word(search, token, token.score + arc.weight, ~arc.reach, np.int32(arc.first))
        else:
            answer = search.ahead.cache[answer_for_set(search.ahead, token.state, arc.reach)]
            score = turn.score + lm_weight * (answer.best - token.ahead)
            move = moves[u32(kept)]
            move.token, move.arc, move.score = turn.token, turn.arc, score
            move.state, move.ahead = answer.next, answer.best - answer.paid
            kept += score > floor
    return kept


@inlined
def _recombine(search: Search, count: int) -> None:
    """Keep the best move into each pair of a node and a language model state."""
    status, new, slots = search.status[0], search.new, search.slots
    size, bits, best = status.new_tokens, status.bits, status.best
    if size + count + 1 >= len(new):
        status.full = TOKENS_FULL
        return
    for k in range(count):
        move = search.moves[k]
        arc = search.network.arcs[move.arc]
        slot = pair_hash(move.state, arc.first, bits)
        held = new[slots[slot]]
        while (slots[slot] > 0) & ((held.first != arc.first) | (held.state != move.state)):
            slot = (slot + u64(1)) & u64(len(slots) - 1)
            held = new[slots[slot]]
        fresh = slots[slot] == 0
        size += fresh
        index = slots[slot] = u32(size) if fresh else slots[slot]
        # A loser is written to index 0, which nothing reads.
        token = new[index if fresh | (move.score > held.score) else u32(0)]
        token.first, token.end, token.reach, token.slot = arc.first, arc.end, arc.reach, slot
        token.state, token.ahead, token.score = move.state, move.ahead, move.score
        token.back, token.column = search.tokens[move.token].back, arc.column
        best = max(best, move.score)
    status.new_tokens, status.best = size, best


@inlined
def _word_floor(search: Search) -> float:
    """A word end outside the states' own beam would lead nowhere, and only swell the trellis."""
    status = search.status[0]
    return -np.inf if status.closing else -min(search.limits.word_beam, status.width)


@inlined
def _end_word(search: Search, token: Record, score: float, label: int, root: int) -> None:
    status, weights, labels = search.status[0], search.limits.weights, search.ahead.labels
    if score + max(weights.penalty, 0.0) < _word_floor(search):
        return
    if status.closing and label > labels.end:  # where a pause could start, the sentence can end
        label, root = labels.end, NO_ROOT
    # A pause's probability depends on the last word, which a token may have backed off from.
    state = search.entries[token.back].state if labels.word[label] == NO_WORD else token.state
    answer = search.ahead.cache[answer_for_label(search.ahead, state, label)]
    total = score - weights.lm * token.ahead + weighted(answer.best, label, labels, weights)
    if not total > _word_floor(search):
        return
    if status.entries == len(search.entries):
        status.full = ENTRIES_FULL
        return
    entry = search.entries[status.entries]
    entry.score, entry.frame, entry.label = total + status.offset, status.frame, label
    entry.root, entry.state, entry.back = root, answer.next, token.back
    status.entries += 1


@inlined
def _prune(search: Search, outlook: np.ndarray) -> None:
    """Make the new tokens that are within both beams the current ones."""
    status, limits, tokens = search.status[0], search.limits, search.tokens
    width, top, kept, best = status.width, status.best, 0, 0
    if status.new_tokens > limits.max_active:
        width = min(width, f32(_width_for_count(search)))
    for k in range(status.new_tokens):
        tokens[u32(kept)] = search.new[k + 1]
        score = search.new[k + 1].score - top
        best = kept if score == 0 else best
        kept += score >= -width
    # With the best token first, the next frame's beam is tight from its start.
    search.new[0] = tokens[0]
    tokens[0] = tokens[best]
    tokens[best] = search.new[0]
    top -= outlook[tokens[0].column]
    for k in range(kept):
        tokens[k].score -= outlook[tokens[k].column] + top
    status.width = min(limits.beam, width + _BEAM_MARGIN)
    status.offset += top if kept else 0.0
    status.tokens, status.frame = kept, status.frame + 1
    status.work += status.new_tokens


@inlined
def _width_for_count(search: Search) -> float:
    """The beam that holds about `max_active` new tokens, from a histogram of their scores."""
    status, histogram = search.status[0], search.histogram
    span, top = status.width, status.best
    if span == math.inf:
        span = f32(1)
        for k in range(status.new_tokens):
            span = max(span, top - search.new[k + 1].score)
    histogram[:] = 0
    scale = f32((BINS - 1) / span)
    for k in range(status.new_tokens):
        histogram[u32(min((top - search.new[k + 1].score) * scale, f32(BINS - 1)))] += 1
    count = 0
    for full in range(BINS):
        count += histogram[full]
        if count > search.limits.max_active:
            return full / scale
    return span

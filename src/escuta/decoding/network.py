"""The lexicon tree with cross-word contexts, as one graph of tied states.

A word is labelled just before its last phone. From there a path goes on from a *root*, which
stands for that phone with its left context, through one copy of the phone for each phone that
can follow, into the next word. So all words with one ending share their fan-out, and the language
model already prunes inside it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import SIL, SP, AcousticModel
from escuta.acoustic.topology import JUNCTION, NO_PHONE, StateGraph, expand, phone_graph
from escuta.acoustic.tree import Position, tied_states
from escuta.decoding.labels import NO_WORD, Labels
from escuta.decoding.lookahead import LabelSets, label_sets
from escuta.decoding.outlook import Followers, followers
from escuta.decoding.pseudo_states import PseudoStates, pseudo_states

START_ROOT = 0
ANY_PHONE = -1

ARC = np.dtype(
    [
        ("first", "u4"),  # the target's arcs begin here; for a label, this is its root
        ("end", "u4"),  # ... and end here
        ("column", "u4"),  # the target's tied state
        ("reach", "i4"),  # the set of labels that the target leads to; for a label, ~label
        ("weight", "f4"),
    ]
)


class Network(NamedTuple):
    arcs: np.ndarray
    root_first: np.ndarray  # root r has the arcs root_first[r]:root_first[r + 1]
    roots: np.ndarray  # (roots, 3): left context, phone and position
    sets: LabelSets
    most_arcs: int  # of any node
    followers: Followers


class _Sketch:
    """Junctions, each with the range of labels it leads to, and the edges between them."""

    def __init__(self) -> None:
        self.ranges: list[np.ndarray] = []
        self.edges: list[np.ndarray] = []
        self.size = 0

    def junctions(self, low: np.ndarray, high: np.ndarray | int) -> np.ndarray:
        self.ranges.append(_rows(low, high))
        self.size += low.size
        return np.arange(self.size - low.size, self.size).reshape(low.shape)

    def phones(self, source: np.ndarray, target: np.ndarray, *context: np.ndarray | int) -> None:
        self.edges.append(_rows(source, target, context[1], *context))

    def links(self, source: np.ndarray, target: np.ndarray) -> None:
        self.edges.append(_rows(source, target, NO_PHONE, 0, 0, 0, 0))


def _rows(*columns: np.ndarray | int) -> np.ndarray:
    return np.stack([c.ravel() for c in np.broadcast_arrays(*columns)], axis=1, dtype=np.int32)


@dataclass(frozen=True)
class _Gaps:
    """Between words: a junction for each last phone (row) and first phone (column)."""

    lasts: np.ndarray
    firsts: np.ndarray
    after: np.ndarray  # the word, before any short pause
    before: np.ndarray  # the next word

    def before_words(self, first_phones: np.ndarray) -> np.ndarray:
        return self.before[:, np.searchsorted(self.firsts, first_phones)]


def build_network(
    acoustic: AcousticModel, labels: Labels, exact: bool
) -> tuple[Network, PseudoStates | None]:
    """Unless `exact`, a word's last phone has one copy, whose states are pseudo-states."""
    sketch = _Sketch()
    gaps = _add_gaps(sketch, labels)
    last_prefix = _add_tree(sketch, labels, gaps)
    first_kept = sketch.size
    exit_labels, exit_roots, roots = _add_labels(sketch, labels, gaps, last_prefix)
    first_root = sketch.size
    _add_roots(sketch, labels, gaps, roots, exact)

    edges = np.concatenate(sketch.edges)
    edges = edges[np.argsort(edges[:, 0], kind="stable")]
    contexts = edges[:, 3:].copy()
    columns, pseudo = tied_states(acoustic.tree, contexts.clip(0)), None
    if not exact:
        unknown = contexts[:, 2] == ANY_PHONE
        columns[unknown], pseudo = pseudo_states(acoustic, contexts[unknown], gaps.firsts)
    kept = np.zeros(sketch.size, bool)
    kept[first_kept : first_root + len(roots)] = True
    states = expand(
        phone_graph(edges, np.zeros(len(edges)), kept), columns, acoustic.topology, True
    )
    edge_ranges = np.concatenate(sketch.ranges)[edges[:, 1]]
    del sketch, edges, contexts, columns  # what follows sets the peak of a job's memory
    following = followers(states, exit_roots, len(roots))
    reach, sets = label_sets(states, edge_ranges, labels.end + 1)
    arcs = _arc_table(states, reach, exit_labels, exit_roots)
    root_first, most_arcs = states.first[-len(roots) - 1 :].copy(), int(np.diff(states.first).max())
    return Network(arcs, root_first, roots, sets, most_arcs, following), pseudo


def _add_gaps(sketch: _Sketch, labels: Labels) -> _Gaps:
    lasts = np.unique(labels.phones[np.arange(len(labels.length)), labels.length - 1])
    firsts = np.unique(labels.phones[:, 0])
    low, high = (np.searchsorted(labels.phones[: labels.end, 0], firsts + k) for k in (0, 1))
    passed_over = np.isin(firsts, labels.phones[labels.word == NO_WORD, 0])
    low[passed_over], high[passed_over] = 0, labels.end + 1  # anything can follow those
    after, before = sketch.junctions(np.tile(low, (2, len(lasts), 1)), high)
    # SIL is the lowest phone, so it is the first row and column. No short pause stands beside it.
    sketch.phones(after[1:, 1:], before[1:, 1:], SIL, SP, SIL, Position.ALONE)
    sketch.links(after[0], before[0])
    sketch.links(after[1:, 0], before[1:, 0])
    return _Gaps(lasts, firsts, after, before)


def _add_tree(sketch: _Sketch, labels: Labels, gaps: _Gaps) -> np.ndarray:
    """Add a junction for each prefix, all but whose last phone are spoken; return each label's."""
    phones, length = labels.phones[: labels.end], labels.length[: labels.end]
    same = np.r_[False, phones[1:, 0] == phones[:-1, 0]]
    junction = np.full(labels.end, -1)
    for k in range(1, phones.shape[1]):
        same[1:] &= phones[1:, k] == phones[:-1, k]
        long = length > k
        low = np.flatnonzero(long & ~same)
        high = np.flatnonzero(long & ~np.r_[same[1:], False]) + 1
        prefixes, right = sketch.junctions(low, high), phones[low, k]
        if k == 1:
            first = phones[low, 0]
            context = gaps.lasts[:, None], first, right, Position.FIRST
            sketch.phones(gaps.before_words(first), prefixes, *context)
        else:
            context = phones[low, k - 2], phones[low, k - 1], right, Position.INSIDE
            sketch.phones(junction[low], prefixes, *context)
        junction[long] = np.repeat(prefixes, high - low)
    return junction


def _add_labels(
    sketch: _Sketch, labels: Labels, gaps: _Gaps, last_prefix: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add an exit for each label and ending. Return the exits' labels and roots, and the roots."""
    long = np.flatnonzero(labels.length > 1)
    ending = labels.phones[long[:, None], labels.length[long, None] + [-2, -1]]
    short = np.flatnonzero(labels.length == 1)
    short = short[short != labels.end]
    phone = labels.phones[short, 0]
    left = np.where(phone == SIL, SIL, gaps.lasts[:, None])
    exits = np.concatenate(
        [
            _rows(last_prefix[long], long, *ending.T, Position.LAST),
            _rows(gaps.before_words(phone), short, left, phone, Position.ALONE),
        ]
    )
    sketch.links(exits[:, 0], sketch.junctions(exits[:, 1], exits[:, 1] + 1))
    shape = tuple(exits[:, 2:].max(axis=0) + 1)
    codes, root = np.unique(np.ravel_multi_index(tuple(exits[:, 2:].T), shape), return_inverse=True)
    roots = np.concatenate(
        [_rows(SIL, SIL, Position.ALONE), _rows(*np.unravel_index(codes, shape))]
    )
    return exits[:, 1], root + 1, roots


def _add_roots(
    sketch: _Sketch, labels: Labels, gaps: _Gaps, roots: np.ndarray, exact: bool
) -> None:
    junctions = sketch.junctions(np.zeros(len(roots), int), labels.end + 1)
    sketch.links(junctions[START_ROOT], gaps.before[0])
    left, phone, position = roots[1:].T[:, :, None]
    row = np.searchsorted(gaps.lasts, roots[1:, 1])
    if exact:
        sketch.phones(junctions[1:, None], gaps.after[row], left, phone, gaps.firsts, position)
    else:
        ends = sketch.junctions(np.zeros((len(gaps.lasts), 1), int), labels.end + 1)
        sketch.phones(junctions[1:, None], ends[row], left, phone, ANY_PHONE, position)
        sketch.links(ends, gaps.after)


def _arc_table(
    states: StateGraph, reach: np.ndarray, exit_labels: np.ndarray, exit_roots: np.ndarray
) -> np.ndarray:
    emitting = np.count_nonzero(states.column != JUNCTION)
    nodes = np.zeros(len(states.column), ARC)
    nodes["first"], nodes["end"] = states.first[:-1], states.first[1:]
    nodes["column"] = states.column.clip(0)
    nodes["reach"][:emitting] = reach
    exits = nodes[emitting : emitting + len(exit_labels)]
    exits["first"], exits["reach"] = exit_roots, ~exit_labels
    arcs = nodes.take(states.target)
    arcs["weight"] = states.log_prob
    return arcs

"""Scoring a word backward in time with exact contexts, for the stack search.

`scores[t]` is always the best score of the frames from t on. Each step moves it to the start of
one more phone.
"""

from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import SIL, SP
from escuta.acoustic.topology import Topology
from escuta.acoustic.tree import Position, Tree, tied_state
from escuta.decoding.labels import Labels
from escuta.decoding.network import START_ROOT
from escuta.jit import i64, tight_kernel

_FIRST, _INSIDE, _ALONE = int(Position.FIRST), int(Position.INSIDE), int(Position.ALONE)


class Acoustics(NamedTuple):
    table: np.ndarray
    tree: Tree
    topology: Topology
    roots: np.ndarray
    labels: Labels
    envelope: np.ndarray  # the best acoustic score seen in each frame
    beam: float
    states: np.ndarray  # room for one phone's scores
    columns: np.ndarray  # ... and tied states


class Window(NamedTuple):
    scores: np.ndarray  # for the frames from `start` on
    start: int


@tight_kernel
def _through_phone(
    sound: Acoustics, window: Window, left: int, phone: int, right: int, position: int
) -> None:
    length, moves = sound.topology.lengths[phone], sound.topology.log_probs[phone]
    scores, states, leaving = window.scores, sound.states, -np.inf
    for i in range(1, length + 1):
        states[i] = -np.inf
        sound.columns[i] = tied_state(sound.tree, (left, phone, right, position), i - 1)
    alive = False
    for k in range(len(scores) - 1, -1, -1):
        frame, entering = window.start + k, -np.inf
        if alive or leaving > -np.inf:
            alive = False
            for i in range(1, length + 1):
                best = moves[i, length + 1] + leaving
                for j in range(i, length + 1):
                    best = max(best, moves[i, j] + states[j])
                best += sound.table[frame, sound.columns[i]]
                sound.envelope[frame] = max(sound.envelope[frame], best)
                if not best > sound.envelope[frame] - sound.beam:
                    best = -np.inf
                states[i], alive = best, alive or best > -np.inf
                entering = max(entering, moves[0, i] + best)
        leaving = scores[k]
        scores[k] = max(entering, moves[0, length + 1] + leaving)


@tight_kernel
def through_middle(sound: Acoustics, window: Window, label: int) -> None:
    """From a word's last phone back to its second."""
    phones = sound.labels.phones[label]
    for k in range(sound.labels.length[label] - 2, 0, -1):
        left, phone, right = i64(phones[k - 1]), i64(phones[k]), i64(phones[k + 1])
        _through_phone(sound, window, left, phone, right, i64(_INSIDE))


@tight_kernel
def through_gap(sound: Acoustics, window: Window, label: int, root: int) -> None:
    """From a word's second phone back to the last phone of the word before, which `root` is."""
    left, last, position = (
        i64(sound.roots[root, 0]),
        i64(sound.roots[root, 1]),
        i64(sound.roots[root, 2]),
    )
    first, second = i64(sound.labels.phones[label, 0]), i64(sound.labels.phones[label, 1])
    if second >= 0:
        _through_phone(sound, window, last, first, second, i64(_FIRST))
    if last != SIL and first != SIL:
        _through_phone(sound, window, i64(SIL), i64(SP), i64(SIL), i64(_ALONE))
    if root != START_ROOT:
        _through_phone(sound, window, left, last, first, position)

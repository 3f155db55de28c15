"""The phone topologies of the recipe, and the re-estimation of their probabilities."""

from dataclasses import dataclass

import numpy as np

from escuta.acoustic.model import SIL, SP
from escuta.alignment.aligner import Aligner
from escuta.alignment.transcript_graph import NO_WORD, TranscriptGraph
from escuta.jit import brief_kernel

STATES = 3
_PRIOR_FRAMES = 10.0
_PRIOR_LOOP = 0.6
# Lets a recording end in the middle of a pause, when its last state has left the beam.
_PAUSE_CUT_SHORT = 1e-9


@dataclass
class TransitionCounts:
    """Expected moves out of each state of each phone."""

    loops: np.ndarray
    moves: np.ndarray  # loops included
    skips: float = 0.0  # of the short pause

    @classmethod
    def zeros(cls, phones: int, states: int = STATES) -> TransitionCounts:
        """`states` are those of the longest phone; an imported model may have any number."""
        return cls(np.zeros((phones, states)), np.zeros((phones, states)))

    def __iadd__(self, other: TransitionCounts) -> TransitionCounts:
        self.loops += other.loops
        self.moves += other.moves
        self.skips += other.skips
        return self

    def count(
        self,
        transcript: TranscriptGraph,
        aligner: Aligner,
        arcs: tuple[np.ndarray, np.ndarray],
        counts: np.ndarray,
    ) -> None:
        """Add `counts` for the moves between the nodes `arcs[0]` and `arcs[1]`."""
        nodes = aligner.states.edge, aligner.states.depth
        edges = transcript.phones.phone, transcript.word
        self.skips += _count(*arcs, counts, *nodes, *edges, self.moves, self.loops)

    def estimate(self) -> np.ndarray:
        """Transition matrices; with no counts, those of the flat start."""
        loop = (self.loops + _PRIOR_FRAMES * _PRIOR_LOOP) / (self.moves + _PRIOR_FRAMES)
        phones, length = loop.shape
        matrices, states = np.zeros((phones, length + 2, length + 2)), np.arange(1, length + 1)
        matrices[:, 0, 1] = 1
        matrices[:, states, states], matrices[:, states, states + 1] = loop, 1 - loop
        entries = self.moves[SP, 0] - self.loops[SP, 0]
        skip = (self.skips + _PRIOR_FRAMES / 2) / (self.skips + entries + _PRIOR_FRAMES)
        matrices[SP, 0, 1:3], matrices[SP, 2:] = (1 - skip, skip), 0
        matrices[SIL, 1:length, -1] = _PAUSE_CUT_SHORT
        return matrices


@brief_kernel
def _count(
    source: np.ndarray,
    target: np.ndarray,
    counts: np.ndarray,
    edge: np.ndarray,
    depth: np.ndarray,
    phone: np.ndarray,
    word: np.ndarray,
    moves: np.ndarray,
    loops: np.ndarray,
) -> float:
    """Return the count of the moves from one word straight into the next."""
    skips = 0.0
    for k in range(len(counts)):
        before, after = edge[source[k]], edge[target[k]]
        moves[phone[before], depth[source[k]]] += counts[k]
        loops[phone[before], depth[source[k]]] += counts[k] * (source[k] == target[k])
        skips += counts[k] * (NO_WORD != word[before] < word[after])
    return skips


def lengths(phones: int) -> np.ndarray:
    return np.where(np.arange(phones) == SP, 1, STATES).astype(np.int32)

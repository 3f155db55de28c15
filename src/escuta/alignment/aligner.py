"""Matching frames to the states of a transcript graph."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from escuta.acoustic.model import AcousticModel
from escuta.acoustic.scorer import on_demand
from escuta.acoustic.topology import PhoneGraph, StateGraph, Topology, expand
from escuta.acoustic.tree import Tree, tied_states
from escuta.alignment.transcript_graph import TranscriptGraph
from escuta.hmm.graph import Graph, Occupancy, Path, forward_backward, viterbi
from escuta.jit import kernel

BEAM = 100.0
_MAX_UNPRUNED_CELLS = 20_000_000


@dataclass(frozen=True)
class Aligner:
    """One sentence under one model."""

    model: AcousticModel
    states: StateGraph
    graph: Graph

    @classmethod
    def build(cls, transcript: TranscriptGraph, model: AcousticModel) -> Aligner:
        graphs = _graphs(transcript.phones, transcript.contexts, model.tree, model.topology)
        return cls(model, *graphs)

    def best_path(
        self, features: np.ndarray, beam: float = BEAM, exhaust: bool = True
    ) -> Path | None:
        return self._widening(viterbi, features, beam, exhaust)

    def posteriors(self, features: np.ndarray, beam: float = BEAM) -> Occupancy | None:
        return self._widening(forward_backward, features, beam, True)

    def _widening[Result](
        self,
        search: Callable[[Graph, Any, int, float], Result | None],
        x: np.ndarray,
        beam: float,
        exhaust: bool,
    ) -> Result | None:
        """Search with wider and wider beams; None if the sentence cannot fit the frames."""
        if not len(x):
            return None
        source = on_demand(self.model.mixtures, x)
        small = len(x) * len(self.graph.column) < _MAX_UNPRUNED_CELLS
        for width in (beam, 4 * beam, math.inf if small else 16 * beam)[: 3 if exhaust else 2]:
            if (result := search(self.graph, source, len(x), width)) is not None:
                return result
        return None


@kernel
def _graphs(
    phones: PhoneGraph, contexts: np.ndarray, tree: Tree, topology: Topology
) -> tuple[StateGraph, Graph]:
    """In one call, since each return to Python may have to wait for its lock."""
    states = expand(phones, tied_states(tree, contexts), topology, np.bool_(False))
    return states, _emitting_graph(states)


@kernel
def _emitting_graph(states: StateGraph) -> Graph:
    """Turn the arcs from the start junction and to the end one into initial and final weights."""
    start, end = len(states.column) - 2, len(states.column) - 1
    initial, final = np.full(start, -np.inf), np.full(start, -np.inf)
    first, target = np.zeros(start + 1, np.int32), np.empty(len(states.target), np.int32)
    log_prob, prob, size = np.empty(len(target)), np.empty(len(target)), 0
    for arc in range(states.first[start], states.first[end]):
        if states.target[arc] != end:
            initial[states.target[arc]] = states.log_prob[arc]
    for node in range(start):
        for arc in range(states.first[node], states.first[node + 1]):
            if states.target[arc] == end:
                final[node] = states.log_prob[arc]
            else:
                target[size], log_prob[size] = states.target[arc], states.log_prob[arc]
                prob[size], size = math.exp(log_prob[size]), size + 1
        first[node + 1] = size
    column = states.column[:start]
    return Graph(first, target[:size], log_prob[:size], prob[:size], column, initial, final)

"""The training data in pieces, each of which keeps its features and its last alignment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from escuta.acoustic.model import AcousticModel
from escuta.acoustic.statistics import Moments, Posteriors, accumulate, by_state
from escuta.acoustic.tree import tied_states
from escuta.adaptation import fmllr
from escuta.alignment.aligner import Aligner
from escuta.alignment.transcript_graph import Phones, TranscriptGraph, transcript_graph
from escuta.features import vectors
from escuta.jit import f64, kernel
from escuta.training.pronunciations import Usage
from escuta.training.transitions import TransitionCounts

MIN_POSTERIOR = 1e-3
_SHARD_FRAMES = 150_000
_MIN_SHARDS = 8  # not the number of cores, so that the model does not depend on it


@dataclass
class Example:
    name: str
    speaker: str
    cepstra: np.ndarray
    sentence: list[str]
    words: list[list[Phones]]
    copied: bool = False
    _graphs: dict[bool, TranscriptGraph] = field(default_factory=dict)

    def graph(self, pauses: bool) -> TranscriptGraph:
        if pauses not in self._graphs:
            self._graphs[pauses] = transcript_graph(self.words, pauses=pauses)
        return self._graphs[pauses]


@dataclass(frozen=True)
class Space:
    """How cepstra become the vectors that are modelled."""

    projection: np.ndarray | None = None
    transforms: dict[str, np.ndarray] = field(default_factory=dict)  # by speaker

    def features(self, example: Example) -> np.ndarray:
        features = vectors(example.cepstra, self.projection)
        transform = self.transforms.get(example.speaker)
        return features if transform is None else fmllr.transformed(features, transform)


@dataclass
class Alignment:
    """What aligning some utterances found; alignments add."""

    transitions: TransitionCounts
    log_likelihood: float = 0.0
    frames: int = 0
    failed: list[str] = field(default_factory=list)

    def __iadd__(self, other: "Alignment") -> "Alignment":
        self.transitions += other.transitions
        self.log_likelihood += other.log_likelihood
        self.frames += other.frames
        self.failed += other.failed
        return self


class Shard:
    """Frame `frame[k]` belongs, by `weight[k]`, to state `depth[k]` of `contexts[edge[k]]`."""

    contexts: np.ndarray
    frame: np.ndarray
    edge: np.ndarray
    depth: np.ndarray
    weight: np.ndarray
    posteriors: Posteriors

    def __init__(self, space: Space, examples: Sequence[Example]) -> None:
        self.examples = examples
        self.starts = np.cumsum([0, *(len(e.cepstra) for e in examples)])
        self.spans = [slice(*bounds) for bounds in pairwise(self.starts.tolist())]
        self.view(space)

    def view(self, space: Space) -> None:
        """Take the features to `space`."""
        self.features = np.concatenate([space.features(example) for example in self.examples])

    def align(self, model: AcousticModel, beam: float, soft: bool, pauses: bool) -> Alignment:
        """Share the frames among states by Baum-Welch if `soft`, else by Viterbi."""
        result = Alignment(TransitionCounts.zeros(len(model.phones)))
        none = np.empty(0, np.int32)
        entries, contexts, edges = [(none, none, none, np.empty(0, np.float32))], [], 0
        for k, example in enumerate(self.examples):
            transcript = example.graph(pauses)
            aligner = Aligner.build(transcript, model)
            features = self.features[self.spans[k]]
            found = (_soft if soft else _hard)(aligner, features, beam)
            if found is None:
                result.failed += [] if example.copied else [example.name]
            else:
                score, frame, node, weight, arcs, counts = found
                result.transitions.count(transcript, aligner, arcs, counts)
                result.log_likelihood += score
                result.frames += len(features)
                edge, depth = aligner.states.edge[node] + edges, aligner.states.depth[node]
                entries.append((frame + int(self.starts[k]), edge, depth, weight))
            contexts.append(transcript.contexts)
            edges += len(transcript.contexts)
        self.contexts = np.concatenate(contexts)
        self.frame, self.edge, self.depth, self.weight = map(
            np.concatenate, zip(*entries, strict=True)
        )
        self.relabel(model)
        return result

    def relabel(self, model: AcousticModel) -> None:
        """Carry the alignment over to the tied states of `model`."""
        states = tied_states(model.tree, self.contexts)[self.edge, self.depth]
        self.posteriors = by_state(self.frame, states, self.weight, model.mixtures.states)

    def likeliest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's edge and depth; -1 where the alignment failed."""
        edge, depth = np.full((2, len(self.features)), -1)
        order = np.argsort(self.weight, kind="stable")
        edge[self.frame[order]], depth[self.frame[order]] = self.edge[order], self.depth[order]
        return edge, depth

    def usage(self) -> Usage:
        """Count pronunciations and pauses."""
        usage, base, likeliest = Usage(), 0, self.likeliest()[0]
        for example, span in zip(self.examples, self.spans, strict=True):
            transcript, edges = example.graph(pauses=True), likeliest[span]
            if edges[0] >= 0 and not example.copied:
                usage.count(example.sentence, transcript, edges - base)
            base += len(transcript.contexts)
        return usage

    def gaussian_moments(self, model: AcousticModel) -> Moments:
        return accumulate(model.mixtures, self.features, self.posteriors)

    def context_moments(self) -> tuple[np.ndarray, Moments]:
        """Rows of a context and a depth, and the moments of each one's frames."""
        states = self.depth.max(initial=0) + 1
        used, row = np.unique(self.edge * states + self.depth, return_inverse=True)
        keys, key = distinct_rows(np.c_[self.contexts[used // states], used % states])
        return keys, Moments(
            *weighted_sums(self.features, self.frame, key[row], self.weight, len(keys))
        )


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like np.unique along axis 0, with the inverse, and much faster for small integers."""
    codes = np.ravel_multi_index(tuple(rows.T), tuple(rows.max(axis=0, initial=0) + 1))
    _, index, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return rows[index].astype(np.int32), inverse


def split_evenly(examples: Sequence[Example]) -> list[Sequence[Example]]:
    ends = np.cumsum([len(example.cepstra) for example in examples])
    count = _MIN_SHARDS * -(-ends[-1] // (_SHARD_FRAMES * _MIN_SHARDS))
    cuts = np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], count + 1), "right"))
    return [examples[start:end] for start, end in pairwise(cuts)]


def _hard(aligner: Aligner, features: np.ndarray, beam: float) -> tuple | None:
    if (path := aligner.best_path(features, beam)) is None:
        return None
    nodes, ones = path.states, np.ones(len(features), np.float32)
    frames = np.arange(len(features), dtype=np.int32)
    return path.log_probability, frames, nodes, ones, (nodes[:-1], nodes[1:]), ones[1:]


def _soft(aligner: Aligner, features: np.ndarray, beam: float) -> tuple | None:
    if (found := aligner.posteriors(features, beam)) is None:
        return None
    graph, kept = aligner.graph, np.flatnonzero(found.gamma >= MIN_POSTERIOR)
    arcs = np.repeat(np.arange(len(graph.column)), np.diff(graph.first)), graph.target
    entries = found.frame[kept], found.node[kept], found.gamma[kept].astype(np.float32)
    return found.log_likelihood, *entries, arcs, found.arc_counts


@kernel
def weighted_sums(
    features: np.ndarray, frame: np.ndarray, row: np.ndarray, weight: np.ndarray, rows: int
) -> tuple:
    count, size = np.zeros(rows), features.shape[1]
    sums, squares = np.zeros((rows, size)), np.zeros((rows, size))
    for k in range(len(frame)):
        x, first, second, share = features[frame[k]], sums[row[k]], squares[row[k]], weight[k]
        count[row[k]] += share
        for d in range(size):
            first[d] += share * f64(x[d])
            second[d] += share * f64(x[d]) * x[d]
    return count, sums, squares

"""One part of the corpus in a pass: its features and its last alignment.

Both follow from what every task is told, so a new worker or a resumed run finds them again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import AcousticModel
from escuta.acoustic.statistics import Moments, Posteriors, accumulate, by_state
from escuta.acoustic.topology import PhoneGraph
from escuta.acoustic.tree import tied_states
from escuta.adaptation import fmllr
from escuta.alignment.aligner import Aligner
from escuta.alignment.transcript_graph import TranscriptGraph, transcript_graph
from escuta.digests import digest
from escuta.features import vectors
from escuta.jit import brief_kernel, f64, kernel, totals
from escuta.store import Arrays, Held
from escuta.training.depot import Depot
from escuta.training.parts import Example, Part, new_stamp
from escuta.training.pronunciations import Usage
from escuta.training.transitions import TransitionCounts

MIN_POSTERIOR = 1e-3
_MERGED_EVERY = 8  # shards; each merge copies all the contexts so far
_SAMPLED_EVERY = 7  # frames, for the variance of all the data


@dataclass(frozen=True)
class Space:
    """How cepstra become the vectors that are modelled."""

    projection: np.ndarray | None = None
    transforms: Mapping[int, Held] = field(default_factory=dict)  # by part, then by speaker
    stamp: str = field(default_factory=new_stamp)

    def of(self, parts: Sequence[Part]) -> Space:
        own = {p.number: self.transforms[p.number] for p in parts if p.number in self.transforms}
        return replace(self, transforms=own)


@dataclass(frozen=True)
class Search:
    """How frames were last shared among states: by Baum-Welch if `soft`, else by Viterbi."""

    model: AcousticModel
    beam: float
    soft: bool
    pauses: bool
    stamp: str = field(default_factory=new_stamp)


@dataclass
class Alignment:
    """What aligning some utterances found; alignments add."""

    transitions: TransitionCounts
    log_likelihood: float = 0.0
    frames: int = 0
    failed: list[str] = field(default_factory=list)

    def __iadd__(self, other: Alignment) -> Alignment:
        self.transitions += other.transitions
        self.log_likelihood += other.log_likelihood
        self.frames += other.frames
        self.failed += other.failed
        return self


class Labels(NamedTuple):
    """Frame `frame[k]` belongs, by `weight[k]`, to state `depth[k]` of `contexts[edge[k]]`."""

    contexts: np.ndarray
    frame: np.ndarray
    edge: np.ndarray
    depth: np.ndarray
    weight: np.ndarray


@dataclass
class Shard:
    """It lasts for one task, so that what it maps from the disk does not stay in memory."""

    depot: Depot
    part: Part
    model: AcousticModel
    space: Space
    search: Search
    searched: Space  # the one that the search ran in

    @cached_property
    def spans(self) -> list[slice]:
        """Of each example among the features."""
        starts = np.cumsum([0, *(example.frames for example in self.part.examples)])
        return [slice(*bounds) for bounds in pairwise(starts.tolist())]

    @cached_property
    def _cepstra(self) -> np.ndarray:
        return self.depot.cepstra(self.part)

    def cepstra(self, example: Example) -> np.ndarray:
        return self._cepstra[example.start : example.start + example.frames]

    def plain(self, example: Example) -> np.ndarray:
        """Its features before its speaker's transform."""
        return vectors(self.cepstra(example), self.space.projection)

    @cached_property
    def features(self) -> np.ndarray:
        def make() -> Arrays:
            size = vectors(self._cepstra[:1], self.space.projection).shape[1]
            features = np.empty((self.spans[-1].stop, size), np.float32)
            for span, own in zip(self.spans, self._features_in(self.space), strict=True):
                features[span] = own
            return {"features": features}

        version = self.part.stamp, self.space.stamp
        return self.depot.get(self.part, "features", version, make)["features"]

    def _features_in(self, space: Space) -> Iterator[np.ndarray]:
        held = space.transforms.get(self.part.number)
        transforms = held.arrays()["transforms"] if held else None
        for example in self.part.examples:
            x = vectors(self.cepstra(example), space.projection)
            yield x if transforms is None else fmllr.transformed(x, transforms[example.speaker])

    def _graphs(self) -> Iterator[TranscriptGraph]:
        """Each is built as it is wanted, since building holds Python's lock and searching not."""
        pauses, graphs = self.search.pauses, []
        version = self.part.stamp, pauses
        if (packed := self.depot.find(self.part, "graphs", version)) is not None:
            yield from _unpacked(packed)
            return
        for example in self.part.examples:
            graphs.append(transcript_graph(example.words, pauses=pauses))
            yield graphs[-1]
        self.depot.get(self.part, "graphs", version, lambda: _packed(graphs))

    def align(self) -> Alignment:
        result, labels = self._searched()
        self.depot.get(self.part, "labels", self._version, labels._asdict)
        return result

    @property
    def _version(self) -> tuple[str, str]:
        return self.part.stamp, self.search.stamp

    def _searched(self) -> tuple[Alignment, Labels]:
        model, find = self.search.model, _soft if self.search.soft else _hard
        result = Alignment(TransitionCounts.zeros(len(model.phones), model.lengths.max()))
        none = np.empty(0, np.int32)
        entries, contexts, edges = [(none, none, none, np.empty(0, np.float32))], [], 0
        spoken = (
            (self.features[span] for span in self.spans)
            if self.searched.stamp == self.space.stamp
            else self._features_in(self.searched)
        )
        for example, span, transcript, features in zip(
            self.part.examples, self.spans, self._graphs(), spoken, strict=True
        ):
            aligner = Aligner.build(transcript, model)
            if (found := find(aligner, features, self.search.beam)) is None:
                result.failed += [] if self.part.effect else [example.name]
            else:
                score, frame, node, weight, arcs, counts = found
                result.transitions.count(transcript, aligner, arcs, counts)
                result.log_likelihood += score
                result.frames += len(features)
                edge, depth = aligner.states.edge, aligner.states.depth
                entries.append((*_placed(frame, span.start, node, edge, edges, depth), weight))
            contexts.append(transcript.contexts)
            edges += len(transcript.contexts)
        return result, Labels(*map(np.concatenate, [contexts, *zip(*entries, strict=True)]))

    @cached_property
    def labels(self) -> Labels:
        return Labels(
            **self.depot.get(
                self.part, "labels", self._version, lambda: self._searched()[1]._asdict()
            )
        )

    @cached_property
    def posteriors(self) -> Posteriors:
        """The alignment, carried over to the tied states of the present model."""

        def make() -> Arrays:
            contexts, frame, edge, depth, weight = self.labels
            states = tied_states(self.model.tree, contexts)[edge, depth]
            return by_state(frame, states, weight, self.model.mixtures.states)._asdict()

        version = self._version, digest(self.model.tree)
        return Posteriors(**self.depot.get(self.part, "posteriors", version, make))

    def likeliest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's edge and depth; -1 where the alignment failed."""
        edge, depth = np.full((2, self.spans[-1].stop), -1)
        labels, order = self.labels, np.argsort(self.labels.weight, kind="stable")
        frames = labels.frame[order]
        edge[frames], depth[frames] = labels.edge[order], labels.depth[order]
        return edge, depth

    def usage(self) -> Usage:
        """Count pronunciations and pauses."""
        usage, base, likeliest = Usage(), 0, self.likeliest()[0]
        for example, span, transcript in zip(
            self.part.examples, self.spans, self._graphs(), strict=True
        ):
            if likeliest[span.start] >= 0 and not self.part.effect:
                usage.count(example.sentence, transcript, likeliest[span] - base)
            base += len(transcript.contexts)
        return usage

    def data_moments(self) -> Moments:
        frame = np.arange(0, len(self.features), _SAMPLED_EVERY, dtype=np.int32)
        row, weight = np.zeros(len(frame), np.int64), np.ones(len(frame), np.float32)
        return Moments(*weighted_sums(self.features, frame, row, weight, 1))

    def gaussian_moments(self) -> Moments:
        return accumulate(self.model.mixtures, self.features, self.posteriors)

    def context_moments(self) -> ContextMoments:
        contexts, frame, edge, depth, weight = self.labels
        states = depth.max(initial=0) + 1
        used, row = np.unique(edge * states + depth, return_inverse=True)
        keys, key = distinct_rows(np.c_[contexts[used // states], used % states])
        sums = weighted_sums(self.features, frame, key[row], weight, len(keys))
        return ContextMoments([(keys, np.column_stack(sums))])


@dataclass
class ContextMoments:
    """Tables of keys, which are a context and a depth, with [count, Σx, Σx²] of their frames."""

    tables: list[tuple[np.ndarray, np.ndarray]]

    def __iadd__(self, other: ContextMoments) -> ContextMoments:
        self.tables += other.tables
        return self if len(self.tables) <= _MERGED_EVERY else ContextMoments([self.merged()])

    def merged(self) -> tuple[np.ndarray, np.ndarray]:
        keys, rows = distinct_rows(np.concatenate([keys for keys, _ in self.tables]))
        total = totals((len(keys), self.tables[0][1].shape[1]), np.float64)
        for _, moments in self.tables:
            own, rows = np.split(rows, [len(moments)])
            total[own] += moments
        return keys, total


def _packed(graphs: Sequence[TranscriptGraph]) -> Arrays:
    """Each field of the graphs end to end, after a table of where each graph's share ends."""
    fields = list(zip(*(chain(graph.phones, graph[1:]) for graph in graphs), strict=True))
    ends = np.cumsum([[0, *map(len, arrays)] for arrays in fields], axis=1)
    return {"ends": ends} | {str(k): np.concatenate(arrays) for k, arrays in enumerate(fields)}


def _unpacked(packed: Arrays) -> Iterator[TranscriptGraph]:
    (ends, *fields), own = packed.values(), len(PhoneGraph._fields)
    for lows, highs in pairwise(ends.T.tolist()):
        arrays = [field[low:high] for field, low, high in zip(fields, lows, highs, strict=True)]
        yield TranscriptGraph(PhoneGraph(*arrays[:own]), *arrays[own:])


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like np.unique along axis 0, with the inverse, and much faster for small integers."""
    codes = np.ravel_multi_index(tuple(rows.T), tuple(rows.max(axis=0, initial=0) + 1))
    _, index, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return rows[index].astype(np.int32), inverse


def _hard(aligner: Aligner, features: np.ndarray, beam: float) -> tuple | None:
    if (path := aligner.best_path(features, beam)) is None:
        return None
    nodes, (frames, ones) = path.states, _whole_frames(len(features))
    return path.log_probability, frames, nodes, ones, (nodes[:-1], nodes[1:]), ones[1:]


def _soft(aligner: Aligner, features: np.ndarray, beam: float) -> tuple | None:
    if (found := aligner.posteriors(features, beam)) is None:
        return None
    graph, kept = aligner.graph, np.flatnonzero(found.gamma >= MIN_POSTERIOR)
    arcs = np.repeat(np.arange(len(graph.column)), np.diff(graph.first)), graph.target
    entries = found.frame[kept], found.node[kept], found.gamma[kept].astype(np.float32)
    return found.log_likelihood, *entries, arcs, found.arc_counts


@brief_kernel
def _whole_frames(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(count).astype(np.int32), np.ones(count, np.float32)


@brief_kernel
def _placed(
    frame: np.ndarray, start: int, node: np.ndarray, edge: np.ndarray, edges: int, depth: np.ndarray
) -> tuple:
    """The frames, edges and depths of an utterance that follows `start` frames and `edges`."""
    out = np.empty((3, len(frame)), np.int32)
    for k in range(len(frame)):
        out[0, k], out[1, k], out[2, k] = start + frame[k], edges + edge[node[k]], depth[node[k]]
    return out[0], out[1], out[2]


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

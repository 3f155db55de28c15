"""Boosted maximum mutual information (Povey and others, 2008), with no lattices.

The competitors are all paths through a graph of the tied states in the order in which training
met them, which stands for a phone n-gram.
"""

from dataclasses import dataclass, replace

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.scorer import score_states
from escuta.acoustic.statistics import Moments, accumulate, by_state
from escuta.acoustic.tree import LEFT, tied_states
from escuta.hmm.graph import Graph, forward_backward
from escuta.training.gaussians import VARIANCE_FLOOR
from escuta.training.shards import Shard
from escuta.training.trainer import Trainer

ACOUSTIC_SCALE = 0.15
BOOST = 0.1  # a frame, for every state but the right one
BEAM = 9.0
MIN_POSTERIOR = 0.005
LEARNING_BRAKE = 2.0  # E: the old Gaussian counts this many times its competitors' frames
PRIOR_FRAMES = 100.0  # ... and this many more


@dataclass
class Contrast:
    right: Moments
    wrong: Moments

    def __iadd__(self, other: "Contrast") -> "Contrast":
        self.right += other.right
        self.wrong += other.wrong
        return self


def competitors(trainer: Trainer) -> Graph:
    """A node is a tied state after a given phone; arcs have their shares of the alignment."""
    model, phones = trainer.model, len(trainer.model.phones)
    size = model.mixtures.states * phones

    def moves(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        edge, depth = shard.likeliest()
        names = tied_states(model.tree, shard.contexts)[edge, depth] * np.int64(phones)
        names += shard.contexts[edge, LEFT] * KEEP_LEFT
        return np.unique(
            (names[:-1] * size + names[1:])[np.minimum(edge[:-1], edge[1:]) >= 0],
            return_counts=True,
        )

    codes, counts = map(np.concatenate, zip(*trainer.each(moves), strict=True))
    codes, arc = np.unique(codes, return_inverse=True)
    counts = np.bincount(arc, counts)
    names, ends = np.unique(np.divmod(codes, size), return_inverse=True)
    source, target = ends.reshape(2, -1).astype(np.int32)
    visits = np.bincount(source, counts, len(names))
    prob, first = counts / visits[source], np.searchsorted(source, np.arange(len(names) + 1))
    initial = np.log(visits.clip(1) / visits.sum())
    columns = (names // phones).astype(np.int32)
    return Graph(first.astype(np.int32), target, np.log(prob), prob, columns, initial, 0 * initial)


KEEP_LEFT = 1


def sharpen(trainer: Trainer, graph: Graph, part: int, parts: int) -> None:
    """One update, from every `parts`-th utterance."""
    model, mixtures = trainer.model, trainer.model.mixtures

    def contrast(shard: Shard) -> Contrast:
        edge, depth = shard.likeliest()
        right = tied_states(model.tree, shard.contexts)[edge, depth]
        entries = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))]
        for span in shard.spans[part::parts]:
            if edge[span.start] >= 0:
                frame, state, weight = _differences(
                    graph, mixtures, shard.features[span], right[span]
                )
                entries.append((frame + span.start, state, weight))
        frame, state, weight = map(np.concatenate, zip(*entries, strict=True))
        sides = (
            by_state(frame[k], state[k], np.abs(weight[k]), mixtures.states)
            for k in (weight > 0, weight < 0)
        )
        return Contrast(*(accumulate(mixtures, shard.features, side) for side in sides))

    floor = VARIANCE_FLOOR * trainer.data_variance
    trainer.model = replace(model, mixtures=extended_update(mixtures, trainer.sum(contrast), floor))


def _differences(
    graph: Graph, mixtures: Mixtures, features: np.ndarray, right: np.ndarray
) -> tuple:
    """For frames and states, the alignment's posterior less that of all paths."""
    table, frames = score_states(mixtures, features), np.arange(len(features))
    table *= ACOUSTIC_SCALE
    table[frames, right] -= BOOST
    found = forward_backward(graph, table, len(table), BEAM)
    table[:] = 0
    if found is not None:
        likely = np.flatnonzero(found.gamma > MIN_POSTERIOR / 10)
        np.subtract.at(
            table,
            (found.frame[likely], graph.column[found.node[likely]]),
            np.float32(found.gamma[likely]),
        )
        table[frames, right] = 0
    frame, state = np.nonzero(table < -MIN_POSTERIOR)
    weight = table[frame, state]
    # The right state gets what the others took, so that the two sides balance in every frame.
    gained = -np.bincount(frame, weight, len(frames))
    joined = np.r_[frame, frames], np.r_[state, right]
    return *(array.astype(np.int32) for array in joined), np.r_[weight, gained].astype(np.float32)


def extended_update(mixtures: Mixtures, contrast: Contrast, floor: np.ndarray) -> Mixtures:
    """Extended Baum-Welch: the difference of the two sides, plus D frames of the old Gaussian."""
    mean, variance = mixtures.means.astype(float), mixtures.variances.astype(float)
    count = (contrast.right.count - contrast.wrong.count)[:, None]
    sums = contrast.right.sums - contrast.wrong.sums
    first = sums - count * mean
    second = contrast.right.squares - contrast.wrong.squares - mean * (sums + first)
    # Variances stay positive when D is past the larger root of (second + Dσ²)(count + D) = first².
    half = (second / variance + count) / 2
    root = np.sqrt((half**2 + (first**2 - second * count) / variance).clip(0)) - half
    least = 2 * root.max(axis=1, keepdims=True)
    brake = np.maximum(LEARNING_BRAKE * contrast.wrong.count[:, None], least) + PRIOR_FRAMES
    step = first / (count + brake)
    variance = ((second + brake * variance) / (count + brake) - step**2).clip(floor)
    return replace(
        mixtures, means=(mean + step).astype(np.float32), variances=variance.astype(np.float32)
    )

"""Forward, backward and Viterbi over a sparse graph of emitting states, with a beam.

This is the implementation behind `HMM`, training and alignment.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from escuta.jit import brief_kernel, inlined, resized, tight_kernel

# Sums run on plain probabilities, which is fast. A term that could underflow there takes the
# slow way through logarithms, so no path is lost however far behind it falls.
_FAINT = -300.0

_CELL = np.dtype(
    [
        ("node", "i4"),
        ("back", "i4"),  # Viterbi: the predecessor, counted from its frame's first cell
        ("arriving", "f8"),  # log score before the frame's emission, on the last frame's scale
        ("score", "f8"),  # log score after it, less the frame's best
    ]
)


class Graph(NamedTuple):
    """The arcs that leave node i are first[i]:first[i + 1]."""

    first: np.ndarray
    target: np.ndarray
    log_prob: np.ndarray
    prob: np.ndarray
    column: np.ndarray  # which emission each node has
    initial: np.ndarray  # log probability of starting in each node
    final: np.ndarray  # ... and of ending there


def emission(source: Any, frame: int, column: int) -> float:
    """The log-likelihood of a frame. Each kind of source overloads this for kernels.

    A (frames, columns) array is one kind. The other is in escuta.acoustic.scorer, and naming it
    here makes a change there recompile these kernels.
    """
    return float(source[frame, column])


@overload(emission, jit_options={"forceinline": True, "_nrt": False})
def _table_emission(source: Any, frame: Any, column: Any) -> Any:
    def look_up(source: Any, frame: Any, column: Any) -> Any:
        return source[frame, column]

    return look_up if isinstance(source, types.Array) else None


class _Cells(NamedTuple):
    cells: np.ndarray
    starts: np.ndarray  # frame t has cells starts[t]:starts[t + 1]
    shifts: np.ndarray  # what was taken off each frame's scores


class _Arrivals(NamedTuple):
    """What reaches each node in the frame being built."""

    mass: np.ndarray  # a sum of probabilities
    log_mass: np.ndarray  # the faint terms of that sum, or Viterbi's maximum
    slot: np.ndarray  # its cell, or -1


@dataclass(frozen=True)
class Sweep:
    """The nodes that were alive in each frame, with their scores."""

    graph: Graph
    cells: np.ndarray
    starts: np.ndarray
    shifts: np.ndarray

    @property
    def frames(self) -> np.ndarray:
        """The frame of each cell."""
        return np.repeat(np.arange(len(self.shifts), dtype=np.int32), np.diff(self.starts))

    @property
    def endings(self) -> np.ndarray:
        """The score of ending in each cell of the last frame, less the sum of the shifts."""
        last = self.cells[self.starts[-2] :]
        return last["score"] + self.graph.final[last["node"]]


class Path(NamedTuple):
    log_probability: float
    states: np.ndarray


class Occupancy(NamedTuple):
    """Posteriors: γ as (frame, node, probability) triples, and ξ summed over time for each arc."""

    log_likelihood: float
    frame: np.ndarray
    node: np.ndarray
    gamma: np.ndarray
    arc_counts: np.ndarray


def sweep(graph: Graph, source: Any, frames: int, beam: float, *, summing: bool) -> Sweep:
    """Run the forward recursion if `summing`, else Viterbi's."""
    nodes = len(graph.column)
    width = nodes if beam == math.inf else min(nodes, 32)
    table = _Cells(
        np.empty(frames * width + nodes, _CELL), np.zeros(frames + 1, np.int64), np.zeros(frames)
    )
    arrivals = _Arrivals(np.empty(nodes), np.empty(nodes), np.empty(nodes, np.int64))
    done = 0
    while (done := _advance(graph, source, table, arrivals, done, float(beam), summing)) < frames:
        table = table._replace(cells=resized(table.cells, 2 * len(table.cells)))
    return Sweep(graph, table.cells[: table.starts[-1]], table.starts, table.shifts)


def log_likelihood(forward: Sweep) -> float:
    return float(forward.shifts.sum() + np.logaddexp.reduce(forward.endings))


def viterbi(graph: Graph, source: Any, frames: int, beam: float = math.inf) -> Path | None:
    """The best path, or None if none inside the beam reaches a final node."""
    swept = sweep(graph, source, frames, beam, summing=False)
    endings = swept.endings
    if not np.isfinite(endings).any():
        return None
    return Path(*_trace_back(swept.cells, swept.starts, swept.shifts, endings))


def forward_backward(
    graph: Graph, source: Any, frames: int, beam: float = math.inf
) -> Occupancy | None:
    """The posteriors, or None if no path inside the beam reaches a final node."""
    forward = sweep(graph, source, frames, beam, summing=True)
    total, endings = log_likelihood(forward), forward.endings
    if total == -math.inf:
        return None
    gamma = np.zeros(len(forward.cells))
    gamma[forward.starts[-2] :] = np.exp(endings - np.logaddexp.reduce(endings))
    arc_counts = np.zeros(len(graph.target))
    nodes = len(graph.column)
    later = _Arrivals(np.zeros(nodes), np.full(nodes, -np.inf), np.empty(0, np.int64))
    _smooth(graph, forward.cells, forward.starts, later, gamma, arc_counts)
    return Occupancy(total, forward.frames, forward.cells["node"], gamma, arc_counts)


@inlined
def log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if low == -np.inf else high + math.log1p(math.exp(low - high))


# α[t, j] = b[j](o[t]) * Σ_i α[t - 1, i] * a[i, j], with max in place of Σ for Viterbi.
@tight_kernel
def _advance(
    graph: Graph, source: Any, table: _Cells, into: _Arrivals, done: int, beam: float, summing: bool
) -> int:
    """Fill frames from `done` on, and return how many are filled when `cells` runs short."""
    cells, starts = table.cells, table.starts
    for t in range(done, len(table.shifts)):
        begin = starts[t]
        if begin + len(graph.column) > len(cells):
            return t
        if t == 0:
            end = _start(graph, cells, into)
        else:
            end = _spread(graph, cells, starts[t - 1], begin, into, summing)
        best = -np.inf
        for k in range(begin, end):
            cell, node = cells[k], cells[k].node
            cell.arriving = into.log_mass[node]
            if into.mass[node] > 0:
                cell.arriving = log_add(math.log(into.mass[node]), cell.arriving)
            into.mass[node], into.log_mass[node], into.slot[node] = 0.0, -np.inf, -1
            cell.score = cell.arriving + emission(source, t, graph.column[node])
            best = max(best, cell.score)
        table.shifts[t] = best if best > -np.inf else 0.0
        kept = begin
        for k in range(begin, end):
            cells[k].score -= table.shifts[t]
            if cells[k].score >= -beam:
                cells[kept] = cells[k]
                kept += 1
        starts[t + 1] = kept
    return len(table.shifts)


@inlined
def _start(graph: Graph, cells: np.ndarray, into: _Arrivals) -> int:
    end = 0
    for node in range(len(graph.initial)):
        into.mass[node], into.log_mass[node], into.slot[node] = 0.0, graph.initial[node], -1
        if graph.initial[node] > -np.inf:
            cells[end].node = node
            end += 1
    return end


@inlined
def _spread(
    graph: Graph, cells: np.ndarray, last: int, begin: int, into: _Arrivals, summing: bool
) -> int:
    """Follow the arcs of cells last:begin, opening a cell for each node reached."""
    end = begin
    for k in range(last, begin):
        score, source = cells[k].score, cells[k].node
        if score == -np.inf:
            continue
        mass = math.exp(score) if summing else 0.0
        for arc in range(graph.first[source], graph.first[source + 1]):
            node, arriving = graph.target[arc], score + graph.log_prob[arc]
            if into.slot[node] < 0:
                into.slot[node] = end
                cells[end].node = node
                end += 1
            if not summing:
                if arriving > into.log_mass[node]:
                    into.log_mass[node] = arriving
                    cells[into.slot[node]].back = k - last
            elif arriving > _FAINT:
                into.mass[node] += mass * graph.prob[arc]
            else:
                into.log_mass[node] = log_add(into.log_mass[node], arriving)
    return end


@brief_kernel
def _trace_back(
    cells: np.ndarray, starts: np.ndarray, shifts: np.ndarray, endings: np.ndarray
) -> tuple[float, np.ndarray]:
    nodes, last = np.empty(len(shifts), np.int32), endings.argmax()
    total = endings[last]
    for t in range(len(nodes) - 1, -1, -1):
        cell = cells[starts[t] + last]
        nodes[t], last, total = cell.node, cell.back, total + shifts[t]
    return total, nodes


# ξ[t, i, j] = γ[t + 1, j] * α[t, i] * a[i, j] / Σ_k α[t, k] * a[k, j];  γ[t, i] = Σ_j ξ[t, i, j].
# This equals the textbook α·a·b·β / P(O), and needs no emission a second time.
@tight_kernel
def _smooth(
    graph: Graph,
    cells: np.ndarray,
    starts: np.ndarray,
    later: _Arrivals,
    gamma: np.ndarray,
    arc_counts: np.ndarray,
) -> None:
    for t in range(len(starts) - 3, -1, -1):
        for k in range(starts[t + 1], starts[t + 2]):
            if gamma[k] > 0 and cells[k].arriving > _FAINT:
                later.mass[cells[k].node] = gamma[k] * math.exp(-cells[k].arriving)
            elif gamma[k] > 0:
                later.log_mass[cells[k].node] = math.log(gamma[k]) - cells[k].arriving
        for k in range(starts[t], starts[t + 1]):
            score, source = cells[k].score, cells[k].node
            mass, total = math.exp(score), 0.0
            for arc in range(graph.first[source], graph.first[source + 1]):
                node = graph.target[arc]
                xi = mass * graph.prob[arc] * later.mass[node]
                if later.log_mass[node] > -np.inf:
                    xi = math.exp(score + graph.log_prob[arc] + later.log_mass[node])
                arc_counts[arc] += xi
                total += xi
            gamma[k] = total
        for k in range(starts[t + 1], starts[t + 2]):
            later.mass[cells[k].node], later.log_mass[cells[k].node] = 0.0, -np.inf

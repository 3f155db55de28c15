"""Phone models as transition matrices, and their expansion into a graph of states."""

from typing import NamedTuple

import numpy as np

from escuta.jit import i64, inlined, kernel

NO_PHONE = -1
JUNCTION = -1


class Topology(NamedTuple):
    """Any left-to-right models. For a phone of n states, index 0 of its matrix is the entry,
    1 to n are the states and n + 1 is the exit. An arc from entry to exit makes it skippable."""

    lengths: np.ndarray
    log_probs: np.ndarray  # (phones, from, to)


class PhoneGraph(NamedTuple):
    """Edges between junctions, sorted by source: a phone, or a weight alone if NO_PHONE."""

    source: np.ndarray
    target: np.ndarray
    phone: np.ndarray
    weight: np.ndarray  # a log probability; only edges with no phone have one
    kept: np.ndarray  # for each junction, whether it stays a node of the state graph


class StateGraph(NamedTuple):
    """The arcs of node i are first[i]:first[i + 1]. Kept junctions are the last nodes, in order."""

    first: np.ndarray
    target: np.ndarray
    log_prob: np.ndarray
    column: np.ndarray  # the node's tied state, or JUNCTION
    edge: np.ndarray  # the first edge that uses the node; for a junction, its own index
    depth: np.ndarray  # which state of its phone it is
    edge_nodes: np.ndarray  # (edges, most states), -1 past a phone's last state


def phone_graph(edges: np.ndarray, weight: np.ndarray, kept: np.ndarray) -> PhoneGraph:
    """From sorted rows that begin with source, target and phone."""
    source, target, phone = np.ascontiguousarray(edges[:, :3].T, np.int32)
    return PhoneGraph(source, target, phone, weight.astype(np.float64), kept)


class _Nodes(NamedTuple):
    column: np.ndarray
    edge: np.ndarray
    depth: np.ndarray
    parent: np.ndarray
    of_edge: np.ndarray


@kernel
def expand(graph: PhoneGraph, columns: np.ndarray, topology: Topology, share: bool) -> StateGraph:
    """Replace each phone by its states, whose tied states `columns` gives for each edge.

    With `share`, edges that leave one junction with one phone share the states they begin with.
    Junctions that are not kept vanish: arcs go straight through them.
    """
    junctions = len(graph.kept)
    table = np.empty((4, columns.size + junctions), np.int32)
    nodes = _Nodes(table[0], table[1], table[2], table[3], np.full(columns.shape, -1, np.int32))
    size = _make_nodes(graph, columns, topology, share, nodes)
    junction_node, first_edge = np.full(junctions, -1, np.int32), np.zeros(junctions + 1, np.int32)
    for source in graph.source:
        first_edge[source + 1] += 1
    for junction in range(junctions):
        first_edge[junction + 1] += first_edge[junction]
        if graph.kept[junction]:
            nodes.column[size], nodes.edge[size], nodes.depth[size] = JUNCTION, junction, 0
            junction_node[junction], size = size, size + 1

    first, capacity = np.zeros(size + 1, np.int32), 3 * size
    states = nodes.column[:size], nodes.edge[:size], nodes.depth[:size], nodes.of_edge
    while True:
        target, log_prob = np.empty(capacity, np.int32), np.empty(capacity)
        out = StateGraph(first, target, log_prob, *states)
        _connect(graph, first_edge, junction_node, topology, out)
        if first[-1] <= capacity:
            return StateGraph(first, target[: first[-1]], log_prob[: first[-1]], *states)
        capacity = i64(first[-1])


@inlined
def _make_nodes(
    graph: PhoneGraph, columns: np.ndarray, topology: Topology, share: bool, nodes: _Nodes
) -> int:
    count = siblings = 0
    for edge in range(len(graph.source)):
        phone = graph.phone[edge]
        if not share or graph.source[edge] != graph.source[edge - 1]:
            siblings = count
        parent = ~phone
        for depth in range(0 if phone == NO_PHONE else topology.lengths[phone]):
            node, column = siblings, columns[edge, depth]
            while node < count and (nodes.parent[node] != parent or nodes.column[node] != column):
                node += 1
            if node == count:
                nodes.parent[node], nodes.column[node] = parent, column
                nodes.edge[node], nodes.depth[node] = edge, depth
                count += 1
            parent = nodes.of_edge[edge, depth] = node
    return count


@inlined
def _add_arc(out: StateGraph, seen: np.ndarray, node: int, target: int, weight: float) -> None:
    """Arcs past the capacity are only counted. One arc a target keeps paths from doubling."""
    if weight == -np.inf:
        return
    arc = seen[target]
    if arc < out.first[node]:
        arc = seen[target] = out.first[node + 1]
        out.first[node + 1] += 1
    elif arc < len(out.target):
        weight = max(weight, out.log_prob[arc])
    if arc < len(out.target):
        out.target[arc], out.log_prob[arc] = target, weight


@kernel
def _connect(
    graph: PhoneGraph,
    first_edge: np.ndarray,
    junction_node: np.ndarray,
    topology: Topology,
    out: StateGraph,
) -> None:
    seen = np.full(len(out.column), -1, np.int32)
    # Steps still to take: from this row of this edge's matrix, with this weight.
    steps = [(0, 0, 0.0) for _ in range(0)]
    for node in range(len(out.column)):
        out.first[node + 1] = out.first[node]
        own, depth = out.edge[node], out.depth[node]
        if out.column[node] == JUNCTION:
            for edge in range(first_edge[own], first_edge[own + 1]):
                steps.append((i64(edge), 0, 0.0))
        else:
            for edge in range(first_edge[graph.source[own] + 1] - 1, own - 1, -1):
                if out.edge_nodes[edge, depth] == node:
                    steps.append((i64(edge), depth + 1, 0.0))
        while steps:
            edge, row, weight = steps.pop()
            phone, junction = graph.phone[edge], graph.target[edge]
            if phone == NO_PHONE:
                weight += graph.weight[edge]
            else:
                length = topology.lengths[phone]
                for to in range(max(row, 1), length + 1):
                    move = weight + topology.log_probs[phone, row, to]
                    _add_arc(out, seen, node, out.edge_nodes[edge, to - 1], move)
                weight += topology.log_probs[phone, row, length + 1]
            if junction_node[junction] >= 0:
                _add_arc(out, seen, node, junction_node[junction], weight)
            elif weight > -np.inf:
                for onward in range(first_edge[junction], first_edge[junction + 1]):
                    steps.append((i64(onward), 0, weight))

"""The decision trees that map a phone in context to its tied states."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from escuta.jit import inlined, kernel

LEFT, PHONE, RIGHT, POSITION = range(4)
"""The columns of a table of contexts."""


class Position(IntEnum):
    """Where a phone stands in its word."""

    INSIDE = 0
    FIRST = 1
    LAST = 2
    ALONE = 3


class Tree(NamedTuple):
    """A link to a node is its index; a link to a leaf is ~state."""

    roots: np.ndarray  # (phones, most states of a phone) links
    nodes: np.ndarray  # (nodes, 4): the column asked about, the question, links for no and yes
    questions: np.ndarray  # (questions, values) booleans


def flat_tree(states: np.ndarray) -> Tree:
    """The tree that gives `states[phone, k]` whatever the context."""
    return Tree((~states).astype(np.int32), np.empty((0, 4), np.int32), np.empty((0, 4), bool))


@inlined
def tied_state(tree: Tree, context: np.ndarray | tuple[int, ...], depth: int) -> int:
    link = tree.roots[context[PHONE], depth]
    while link >= 0:
        answer = tree.questions[tree.nodes[link, 1], context[tree.nodes[link, 0]]]
        link = tree.nodes[link, 2 + answer]
    return ~link


@kernel
def tied_states(tree: Tree, contexts: np.ndarray) -> np.ndarray:
    """The tied states of each row of `contexts`; columns past a phone's last state are filler."""
    states = np.empty((len(contexts), tree.roots.shape[1]), np.int32)
    for row in range(len(contexts)):
        for k in range(states.shape[1]):
            states[row, k] = tied_state(tree, contexts[row], k)
    return states


def state_classes(tree: Tree, states: int) -> np.ndarray:
    """For each tied state, the first root that leads to it, counted along the rows of `roots`."""
    owner, links = np.full(states, tree.roots.size), tree.roots.ravel()
    roots = np.arange(len(links))
    while len(links):
        np.minimum.at(owner, ~links[links < 0], roots[links < 0])
        inner, first = np.unique(links[links >= 0], return_index=True)
        links, roots = tree.nodes[inner, 2:].ravel(), np.repeat(roots[links >= 0][first], 2)
    return owner

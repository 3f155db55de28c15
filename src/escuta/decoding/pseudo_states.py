"""Stand-ins for the states of a phone whose right context is not known yet."""

from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import AcousticModel
from escuta.acoustic.tree import RIGHT, tied_states
from escuta.jit import tight_kernel
from escuta.lanes import LANES, from_frames, keep_largest, load, rows, splat, store, to_frames
from escuta.options import DecoderOptions


class PseudoStates(NamedTuple):
    """Pseudo-state p stands for the tied states members[first[p]:first[p + 1]]."""

    first: np.ndarray
    members: np.ndarray


def pseudo_states(
    acoustic: AcousticModel, contexts: np.ndarray, rights: np.ndarray
) -> tuple[np.ndarray, PseudoStates]:
    """The columns for `contexts` with any of `rights`; new ones come after the tied states."""
    filled = np.repeat(contexts, len(rights), axis=0)
    filled[:, RIGHT] = np.tile(rights, len(contexts))
    candidates = tied_states(acoustic.tree, filled).reshape(len(contexts), len(rights), -1)
    groups: dict[frozenset[int], int] = {}
    columns = [
        [groups.setdefault(frozenset(states), len(groups)) for states in context]
        for context in candidates.transpose(0, 2, 1).tolist()
    ]
    members = np.array([state for group in groups for state in sorted(group)], np.int32)
    pseudo = PseudoStates(np.cumsum([0, *map(len, groups)]), members)
    return np.array(columns) + acoustic.mixtures.states, pseudo


def with_pseudo_states(
    table: np.ndarray, pseudo: PseudoStates, options: DecoderOptions
) -> np.ndarray:
    """Append to each frame's scores the mean of each pseudo-state's best members."""
    best = {"max": 1, "best": options.right_context_best, "avg": 0}[options.right_context]
    out = np.empty((len(table), table.shape[1] + len(pseudo.first) - 1), np.float32)
    out[:, : table.shape[1]] = table
    scratch = rows(out.shape[1] + best)
    _fill(pseudo, best, scratch[: out.shape[1]], scratch[out.shape[1] :], out)
    return out


@tight_kernel
def _fill(
    pseudo: PseudoStates, best: int, block: np.ndarray, ranks: np.ndarray, out: np.ndarray
) -> None:
    states = out.shape[1] - (len(pseudo.first) - 1)
    for start in range(0, len(out), LANES):
        from_frames(out, start, block[:states])
        for p in range(len(pseudo.first) - 1):
            members = pseudo.members[pseudo.first[p] : pseudo.first[p + 1]]
            total, count = splat(0.0), min(best, len(members)) if best else len(members)
            if count == len(members):
                for state in members:
                    total = total + load(block, state)
            else:
                for rank in range(count):
                    store(ranks, rank, splat(-np.inf))
                for state in members:
                    keep_largest(ranks, count, load(block, state))
                for rank in range(count):
                    total = total + load(ranks, rank)
            store(block, states + p, total / count)
        to_frames(block[states:], out[start:], states)

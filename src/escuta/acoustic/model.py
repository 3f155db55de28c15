"""An acoustic model: phones, their topologies, the tying trees and the mixtures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.topology import Topology
from escuta.acoustic.tree import Tree, state_classes

SIL, SP, SPN = range(3)
"""Every model's first phones are the pause, the short pause and unknown speech."""


@dataclass(frozen=True)
class AcousticModel:
    phones: tuple[str, ...]
    lengths: np.ndarray  # emitting states of each phone
    transitions: np.ndarray  # probabilities, laid out as in `Topology`
    tree: Tree
    mixtures: Mixtures

    @cached_property
    def phone_ids(self) -> dict[str, int]:
        return {phone: index for index, phone in enumerate(self.phones)}

    @property
    def state_phones(self) -> np.ndarray:
        """The phone of each tied state."""
        return state_classes(self.tree, self.mixtures.states) // self.tree.roots.shape[1]

    @cached_property
    def topology(self) -> Topology:
        with np.errstate(divide="ignore"):
            return Topology(self.lengths.astype(np.int32), np.log(self.transitions, dtype=float))

"""A small neural network that scores the tied states beside the Gaussians.

Its errors differ from theirs, so the sum of the two scores is better than either.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from escuta.jit import f32, kernel


class Layer(NamedTuple):
    weights: np.ndarray  # (inputs, outputs)
    bias: np.ndarray


@dataclass(frozen=True)
class Network:
    """It takes a speaker's adapted features, at several `offsets` from the frame that is scored."""

    offsets: np.ndarray
    centre: np.ndarray  # of the features
    spread: np.ndarray
    layers: tuple[Layer, ...]
    log_prior: np.ndarray  # of each state
    scale: float = 1.0  # makes its scores as sharp as the Gaussians'

    def inputs(self, features: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """A row for each of `frames`; the recording's ends repeat."""
        taken = features.take(frames[:, None] + self.offsets, axis=0, mode="clip")
        rows = taken.reshape(len(frames), -1).astype(np.float32, copy=False)
        _standardise(rows.reshape(-1, len(self.centre)), self.centre, self.spread)
        return rows

    def scores(self, features: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Log-likelihoods, but for a term that all states of a frame share and no search feels."""
        return activations(self._scoring_layers, self.inputs(features, frames))[-1]

    @cached_property
    def _scoring_layers(self) -> tuple[Layer, ...]:
        weights, bias = self.layers[-1]
        return *self.layers[:-1], Layer(self.scale * weights, self.scale * (bias - self.log_prior))


@kernel
def blend(table: np.ndarray, other: np.ndarray, share: float) -> None:
    """Move `table` that share of the way to `other`."""
    for t in range(len(table)):
        row, towards = table[t], other[t]
        for state in range(len(row)):
            row[state] += f32(share) * (towards[state] - row[state])


@kernel
def _standardise(rows: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> None:
    for t in range(len(rows)):
        row = rows[t]
        for d in range(len(row)):
            row[d] = (row[d] - centre[d]) / spread[d]


@kernel
def _add_bias(rows: np.ndarray, bias: np.ndarray, least: float) -> None:
    for t in range(len(rows)):
        row = rows[t]
        for d in range(len(row)):
            row[d] = max(row[d] + bias[d], f32(least))


def is_rectified(layer: int, layers: int) -> bool:
    """The last two layers are linear: a narrow one, and the output, which it makes cheap."""
    return layer < layers - 2


def activations(layers: Sequence[Layer], inputs: np.ndarray) -> list[np.ndarray]:
    """The inputs, and what each layer gives."""
    values = [inputs]
    for k, (weights, bias) in enumerate(layers):
        value = values[-1] @ weights
        _add_bias(value, bias, 0.0 if is_rectified(k, len(layers)) else -np.inf)
        values.append(value)
    return values

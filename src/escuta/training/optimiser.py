"""How a layer follows its gradients: the weights by Muon (Jordan et al., 2024), which needs few
steps, and the bias by Adam."""

import math
from collections.abc import Sequence

import numpy as np

from escuta.acoustic.network import Layer
from escuta.jit import f32, tight_kernel

_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99


class Optimiser:
    def __init__(self, layer: Layer, decay: float) -> None:
        self._layer, self._decay, self._steps = layer, decay, 0
        self._velocity = Layer(*map(np.zeros_like, layer))
        self._squares = np.zeros_like(layer.bias)

    def step(self, rate: float, gradients: Sequence[Layer]) -> Layer:
        """Follow their sum. The result is a new layer, so that the last can still be read."""
        self._steps += 1
        (weights, bias), velocity = self._layer, self._velocity
        of_weights, of_bias = zip(*gradients, strict=True)
        ahead = np.empty_like(weights)
        _look_ahead(of_weights, velocity.weights, ahead)
        moved, length = orthogonalised(ahead), rate * 0.2 * max(weights.shape) ** 0.5
        _mix(moved, -length, weights, 1 - rate * self._decay)
        self._layer = Layer(moved, np.empty_like(bias))
        _adam(of_bias, velocity.bias, self._squares, self._steps, rate, bias, self._layer.bias)
        return self._layer


def orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    x, tall = matrix / (np.linalg.norm(matrix) + 1e-20), matrix.shape[0] > matrix.shape[1]
    for _ in range(4):
        square = x.T @ x if tall else x @ x.T
        factor = square @ square
        _mix(factor, 2.0315, square, -4.775)
        factor.flat[:: len(factor) + 1] += 3.4445
        x = x @ factor if tall else factor @ x
    return x


@tight_kernel
def _mix(a: np.ndarray, of_a: float, b: np.ndarray, of_b: float) -> None:
    """Replace `a` by a weighted sum."""
    for i in range(len(a)):
        own, other = a[i], b[i]
        for j in range(len(own)):
            own[j] = f32(of_a) * own[j] + f32(of_b) * other[j]


@tight_kernel
def _look_ahead(parts: tuple[np.ndarray, ...], velocity: np.ndarray, out: np.ndarray) -> None:
    """Nesterov's momentum, for the gradient that is the sum of `parts`."""
    for i in range(len(out)):
        gradient, speed = out[i], velocity[i]
        gradient[:] = 0
        for part in parts:
            row = part[i]
            for j in range(len(row)):
                gradient[j] += row[j]
        for j in range(len(speed)):
            speed[j] = f32(_MOMENTUM) * speed[j] + gradient[j]
            gradient[j] += f32(_MOMENTUM) * speed[j]


@tight_kernel
def _adam(
    parts: tuple[np.ndarray, ...],
    velocity: np.ndarray,
    squares: np.ndarray,
    steps: int,
    rate: float,
    old: np.ndarray,
    new: np.ndarray,
) -> None:
    seen = 1 - _SQUARES_MOMENTUM**steps
    for j in range(len(old)):
        gradient = 0.0
        for part in parts:
            gradient += part[j]
        velocity[j] = _MOMENTUM * velocity[j] + gradient
        squares[j] += (1 - _SQUARES_MOMENTUM) * (gradient**2 - squares[j])
        size = math.sqrt(squares[j] / seen) + 1e-5
        new[j] = old[j] - rate * (1 - _MOMENTUM) * velocity[j] / size

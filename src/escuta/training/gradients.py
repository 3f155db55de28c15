"""Back-propagation. What lies between the matrix products is fused into kernels, since threads
lose time whenever they meet at Python's lock."""

from collections.abc import Iterator, Sequence

import numpy as np

from escuta.acoustic.network import Layer, activations, is_rectified
from escuta.jit import f32, summing_kernel, tight_kernel

_LEAST_LOG = -30.0  # subnormal numbers would be slow


def gradients(layers: Sequence[Layer], inputs: np.ndarray, states: np.ndarray) -> Iterator[Layer]:
    """Of the cross-entropy, summed over the rows, from the last layer to the first."""
    *values, error = activations(layers, inputs)
    _lower(error, error.max(axis=1))
    _normalise(np.exp(error, out=error))
    error[np.arange(len(states)), states] -= 1
    output = error
    for k in reversed(range(len(layers))):
        bias = np.empty_like(layers[k].bias)
        _pass_back(error, output, is_rectified(k, len(layers)), bias)
        yield Layer(values[k].T @ error, bias)
        if k:
            error, output = error @ layers[k].weights.T, values[k]


@tight_kernel
def _lower(rows: np.ndarray, tops: np.ndarray) -> None:
    for t in range(len(rows)):
        row, top = rows[t], tops[t]
        for d in range(len(row)):
            row[d] = max(row[d] - top, f32(_LEAST_LOG))


@summing_kernel
def _normalise(rows: np.ndarray) -> None:
    for t in range(len(rows)):
        row, total = rows[t], f32(0)
        for d in range(len(row)):
            total += row[d]
        scale = f32(1) / total
        for d in range(len(row)):
            row[d] *= scale


@tight_kernel
def _pass_back(errors: np.ndarray, outputs: np.ndarray, rectified: bool, total: np.ndarray) -> None:
    """A rectified unit that gave 0 passes no error. `total` gets the sum of those that pass."""
    total[:] = 0
    for t in range(len(errors)):
        error, output = errors[t], outputs[t]
        for d in range(len(error) if rectified else 0):
            error[d] *= f32(output[d] > 0)
        for d in range(len(error)):
            total[d] += error[d]

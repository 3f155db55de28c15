"""Gradient descent on the network's cross-entropy, in steps that do not depend on the cores."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from escuta.acoustic.network import Layer, Network, activations, is_rectified
from escuta.parallel import worker_count

BATCH = 2048  # frames a step
_CHUNKS = 4  # of a batch; each fits the processor's cache, and may have a core of its own
_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
_WARM_UP_STEPS, _COOLING_SHARE = 20, 0.8
_NOISE_ROWS = 8192  # drawn once: fresh noise would cost a tenth of the time


class Batch(NamedTuple):
    features: np.ndarray
    frames: np.ndarray
    states: np.ndarray


class Schedule(NamedTuple):
    steps: int
    rate: float
    decay: float  # of the weights, for each unit of rate
    noise: float  # added to the inputs, in standard deviations

    def rate_at(self, step: int) -> float:
        cooling = (self.steps - step) / (_COOLING_SHARE * self.steps)
        return self.rate * min((step + 1) / _WARM_UP_STEPS, cooling, 1)


def gradients(layers: Sequence[Layer], inputs: np.ndarray, states: np.ndarray) -> list[Layer]:
    """Of the cross-entropy, summed over the rows."""
    *values, error = activations(layers, inputs)
    error -= error.max(axis=1, keepdims=True)
    np.exp(np.maximum(error, -30, out=error), out=error)  # subnormal numbers would be slow
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(len(states)), states] -= 1
    found, ones = [], np.ones(len(states), error.dtype)
    for k in reversed(range(len(layers))):
        found.append(Layer(values[k].T @ error, ones @ error))
        if k:
            error = error @ layers[k].weights.T
            if is_rectified(k - 1, len(layers)):
                error *= values[k] > 0
    return found[::-1]


def orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    x, tall = matrix / (np.linalg.norm(matrix) + 1e-20), matrix.shape[0] > matrix.shape[1]
    for _ in range(4):
        square = x.T @ x if tall else x @ x.T
        factor = 2.0315 * square @ square - 4.775 * square
        factor.flat[:: len(factor) + 1] += 3.4445
        x = x @ factor if tall else factor @ x
    return x


class _Optimiser:
    """One layer's. Weights follow Muon (Jordan et al., 2024), which needs far fewer steps."""

    def __init__(self, layer: Layer, schedule: Schedule) -> None:
        self.layer, self._schedule = Layer(*map(np.array, layer)), schedule
        self._velocity = Layer(*map(np.zeros_like, layer))
        self._squares = np.zeros_like(layer.bias)

    def step(self, number: int, parts: Sequence[Layer]) -> None:
        (weights, bias), rate = self.layer, self._schedule.rate_at(number)
        gradient = Layer(*(sum(own[1:], own[0]) for own in zip(*parts, strict=True)))
        for velocity, own in zip(self._velocity, gradient, strict=True):
            velocity *= _MOMENTUM
            velocity += own
        direction = orthogonalised(gradient.weights + _MOMENTUM * self._velocity.weights)
        weights *= 1 - rate * self._schedule.decay
        weights -= rate * 0.2 * max(weights.shape) ** 0.5 * direction
        self._squares += (1 - _SQUARES_MOMENTUM) * (gradient.bias**2 - self._squares)
        size = np.sqrt(self._squares / (1 - _SQUARES_MOMENTUM ** (number + 1))) + 1e-5
        bias -= rate * (1 - _MOMENTUM) * self._velocity.bias / size


def descend(
    network: Network,
    batches: Iterable[Batch],
    schedule: Schedule,
    jobs: int | None,
    report: Callable[[int, int], None],
) -> Network:
    optimisers = [_Optimiser(layer, schedule) for layer in network.layers]
    layers, rng = tuple(each.layer for each in optimisers), np.random.default_rng(0)
    noise = rng.standard_normal((_NOISE_ROWS, len(layers[0].weights)), np.float32)
    noise *= schedule.noise

    def of_chunk(batch: Batch, chunk: int, row: int, updates: list[Future]) -> list[Layer]:
        inputs = network.inputs(batch.features, batch.frames[chunk::_CHUNKS])
        inputs += noise[row : row + len(inputs)]
        wait(updates)
        return gradients(layers, inputs, batch.states[chunk::_CHUNKS])

    def update(step: int, layer: int, chunks: list[Future]) -> None:
        optimisers[layer].step(step, [chunk.result()[layer] for chunk in chunks])

    # The largest first, so that the cores end together.
    order, updates = np.argsort([-layer.weights.size for layer in layers]), list[Future]()
    with ThreadPoolExecutor(worker_count(jobs)) as pool:
        # A step is queued while the last still runs. A task waits only for earlier ones.
        for step, batch in zip(range(schedule.steps), batches, strict=False):
            rows, last = rng.integers(_NOISE_ROWS - BATCH, size=_CHUNKS), updates
            chunks = [pool.submit(of_chunk, batch, k, row, last) for k, row in enumerate(rows)]
            updates = [pool.submit(update, step, layer, chunks) for layer in order]
            _finish(last)
            report(step, schedule.steps)
        _finish(updates)
    report(schedule.steps, schedule.steps)
    return replace(network, layers=layers)


def _finish(tasks: list[Future]) -> None:
    for task in tasks:
        task.result()

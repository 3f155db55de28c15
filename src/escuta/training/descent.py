"""Gradient descent on the network's cross-entropy, in steps that do not depend on the cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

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


def gradients(layers: Sequence[Layer], inputs: np.ndarray, states: np.ndarray) -> Iterator[Layer]:
    """Of the cross-entropy, summed over the rows, from the last layer to the first.

    Once a layer's is yielded, its weights are not read again.
    """
    *values, error = activations(layers, inputs)
    error -= error.max(axis=1, keepdims=True)
    np.exp(np.maximum(error, -30, out=error), out=error)  # subnormal numbers would be slow
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(len(states)), states] -= 1
    ones = np.ones(len(states), error.dtype)
    for k in reversed(range(len(layers))):
        found = Layer(values[k].T @ error, ones @ error)
        if k:
            error = error @ layers[k].weights.T
            if is_rectified(k - 1, len(layers)):
                error *= values[k] > 0
        yield found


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

    def step(self, number: int, parts: Sequence[Layer]) -> Layer:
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
        return self.layer


class _Awaited(Sequence[Layer]):
    """Layers that are still being updated; reading one waits for it."""

    def __init__(self, updates: Sequence[Future[Layer]]) -> None:
        self._updates = updates

    def __len__(self) -> int:
        return len(self._updates)

    def __getitem__(self, k: Any) -> Any:
        return self._updates[k].result()

    def __iter__(self) -> Iterator[Layer]:
        return (update.result() for update in self._updates)


def descend(
    network: Network,
    batches: Iterable[Batch],
    schedule: Schedule,
    jobs: int | None,
    report: Callable[[int, int], None],
) -> Network:
    optimisers = [_Optimiser(layer, schedule) for layer in network.layers]
    layers: Sequence[Layer] = [each.layer for each in optimisers]
    rng, count = np.random.default_rng(0), len(layers)
    noise = rng.standard_normal((_NOISE_ROWS, len(layers[0].weights)), np.float32)
    noise *= schedule.noise

    def of_chunk(
        layers: Sequence[Layer], batch: Batch, chunk: int, row: int, found: list[Future]
    ) -> None:
        try:
            inputs = network.inputs(batch.features, batch.frames[chunk::_CHUNKS])
            inputs += noise[row : row + len(inputs)]
            own = gradients(layers, inputs, batch.states[chunk::_CHUNKS])
            for promise, gradient in zip(reversed(found), own, strict=True):
                promise.set_result(gradient)
        except BaseException as error:
            for promise in (promise for promise in found if not promise.done()):
                promise.set_exception(error)

    def update(step: int, layer: int, parts: list[Future]) -> Layer:
        return optimisers[layer].step(step, [part.result() for part in parts])

    # No core waits for a whole step: the last layer is updated while a chunk is still on its way
    # back, and the others in the order in which the next chunk will need them.
    order = [count - 1, *range(count - 1)]
    with ThreadPoolExecutor(worker_count(jobs)) as pool:
        # A step is queued while the last still runs. A task waits only for earlier ones.
        for step, batch in zip(range(schedule.steps), batches, strict=False):
            found = [[Future[Layer]() for _ in range(count)] for _ in range(_CHUNKS)]
            for chunk, row in enumerate(rng.integers(_NOISE_ROWS - BATCH, size=_CHUNKS)):
                pool.submit(of_chunk, layers, batch, chunk, row, found[chunk])
            updates = {k: pool.submit(update, step, k, [own[k] for own in found]) for k in order}
            _ = layers[order[-1]]  # waits for the last step, or raises its error
            layers = _Awaited([updates[k] for k in range(count)])
            report(step, schedule.steps)
        trained = tuple(layers)
    report(schedule.steps, schedule.steps)
    return replace(network, layers=trained)

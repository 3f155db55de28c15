"""Gradient descent on the network's cross-entropy, in steps that do not depend on the cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from escuta.acoustic.network import Layer, Network
from escuta.parallel import worker_count
from escuta.training.gradients import gradients
from escuta.training.optimiser import Optimiser

BATCH = 2048  # frames a step
_CHUNKS = 4  # of a batch; each fits the processor's cache, and may have a core of its own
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
    optimisers = [Optimiser(layer, schedule.decay) for layer in network.layers]
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((_NOISE_ROWS, len(network.layers[0].weights)), np.float32)
    noise *= schedule.noise

    def of_chunk(layers: Sequence[Layer], batch: Batch, chunk: int, row: int) -> list[Layer]:
        inputs = network.inputs(batch.features, batch.frames[chunk::_CHUNKS])
        inputs += noise[row : row + len(inputs)]
        return gradients(layers, inputs, batch.states[chunk::_CHUNKS])

    def update(step: int, layer: int, found: list[Future[list[Layer]]]) -> Layer:
        parts = [chunk.result()[layer] for chunk in found]
        return optimisers[layer].step(schedule.rate_at(step), parts)

    def updated(step: int, found: list[Future[list[Layer]]]) -> _Awaited:
        # The last layer takes longest; the others go in the order in which a chunk needs them.
        order = (len(optimisers) - 1, *range(len(optimisers) - 1))
        last, *others = (pool.submit(update, step, layer, found) for layer in order)
        return _Awaited([*others, last])

    layers: Sequence[Layer] = network.layers
    found: list[Future[list[Layer]]] = []
    # A task waits only for earlier ones. Each batch's first chunk makes do with layers that are
    # one step old, so that a core has work while the others finish that step.
    with ThreadPoolExecutor(worker_count(jobs)) as pool:
        for step, batch in zip(range(schedule.steps), batches, strict=False):
            rows = rng.integers(_NOISE_ROWS - BATCH, size=_CHUNKS)
            early = pool.submit(of_chunk, layers, batch, 0, rows[0])
            _ = layers[-1]  # keeps the queue short, and raises any error
            layers = updated(step - 1, found) if found else layers
            rest = (pool.submit(of_chunk, layers, batch, k, rows[k]) for k in range(1, _CHUNKS))
            found = [early, *rest]
            report(step, schedule.steps)
        trained = tuple(updated(schedule.steps - 1, found))
    report(schedule.steps, schedule.steps)
    return replace(network, layers=trained)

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
    layers: Sequence[Layer] = network.layers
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
        return optimisers[layer].step(schedule.rate_at(step), [part.result() for part in parts])

    # No core waits for a whole step: the last layer is updated while a chunk is still on its way
    # back, and the others in the order in which the next chunk will need them. Reading layers that
    # are a step old would fill the last gaps, but costs accuracy.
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

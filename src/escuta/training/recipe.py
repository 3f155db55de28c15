"""The order of the stages, and how large a model each makes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from escuta.errors import log
from escuta.options import TrainingOptions
from escuta.parallel import Progress
from escuta.training.shards import Example
from escuta.training.trainer import Trainer

FRAMES_AN_HOUR = 360_000

# The first stages only have to align well, and learn that sooner from short utterances.
FLAT_START_FRAMES = FRAMES_AN_HOUR // 3
MONOPHONE_FRAMES = FRAMES_AN_HOUR * 3 // 2
FLAT_PASSES, FLAT_PASSES_WITHOUT_PAUSES = 8, 3
MONOPHONE_PASSES = 14
TRIPHONE_PASSES = 20
REALIGN_EVERY = 4  # Viterbi passes; the alignment moves far more slowly than the Gaussians
SETTLING_PASSES = 4  # after the last split
FLAT_BEAM, BEAM = 60.0, 100.0
_VARIED_TRIPHONES = 3000  # the perplexity of the triphones in an hour of ordinary sentences


def model_size(examples: Sequence[Example]) -> tuple[int, int]:
    """Tied states and Gaussians. Speech that repeats a few words supports fewer of both."""
    hours = sum(len(example.cepstra) for example in examples) / FRAMES_AN_HOUR
    triphones = Counter[tuple[int, ...]]()
    for example in examples:
        phones = [phone for word in example.words for phone in word[0]]
        triphones.update(zip(phones, phones[1:], phones[2:], strict=False))
    shares = np.array([*triphones.values()]) / triphones.total()
    variety = min(1.0, np.exp(-shares @ np.log(shares)) / _VARIED_TRIPHONES) ** 0.5
    log.debug(f"variety {variety} {np.exp(-shares @ np.log(shares))}")
    return round(850 * hours**0.5 * variety), round(5500 * hours**0.75 * variety**0.75)


@dataclass
class Recipe:
    trainer: Trainer
    options: TrainingOptions
    progress: Progress

    def run(
        self,
        examples: Sequence[Example],
        phones: tuple[str, ...],
        questions: Sequence[frozenset[int]] | None,
    ) -> None:
        states, gaussians = model_size(examples)
        states, gaussians = self.options.states or states, self.options.gaussians or gaussians
        self.flat_start(_shortest(examples, FLAT_START_FRAMES), phones)
        if self.options.until == "mono":
            self.trainer.use(examples)
            self.grow("Monophones", TRIPHONE_PASSES, self.options.gaussians or gaussians // 3, 1)
            return
        self.trainer.use(_shortest(examples, MONOPHONE_FRAMES))
        self.grow("Monophones", MONOPHONE_PASSES, 8 * self.trainer.model.mixtures.states, 1)
        self.trainer.use(examples)
        self.progress("Tying states", 0, 1)
        self.trainer.align(BEAM, soft=self.soft)
        self.trainer.tie(min(states, gaussians), questions)
        self.progress("Tying states", 1, 1)
        self.grow("Triphones", TRIPHONE_PASSES, gaussians, REALIGN_EVERY)

    @property
    def soft(self) -> bool:
        return self.options.updates == "baum-welch"

    def flat_start(self, examples: Sequence[Example], phones: tuple[str, ...]) -> None:
        """Baum-Welch from identical states; pauses between words come once silence is learnt."""
        self.trainer.use(examples)
        self.trainer.flat_start(phones)
        for done in range(FLAT_PASSES):
            self.progress("Flat start", done, FLAT_PASSES)
            self.trainer.align(FLAT_BEAM, soft=True, pauses=done >= FLAT_PASSES_WITHOUT_PAUSES)
            self.trainer.update()
        self.progress("Flat start", FLAT_PASSES, FLAT_PASSES)

    def grow(self, stage: str, passes: int, gaussians: int, realign_every: int) -> None:
        start = len(self.trainer.model.mixtures.weights)
        sizes = np.linspace(start, gaussians, passes - SETTLING_PASSES + 1)[1:].astype(int).tolist()
        for done, size in enumerate(sizes + [0] * SETTLING_PASSES):
            self.progress(stage, done, passes)
            if self.soft or (done + 1) % realign_every == 0:
                self.trainer.align(BEAM, soft=self.soft)
            self.trainer.update(size)
        self.progress(stage, passes, passes)


def _shortest(examples: Sequence[Example], frames: int) -> list[Example]:
    """Short utterances that add up to `frames`, with no sentence more than a few times."""
    seen: dict[str, int] = {}
    ranked: list[tuple[int, int, Example]] = []
    for example in sorted(examples, key=lambda example: len(example.cepstra)):
        sentence = repr(example.words)
        seen[sentence] = seen.get(sentence, 0) + 1
        ranked.append((seen[sentence] // 10, len(ranked), example))
    ordered = [example for *_, example in sorted(ranked)]
    ends = np.cumsum([len(example.cepstra) for example in ordered])
    return ordered[: np.searchsorted(ends, frames) + 1]

"""The order of the stages, and how large a model each makes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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


def tied_state_count(frames: int) -> int:
    return round(800 * (frames / FRAMES_AN_HOUR) ** 0.5)


def gaussian_count(frames: int) -> int:
    return round(4500 * (frames / FRAMES_AN_HOUR) ** 0.75)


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
        frames = sum(len(example.cepstra) for example in examples)
        gaussians = self.options.gaussians or gaussian_count(frames)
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
        self.trainer.tie(min(self.options.states or tied_state_count(frames), gaussians), questions)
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
    ranked = []
    for example in sorted(examples, key=lambda example: len(example.cepstra)):
        sentence = repr(example.words)
        seen[sentence] = seen.get(sentence, 0) + 1
        ranked.append((seen[sentence] // 10, len(ranked), example))
    ordered = [example for *_, example in sorted(ranked)]
    ends = np.cumsum([len(example.cepstra) for example in ordered])
    return ordered[: np.searchsorted(ends, frames) + 1]

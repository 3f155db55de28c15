"""The order of the stages, and how many passes each takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.errors import log
from escuta.options import TrainingOptions
from escuta.parallel import Progress
from escuta.training import transforms
from escuta.training.shards import Example, Space
from escuta.training.sizes import FRAMES_AN_HOUR, last_stage, model_size, shortest
from escuta.training.trainer import Trainer

# The first stages only have to align well, and learn that sooner from short utterances.
FLAT_START_FRAMES = FRAMES_AN_HOUR // 3
MONOPHONE_FRAMES = FRAMES_AN_HOUR
FLAT_PASSES, FLAT_PASSES_WITHOUT_PAUSES = 8, 3
MONOPHONE_PASSES = 12
FINAL_PASSES, INTERIM_PASSES = 20, 10
INTERIM_SHARE = 0.5  # of the final Gaussians, in a stage that only prepares the next
UNADAPTED_SHARE = 0.5  # ... and in the model for the first search
REALIGN_EVERY = 5  # Viterbi passes; the alignment moves far more slowly than the Gaussians
TRANSFORM_PASSES = (1, 3, 5, 9, 14)  # those before which MLLT or speakers' transforms are renewed
SETTLING_SHARE = 0.2  # of the passes come after the last split
FLAT_BEAM, BEAM = 60.0, 100.0


@dataclass
class Recipe:
    trainer: Trainer
    options: TrainingOptions
    questions: Sequence[frozenset[int]] | None
    progress: Progress
    unadapted: Mixtures | None = None
    basis: np.ndarray | None = None

    def run(self, examples: Sequence[Example], phones: tuple[str, ...]) -> None:
        trainer, asked = self.trainer, self.options.until
        self.options = replace(self.options, until=last_stage(examples, asked))
        if (until := self.options.until) != asked:
            log.info(f"There is too little speech for the stage {asked}; stopping at {until}.")
        states, gaussians = model_size(examples)
        self.gaussians = self.options.gaussians or gaussians // (3 if until == "mono" else 1)
        self.states = min(self.options.states or states, self.gaussians)

        self.flat_start(shortest(examples, FLAT_START_FRAMES), phones)
        if until == "mono":
            trainer.use(examples)
            return self.grow("Monophones", FINAL_PASSES, self.gaussians, realign_every=1)
        trainer.use(shortest(examples, MONOPHONE_FRAMES))
        self.grow(
            "Monophones", MONOPHONE_PASSES, 8 * trainer.model.mixtures.states, realign_every=1
        )

        trainer.use(examples)
        trainer.align(BEAM, soft=self.soft)
        self.tied_stage("Triphones", until == "triphone")
        if until == "triphone":
            return None
        transforms.project(trainer)
        self.tied_stage("LDA and MLLT", until == "lda", lambda: transforms.decorrelate(trainer))
        return None if until == "lda" else self.adaptive_stage()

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

    def tied_stage(self, stage: str, final: bool, renew: Callable[[], None] | None = None) -> None:
        """A new tree from the last alignment, and mixtures grown from one Gaussian."""
        passes = FINAL_PASSES if final else INTERIM_PASSES
        self.progress(stage, 0, passes)
        self.trainer.tie(self.states, self.questions)
        gaussians = self.gaussians if final else int(INTERIM_SHARE * self.gaussians)
        self.grow(stage, passes, gaussians, REALIGN_EVERY, renew)

    def adaptive_stage(self) -> None:
        trainer, stage = self.trainer, "Speaker-adaptive training"
        self.progress(stage, 0, FINAL_PASSES)
        basis = transforms.speaker_basis(trainer)
        transforms.adapt_speakers(trainer, basis)
        self.tied_stage(stage, True, lambda: transforms.adapt_speakers(trainer, basis))
        self.basis = transforms.speaker_basis(trainer)

        # The same states and alignment, on features with no speaker's transform.
        model, space = trainer.model, trainer.space
        trainer.move_to(Space(space.projection))
        trainer.restart_mixtures()
        self.grow("Unadapted model", INTERIM_PASSES, int(UNADAPTED_SHARE * self.gaussians), None)
        self.unadapted, trainer.model = trainer.model.mixtures, model
        trainer.move_to(space)

    def grow(
        self,
        stage: str,
        passes: int,
        gaussians: int,
        realign_every: int | None,
        renew: Callable[[], None] | None = None,
    ) -> None:
        start, settling = len(self.trainer.model.mixtures.weights), int(SETTLING_SHARE * passes)
        sizes = np.linspace(start, gaussians, passes - settling + 1)[1:].astype(int).tolist()
        for done, size in enumerate(sizes + [0] * settling):
            self.progress(stage, done, passes)
            if realign_every and (self.soft or (done + 1) % realign_every == 0):
                self.trainer.align(BEAM, soft=self.soft)
            if renew and done in TRANSFORM_PASSES:
                renew()
            self.trainer.update(size)
        self.progress(stage, passes, passes)

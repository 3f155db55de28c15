"""The order of the stages, and how many passes each takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.errors import log
from escuta.options import TrainingOptions
from escuta.parallel import Progress
from escuta.training import transforms
from escuta.training.gaussians import pooled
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
UNADAPTED_SHARE = 0.3  # ... and in the model for the first search
REALIGN_EVERY = 5  # Viterbi passes; the alignment moves far more slowly than the Gaussians
TRANSFORM_PASSES = (1, 3, 5, 9, 14)  # those before which MLLT or speakers' transforms are renewed
SETTLING_SHARE = 0.2  # of the passes come after the last split
COPY_EXPONENT = 0.3  # a changed copy is worth far less than new speech
POOLED_SHARES = (1.5, 1.0, 0.5)  # the sizes of the further mixtures that --thorough grows
FLAT_BEAM, BEAM = 60.0, 100.0


@dataclass
class Recipe:
    trainer: Trainer
    options: TrainingOptions
    questions: Sequence[frozenset[int]] | None
    progress: Progress
    unadapted: Mixtures | None = None
    basis: np.ndarray | None = None

    def run(
        self, examples: Sequence[Example], copies: Sequence[Example], phones: tuple[str, ...]
    ) -> None:
        """Changed `copies` of the examples join them for the last stage."""
        trainer, asked = self.trainer, self.options.until
        self.options = replace(self.options, until=last_stage(examples, asked))
        if (until := self.options.until) != asked:
            log.info(f"There is too little speech for the stage {asked}; stopping at {until}.")
        states, gaussians = model_size(examples)
        self.interim_gaussians = int(
            INTERIM_SHARE * min(gaussians, self.options.gaussians or gaussians)
        )
        growth = (1 + len(copies) / len(examples)) ** COPY_EXPONENT
        self.gaussians = self.options.gaussians or int(
            growth * gaussians / (3 if until == "mono" else 1)
        )
        self.states = min(self.options.states or int(growth**0.5 * states), self.gaussians)

        self.flat_start(shortest(examples, FLAT_START_FRAMES), phones)
        trainer.use(shortest(examples, MONOPHONE_FRAMES))
        size = min(8 * trainer.model.mixtures.states, self.gaussians)
        self.grow("Monophones", MONOPHONE_PASSES, size, realign_every=1)
        stages = {"triphone": self.triphones, "lda": self.projected, "sat": self.adaptive}
        for name, stage in ({"mono": self.monophones} if until == "mono" else stages).items():
            if name in ("mono", "triphone") or (name == until and copies):
                trainer.use([*examples, *copies] if name == until else examples)
                trainer.align(BEAM, soft=self.soft)
            stage(name == until)
            if name == until:
                break
        if self.options.thorough:
            self.pool()

    def monophones(self, final: bool) -> None:
        self.grow("Monophone mixtures", FINAL_PASSES, self.gaussians, REALIGN_EVERY)

    def triphones(self, final: bool) -> None:
        self.tied_stage("Triphones", final)

    def projected(self, final: bool) -> None:
        transforms.project(self.trainer)
        self.tied_stage("LDA and MLLT", final, lambda: transforms.decorrelate(self.trainer))

    def pool(self) -> None:
        """Grow the mixtures again from other splits, and average them all: their errors differ."""
        grown = [self.trainer.model.mixtures]
        for k, share in enumerate(POOLED_SHARES, 2):
            self.trainer.restart_mixtures()
            self.grow(
                f"Mixtures, set {k}", FINAL_PASSES, int(share * self.gaussians), REALIGN_EVERY
            )
            grown.append(self.trainer.model.mixtures)
        self.trainer.model = replace(self.trainer.model, mixtures=pooled(grown))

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
        gaussians = self.gaussians if final else self.interim_gaussians
        self.grow(stage, passes, gaussians, REALIGN_EVERY, renew)

    def adaptive(self, final: bool) -> None:
        trainer, stage = self.trainer, "Speaker-adaptive training"
        self.progress(stage, 0, FINAL_PASSES)
        basis = transforms.speaker_basis(trainer)
        transforms.adapt_speakers(trainer, basis)
        self.tied_stage(stage, final, lambda: transforms.adapt_speakers(trainer, basis))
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

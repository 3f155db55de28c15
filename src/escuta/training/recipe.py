"""The order of the stages, and how many passes each takes."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from escuta.acoustic.network import Network
from escuta.adaptation.basis import learn_basis
from escuta.errors import log
from escuta.options import TrainingOptions
from escuta.parallel import Progress, meanwhile
from escuta.training import network, sizes, transforms
from escuta.training.checkpoint import Checkpoint, Finished
from escuta.training.gaussians import pooled
from escuta.training.parts import Part, examples_in
from escuta.training.shards import Space
from escuta.training.sizes import FRAMES_AN_HOUR, frames_in, last_stage, model_size, shortest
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


class Stage(NamedTuple):
    name: str
    parts: Sequence[Part]
    run: Callable[[str], None]  # takes the name
    inherits: bool = True  # whether it starts from an alignment


class Recipe:
    """Changed `copies` of the parts join them for the last stage."""

    def __init__(
        self,
        trainer: Trainer,
        parts: Sequence[Part],
        copies: Sequence[Part],
        phones: tuple[str, ...],
        options: TrainingOptions,
        questions: Sequence[frozenset[int]] | None,
        progress: Progress,
    ) -> None:
        self.trainer, self.phones, self.questions = trainer, phones, questions
        self.progress, self.finished = progress, Finished()
        examples = examples_in(parts)
        self.options = replace(options, until=last_stage(examples, options.until))
        if (until := self.options.until) != options.until:
            log.info(
                f"There is too little speech for the stage {options.until}; stopping at {until}."
            )
        if until != "sat" or frames_in(examples) < sizes.NETWORK_FRAMES:
            self.options = replace(self.options, network=False)
        states, gaussians = model_size(examples)
        self.interim_gaussians = int(INTERIM_SHARE * min(gaussians, options.gaussians or gaussians))
        growth = (1 + len(examples_in(copies)) / len(examples)) ** COPY_EXPONENT
        self.gaussians = options.gaussians or int(
            growth * gaussians / (3 if until == "mono" else 1)
        )
        self.states = min(options.states or int(growth**0.5 * states), self.gaussians)
        self.soft = options.updates == "baum-welch"
        self.stages = self._stages(parts, [*parts, *copies] if copies else parts)

    def _stages(self, parts: Sequence[Part], last: Sequence[Part]) -> list[Stage]:
        def interim(name: str, run: Callable[..., None]) -> Stage:
            return Stage(name, parts, partial(run, final=False))

        start = [
            Stage("Flat start", shortest(parts, FLAT_START_FRAMES), self.flat_start, False),
            Stage("Monophones", shortest(parts, MONOPHONE_FRAMES), self.monophones, False),
        ]
        triphones, projected = ("Triphones", self.tied), ("LDA and MLLT", self.projected)
        middle = {
            "mono": [Stage("Monophone mixtures", last, self.mixtures)],
            "triphone": [Stage(triphones[0], last, triphones[1])],
            "lda": [interim(*triphones), Stage(projected[0], last, projected[1])],
            "sat": [
                interim(*triphones),
                interim(*projected),
                Stage("Speaker-adaptive training", last, self.adaptive),
                Stage("Unadapted model", last, self.unadapted),
            ],
        }[self.options.until]
        further = [
            Stage(f"Mixtures, set {k}", last, partial(self.another_set, share=share))
            for k, share in enumerate(POOLED_SHARES if self.options.thorough else (), 2)
        ]
        return start + middle + further

    def run(self, checkpoint: Checkpoint) -> None:
        trainer = self.trainer
        self.finished = finished = checkpoint.restore(trainer)
        for stage in self.stages[: finished.stages][-1:]:
            log.info(f"Resuming after the stage {stage.name!r}.")
            trainer.use(stage.parts)
        for stage in self.stages[finished.stages :]:
            if stage.parts is not trainer.parts:
                trainer.use(stage.parts)
                if stage.inherits:
                    trainer.align(BEAM, soft=self.soft)
            stage.run(stage.name)
            finished.stages += 1
            checkpoint.save(trainer, finished)
        if finished.sets:
            mixtures = pooled([*finished.sets, trainer.model.mixtures])
            trainer.model = replace(trainer.model, mixtures=mixtures)

    def network(self) -> Network | None:
        if not self.options.network:
            return None
        plan = network.THOROUGH if self.options.thorough else network.QUICK
        return network.trained_network(self.trainer, plan, partial(self.progress, "Network"))

    def flat_start(self, stage: str) -> None:
        """Baum-Welch from identical states; pauses between words come once silence is learnt."""
        self.trainer.flat_start(self.phones)
        for done in range(FLAT_PASSES):
            self.progress(stage, done, FLAT_PASSES)
            self.trainer.align(FLAT_BEAM, soft=True, pauses=done >= FLAT_PASSES_WITHOUT_PAUSES)
            self.trainer.update()
        self.progress(stage, FLAT_PASSES, FLAT_PASSES)

    def monophones(self, stage: str) -> None:
        size = min(8 * self.trainer.model.mixtures.states, self.gaussians)
        self.grow(stage, MONOPHONE_PASSES, size, realign_every=1)

    def mixtures(self, stage: str) -> None:
        self.grow(stage, FINAL_PASSES, self.gaussians, REALIGN_EVERY)

    def tied(self, stage: str, final: bool = True, renew: Callable[[], None] | None = None) -> None:
        """A new tree from the last alignment, and mixtures grown from one Gaussian."""
        passes = FINAL_PASSES if final else INTERIM_PASSES
        self.progress(stage, 0, passes)
        self.trainer.tie(self.states, self.questions)
        gaussians = self.gaussians if final else self.interim_gaussians
        self.grow(stage, passes, gaussians, REALIGN_EVERY, renew)

    def projected(self, stage: str, final: bool = True) -> None:
        transforms.project(self.trainer)
        self.tied(stage, final, partial(transforms.decorrelate, self.trainer))

    def adaptive(self, stage: str) -> None:
        trainer = self.trainer
        self.progress(stage, 0, FINAL_PASSES)
        with self._learning_basis() as basis:
            transforms.adapt_speakers(trainer, None)  # the tree need not wait for the basis
            self.tied(stage, renew=lambda: transforms.adapt_speakers(trainer, basis()))

    def _learning_basis(self) -> AbstractContextManager[Callable[[], np.ndarray]]:
        learn = partial(learn_basis, *transforms.speaker_pulls(self.trainer))
        return meanwhile(learn, self.trainer.workers.jobs)

    def unadapted(self, stage: str) -> None:
        """What finds a new speaker's transform: a basis, and the same states without transforms."""
        trainer, model, space = self.trainer, self.trainer.model, self.trainer.space
        with self._learning_basis() as basis:
            trainer.move_to(Space(space.projection))
            trainer.restart_mixtures()
            self.grow(stage, INTERIM_PASSES, int(UNADAPTED_SHARE * self.gaussians), None)
            self.finished.basis = basis()
        self.finished.unadapted, trainer.model = trainer.model.mixtures, model
        trainer.move_to(space)

    def another_set(self, stage: str, share: float) -> None:
        """Grow the mixtures again from other splits. Their errors differ, so an average gains."""
        self.finished.sets.append(self.trainer.model.mixtures)
        self.trainer.restart_mixtures()
        self.grow(stage, FINAL_PASSES, int(share * self.gaussians), REALIGN_EVERY)

    def grow(
        self,
        stage: str,
        passes: int,
        gaussians: int,
        realign_every: int | None,
        renew: Callable[[], None] | None = None,
    ) -> None:
        start, settling = len(self.trainer.model.mixtures.weights), int(SETTLING_SHARE * passes)
        counts = np.linspace(start, gaussians, passes - settling + 1)[1:].astype(int).tolist()
        for done, size in enumerate(counts + [0] * settling):
            self.progress(stage, done, passes)
            if realign_every and (self.soft or (done + 1) % realign_every == 0):
                self.trainer.align(BEAM, soft=self.soft)
            if renew and done in TRANSFORM_PASSES:
                renew()
            self.trainer.update(size)
        self.progress(stage, passes, passes)

"""Adapting a model to a little transcribed speech."""

from dataclasses import replace
from functools import partial

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.adaptation.means import map_means, transformed_means
from escuta.corpus import Source, SpeakerFrom
from escuta.errors import log
from escuta.files import PathLike
from escuta.model import Model, as_model
from escuta.options import MEMORY_MB
from escuta.parallel import Progress, Workers, no_progress, one_blas_thread
from escuta.text import words
from escuta.training import transforms
from escuta.training.cutting import cut_long, short_and_long
from escuta.training.depot import Depot
from escuta.training.examples import with_examples
from escuta.training.network import adapted_network
from escuta.training.parts import examples_in, share_out
from escuta.training.recipe import BEAM
from escuta.training.shards import Space
from escuta.training.sizes import frames_in
from escuta.training.trainer import Trainer


def adapt(
    model: Model | PathLike | None,
    corpus: Source,
    *,
    speaker_from: SpeakerFrom | None = None,
    encoding: str = "utf-8",
    channel: int | None = None,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> Model:
    """A copy of `model` that suits the speaker or microphone of `corpus`."""
    model = as_model(model)
    corpus = model.read_corpus(corpus, "train", speaker_from=speaker_from, encoding=encoding)
    log.info(f"{corpus.summary()}; language {model.language}")
    short, long = short_and_long(corpus)
    if long:
        cut = cut_long(replace(corpus, utterances=long), model, channel, jobs, progress)
        corpus = replace(corpus, utterances=short + cut)
    said = {
        word
        for u in corpus.utterances
        for word in words(u.text or "", model.lexicon, model.language)
    }
    lexicon, phones = model.lexicon, model.acoustic.phones
    if model.guesser:
        lexicon = lexicon.overridden(model.guesser.guesses(sorted(said - lexicon.keys()), phones))
    trainer = Trainer(Workers(jobs), Depot(model.features, channel, MEMORY_MB, None))
    trainer.space = Space(model.projection)
    with one_blas_thread:
        read = trainer.read(share_out(corpus), "Features", progress)
        parts = with_examples(read, corpus, lexicon, phones, model.language, model.features)
        examples = examples_in(parts)
        progress("Adapting", 0, 1)
        trainer.use(parts)
        trainer.model = replace(model.acoustic, mixtures=model.mixtures(adapted=False))
        mixtures, unadapted = _fitted(trainer), None
        if model.unadapted:
            # Recognition will transform each speaker's features first, so these means must fit
            # what is left after that.
            unadapted, trainer.model = mixtures, model.acoustic
            for _ in range(2):
                transforms.adapt_speakers(trainer, model.basis)
            mixtures = _fitted(trainer)
        progress("Adapting", 1, 1)
        report = partial(progress, "Network")
        network = model.network and adapted_network(model.network, trainer, report)
    for name in trainer.failed:
        corpus.fail(f"{name}: it could not be aligned with its transcript")
    seconds = model.training.get("adapted_seconds", 0) + model.features.seconds(frames_in(examples))
    return replace(
        model,
        acoustic=replace(model.acoustic, mixtures=mixtures),
        unadapted=unadapted,
        network=network,
        training=model.training | {"adapted_seconds": round(seconds, 1)},
    )


def _fitted(trainer: Trainer) -> Mixtures:
    original = trainer.model
    phones = original.state_phones
    mixtures = original.mixtures
    # A second alignment, with the means already moved, mends the first's mistakes.
    for classes in (np.zeros_like(phones), phones):
        trainer.model = replace(original, mixtures=mixtures)
        trainer.align(BEAM, soft=False)
        mixtures = transformed_means(original.mixtures, trainer.moments(), classes)
    trainer.model = replace(original, mixtures=mixtures)
    return map_means(mixtures, trainer.moments())

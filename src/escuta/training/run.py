"""Training a whole model in one call."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from escuta import lm as ngrams
from escuta.corpus import Corpus, SpeakerFrom, read_corpus
from escuta.errors import EscutaError, log
from escuta.files import PathLike, read_text
from escuta.lexicon import Lexicon, read_lexicon, spelt
from escuta.lm import NgramModel
from escuta.model import Model
from escuta.options import DecoderOptions, FeatureOptions, TrainingOptions
from escuta.parallel import Progress, no_progress, one_blas_thread
from escuta.text import fold, words
from escuta.training.augmentation import SPEEDS, in_a_room
from escuta.training.examples import changed_copies, make_examples, phone_set, read_recordings
from escuta.training.questions import read_questions
from escuta.training.recipe import Recipe
from escuta.training.shards import Shard
from escuta.training.trainer import Trainer
from escuta.vocabulary import check_overlap


def train(
    corpus: Corpus | PathLike | Sequence[PathLike],
    *,
    lexicon: Lexicon | PathLike | None = None,
    lm: NgramModel | PathLike | None = None,
    lm_text: PathLike | None = None,
    questions: PathLike | None = None,
    speaker_from: SpeakerFrom | None = None,
    encoding: str = "utf-8",
    channel: int | None = None,
    jobs: int | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Model:
    """Train a model. `settings` are the fields of `TrainingOptions` and `FeatureOptions`.

    With no lexicon, the corpus's own is used, or else letters stand for phones. With neither `lm`
    nor `lm_text`, the language model comes from the transcripts.
    """
    front_end = {field.name for field in dataclasses.fields(FeatureOptions)} & settings.keys()
    features = FeatureOptions().updated({name: settings.pop(name) for name in front_end})
    options = TrainingOptions().updated(settings)
    if lm is not None and lm_text is not None:
        raise EscutaError("give either --lm or --lm-text, not both")
    if options.until == "mono" and (options.states or questions):
        raise EscutaError("--states and --questions are for tying, which --until mono leaves out")
    if not isinstance(corpus, Corpus):
        corpus = read_corpus(corpus, "train", speaker_from=speaker_from, encoding=encoding)
    log.info(corpus.summary())

    # All that can be wrong with the other inputs shows before the long work starts.
    lexicon = lexicon or corpus.lexicon
    if lexicon is not None and not isinstance(lexicon, Lexicon):
        lexicon = read_lexicon(lexicon, encoding=encoding)
    if lm is None:
        lm = _estimate_lm(corpus, lm_text, lexicon, options.lm_order, encoding)
    elif not isinstance(lm, NgramModel):
        lm = ngrams.read_arpa(lm, encoding)
    lexicon = lexicon or _letters(corpus, lm)
    check_overlap(lexicon, lm)
    phones = phone_set(lexicon)
    asked = read_questions(questions, phones, encoding) if questions else None

    trainer = Trainer(jobs)
    with one_blas_thread:
        recordings = read_recordings(corpus, features, channel, jobs, progress)
        examples = make_examples(recordings, corpus, lexicon, phones)
        recipe = Recipe(trainer, options, asked, progress)
        names = {example.name for example in examples}
        usable = Corpus([u for u in corpus.utterances if str(u.audio) in names])
        effects = SPEEDS * options.speeds + [in_a_room] * options.rooms
        copies = [
            copy
            for k, effect in enumerate(effects)
            for copy in changed_copies(
                examples, read_recordings(usable, features, channel, jobs, progress, effect), k
            )
        ]
        recipe.run(examples, copies, phones)
        usage = trainer.sum(Shard.usage)
    for name in trainer.failed:
        corpus.fail(f"{name}: it could not be aligned with its transcript")
    frames = sum(len(example.cepstra) for example in examples)
    record = {
        **dataclasses.asdict(recipe.options),
        "states": trainer.model.mixtures.states,
        "gaussians": len(trainer.model.mixtures.weights),
        "utterances": len(examples) - len(trainer.failed),
        "hours": round(frames * features.shift / features.sample_rate / 3600, 4),
        "log_likelihood": round(trainer.log_likelihood, 3),
    }
    return Model(
        features,
        trainer.model,
        usage.weighted(lexicon),
        lm,
        DecoderOptions(adapt_passes=int(recipe.unadapted is not None)),
        record,
        trainer.space.projection,
        recipe.unadapted,
        recipe.basis,
        usage.pause_odds(),
    )


def _estimate_lm(
    corpus: Corpus, path: PathLike | None, lexicon: Lexicon | None, order: int, encoding: str
) -> NgramModel:
    if path is None:
        text = "\n".join(" ".join((u.text or "").split()) for u in corpus.utterances)
    else:
        text = read_text(path, encoding)
    try:
        return ngrams.train(text, order=order, known=lexicon or ())
    except EscutaError as error:
        raise EscutaError(f"{path or 'the transcripts'}: {error}") from None


def _letters(corpus: Corpus, lm: NgramModel) -> Lexicon:
    log.info("No lexicon was given, so letters stand for phones.")
    spoken = {word for utterance in corpus.utterances for word in words(utterance.text or "")}
    heard = set("".join(spoken))
    return spelt(sorted(spoken | {w for w in map(fold, lm.words) if heard.issuperset(w)}))

"""Training a whole model in one call."""

import dataclasses
from typing import Any

from escuta.corpus import Corpus, Source, SpeakerFrom, read_corpus
from escuta.errors import EscutaError, log
from escuta.files import PathLike
from escuta.lm import NgramModel
from escuta.model import Model, as_model
from escuta.options import FeatureOptions, TrainingOptions
from escuta.parallel import Progress, no_progress, one_blas_thread
from escuta.text import base_language, language_tag
from escuta.text.timit import TIMIT_PHONES
from escuta.training.augmentation import in_a_room
from escuta.training.cutting import cut_long, short_and_long
from escuta.training.examples import changed_copies, make_examples, phone_set, read_recordings
from escuta.training.questions import read_questions
from escuta.training.recipe import Recipe
from escuta.training.shards import Shard
from escuta.training.sizes import frames_in
from escuta.training.starting_settings import starting_settings
from escuta.training.trainer import Trainer
from escuta.training.words import Lexicons, Words, settle_words

_NOISE_MARKS = 10  # from which the decoder listens for noise


def train(
    corpus: Source,
    *,
    language: str | None = None,
    lexicon: Lexicons | None = None,
    lm: NgramModel | PathLike | None = None,
    lm_text: PathLike | None = None,
    questions: PathLike | None = None,
    model: Model | PathLike | None = None,
    phones: bool = False,
    speaker_from: SpeakerFrom | None = None,
    encoding: str = "utf-8",
    channel: int | None = None,
    jobs: int | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Model:
    """Train a model. `settings` are the fields of `TrainingOptions` and `FeatureOptions`.

    With neither `lm` nor `lm_text`, the language model comes from the transcripts. `model` cuts
    long recordings into sentences. With `phones`, the model recognises TIMIT's phones.
    """
    front_end = {field.name for field in dataclasses.fields(FeatureOptions)} & settings.keys()
    features = FeatureOptions().updated({name: settings.pop(name) for name in front_end})
    options = TrainingOptions().updated(settings)
    if options.until == "mono" and (options.states or questions):
        raise EscutaError("--states and --questions are for tying, which --until mono leaves out")
    cutter = None if model is None else as_model(model)
    language = (
        TIMIT_PHONES if phones else language_tag(language or (cutter and cutter.language) or None)
    )
    corpus = read_corpus(
        corpus, "train", speaker_from=speaker_from, encoding=encoding, phones=phones
    )
    log.info(f"{corpus.summary()}; language {language}")

    # All that can be wrong with the other inputs shows before the long work starts.
    words = settle_words(corpus, language, lexicon, lm, lm_text, options.lm_order, encoding)
    asked = read_questions(questions, phone_set(words.phones), encoding) if questions else None
    job = _Job(features, language, words, asked, channel, jobs, progress)
    short, long = short_and_long(corpus)
    if long:
        if cutter is None and base_language(language) == "en":
            cutter = Model.load()
        elif cutter is None and short:
            log.info(f"Training a first model to cut the {len(long)} long recording(s) with.")
            cutter = job.run(Corpus(short), TrainingOptions())
        elif cutter is None:
            raise EscutaError(
                "every recording is long, and cutting them needs a model: give one with --model, "
                "or add some minutes of short recordings or of time-marked TextGrids"
            )
        cut = cut_long(
            dataclasses.replace(corpus, utterances=long), cutter, channel, jobs, progress
        )
        corpus = dataclasses.replace(corpus, utterances=short + cut)
    return job.run(corpus, options)


@dataclasses.dataclass(frozen=True)
class _Job:
    features: FeatureOptions
    language: str
    words: Words
    questions: list[frozenset[int]] | None
    channel: int | None
    jobs: int | None
    progress: Progress

    def run(self, corpus: Corpus, options: TrainingOptions) -> Model:
        trainer, words, phones = Trainer(self.jobs), self.words, phone_set(self.words.phones)
        reading = self.features, self.channel, self.jobs, self.progress
        with one_blas_thread:
            recordings = read_recordings(corpus, *reading)
            examples = make_examples(recordings, corpus, words.lexicon, phones, self.language)
            names = {example.name for example in examples}
            usable = Corpus(
                [utterance for utterance in corpus.utterances if utterance.name in names]
            )
            in_rooms = read_recordings(usable, *reading, in_a_room) if options.rooms else ()
            copies = list(changed_copies(examples, in_rooms))
            recipe = Recipe(trainer, options, self.questions, self.progress)
            recipe.run(examples, copies, phones)
            usage = trainer.sum(Shard.usage)
        for name in trainer.failed:
            corpus.fail(f"{name}: it could not be aligned with its transcript")
        record = {
            **dataclasses.asdict(recipe.options),
            "states": trainer.model.mixtures.states,
            "gaussians": len(trainer.model.mixtures.weights),
            "utterances": len(examples) - len(trainer.failed),
            "hours": round(self.features.seconds(frames_in(examples)) / 3600, 4),
            "log_likelihood": round(trainer.log_likelihood, 3),
        }
        return Model(
            self.features,
            trainer.model,
            usage.weighted(words.lexicon),
            words.lm,
            language=self.language,
            guesser=words.guesser,
            guessed=words.guessed,
            decoder=starting_settings(
                trainer, bool(recipe.unadapted), self.language == TIMIT_PHONES
            ),
            projection=trainer.space.projection,
            unadapted=recipe.unadapted,
            basis=recipe.basis,
            pause_odds=usage.pause_odds(),
            hears_noise=words.noise_marks >= _NOISE_MARKS,
            training=record,
        )

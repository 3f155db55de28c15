"""Training a whole model in one call."""

import dataclasses
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from escuta import __version__
from escuta.cluster import open_workers
from escuta.corpus import Corpus, Source, SpeakerFrom, read_corpus
from escuta.digests import digest
from escuta.errors import EscutaError, log
from escuta.files import PathLike
from escuta.lm import NgramModel
from escuta.model import Model, as_model, check_destination
from escuta.options import MEMORY_MB, FeatureOptions, TrainingOptions
from escuta.parallel import Progress, Workers, no_progress
from escuta.text import base_language, language_tag
from escuta.text.timit import TIMIT_PHONES
from escuta.training.augmentation import in_a_room
from escuta.training.checkpoint import Checkpoint, work_folder
from escuta.training.cutting import cut_long, short_and_long
from escuta.training.depot import Depot
from escuta.training.examples import as_copies, phone_set, with_examples
from escuta.training.parts import Part, examples_in, share_out
from escuta.training.questions import read_questions
from escuta.training.recipe import Recipe
from escuta.training.shards import Shard
from escuta.training.sizes import frames_in
from escuta.training.starting_settings import network_scale, starting_settings
from escuta.training.trainer import Trainer
from escuta.training.words import Lexicons, Words, settle_words

_NOISE_MARKS = 10  # from which the decoder listens for noise


def train(
    corpus: Source,
    *,
    output: PathLike | None = None,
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
    cluster: str | None = None,
    memory_mb: float = MEMORY_MB,
    progress: Progress = no_progress,
    **settings: Any,
) -> Model:
    """Train a model. `settings` are the fields of `TrainingOptions` and `FeatureOptions`.

    With neither `lm` nor `lm_text`, the language model comes from the transcripts. `model` cuts
    long recordings into sentences. With `phones`, the model recognises TIMIT's phones.
    With `output`, the model is saved there, and a run that was interrupted resumes.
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

    with ExitStack() as stack:
        work = stack.enter_context(work_folder(check_destination(output))) if output else None
        workers = stack.enter_context(open_workers(jobs, cluster))
        depot = Depot(features, channel, memory_mb, work)
        stack.callback(depot.store.close)
        # All that can be wrong with the other inputs shows before the long work starts.
        words = settle_words(
            corpus, language, lexicon, lm, lm_text, options.lm_order, encoding, jobs
        )
        asked = read_questions(questions, phone_set(words.phones), encoding) if questions else None
        job = _Job(features, language, words, asked, channel, workers, depot, work, progress)
        trained = job.run(job.in_sentences(corpus, cutter, cluster), options, "stages.bin")
        if output:
            trained.save(output)
    return trained


@dataclasses.dataclass(frozen=True)
class _Job:
    features: FeatureOptions
    language: str
    words: Words
    questions: list[frozenset[int]] | None
    channel: int | None
    workers: Workers
    depot: Depot
    work: Path | None
    progress: Progress

    def in_sentences(self, corpus: Corpus, cutter: Model | None, cluster: str | None) -> Corpus:
        short, long = short_and_long(corpus)
        if not long:
            return corpus
        if cutter is None and base_language(self.language) == "en":
            cutter = Model.load()
        elif cutter is None and short:
            log.info(f"Training a first model to cut the {len(long)} long recording(s) with.")
            cutter = self.run(Corpus(short), TrainingOptions(network=False), "cutter.bin")
        elif cutter is None:
            raise EscutaError(
                "every recording is long, and cutting them needs a model: give one with --model, "
                "or add some minutes of short recordings or of time-marked TextGrids"
            )
        whole = dataclasses.replace(corpus, utterances=long)
        cut = cut_long(
            whole, cutter, self.channel, self.workers.jobs, self.progress, cluster, self.work
        )
        return dataclasses.replace(corpus, utterances=short + cut)

    def _parts(self, trainer: Trainer, corpus: Corpus, rooms: bool) -> tuple[list[Part], ...]:
        """Those of the corpus, and their changed copies."""
        if self.workers.remote:
            corpus = dataclasses.replace(
                corpus, utterances=[u.absolute() for u in corpus.utterances]
            )
        read = trainer.read(share_out(corpus), "Features", self.progress)
        lexicon, phones = self.words.lexicon, phone_set(self.words.phones)
        parts = with_examples(read, corpus, lexicon, phones, self.language, self.features)
        changed = [Part(len(read) + p.number, p.speakers, in_a_room) for p in parts if rooms]
        if not changed:
            return parts, []
        return parts, as_copies(trainer.read(changed, "Changed copies", self.progress), parts)

    def run(self, corpus: Corpus, options: TrainingOptions, saved_as: str) -> Model:
        trainer, words = Trainer(self.workers, self.depot), self.words
        checkpoint, phones = Checkpoint(self.work and self.work / saved_as), phone_set(words.phones)
        checkpoint.require(
            {"Escuta's version": __version__, "channel": self.channel}
            | {"the phones": digest(phones), "the questions": digest(self.questions)}
            | dataclasses.asdict(self.features)
            | dataclasses.asdict(options)
        )
        parts, copies = self._parts(trainer, corpus, options.rooms)
        examples = examples_in(parts)
        checkpoint.require(
            {
                "the recordings": digest([part.key for part in parts]),
                "the transcripts or their pronunciations": digest(
                    *((e.start, e.sentence, e.words) for e in examples)
                ),
            }
        )
        recipe = Recipe(trainer, parts, copies, phones, options, self.questions, self.progress)
        recipe.run(checkpoint)
        usage, finished = trainer.sum(Shard.usage), recipe.finished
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
        settings = starting_settings(
            trainer, bool(finished.unadapted), self.language == TIMIT_PHONES
        )
        network = recipe.network()
        return Model(
            self.features,
            trainer.model,
            usage.weighted(words.lexicon),
            words.lm,
            language=self.language,
            guesser=words.guesser,
            guessed=words.guessed,
            decoder=settings,
            projection=trainer.space.projection,
            unadapted=finished.unadapted,
            basis=finished.basis,
            network=network and dataclasses.replace(network, scale=network_scale(settings)),
            pause_odds=usage.pause_odds(),
            hears_noise=words.noise_marks >= _NOISE_MARKS,
            training=record,
        )

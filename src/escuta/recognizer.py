"""Audio in, `Transcript` out."""

import copy
import dataclasses
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from escuta.audio import from_samples, read_audio
from escuta.corpus import Corpus, SpeakerFrom, Utterance, read_corpus
from escuta.errors import EscutaError
from escuta.files import PathLike
from escuta.hearing import Listener
from escuta.lexicon import Lexicon, read_lexicon
from escuta.lm import NgramModel, read_arpa
from escuta.model import Model
from escuta.options import DecoderOptions
from escuta.parallel import Progress, no_progress, one_blas_thread, ordered_map
from escuta.presets import with_preset
from escuta.scoring import Score, score
from escuta.settings import read_toml
from escuta.speaker_transforms import Prepared, adapted
from escuta.speakers import Recording, analysed, as_speaker, read_speakers, warn_of_bandwidth
from escuta.text import words
from escuta.transcript import Transcript
from escuta.vocabulary import check_overlap


@dataclass(frozen=True)
class Recognised:
    utterance: Utterance
    transcript: Transcript
    cost: float  # processor seconds from samples to words


@dataclass(frozen=True)
class Evaluation:
    score: Score
    results: list[Recognised]
    failures: list[str]  # inputs that were left out
    unknown: Counter[str]  # words that were said and cannot be recognised

    @property
    def wer(self) -> float:
        return self.score.wer

    @property
    def audio_seconds(self) -> float:
        return sum(result.transcript.duration for result in self.results)

    @property
    def rtf(self) -> float:
        return sum(result.cost for result in self.results) / self.audio_seconds

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.score.to_dict(),
            "rtf": round(self.rtf, 5),
            "audio_seconds": round(self.audio_seconds, 2),
            "oov": self.unknown.total(),
            "incomplete": [r.utterance.id for r in self.results if not r.transcript.complete],
            "failures": self.failures,
        }


class Recognizer:
    """Recognises with a model, by default the bundled English one. Threads may share it.

    `lm` and `lexicon` replace the model's own. The decoder's options are the model's, changed by
    `preset`, then by the TOML file `config`, then by `options`, the fields of `DecoderOptions`.
    """

    def __init__(
        self,
        model: Model | PathLike | None = None,
        *,
        lm: NgramModel | PathLike | None = None,
        lexicon: Lexicon | PathLike | None = None,
        preset: str = "default",
        config: PathLike | None = None,
        encoding: str = "utf-8",
        **options: Any,
    ) -> None:
        model = model if isinstance(model, Model) else Model.load(model)
        self.options: DecoderOptions = (
            with_preset(model.decoder, model.presets, preset)
            .updated(read_toml(config) if config else {}, config)
            .updated(options)
        )
        if lm is not None and not isinstance(lm, NgramModel):
            lm = read_arpa(lm, encoding)
        if lexicon is not None and not isinstance(lexicon, Lexicon):
            lexicon = read_lexicon(lexicon, encoding=encoding, phones=model.acoustic.phones)
        self.model = dataclasses.replace(model, lm=lm or model.lm, lexicon=lexicon or model.lexicon)
        if lm or lexicon:
            check_overlap(self.model.lexicon, self.model.lm)
        self.listener = Listener(self.model)
        self._warned_of_bandwidth = False

    def with_options(self, **options: Any) -> "Recognizer":
        """A recogniser with other decoder options, which shares all that this one has built."""
        other = copy.copy(self)
        other.options = self.options.updated(options)
        return other

    def transcribe(
        self,
        audio: PathLike | ArrayLike,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
    ) -> Transcript:
        """Recognise a file, or samples shaped (frames,) or (frames, channels)."""
        if isinstance(audio, str | os.PathLike):
            path, sound = Path(audio), read_audio(audio, channel)
        elif sample_rate is None:
            raise EscutaError("samples need their sample_rate")
        else:
            path, sound = Path("the audio"), from_samples(audio, sample_rate, channel)
        features = self.model.features
        if not self._warned_of_bandwidth:
            self._warned_of_bandwidth = warn_of_bandwidth(path, sound.rate, features)
        recordings = as_speaker([analysed(Utterance(path.stem, path), sound, features)], features)
        with one_blas_thread:
            return self._recognise(next(self.adapted([recordings], jobs=1))).transcript

    def transcribe_corpus(
        self,
        corpus: Corpus,
        *,
        channel: int | None = None,
        jobs: int | None = None,
        progress: Progress = no_progress,
    ) -> list[Recognised]:
        """Results in the corpus's order. Unreadable files are added to `corpus.failures`."""
        speakers = read_speakers(corpus, self.model.features, channel, jobs)
        results, total = {}, len(corpus.utterances)
        progress("Recognising", 0, total)
        with one_blas_thread:
            for result in ordered_map(self._recognise, self.adapted(speakers, jobs), jobs):
                results[result.utterance.id] = result
                progress("Recognising", len(results), total)
        if not results:
            raise EscutaError("no audio could be read")
        return [results[u.id] for u in corpus.utterances if u.id in results]

    def evaluate(
        self,
        corpus: Corpus | PathLike | Sequence[PathLike],
        *,
        speaker_from: SpeakerFrom | None = None,
        encoding: str = "utf-8",
        channel: int | None = None,
        jobs: int | None = None,
        progress: Progress = no_progress,
    ) -> Evaluation:
        """Recognise a transcribed corpus and count the errors."""
        if not isinstance(corpus, Corpus):
            corpus = read_corpus(corpus, speaker_from=speaker_from, encoding=encoding)
        self.warm_up()
        results = self.transcribe_corpus(corpus, channel=channel, jobs=jobs, progress=progress)
        references = {r.utterance.id: r.utterance.text or "" for r in results}
        hypotheses = {r.utterance.id: r.transcript.text for r in results}
        speakers = {r.utterance.id: r.utterance.speaker for r in results}
        known = set(words(" ".join(set(self.listener.decoder.vocabulary.spellings))))
        unknown = Counter(w for text in references.values() for w in words(text) if w not in known)
        return Evaluation(
            score(references, hypotheses, speakers), results, corpus.failures, unknown
        )

    def warm_up(self) -> None:
        """Do now the building and compiling that the first recording would otherwise wait for."""
        rate = self.model.features.sample_rate
        self.transcribe(
            np.random.default_rng(0).normal(size=rate) * np.geomspace(1e-4, 0.1, rate), rate
        )
        self.listener.label(self.model.acoustic.mixtures.means[:100].copy(), None)

    def adapted(self, speakers: Iterable[list[Recording]], jobs: int | None) -> Iterator[Prepared]:
        """Yield each recording with its features, transformed to suit its speaker."""
        return adapted(self.listener, speakers, self.options.adapt_passes, jobs)

    def _recognise(self, prepared: Prepared) -> Recognised:
        start, recording = time.thread_time(), prepared.recording
        transcript = Transcript((), recording.seconds)
        if recording.has_speech:
            mixtures = self.listener.mixtures(prepared.transform is not None)
            transcript = self.listener.transcribe(
                prepared.features(), mixtures, self.options, recording.seconds
            )
        return Recognised(
            recording.utterance, transcript, recording.cost + time.thread_time() - start
        )

"""Audio in, `Transcript` out."""

import dataclasses
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from escuta.acoustic.scorer import score_states
from escuta.alignment.aligner import Aligner
from escuta.alignment.transcript_graph import transcript_graph
from escuta.audio import from_samples, read_audio
from escuta.corpus import Corpus, SpeakerFrom, Utterance, read_corpus
from escuta.decoding import Decoded, Decoder
from escuta.decoding.trellis import Step
from escuta.errors import EscutaError, log
from escuta.features import with_dynamics
from escuta.files import PathLike
from escuta.lexicon import Lexicon, read_lexicon
from escuta.lm import NgramModel, read_arpa
from escuta.model import Model
from escuta.options import LN_10, DecoderOptions
from escuta.parallel import Progress, no_progress, ordered_map
from escuta.presets import with_preset
from escuta.scoring import Score, score
from escuta.settings import read_toml
from escuta.speakers import Recording, analysed, as_speaker, read_speakers, warn_of_bandwidth
from escuta.transcript import Sentence, Transcript, Word
from escuta.vocabulary import check_overlap

_BLOCK_FRAMES = 128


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
            with_preset(model.decoder, preset)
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
        self.decoder = Decoder(self.model.acoustic, self.model.lexicon, self.model.lm)
        self._warned_of_bandwidth = False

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
        [recording] = as_speaker([analysed(Utterance(path.stem, path), sound, features)], features)
        return self._recognise(recording).transcript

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
        recordings = (recording for speaker in speakers for recording in speaker)
        results, total = {}, len(corpus.utterances)
        progress("Recognising", 0, total)
        for result in ordered_map(self._recognise, recordings, jobs):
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
        log.info(corpus.summary())
        self.warm_up()
        results = self.transcribe_corpus(corpus, channel=channel, jobs=jobs, progress=progress)
        references = {r.utterance.id: r.utterance.text or "" for r in results}
        hypotheses = {r.utterance.id: r.transcript.text for r in results}
        speakers = {r.utterance.id: r.utterance.speaker for r in results}
        return Evaluation(score(references, hypotheses, speakers), results, corpus.failures)

    def warm_up(self) -> None:
        """Do now the building and compiling that the first recording would otherwise wait for."""
        rate = self.model.features.sample_rate
        noise = np.random.default_rng(0).normal(size=rate) * np.geomspace(1e-4, 0.1, rate)
        self.transcribe(noise, rate)
        self._word_frames([Step(0, 0, 0)], self.model.acoustic.mixtures.means[:100].copy())

    def _recognise(self, recording: Recording) -> Recognised:
        start = time.thread_time()
        transcript = Transcript((), recording.seconds)
        if recording.has_speech:
            features = with_dynamics(recording.cepstra)
            decoded = self.decoder.decode(self._score_blocks(features), self.options)
            transcript = self._transcript(decoded, features, recording.seconds)
        cost = recording.cost + time.thread_time() - start
        return Recognised(recording.utterance, transcript, cost)

    def _score_blocks(self, features: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, len(features), _BLOCK_FRAMES):
            block = features[start : start + _BLOCK_FRAMES]
            yield score_states(self.model.acoustic.mixtures, block, self.options.top_gaussians)

    def _transcript(self, decoded: Decoded, features: np.ndarray, duration: float) -> Transcript:
        spellings, seconds = self.decoder.vocabulary.spellings, self.model.features.seconds
        steps = decoded.sentences[0].steps
        confidences = decoded.lattice.confidences(steps) if decoded.lattice else [0.0] * len(steps)
        words = tuple(
            Word(spellings[step.label], seconds(start), seconds(end), round(confidence, 4))
            for step, (start, end), confidence in zip(
                steps, self._word_frames(steps, features), confidences, strict=True
            )
        )
        sentences = tuple(
            Sentence(" ".join(spellings[step.label] for step in steps), round(total / LN_10, 3))
            for total, steps in decoded.sentences
        )
        return Transcript(words, duration, sentences, decoded.complete)

    def _word_frames(self, steps: list[Step], features: np.ndarray) -> list[tuple[int, int]]:
        """The search knows where each word's last phone starts; alignment finds its true ends."""
        if not steps:
            return []
        graph = transcript_graph([[self.decoder.vocabulary.phones(step.label)] for step in steps])
        aligner = Aligner.build(graph, self.model.acoustic)
        if (path := aligner.best_path(features)) is None:
            return [(step.start, step.end) for step in steps]
        edges, starts, ends = aligner.segments(path)
        words = graph.word[edges].tolist()
        first = dict(zip(words[::-1], starts[::-1].tolist(), strict=True))
        last = dict(zip(words, ends.tolist(), strict=True))
        return [(first[word], last[word]) for word in range(len(steps))]

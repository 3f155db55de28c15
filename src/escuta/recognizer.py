"""Audio in; words, times or an error rate out."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from escuta import customising
from escuta import grammar as grammars
from escuta.aligning import ForcedAligner
from escuta.audio import Audio, from_samples, read_blocks
from escuta.batches import Task, in_batches
from escuta.corpus import Corpus, Source, SpeakerFrom, Utterance
from escuta.errors import EscutaError
from escuta.files import PathLike
from escuta.grammar.binding import Bound, bind
from escuta.grammar.rules import NOTHING, Grammar
from escuta.hearing import Listener
from escuta.jconf import read_settings
from escuta.lexicon import Lexicon
from escuta.live import Stream
from escuta.lm import NgramModel
from escuta.model import Model, as_model
from escuta.options import PAUSE_SECONDS, DecoderOptions
from escuta.parallel import Progress, Threads, no_progress, one_blas_thread
from escuta.presets import with_preset
from escuta.scoring import Score, score
from escuta.speaker_transforms import Prepared, adapted
from escuta.speakers import Reader, Recording
from escuta.transcript import Alignment, Transcript
from escuta.transcript.joining import joined

Sound = PathLike | ArrayLike | Iterator[Audio]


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
            "rejected": [r.utterance.id for r in self.results if r.transcript.rejected],
            "failures": self.failures,
        }


class Recognizer:
    """Recognises with a model, by default the bundled English one. Threads may share it.

    `lm`, or one estimated from `lm_text`, replaces the model's own; `lexicon` corrects and extends
    its own; with a `grammar`, only its sentences are recognised. The decoder's options are the
    model's, changed by `preset`, then by `config`, a TOML or jconf file, then by `options`, the
    fields of `DecoderOptions`.
    """

    def __init__(
        self,
        model: Model | PathLike | None = None,
        *,
        language: str | None = None,
        lm: NgramModel | PathLike | None = None,
        lm_text: PathLike | None = None,
        lexicon: Lexicon | PathLike | None = None,
        grammar: grammars.Source | None = None,
        preset: str = "default",
        config: PathLike | None = None,
        lattices: bool = False,
        encoding: str = "utf-8",
        **options: Any,
    ) -> None:
        model = as_model(model)
        model.require_language(language)
        self.options: DecoderOptions = (
            with_preset(model.decoder, model.presets, preset)
            .updated(read_settings(config) if config else {}, config)
            .updated(options)
        )
        if lexicon is not None:
            model = customising.with_lexicon(model, lexicon, encoding)
        if grammar is not None and (lm is not None or lm_text is not None):
            raise EscutaError("give either --grammar or a language model, not both")
        model = customising.with_lm(model, lm, lm_text, encoding)
        self.listener = self._dictation = Listener(model, lattices)
        self.set_grammar(grammar, encoding)
        self._reader, self._aligners = Reader(model.features), dict[tuple, ForcedAligner]()

    @property
    def model(self) -> Model:
        return self.listener.model

    def __reduce__(self) -> tuple:
        """A worker builds its own decoder. A grammar's rules may be too deep to copy."""
        grammar = self.listener.grammar
        grammar = grammar and replace(grammar, source=Grammar("", NOTHING))
        return _reopened, (self.model, grammar, self.listener.lattices, self.options)

    def with_options(self, **options: Any) -> Recognizer:
        """A recogniser with other decoder options, which shares all that this one has built."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other.options = self.options.updated(options)
        return other

    def add_words(
        self, words: str | Iterable[str] = (), *, boost: str | Iterable[str] = ()
    ) -> None:
        """Let `words` be recognised, and favour the phrases in `boost`."""
        if self.listener.grammar:
            raise EscutaError("a grammar says which words may be recognised; add them to it")
        added, boosted = ([each] if isinstance(each, str) else each for each in (words, boost))
        model = customising.with_words(self.model, added, boosted)
        self.listener = self._dictation = Listener(model, self.listener.lattices)
        self._aligners = {}

    def set_grammar(self, grammar: grammars.Source | None, encoding: str = "utf-8") -> None:
        """Recognise only a grammar: a file, JSGF text or a list of phrases. None ends that.

        Open streams follow at once.
        """
        if grammar is None:
            self.listener = self._dictation
            return
        model = self._dictation.model
        bound = bind(grammars.as_grammar(grammar, encoding), model)
        model = customising.with_guesses(model, bound.guessed)
        self.listener = Listener(model, self.listener.lattices, bound)

    def stream(self, sample_rate: int | None = None, *, pause: float = PAUSE_SECONDS) -> Stream:
        """Recognise audio as it comes. A `pause` of that many seconds ends an utterance."""
        rate = self.model.features.sample_rate if sample_rate is None else sample_rate
        return Stream(lambda: self.listener, self.options, rate, pause)

    def transcribe(
        self,
        audio: Sound,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        jobs: int | None = None,
    ) -> Transcript:
        """Recognise a file, or samples shaped (frames,) or (frames, channels), of any length."""
        with Threads(jobs) as threads:
            [result] = self._recognise(self._read(audio, sample_rate, channel), threads)
        return result.transcript

    def align(
        self,
        audio: Sound,
        text: str,
        sample_rate: int | None = None,
        *,
        ipa: bool = False,
        syllables: bool = False,
        channel: int | None = None,
        jobs: int | None = None,
    ) -> Alignment:
        """Find when each word and phone of `text` is spoken."""
        if (ipa, syllables) not in self._aligners:
            self._aligners[ipa, syllables] = ForcedAligner(self.model, ipa=ipa, syllables=syllables)
        groups = self._read(audio, sample_rate, channel, text)
        with Threads(jobs) as threads:
            [(_, alignment)] = self._aligners[ipa, syllables].recordings(groups, threads)
        return alignment

    def transcribe_corpus(
        self,
        corpus: Corpus,
        *,
        channel: int | None = None,
        jobs: int | None = None,
        cluster: str | None = None,
        ledger: Path | None = None,
        each: Callable[[Recognised], object] = lambda result: None,
        progress: Progress = no_progress,
    ) -> list[Recognised]:
        """Results in the corpus's order. Unreadable files are added to `corpus.failures`.

        `each` sees them as they come. A later call finds what is done in the folder `ledger`.
        """
        results, total = {}, len(corpus.utterances)
        progress("Recognising", 0, total)
        task = Task(self, Recognizer._heard, tuple[Transcript, float], Recognizer.warm_up)
        for utterance, heard in in_batches(task, corpus, channel, jobs, cluster, ledger):
            results[utterance.id] = Recognised(utterance, *heard)
            each(results[utterance.id])
            progress("Recognising", len(results), total)
        if not results:
            raise EscutaError("no audio could be read")
        return [results[u.id] for u in corpus.utterances if u.id in results]

    def evaluate(
        self,
        corpus: Source,
        *,
        speaker_from: SpeakerFrom | None = None,
        encoding: str = "utf-8",
        channel: int | None = None,
        jobs: int | None = None,
        cluster: str | None = None,
        progress: Progress = no_progress,
    ) -> Evaluation:
        """Recognise a transcribed corpus and count the errors."""
        language = self.model.language
        corpus = self.model.read_corpus(corpus, speaker_from=speaker_from, encoding=encoding)
        self.warm_up()
        results = self.transcribe_corpus(
            corpus, channel=channel, jobs=jobs, cluster=cluster, progress=progress
        )
        references = {r.utterance.id: r.utterance.text or "" for r in results}
        hypotheses = {r.utterance.id: r.transcript.text for r in results}
        scored = score(
            references, hypotheses, {r.utterance.id: r.utterance.speaker for r in results}, language
        )
        known = self.listener.known_words
        said = (word for utterance in scored.utterances for word, _ in utterance.pairs)
        return Evaluation(
            scored, results, corpus.failures, Counter(w for w in said if w and w not in known)
        )

    def warm_up(self) -> None:
        """Do now the building and compiling that the first recording would otherwise wait for."""
        rate = self.model.features.sample_rate
        noise = np.random.default_rng(0).normal(size=rate) * np.geomspace(1e-4, 0.1, rate)
        # In this thread: memory that a passing thread frees stays in that thread's own heap.
        self.transcribe(noise, rate, jobs=1)
        self.listener.warm_up()

    def adapted(self, speakers: Iterable[list[Recording]], threads: Threads) -> Iterator[Prepared]:
        """Yield each recording with the transform that suits its speaker."""
        listener = self.listener
        passes, seconds = self.options.adapt_passes, self.options.adapt_seconds
        return adapted(listener.model, listener.label, speakers, passes, threads, seconds)

    def _read(
        self,
        audio: Sound,
        rate: int | None,
        channel: int | None,
        text: str | None = None,
    ) -> Iterator[list[Recording]]:
        if isinstance(audio, str | os.PathLike):
            blocks: Iterable[Audio] = read_blocks(audio, channel)
            return self._reader.single(Utterance("", Path(audio), text), blocks)
        if isinstance(audio, Iterator):
            return self._reader.single(Utterance("", Path("the audio"), text), audio)
        if rate is None:
            raise EscutaError("samples need their sample_rate")
        return self._reader.single(
            Utterance("", Path("the audio"), text), [from_samples(audio, rate, channel)]
        )

    def _heard(self, corpus: Corpus, channel: int | None, jobs: int | None) -> Iterator[tuple]:
        with Threads(jobs) as threads:
            for result in self._recognise(self._reader.speakers(corpus, channel, threads), threads):
                yield result.utterance, (result.transcript, result.cost)

    def _recognise(
        self, speakers: Iterable[list[Recording]], threads: Threads
    ) -> Iterator[Recognised]:
        listener = self.listener  # a grammar that is set meanwhile waits for the next call

        def hear(prepared: Prepared) -> tuple[Recognised, bool]:
            start, recording = time.thread_time(), prepared.recording
            transcript = listener.transcribe(prepared, self.options)
            cost = recording.cost + time.thread_time() - start
            return Recognised(recording.utterance, transcript, cost), recording.last

        with one_blas_thread:
            heard = threads.map(hear, self.adapted(speakers, threads))
            for utterance, group in groupby(heard, key=lambda piece: piece[0].utterance):
                pieces, ends = zip(*group, strict=True)
                if ends[-1]:  # or else the file turned out to be damaged
                    whole = joined([piece.transcript for piece in pieces])
                    yield Recognised(utterance, whole, sum(piece.cost for piece in pieces))


def _reopened(
    model: Model, grammar: Bound | None, lattices: bool, options: DecoderOptions
) -> Recognizer:
    recognizer = Recognizer(model, lattices=lattices, **vars(options))
    recognizer.listener = Listener(model, lattices, grammar)
    return recognizer

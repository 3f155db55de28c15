"""Audio and its transcript in, `Alignment` out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from escuta.acoustic.model import SPN
from escuta.adaptation.fmllr import identity
from escuta.adaptation.unsupervised import PAUSE_WEIGHT, Labelled
from escuta.alignment.long import WINDOW_WORDS, Cutter, Stretch
from escuta.alignment.script import Script
from escuta.alignment.tolerant import LOST, Frames, TolerantAligner
from escuta.alignment.transcript_graph import Phones
from escuta.batches import Task, in_batches
from escuta.corpus import Corpus, Utterance
from escuta.errors import EscutaError
from escuta.features import vectors
from escuta.lexicon import Lexicon
from escuta.lexicon.entries import Syllable
from escuta.lexicon.ipa import ipa_names
from escuta.model import Model
from escuta.parallel import Progress, Threads, no_progress, one_blas_thread
from escuta.speaker_transforms import Prepared, adapted
from escuta.speakers import Reader, Recording
from escuta.text import tokens
from escuta.transcript import Alignment


class ForcedAligner:
    """With `ipa`, ARPAbet phones are shown in IPA. With `syllables`, words list theirs."""

    def __init__(
        self, model: Model, *, adapt: bool = True, ipa: bool = False, syllables: bool = False
    ) -> None:
        self.model, self._passes = model, int(adapt)
        self.guessed, self.guess_counts = Lexicon(), Counter[str]()
        self._reader, self._known = Reader(model.features), dict[str, list[Phones]]()
        self._aligner = cache(partial(_tolerant, model))
        by_rules, phones = (
            bool(model.guesser and model.guesser.method == "pt-BR rules"),
            model.acoustic.phones,
        )
        shown = ipa_names(phones[SPN + 1 :]) if ipa and not by_rules else {}
        if shown is None:
            raise EscutaError("--ipa knows only ARPAbet and the built-in Portuguese phones")
        if syllables and not by_rules:
            raise EscutaError("--syllables needs a model that uses the built-in Portuguese G2P")
        self._names = {k: shown.get(phone, phone) for k, phone in enumerate(phones)}
        self._ipa, self._with_syllables = ipa, syllables

    def __reduce__(self) -> tuple:
        return _reopened, (self.model, bool(self._passes), self._ipa, self._with_syllables)

    def corpus(
        self,
        corpus: Corpus,
        channel: int | None,
        jobs: int | None,
        progress: Progress = no_progress,
        cluster: str | None = None,
        ledger: Path | None = None,
    ) -> Iterator[tuple[Utterance, Alignment]]:
        """Yield each utterance as it is done. Unreadable files join the corpus's failures."""
        progress("Aligning", 0, len(corpus.utterances))
        model, task = self.model, Task(self, ForcedAligner._aligned, Alignment)
        for done, result in enumerate(in_batches(task, corpus, channel, jobs, cluster, ledger), 1):
            # Guesses are counted here, since another process or an earlier run may have aligned it.
            for token in tokens(result[0].text or "", model.lexicon, model.language):
                for word in token.spoken:
                    if self._pronounce(word) and word in self.guessed:
                        self.guess_counts[word] += 1
            progress("Aligning", done, len(corpus.utterances))
            yield result

    def _aligned(
        self, corpus: Corpus, channel: int | None, jobs: int | None
    ) -> Iterator[tuple[Utterance, Alignment]]:
        with Threads(jobs) as threads:
            yield from self.recordings(self._reader.speakers(corpus, channel, threads), threads)

    def recordings(
        self, groups: Iterable[list[Recording]], threads: Threads
    ) -> Iterator[tuple[Utterance, Alignment]]:
        scripts: dict[str, Script] = {}
        wanted: dict[tuple[str, int], list[int]] = {}  # the words of each stretch under way

        def align(prepared: Prepared) -> Frames:
            recording = prepared.recording
            known = scripts[recording.utterance.id].pronunciations
            words = [known[k] for k in wanted[recording.utterance.id, recording.offset]]
            return self._aligner(prepared.transform is not None).align(words, prepared.features())

        def label(prepared: Prepared) -> Labelled:
            frames, plain = align(prepared), prepared.plain()
            known = (frames.word != LOST) & (frames.state < self.model.acoustic.mixtures.states)
            weight = known * np.where(frames.word >= 0, 1, PAUSE_WEIGHT)
            return Labelled(
                plain, identity(plain.shape[1]), known * frames.state, weight.astype(np.float32)
            )

        with one_blas_thread:
            stretches = self._stretches(groups, scripts, wanted)
            prepared = adapted(self.model, label, stretches, self._passes, threads)
            for piece, frames in threads.map(lambda p: (p.recording, align(p)), prepared):
                name, seconds = piece.utterance.id, self.model.features.seconds
                times = seconds(piece.offset + np.arange(len(frames.word) + 1)).round(4)
                if piece.last:
                    times[-1] = round(self._start(piece) + piece.seconds, 6)
                scripts[name].record(
                    frames, wanted.pop((name, piece.offset)), times, self._names, self._syllables
                )
                if piece.last:
                    yield piece.utterance, scripts.pop(name).result(times.item(-1))

    def _start(self, piece: Recording) -> float:
        return piece.offset * self.model.features.shift / self.model.features.sample_rate

    def _stretches(
        self, groups: Iterable[list[Recording]], scripts: dict[str, Script], wanted: dict
    ) -> Iterator[list[Recording]]:
        """Recut the pieces of long recordings at places that are known in the transcript too."""
        model = self.model
        for group in groups:
            result = []
            for piece in group:
                utterance = piece.utterance
                if piece.offset == 0:
                    said = tokens(utterance.text or "", model.lexicon, model.language)
                    known = scripts.setdefault(
                        utterance.id, Script(said, self._pronounce)
                    ).pronunciations
                    cutter = Cutter(
                        self._aligner(False), partial(vectors, projection=model.projection), known
                    )
                if (
                    piece.offset == 0
                    and piece.last
                    and (len(known) < WINDOW_WORDS or not len(piece.cepstra))
                ):
                    found = [Stretch(0, piece.cepstra, list(range(len(known))))]
                else:
                    found = list(cutter.feed(piece.cepstra, piece.last))
                for stretch, following in pairwise([*found, None]):
                    assert stretch is not None
                    cut = replace(
                        piece,
                        cepstra=stretch.cepstra,
                        offset=stretch.offset,
                        has_speech=bool(stretch.words),
                    )
                    last = piece.last and following is None
                    end = (
                        self._start(piece) + piece.seconds
                        if last
                        else self._start(replace(cut, offset=cut.offset + len(cut.cepstra)))
                    )
                    wanted[utterance.id, stretch.offset] = stretch.words
                    result.append(replace(cut, seconds=end - self._start(cut), last=last))
            yield result

    def _pronounce(self, word: str) -> list[Phones]:
        model = self.model
        if word not in self._known:
            if (
                word not in model.lexicon
                and model.guesser
                and (guess := model.guesser(word, model.acoustic.phones))
            ):
                self.guessed.add(word, guess)
            variants = model.lexicon.get(word) or self.guessed.get(word, [])
            ids = model.acoustic.phone_ids
            self._known[word] = [
                tuple(ids[phone] for phone in variant) for variant in variants
            ] or [(SPN,)]
        return self._known[word]

    def _syllables(self, word: str, phones: tuple[str, ...]) -> list[Syllable]:
        """None if the user's lexicon gave the word other phones than the rules do."""
        if not (self._with_syllables and self.model.guesser):
            return []
        parts = self.model.guesser.syllables(word)
        return parts if sum(len(part.phones) for part in parts) == len(phones) else []


def _reopened(model: Model, adapt: bool, ipa: bool, syllables: bool) -> ForcedAligner:
    return ForcedAligner(model, adapt=adapt, ipa=ipa, syllables=syllables)


def _tolerant(model: Model, adapted: bool) -> TolerantAligner:
    return TolerantAligner(
        replace(model.acoustic, mixtures=model.mixtures(adapted)), model.hears_noise
    )

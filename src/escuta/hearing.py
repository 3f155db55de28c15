"""One recording's features through the decoder, and what was heard laid back onto its frames."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from escuta.adaptation.fmllr import identity
from escuta.adaptation.unsupervised import PAUSE_WEIGHT, Labelled, shared_transform
from escuta.alignment.aligner import Aligner
from escuta.alignment.transcript_graph import NO_WORD, transcript_graph
from escuta.decoding import Decoded, Decoder, Search
from escuta.decoding.lattice import Lattice
from escuta.decoding.rejection import misfit
from escuta.decoding.trellis import Step
from escuta.grammar.binding import Bound
from escuta.model import Model
from escuta.options import LN_10, DecoderOptions
from escuta.scoring.rates import scored_words
from escuta.speaker_transforms import Prepared
from escuta.text import NOISE_MARK
from escuta.transcript import Link, Sentence, Transcript, Word

_LEAST_POSTERIOR = 1e-3  # of the links in a lattice that is handed out
# The search that labels frames for adaptation may be rough: its errors mostly sound right.
QUICK = DecoderOptions(
    lm_weight=15, lm_weight2=15, least_risk=False, beam=55, word_beam=40, max_active=500
)


class _Frames(NamedTuple):
    word: np.ndarray  # of the sentence, or NO_WORD
    state: np.ndarray
    edge: np.ndarray  # which phone of the graph, as a row of `contexts`
    contexts: np.ndarray


class Listener:
    """A model with its decoder. A `grammar` takes the place of its lexicon and language model."""

    def __init__(self, model: Model, lattices: bool = False, grammar: Bound | None = None) -> None:
        self.model, self.lattices, self.grammar = model, lattices, grammar
        self.observer: Callable[[Heard], object] | None = None  # sees what makes each transcript
        self._decoder: Decoder | None = None
        self._lock = threading.Lock()

    @property
    def decoder(self) -> Decoder:
        """Built on first use: alignment does without, and words may be added first."""
        with self._lock:
            if self._decoder is None:
                m, words = self.model, self.grammar or self.model
                self._decoder = Decoder(
                    m.acoustic, words.lexicon, words.lm, m.pause_odds, m.hears_noise
                )
            return self._decoder

    @cached_property
    def known_words(self) -> set[str]:
        """As they are scored."""
        spellings = set(self.decoder.vocabulary.spellings)
        return set(scored_words(" ".join(spellings), self.model.language))

    def warm_up(self) -> None:
        """Compile what only a recording with words in it reaches."""
        mixtures = self.model.acoustic.mixtures
        features = np.resize(mixtures.means, (600, mixtures.means.shape[1]))
        if frames := self.align([Step(0, 0, 0)], features, True):
            trust = np.ones(len(features), np.float32)
            shared_transform(
                [Labelled(features, identity(features.shape[1]), frames.state, trust)],
                mixtures,
                None,
            )

    def transcribe(self, prepared: Prepared, options: DecoderOptions) -> Transcript:
        if not prepared.recording.has_speech:
            return Transcript((), prepared.recording.seconds)
        return self.hear(prepared, options).transcript()

    def label(self, prepared: Prepared) -> Labelled:
        """Label frames by a quick search, with the speaker's transform so far."""
        return self.hear(prepared, QUICK).labelled()

    def hear(self, prepared: Prepared, options: DecoderOptions) -> Heard:
        features, search = prepared.features(), self.search(options)
        for table in self.model.scores(features, prepared.transform is not None, options):
            search.advance(table)
        return Heard(self, prepared, search.result(), options)

    def search(self, options: DecoderOptions) -> Search:
        return Search(self.decoder, options, keep_scores=self.grammar is not None)

    def align(self, steps: list[Step], features: np.ndarray, adapted: bool) -> _Frames | None:
        graph = transcript_graph([[self.decoder.vocabulary.phones(step.label)] for step in steps])
        acoustic = replace(self.model.acoustic, mixtures=self.model.mixtures(adapted))
        aligner = Aligner.build(graph, acoustic)
        if (path := aligner.best_path(features)) is None:
            return None
        edge = aligner.states.edge[path.states]
        return _Frames(graph.word[edge], aligner.graph.column[path.states], edge, graph.contexts)

    def time(self, frame: int) -> float:
        return round(self.model.features.seconds(frame), 4)


@dataclass(frozen=True)
class Heard:
    listener: Listener
    prepared: Prepared
    decoded: Decoded
    options: DecoderOptions

    @cached_property
    def _frames(self) -> _Frames | None:
        """The search knows where each word's last phone starts; alignment finds its true ends."""
        steps, adapted = self.decoded.sentences[0].steps, self.prepared.transform is not None
        return self.listener.align(steps, self.prepared.features(), adapted)

    @property
    def rejected(self) -> bool:
        if self.listener.grammar is None or not self.options.rejection:
            return False
        if not self.decoded.complete or not (frames := self._frames):
            return True
        assert self.decoded.scores is not None
        found = misfit(self.decoded.scores, frames.state, frames.word != NO_WORD)
        return found > self.options.rejection

    def transcript(self) -> Transcript:
        decoded, duration = self.decoded, self.prepared.recording.seconds
        if self.listener.observer:
            self.listener.observer(self)
        if self.rejected:
            return Transcript((), duration, rejected=True)
        vocabulary, time = self.listener.decoder.vocabulary, self.listener.time
        steps = decoded.sentences[0].steps
        spans = [(step.start, step.end) for step in steps]
        if steps and (frames := self._frames):
            spoken = np.flatnonzero(frames.word != NO_WORD)
            bounds = np.searchsorted(frames.word[spoken], np.arange(len(steps) + 1))
            spans = np.c_[spoken[bounds[:-1]], spoken[bounds[1:] - 1] + 1].tolist()
        words = tuple(
            Word(vocabulary.spellings[step.label], time(start), time(end), confidence)
            for step, (start, end), confidence in zip(
                steps, spans, decoded.confidences(), strict=True
            )
            if vocabulary.spellings[step.label] != NOISE_MARK
        )
        sentences = tuple(
            Sentence(" ".join(vocabulary.spell(steps)), round(total / LN_10, 3))
            for total, steps in decoded.sentences
        )
        lattice = decoded.lattice if self.listener.lattices else None
        links = tuple(self._links(lattice)) if lattice else ()
        return Transcript(words, duration, sentences, decoded.complete, links)

    def labelled(self) -> Labelled:
        plain, transform = self.prepared.plain(), self.prepared.transform
        transform = identity(plain.shape[1]) if transform is None else transform
        if self.rejected or not (frames := self._frames):
            return Labelled(plain[:0], transform, np.empty(0, np.int32), np.empty(0, np.float32))
        trust = np.array([*self.decoded.posteriors(), PAUSE_WEIGHT], np.float32)
        return Labelled(plain, transform, frames.state, trust[frames.word])

    def _links(self, lattice: Lattice) -> Iterator[Link]:
        spellings = [*self.listener.decoder.vocabulary.spellings, "", ""]
        links, posteriors = lattice.likely_part(_LEAST_POSTERIOR)
        for (score, source, target, label, start, end), posterior in zip(
            links.tolist(), posteriors.tolist(), strict=True
        ):
            times = self.listener.time(start), self.listener.time(end)
            scores = round(score / LN_10, 3), round(posterior, 6)
            yield Link(source, target, spellings[label], *times, *scores)

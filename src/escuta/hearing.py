"""One recording's features through the decoder, and what was heard laid back onto its frames."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.scorer import score_states
from escuta.adaptation.fmllr import identity
from escuta.adaptation.unsupervised import PAUSE_WEIGHT, Labelled, fit_transforms
from escuta.alignment.aligner import Aligner
from escuta.alignment.transcript_graph import NO_WORD, transcript_graph
from escuta.decoding import Decoded, Decoder
from escuta.decoding.lattice import Lattice
from escuta.decoding.trellis import Step
from escuta.model import Model
from escuta.options import LN_10, DecoderOptions
from escuta.speaker_transforms import Prepared
from escuta.text import NOISE_MARK
from escuta.transcript import Link, Sentence, Transcript, Word

_BLOCK_FRAMES = 128
_LEAST_POSTERIOR = 1e-3  # of the links in a lattice that is handed out
# The search that labels frames for adaptation may be rough: its errors mostly sound right.
QUICK = DecoderOptions(
    lm_weight=15, lm_weight2=15, least_risk=False, beam=55, word_beam=40, max_active=500
)


class _Frames(NamedTuple):
    word: np.ndarray  # of the sentence, or NO_WORD
    state: np.ndarray


class Listener:
    def __init__(self, model: Model, lattices: bool = False) -> None:
        self.model, self.lattices = model, lattices
        self._decoder: Decoder | None = None
        self._lock = threading.Lock()

    @property
    def decoder(self) -> Decoder:
        """Built on first use: alignment does without, and words may be added first."""
        with self._lock:
            if self._decoder is None:
                m = self.model
                self._decoder = Decoder(m.acoustic, m.lexicon, m.lm, m.pause_odds, m.hears_noise)
            return self._decoder

    def warm_up(self) -> None:
        """Compile what only a recording with words in it reaches."""
        mixtures = self.model.acoustic.mixtures
        features = np.resize(mixtures.means, (600, mixtures.means.shape[1]))
        if frames := self._align([Step(0, 0, 0)], features, mixtures):
            trust = np.ones(len(features), np.float32)
            fit_transforms(
                [Labelled(features, identity(features.shape[1]), frames.state, trust)],
                mixtures,
                None,
            )

    def transcribe(self, prepared: Prepared, options: DecoderOptions) -> Transcript:
        if not prepared.recording.has_speech:
            return Transcript((), prepared.recording.seconds)
        features, mixtures = (
            prepared.features(),
            self.model.mixtures(prepared.transform is not None),
        )
        decoded = self.decoder.decode(score_blocks(mixtures, features, options), options)
        return self.transcript(decoded, features, mixtures, prepared.recording.seconds)

    def transcript(
        self, decoded: Decoded, features: np.ndarray, mixtures: Mixtures, duration: float
    ) -> Transcript:
        spellings, steps = self.decoder.vocabulary.spellings, decoded.sentences[0].steps
        spans = [(step.start, step.end) for step in steps]
        # The search knows where each word's last phone starts; alignment finds its true ends.
        if steps and (frames := self._align(steps, features, mixtures)):
            spoken = np.flatnonzero(frames.word != NO_WORD)
            bounds = np.searchsorted(frames.word[spoken], np.arange(len(steps) + 1))
            spans = np.c_[spoken[bounds[:-1]], spoken[bounds[1:] - 1] + 1].tolist()
        words = tuple(
            Word(spellings[step.label], self._time(start), self._time(end), confidence)
            for step, (start, end), confidence in zip(
                steps, spans, decoded.confidences(), strict=True
            )
            if spellings[step.label] != NOISE_MARK
        )
        sentences = tuple(
            Sentence(" ".join(self.decoder.vocabulary.spell(steps)), round(total / LN_10, 3))
            for total, steps in decoded.sentences
        )
        links = tuple(self._links(decoded.lattice)) if self.lattices and decoded.lattice else ()
        return Transcript(words, duration, sentences, decoded.complete, links)

    def label(self, prepared: Prepared) -> Labelled:
        """Label frames by a quick search, with the speaker's transform so far."""
        features, plain = prepared.features(), prepared.plain()
        mixtures = self.model.mixtures(prepared.transform is not None)
        transform = identity(plain.shape[1]) if prepared.transform is None else prepared.transform
        decoded = self.decoder.decode(score_blocks(mixtures, features, QUICK), QUICK)
        if not (frames := self._align(decoded.sentences[0].steps, features, mixtures)):
            return Labelled(plain[:0], transform, np.empty(0, np.int32), np.empty(0, np.float32))
        trust = np.array([*decoded.posteriors(), PAUSE_WEIGHT], np.float32)
        return Labelled(plain, transform, frames.state, trust[frames.word])

    def _time(self, frame: int) -> float:
        return round(self.model.features.seconds(frame), 4)

    def _links(self, lattice: Lattice) -> Iterator[Link]:
        spellings = [*self.decoder.vocabulary.spellings, "", ""]
        links, posteriors = lattice.likely_part(_LEAST_POSTERIOR)
        for (score, source, target, label, start, end), posterior in zip(
            links.tolist(), posteriors.tolist(), strict=True
        ):
            times = self._time(start), self._time(end)
            yield Link(
                source,
                target,
                spellings[label],
                *times,
                round(score / LN_10, 3),
                round(posterior, 6),
            )

    def _align(self, steps: list[Step], features: np.ndarray, mixtures: Mixtures) -> _Frames | None:
        graph = transcript_graph([[self.decoder.vocabulary.phones(step.label)] for step in steps])
        aligner = Aligner.build(graph, replace(self.model.acoustic, mixtures=mixtures))
        if (path := aligner.best_path(features)) is None:
            return None
        return _Frames(
            graph.word[aligner.states.edge[path.states]], aligner.graph.column[path.states]
        )


def score_blocks(
    mixtures: Mixtures, features: np.ndarray, options: DecoderOptions
) -> Iterator[np.ndarray]:
    for start in range(0, len(features), _BLOCK_FRAMES):
        yield score_states(mixtures, features[start : start + _BLOCK_FRAMES], options.top_gaussians)

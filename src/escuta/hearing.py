"""One utterance's features through the decoder, and what was heard laid back onto its frames."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.scorer import score_states
from escuta.adaptation.fmllr import identity, transformed
from escuta.adaptation.unsupervised import PAUSE_WEIGHT, Labelled
from escuta.alignment.aligner import Aligner
from escuta.alignment.transcript_graph import NO_WORD, transcript_graph
from escuta.decoding import Decoded, Decoder
from escuta.decoding.trellis import Step
from escuta.model import Model
from escuta.options import LN_10, DecoderOptions
from escuta.transcript import Sentence, Transcript, Word

_BLOCK_FRAMES = 128
# The search that labels frames for adaptation may be rough: its errors mostly sound right.
QUICK = DecoderOptions(lm_weight=15, lm_weight2=15, beam=55, word_beam=40, max_active=500)


class _Frames(NamedTuple):
    word: np.ndarray  # of the sentence, or NO_WORD
    state: np.ndarray


class Listener:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.decoder = Decoder(model.acoustic, model.lexicon, model.lm, model.pause_odds)

    def mixtures(self, adapted: bool) -> Mixtures:
        return (None if adapted else self.model.unadapted) or self.model.acoustic.mixtures

    def transcribe(
        self, features: np.ndarray, mixtures: Mixtures, options: DecoderOptions, duration: float
    ) -> Transcript:
        decoded = self.decoder.decode(score_blocks(mixtures, features, options), options)
        return self.transcript(decoded, features, mixtures, duration)

    def transcript(
        self, decoded: Decoded, features: np.ndarray, mixtures: Mixtures, duration: float
    ) -> Transcript:
        spellings, seconds = self.decoder.vocabulary.spellings, self.model.features.seconds
        steps = decoded.sentences[0].steps
        spans = [(step.start, step.end) for step in steps]
        # The search knows where each word's last phone starts; alignment finds its true ends.
        if steps and (frames := self._align(steps, features, mixtures)):
            spoken = np.flatnonzero(frames.word != NO_WORD)
            bounds = np.searchsorted(frames.word[spoken], np.arange(len(steps) + 1))
            spans = np.c_[spoken[bounds[:-1]], spoken[bounds[1:] - 1] + 1].tolist()
        words = tuple(
            Word(spellings[step.label], seconds(start), seconds(end), round(confidence, 4))
            for step, (start, end), confidence in zip(
                steps, spans, decoded.posteriors(), strict=True
            )
        )
        sentences = tuple(
            Sentence(" ".join(spellings[step.label] for step in steps), round(total / LN_10, 3))
            for total, steps in decoded.sentences
        )
        return Transcript(words, duration, sentences, decoded.complete)

    def label(self, plain: np.ndarray, transform: np.ndarray | None) -> Labelled:
        """Label frames by a quick search, with the speaker's transform so far."""
        mixtures = self.mixtures(transform is not None)
        transform = identity(plain.shape[1]) if transform is None else transform
        features = transformed(plain, transform)
        decoded = self.decoder.decode(score_blocks(mixtures, features, QUICK), QUICK)
        if not (frames := self._align(decoded.sentences[0].steps, features, mixtures)):
            return Labelled(plain[:0], transform, np.empty(0, np.int32), np.empty(0, np.float32))
        trust = np.array([*decoded.posteriors(), PAUSE_WEIGHT], np.float32)
        return Labelled(plain, transform, frames.state, trust[frames.word])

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

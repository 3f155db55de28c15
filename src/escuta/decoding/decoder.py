"""The two passes joined: from state scores to sentences."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from escuta.acoustic.model import AcousticModel
from escuta.decoding.first_pass import FirstPass
from escuta.decoding.labels import Vocabulary, weights
from escuta.decoding.lattice import Lattice
from escuta.decoding.lookahead import Lookahead, new_lookahead, successors
from escuta.decoding.network import build_network
from escuta.decoding.stack import StackSearch
from escuta.decoding.trellis import NO_ROOT, Hypothesis, Scoring, Step, Trellis
from escuta.lexicon import Lexicon
from escuta.lm import LanguageModel
from escuta.options import DecoderOptions, natural_beam

_CONFIDENCE_FACTOR, _CONFIDENCE_POWER = 0.9, 0.6  # on the odds; fitted on read English speech


@dataclass(frozen=True)
class Decoded:
    sentences: list[Hypothesis]  # the best first; never empty
    complete: bool  # False if the search failed and this is its best partial result
    lattice: Lattice | None
    expansions: int = 0  # of the stack search
    scores: np.ndarray | None = None  # of every state in every frame, if they were kept
    first: Hypothesis | None = None  # the best of pass 1

    def posteriors(self) -> list[float]:
        """Of the best sentence's words."""
        steps = self.sentences[0].steps
        if self.lattice is None or not self.lattice.connected or not steps:
            return [0.5] * len(steps)
        return self.lattice.word_posteriors(*np.array(steps).T).tolist()

    def confidences(self) -> list[float]:
        """The posteriors, calibrated: a lattice knows nothing of the words that it lacks."""
        posteriors = np.clip(self.posteriors(), 0.002, 0.998)
        odds = _CONFIDENCE_FACTOR * (posteriors / (1 - posteriors)) ** _CONFIDENCE_POWER
        return (odds / (1 + odds)).round(4).tolist()


class Decoder:
    """Holds what all searches share. Any number of threads may use it, with any options."""

    def __init__(
        self,
        acoustic: AcousticModel,
        lexicon: Lexicon,
        lm: LanguageModel,
        pause_odds: Mapping[str, float] | None = None,
        noise: bool = False,
    ) -> None:
        self.acoustic, self.lm = acoustic, lm
        self.vocabulary = Vocabulary.build(acoustic, lexicon, lm, pause_odds or {}, noise)
        self._built: dict[tuple, Any] = {}
        self._lock = threading.Lock()

    def decode(self, blocks: Iterable[np.ndarray], options: DecoderOptions) -> Decoded:
        """`blocks` are (frames, tied states) log-likelihoods."""
        search = Search(self, options)
        for block in blocks:
            search.advance(block)
        return search.result()

    def start(self, options: DecoderOptions) -> FirstPass:
        network, pseudo = self._network(options)
        labels, history = self.vocabulary.labels, options.history
        lm = self._once(("lm", history), lambda: self.lm.automaton(history))
        arcs = self._once(("successors", len(lm.first)), lambda: successors(lm, labels))
        try:
            ahead = self._idle(options).pop()
        except IndexError:
            ahead = new_lookahead(lm, labels, arcs, network.sets)
        return FirstPass(network, pseudo, ahead, options)

    def finish(self, search: FirstPass, options: DecoderOptions) -> Trellis:
        trellis = search.finish()
        self.release(search, options)
        return trellis

    def release(self, search: FirstPass, options: DecoderOptions) -> None:
        """Keep the warm cache of a search that is over for the next."""
        self._idle(options).append(search.lookahead)

    def second_pass(
        self, trellis: Trellis, table: np.ndarray | None, options: DecoderOptions
    ) -> Decoded:
        if trellis.entries["root"][trellis.best] != NO_ROOT:
            return Decoded([trellis.best_path()], False, None)
        scoring = trellis.scoring
        if options.second_pass != "none":
            second = weights(options.lm_weight2, options.word_penalty2)
            scoring = Scoring(self.lm.automaton(), scoring.labels, second)
        lattice = Lattice.build(trellis, scoring, natural_beam(options.lattice_beam))
        if options.second_pass == "none":
            return Decoded([trellis.best_path()], trellis.complete, lattice)
        if options.second_pass == "stack" and table is not None and trellis.complete:
            roots = self._network(options)[0].roots
            search = StackSearch(trellis, table, self.acoustic, roots, scoring, options)
            return Decoded(*search.run(), lattice, search.expansions)
        if not lattice.connected:
            return Decoded([trellis.best_path()], False, None)
        sentences = [lattice.least_risky()] if options.least_risk else []
        if len(sentences) < options.sentences:
            said = [self.vocabulary.spell(sentence.steps) for sentence in sentences]
            sentences += [
                s
                for s in lattice.sentences(options.sentences)
                if self.vocabulary.spell(s.steps) not in said
            ]
        return Decoded(sentences[: options.sentences], trellis.complete, lattice)

    def _network(self, options: DecoderOptions) -> Any:
        exact = options.right_context == "exact"
        labels = self.vocabulary.labels
        return self._once(("network", exact), lambda: build_network(self.acoustic, labels, exact))

    def _idle(self, options: DecoderOptions) -> list[Lookahead]:
        return self._once(("idle", options.right_context == "exact", options.history), list)

    def _once(self, key: tuple, build: Callable[[], Any]) -> Any:
        with self._lock:
            if key not in self._built:
                self._built[key] = build()
            return self._built[key]


class Search:
    """Both passes over one utterance, whose state scores come in blocks of any size."""

    def __init__(
        self, decoder: Decoder, options: DecoderOptions, keep_scores: bool = False
    ) -> None:
        self._decoder, self._options, self._first = decoder, options, decoder.start(options)
        self._keeps, self._kept = keep_scores or options.second_pass == "stack", list[np.ndarray]()

    def advance(self, block: np.ndarray) -> None:
        self._first.advance(block)
        if self._keeps:
            self._kept.append(block)

    def so_far(self) -> list[Step]:
        return self._first.so_far().best_path().steps

    def abandon(self) -> None:
        self._decoder.release(self._first, self._options)

    def result(self) -> Decoded:
        trellis = self._decoder.finish(self._first, self._options)
        scores = np.concatenate(self._kept) if self._kept else None
        decoded = self._decoder.second_pass(trellis, scores, self._options)
        return replace(decoded, scores=scores, first=trellis.best_path())

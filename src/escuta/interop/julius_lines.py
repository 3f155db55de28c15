"""What was heard, in the lines that Julius prints."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from escuta.acoustic.model import SIL, SP, SPN
from escuta.acoustic.scorer import score_path
from escuta.acoustic.tree import PHONE
from escuta.alignment.transcript_graph import NO_WORD
from escuta.decoding.trellis import Hypothesis
from escuta.hearing import Heard
from escuta.interop.hmm_list import InContext
from escuta.interop.marks import Mark
from escuta.interop.triphones import has_contexts
from escuta.options import LN_10
from escuta.text import NOISE_MARK

FAILED = "<search failed>\n"
SILENT = "<input rejected by decoder (silence input result)>\n"


@dataclass(frozen=True)
class Layout:
    marks: tuple[Mark, Mark]
    sentences: int = 1
    quiet: bool = False
    separate_scores: bool = False
    word_times: bool = False
    phone_times: bool = False
    fall_back: bool = False  # to the best partial result, if the search fails

    def first_pass(self, heard: Heard) -> Iterator[str]:
        if (first := heard.decoded.first) is None or heard.rejected:
            return
        names, outputs, phones = zip(*self._words(heard, first), strict=True)
        yield _line("pass1_best", outputs)
        if not self.quiet:
            options = heard.options
            yield _line("pass1_best_wordseq", names)
            yield f"pass1_best_phonemeseq: {' | '.join(phones)}\n"
            score = self._score(heard, first, options.lm_weight, options.word_penalty)
            yield f"pass1_best_score: {score}\n"

    def result(self, heard: Heard) -> Iterator[str]:
        decoded, options = heard.decoded, heard.options
        if heard.rejected or not (decoded.complete or self.fall_back):
            yield FAILED
            return
        weights = (
            (options.lm_weight, options.word_penalty)
            if options.second_pass == "none"
            else (options.lm_weight2, options.word_penalty2)
        )
        for rank, sentence in enumerate(decoded.sentences[: self.sentences], 1):
            names, outputs, phones = zip(*self._words(heard, sentence), strict=True)
            yield _line(f"sentence{rank}", outputs)
            if not self.quiet:
                confidences = [1, *replace(decoded, sentences=[sentence]).confidences(), 1]
                yield _line(f"wseq{rank}", names)
                yield f"phseq{rank}: {' | '.join(phones)}\n"
                yield _line(f"cmscore{rank}", tuple(f"{value:5.3f}" for value in confidences))
                yield f"score{rank}: {self._score(heard, sentence, *weights)}\n"
            if self.word_times or self.phone_times:
                yield from self._alignments(heard, sentence)

    def _words(self, heard: Heard, sentence: Hypothesis) -> list[Mark]:
        """Each with its phones. In a grammar, a word's name is the number of its category."""
        decoder, grammar, words = heard.listener.decoder, heard.listener.grammar, []
        for label, _, _ in sentence.steps:
            name = decoder.lm.words[decoder.vocabulary.labels.word[label]]
            output = decoder.vocabulary.spellings[label]
            phones = " ".join(decoder.acoustic.phones[p] for p in decoder.vocabulary.phones(label))
            name = str(grammar.categories.get(name, name)) if grammar else name
            words.append(Mark(name, "" if output == NOISE_MARK else output, phones))
        return [self.marks[0], *words, self.marks[1]]

    def _score(self, heard: Heard, sentence: Hypothesis, weight: float, penalty: float) -> str:
        total = sentence.score / LN_10
        if not self.separate_scores or heard.listener.grammar:
            return f"{total:f}"
        names = [word.name for word in self._words(heard, sentence)[1:-1]]
        lm = weight * heard.listener.model.lm.log10_probabilities(names).sum() + penalty * len(
            names
        )
        return f"{total:f} (AM: {total - lm:f}  LM: {lm:f})"

    def _alignments(self, heard: Heard, sentence: Hypothesis) -> Iterator[str]:
        listener, features = heard.listener, heard.prepared.features()
        if (frames := listener.align(sentence.steps, features, adapted=False)) is None:
            return
        model, words = listener.model, self._words(heard, sentence)
        scores = score_path(model.acoustic.mixtures, features, frames.state).astype(float) / LN_10
        if self.word_times:
            # As in Julius, a pause between words is part of the word before it.
            word = np.maximum.accumulate(frames.word) + 1
            word[np.flatnonzero(np.r_[True, frames.word != NO_WORD])[-1] :] = len(words) - 1
            starts = np.flatnonzero(np.diff(word, prepend=-1))
            units = [f"{words[k].name}\t[{words[k].output}]" for k in word[starts]]
            yield from _block("word", starts, units, scores)
        if self.phone_times:
            changes = np.diff(frames.edge, prepend=-1) != 0
            starts = np.flatnonzero(changes & (frames.contexts[frames.edge, PHONE] != SP))
            names = [self.marks[0].phone, *model.acoustic.phones[SIL + 1 :]]
            units = [
                str(InContext(names[left], names[phone], names[right]))
                if phone > SPN and has_contexts(model)
                else names[phone]
                for left, phone, right, _ in frames.contexts[frames.edge[starts]]
            ]
            yield from _block("phoneme", starts, units, scores)


def _line(title: str, items: tuple[str, ...]) -> str:
    return f"{title}:{''.join(f' {item}' for item in items)}\n"


def _block(unit: str, starts: np.ndarray, names: list[str], scores: np.ndarray) -> Iterator[str]:
    yield f"=== begin forced alignment ===\n-- {unit} alignment --\n"
    yield f" id: from  to    n_score    unit\n {'-' * 40}\n"
    for (start, end), name in zip(pairwise([*starts, len(scores)]), names, strict=True):
        yield f"[{start:4d} {end - 1:4d}]  {scores[start:end].mean():f}  {name}\n"
    yield f"re-computed AM score: {scores.sum():f}\n=== end forced alignment ===\n"

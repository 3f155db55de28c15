"""What a path through the search can say: a pronunciation of a word, a pause, or "the end"."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import SIL, SPN, AcousticModel
from escuta.jit import f64, i64, inlined
from escuta.lexicon import Lexicon
from escuta.lm import LanguageModel
from escuta.lm.automaton import NO_WORD, Automaton, advance
from escuta.options import LN_10
from escuta.text import NOISE_MARK
from escuta.vocabulary import spoken_words

_NOISE_CHANCE = 0.02
PAUSE_LOG_PROB = -0.5  # scaled by the language model weight


class Labels(NamedTuple):
    """Pronunciations in the order of their phones, so that those with one prefix are neighbours.

    Two more labels follow them: `end`, and the pause at `end + 1`.
    """

    phones: np.ndarray  # (labels, longest), padded with -1
    length: np.ndarray
    word: np.ndarray  # in the language model; NO_WORD for the pause
    log_prob: np.ndarray
    pause_log_prob: np.ndarray  # after each word of the language model; last, after any other
    end: int


class Weights(NamedTuple):
    lm: float
    penalty: float  # natural log


def weights(lm_weight: float, log10_penalty: float) -> Weights:
    # Never exactly 0, so that what a grammar forbids stays at -inf.
    return Weights(max(lm_weight, 1e-9), log10_penalty * LN_10)


@dataclass(frozen=True)
class Vocabulary:
    labels: Labels
    spellings: list[str]  # of the labels before `labels.end`

    @classmethod
    def build(
        cls,
        acoustic: AcousticModel,
        lexicon: Lexicon,
        lm: LanguageModel,
        pause_odds: Mapping[str, float],
        noise: bool,
    ) -> Vocabulary:
        known = spoken_words(lexicon, lm)
        # With a letter for each phone, pronunciations sort and stack as strings, which is quick.
        letters = {phone: chr(k + 1) for k, phone in enumerate(acoustic.phones)}
        pause, letter, chance = chr(SIL + 1), letters.__getitem__, lexicon.chances.get
        rows = [
            (
                "".join(map(letter, phones)),
                number,
                chance((word, phones), 1.0),
                lexicon.printed(word, phones) or NOISE_MARK,  # which results leave out
            )
            for number, word in known.items()
            for phones in lexicon.entries[word]
        ]
        if noise:  # a word that the language model passes over, as it does a pause
            rows.append((chr(SPN + 1), NO_WORD, _NOISE_CHANCE, NOISE_MARK))
        rows.sort(key=itemgetter(0))
        spoken, words, chances, spellings = zip(
            *rows, (pause, lm.automaton().end, 1, ""), (pause, NO_WORD, 1, ""), strict=True
        )
        texts = np.array(spoken, f"U{max(2, max(map(len, spoken)))}")
        table = texts.view(np.uint32).reshape(len(texts), -1).astype(np.int16) - 1
        length = np.count_nonzero(table >= 0, axis=1).astype(np.int32)
        odds = np.ones(len(lm.words) + 1)
        odds[list(known)] = [pause_odds.get(word, 1.0) for word in known.values()]
        # Never a gain, which would pay for pause after pause.
        pauses = np.minimum(PAUSE_LOG_PROB + np.log(odds), 0, dtype=np.float32)
        log_prob = np.log(chances, dtype=np.float32)
        labels = Labels(table, length, np.array(words, np.int32), log_prob, pauses, len(rows))
        return cls(labels, list(spellings[: labels.end]))

    def spell(self, steps: Iterable[tuple[int, ...]]) -> list[str]:
        """The words of steps that begin with their labels; noise is left out."""
        return [word for step in steps if (word := self.spellings[step[0]]) != NOISE_MARK]

    def phones(self, label: int) -> tuple[int, ...]:
        return tuple(self.labels.phones[label, : self.labels.length[label]].tolist())


@inlined
def label_log_prob(lm: Automaton, labels: Labels, state: int, label: int) -> tuple[float, int]:
    """The label's log probability in `state`, and the state after it; a pause keeps the state."""
    if labels.word[label] == NO_WORD:
        last = lm.last_word[state - 1] if state else NO_WORD
        return f64(labels.pause_log_prob[last] + labels.log_prob[label]), i64(state)
    log_prob, after = advance(lm, state, labels.word[label])
    return log_prob + labels.log_prob[label], after


@inlined
def weighted(log_prob: float, label: int, labels: Labels, weights: Weights) -> float:
    return weights.lm * log_prob + (weights.penalty if label < labels.end else 0.0)

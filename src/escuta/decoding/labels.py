"""What a path through the search can say: a pronunciation of a word, a pause, or "the end"."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from escuta.acoustic.model import SIL, AcousticModel
from escuta.jit import f64, i64, inlined
from escuta.lexicon import Lexicon
from escuta.lm import LanguageModel
from escuta.lm.automaton import Automaton, advance
from escuta.options import LN_10
from escuta.vocabulary import spoken_words

NO_WORD = -1
PAUSE_LOG_PROB = -0.5  # scaled by the language model weight


class Labels(NamedTuple):
    """Pronunciations in the order of their phones, so that those with one prefix are neighbours.

    Two more labels follow them: `end`, and the pause at `end + 1`.
    """

    phones: np.ndarray  # (labels, longest), padded with -1
    length: np.ndarray
    word: np.ndarray  # in the language model; NO_WORD for the pause
    log_prob: np.ndarray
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
    def build(cls, acoustic: AcousticModel, lexicon: Lexicon, lm: LanguageModel) -> "Vocabulary":
        rows = sorted(
            ([acoustic.phone_ids[phone] for phone in phones], number, lexicon.spellings[word])
            for number, word in spoken_words(lexicon, lm).items()
            for phones in lexicon[word]
        )
        spoken = [phones for phones, _, _ in rows] + [[SIL], [SIL]]
        length = np.array([len(phones) for phones in spoken], np.int32)
        table = np.full((len(spoken), max(length.max(), 2)), -1, np.int16)
        table[np.arange(table.shape[1]) < length[:, None]] = [p for row in spoken for p in row]
        words = np.array([*(row[1] for row in rows), lm.automaton().end, NO_WORD], np.int32)
        log_prob = np.zeros(len(words), np.float32)
        log_prob[-1] = PAUSE_LOG_PROB
        return cls(Labels(table, length, words, log_prob, len(rows)), [row[2] for row in rows])

    def phones(self, label: int) -> tuple[int, ...]:
        return tuple(self.labels.phones[label, : self.labels.length[label]].tolist())


@inlined
def label_log_prob(lm: Automaton, labels: Labels, state: int, label: int) -> tuple[float, int]:
    """The label's log probability in `state`, and the state after it; a pause keeps the state."""
    if labels.word[label] == NO_WORD:
        return f64(labels.log_prob[label]), i64(state)
    log_prob, after = advance(lm, state, labels.word[label])
    return log_prob + labels.log_prob[label], after


@inlined
def weighted(log_prob: float, label: int, labels: Labels, weights: Weights) -> float:
    return weights.lm * log_prob + (weights.penalty if label < labels.end else 0.0)

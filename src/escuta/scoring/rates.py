"""Counting word errors."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from escuta.text import NO_LANGUAGE, NOISE_MARK, words
from escuta.text.timit import TIMIT_PHONES, for_scoring

RESAMPLES = 2000

Pair = tuple[str | None, str | None]
"""A word of the reference and the one recognised for it; None on the side that has none."""


@dataclass(frozen=True)
class Counts:
    words: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    sentences: int = 0
    correct_sentences: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        """In percent, as are the rates below. With no words, each insertion counts in full."""
        return 100 * self.errors / max(self.words, 1)

    @property
    def awr(self) -> float:
        """(correct - insertions) / words."""
        return 100 - self.wer

    @property
    def correct(self) -> float:
        return 100 - 100 * (self.substitutions + self.deletions) / max(self.words, 1)

    @property
    def sentence_accuracy(self) -> float:
        return 100 * self.correct_sentences / max(self.sentences, 1)

    def to_dict(self) -> dict[str, Any]:
        rates = ("wer", "awr", "correct", "sentence_accuracy")
        return {name: round(getattr(self, name), 3) for name in rates} | vars(self)


@dataclass(frozen=True)
class Scored:
    id: str
    speaker: str | None
    pairs: list[Pair]

    @cached_property
    def counts(self) -> Counts:
        wrong = [pair for pair in self.pairs if pair[0] != pair[1]]
        insertions = sum(said is None for said, _ in wrong)
        deletions = sum(heard is None for _, heard in wrong)
        substitutions, size = len(wrong) - insertions - deletions, len(self.pairs) - insertions
        return Counts(size, substitutions, deletions, insertions, 1, int(not wrong))


@dataclass(frozen=True)
class Score:
    utterances: list[Scored]

    @cached_property
    def counts(self) -> Counts:
        return sum((utterance.counts for utterance in self.utterances), Counts())

    @property
    def wer(self) -> float:
        return self.counts.wer

    def by_speaker(self) -> dict[str, Counts]:
        speakers: dict[str, Counts] = {}
        for utterance in self.utterances:
            if utterance.speaker is not None:
                total = speakers.get(utterance.speaker, Counts())
                speakers[utterance.speaker] = total + utterance.counts
        return dict(sorted(speakers.items()))

    def confusions(self, most: int = 10) -> list[tuple[Pair, int]]:
        pairs = (pair for utterance in self.utterances for pair in utterance.pairs)
        return Counter(p for p in pairs if p[0] != p[1] and None not in p).most_common(most)

    def interval(self) -> tuple[float, float]:
        """The 95% bootstrap interval of the WER."""
        counts = [utterance.counts for utterance in self.utterances]
        return bootstrap([c.errors for c in counts], [c.words for c in counts])

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.counts.to_dict(),
            "wer_interval": [round(bound, 3) for bound in self.interval()],
            "speakers": {name: counts.to_dict() for name, counts in self.by_speaker().items()},
            "confusions": [
                {"reference": said, "hypothesis": heard, "count": count}
                for (said, heard), count in self.confusions()
            ],
        }


def bootstrap(errors: Sequence[int], sizes: Sequence[int]) -> tuple[float, float]:
    """The 95% interval of 100 Σ errors / Σ sizes, resampling utterances (Bisani and Ney, 2004)."""
    rng, table = np.random.default_rng(0), np.array([errors, sizes]).reshape(2, -1)
    count = table.shape[1]
    draws = (rng.integers(max(count, 1), size=count) for _ in range(RESAMPLES))
    sums = np.array([table[:, draw].sum(axis=1) for draw in draws])
    low, high = np.percentile(100 * sums[:, 0] / sums[:, 1].clip(1), [2.5, 97.5])
    return float(low), float(high)


def align_words(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Pair]:
    """An alignment with the fewest errors."""
    # As numbers, because the library compares other objects by their hashes alone.
    numbers = {word: k for k, word in enumerate(dict.fromkeys([*reference, *hypothesis]))}
    pairs: list[Pair] = []
    for step in Levenshtein.opcodes(
        [numbers[w] for w in reference], [numbers[w] for w in hypothesis]
    ):
        said = reference[step.src_start : step.src_end]
        heard = hypothesis[step.dest_start : step.dest_end]
        pairs += zip_longest(said, heard)
    return pairs


def scored_words(text: str, language: str) -> list[str]:
    if language == TIMIT_PHONES:
        return for_scoring(text.split())
    return [word for word in words(text, (), language) if word != NOISE_MARK]


def score(
    references: Mapping[str, str],
    hypotheses: Mapping[str, str],
    speakers: Mapping[str, str | None] | None = None,
    language: str = NO_LANGUAGE,
) -> Score:
    """Compare texts by id, ignoring case and punctuation. A missing side counts as empty."""
    ids: Iterable[str] = dict.fromkeys([*references, *hypotheses])
    return Score(
        [
            Scored(
                name,
                (speakers or {}).get(name),
                align_words(
                    *(
                        scored_words(side.get(name, ""), language)
                        for side in (references, hypotheses)
                    )
                ),
            )
            for name in ids
        ]
    )

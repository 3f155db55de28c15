"""How often each pronunciation is used, and how often a pause follows each word."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from escuta.acoustic.model import SIL
from escuta.alignment.transcript_graph import NO_WORD, TranscriptGraph
from escuta.lexicon import Lexicon

_UNSEEN_USES = 1.0  # added to every pronunciation's count
_PAUSE_PRIOR_WORDS = 4.0  # weight of the overall rate of pauses in a word's own


@dataclass
class Usage:
    variants: Counter[tuple[str, int]] = field(default_factory=Counter)
    gaps: Counter[tuple[str, bool]] = field(default_factory=Counter)  # whether a pause followed

    def __iadd__(self, other: Usage) -> Usage:
        self.variants += other.variants
        self.gaps += other.gaps
        return self

    def count(self, sentence: list[str], transcript: TranscriptGraph, edges: np.ndarray) -> None:
        """`edges` has the edge of each frame."""
        words = transcript.word[edges]
        last = np.flatnonzero((words != NO_WORD) & (words != np.r_[words[1:], NO_WORD]))
        paused = transcript.phones.phone[edges[last[:-1] + 1]] == SIL
        said = [sentence[word] for word in words[last]]
        self.variants.update(zip(said, transcript.variant[edges[last]].tolist(), strict=True))
        self.gaps.update(zip(said, paused.tolist(), strict=False))

    def weighted(self, lexicon: Lexicon) -> Lexicon:
        """The lexicon with probabilities; a word's commonest pronunciation has 1."""
        chances = dict(lexicon.chances)
        for word in {word for word, _ in self.variants if len(lexicon.get(word, ())) > 1}:
            uses = [self.variants[word, k] + _UNSEEN_USES for k in range(len(lexicon[word]))]
            for phones, count in zip(lexicon[word], uses, strict=True):
                chances[word, phones] = float(f"{count / max(uses):.4g}")
        return Lexicon(lexicon.entries, lexicon.spellings, chances)

    def pause_odds(self) -> dict[str, float]:
        """For each word, its odds of being followed by a pause over those of the average word."""
        counts: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for (word, paused), count in sorted(self.gaps.items()):
            counts[word][paused] += count
        overall = np.array([[1, 1], *counts.values()]).sum(axis=0)
        prior = _PAUSE_PRIOR_WORDS * overall / overall.sum()
        return {
            word: float(f"{(1 + paused / prior[1]) / (1 + joined / prior[0]):.3g}")
            for word, (joined, paused) in counts.items()
        }

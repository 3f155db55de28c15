"""What pass 1 leaves behind: every word end that was within the beam."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from escuta.decoding.labels import Labels, Weights, label_log_prob, weighted
from escuta.jit import inlined
from escuta.lm.automaton import Automaton

NO_ROOT = -1

# An entry's frame is where its word's last phone starts (see the network). Entries with one node
# have one frame and root, so any of them may be followed by what follows the others.
ENTRY = np.dtype(
    [
        ("score", "f8"),  # of the whole path so far
        ("frame", "i4"),
        ("label", "i4"),
        ("root", "i4"),
        ("state", "i4"),  # of the language model, after the word
        ("back", "i4"),  # the entry before; entry 0 is the start
        ("node", "i4"),
    ]
)


class Scoring(NamedTuple):
    """A language model with its weights."""

    lm: Automaton
    labels: Labels
    weights: Weights


class Step(NamedTuple):
    label: int
    start: int  # frames, as in the trellis
    end: int


class Hypothesis(NamedTuple):
    score: float
    steps: list[Step]  # words only


@dataclass(frozen=True)
class Trellis:
    entries: np.ndarray
    best: int  # the last entry of the best path
    complete: bool  # whether that path reaches the end of a sentence
    scoring: Scoring

    def best_path(self) -> Hypothesis:
        return Hypothesis(float(self.entries["score"][self.best]), self.steps_to(self.best))

    def steps_to(self, entry: int) -> list[Step]:
        label, frame, back = (self.entries[name] for name in ("label", "frame", "back"))
        steps = []
        while entry > 0:
            if label[entry] < self.scoring.labels.end:
                steps.append(Step(int(label[entry]), int(frame[back[entry]]), int(frame[entry])))
            entry = back[entry]
        return steps[::-1]


@inlined
def label_score(scoring: Scoring, state: int, label: int) -> tuple[float, int]:
    log_prob, after = label_log_prob(scoring.lm, scoring.labels, state, label)
    return weighted(log_prob, label, scoring.labels, scoring.weights), after


@inlined
def acoustic_score(entries: np.ndarray, index: int, first_pass: Scoring) -> float:
    entry, before = entries[index], entries[entries[index].back]
    return entry.score - before.score - label_score(first_pass, before.state, entry.label)[0]

"""What a corpus can support: how large a model, which stages, and which part to start on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from escuta.training.parts import MOST_BUNDLES, Example, Part, examples_in

FRAMES_AN_HOUR = 360_000
LDA_FRAMES = FRAMES_AN_HOUR // 12  # the least for each stage
SAT_FRAMES = FRAMES_AN_HOUR // 4
NETWORK_FRAMES = FRAMES_AN_HOUR
_MOST_HOURS = 80  # past which the model does not grow, or the statistics of a pass would too
_VARIED_TRIPHONES = 2500  # the perplexity of the triphones in ordinary sentences, at least
_REPEATS = 10  # of one sentence, before other sentences get their turn


def frames_in(examples: Sequence[Example]) -> int:
    return sum(example.frames for example in examples)


def model_size(examples: Sequence[Example]) -> tuple[int, int]:
    """Tied states and Gaussians. Speech that repeats a few words supports fewer of both."""
    hours = min(frames_in(examples) / FRAMES_AN_HOUR, _MOST_HOURS)
    triphones = Counter[tuple[int, ...]]()
    for example in examples:
        phones = [phone for word in example.words for phone in word[0]]
        triphones.update(zip(phones, phones[1:], phones[2:], strict=False))
    shares = np.array([*triphones.values()]) / triphones.total()
    variety = min(1.0, np.exp(-shares @ np.log(shares)) / _VARIED_TRIPHONES) ** 0.5
    return round(850 * hours**0.5 * variety), round(5500 * hours**0.75 * variety**0.75)


def last_stage(examples: Sequence[Example], asked: str) -> Any:
    frames = frames_in(examples)
    if asked == "sat" and frames < SAT_FRAMES:
        asked = "lda"
    return "triphone" if asked == "lda" and frames < LDA_FRAMES else asked


def shortest(parts: Sequence[Part], frames: int) -> list[Part]:
    """The parts with only short utterances that add up to `frames`."""
    # Of a large corpus a sample will do, or every pass would visit thousands of parts for nothing.
    parts = parts[:: 1 + len(parts) // MOST_BUNDLES]
    examples = examples_in(parts)
    seen = Counter[tuple[str, ...]]()

    def turn(example: Example) -> int:
        seen[tuple(example.sentence)] += 1
        return seen[tuple(example.sentence)] // _REPEATS

    ordered = sorted(sorted(examples, key=lambda example: example.frames), key=turn)
    ends = np.cumsum([example.frames for example in ordered])
    chosen = set(map(id, ordered[: np.searchsorted(ends, frames) + 1]))
    kept = ((part, [e for e in part.examples if id(e) in chosen]) for part in parts)
    return [replace(part, examples=own) for part, own in kept if own]

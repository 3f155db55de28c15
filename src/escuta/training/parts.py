"""How the corpus is shared out: parts of some twenty minutes, in a bounded number of bundles.

Nothing here depends on the number of cores or workers, and so neither does the model.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from escuta.alignment.transcript_graph import Phones
from escuta.audio import claimed_seconds
from escuta.corpus import Corpus, Utterance
from escuta.speakers import Effect

_PART_SECONDS = 1500
_LEAST_PARTS = 8
# A speaker has a mean and a transform in each part, so is cut only into pieces ample for those.
_SPEAKER_SECONDS = 200
MOST_BUNDLES = 64  # each sends one set of statistics a pass, and keeps one thread busy

new_stamp = partial(secrets.token_hex, 8)
"""Tells one version of something from another, to whoever has cached what follows from it."""


class Example(NamedTuple):
    name: str
    speaker: int  # counted within the part
    start: int  # among the part's cepstra
    frames: int
    sentence: list[str]
    words: list[list[Phones]]


@dataclass(frozen=True)
class Part:
    """It holds no features, and whoever can read the audio can make them from it."""

    number: int
    speakers: list[list[Utterance]]
    effect: Effect | None = None  # which makes it a changed copy of another part
    key: str = ""  # once it is read: stands for the audio and the front end
    examples: Sequence[Example] = ()
    stamp: str = field(default_factory=new_stamp, init=False)


def examples_in(parts: Sequence[Part]) -> list[Example]:
    return [example for part in parts for example in part.examples]


def share_out(corpus: Corpus) -> list[Part]:
    """Parts of about one length, the longest first so that a pass does not end waiting for it."""
    listed = [(k, u) for k, group in enumerate(corpus.by_speaker()) for u in group]
    speaker = np.array([k for k, _ in listed])
    time = np.cumsum([0, *(max(claimed_seconds(u.audio, u.span), 0.1) for _, u in listed)])
    since, until = (time[speaker.searchsorted(speaker, side)] for side in ("left", "right"))
    margin = np.minimum(time[:-1] - since, until - time[:-1])
    places = np.r_[np.flatnonzero((margin == 0) | (margin >= _SPEAKER_SECONDS)), len(listed)]
    count = _LEAST_PARTS * int(np.ceil(time[-1] / (_PART_SECONDS * _LEAST_PARTS)))
    nearest = np.interp(np.linspace(0, time[-1], count + 1), time[places], np.arange(len(places)))
    cuts = [0]
    for cut in np.unique(places[nearest.round().astype(int)])[1:].tolist():
        if cut == len(listed) or not margin[cut] or time[cut] - time[cuts[-1]] >= _SPEAKER_SECONDS:
            cuts.append(cut)
    spans = sorted(pairwise(cuts), key=lambda span: time[span[0]] - time[span[1]])
    return [
        Part(number, [[u for _, u in own] for _, own in groupby(listed[a:b], lambda x: x[0])])
        for number, (a, b) in enumerate(spans)
    ]


def bundled(parts: Sequence[Part]) -> dict[int, list[Part]]:
    """A part is in the same bundle whichever others are in use."""
    bundles: dict[int, list[Part]] = {}
    for part in parts:
        bundles.setdefault(part.number % MOST_BUNDLES, []).append(part)
    return bundles

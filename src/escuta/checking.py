"""Finding what is wrong with a corpus before training on it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from escuta.aligning import ForcedAligner
from escuta.annotating import annotations, doubt, worst_first
from escuta.audio import read_blocks
from escuta.corpus import Corpus, Utterance
from escuta.errors import EscutaError
from escuta.lexicon import Lexicon
from escuta.model import Model
from escuta.parallel import Progress, ordered_map
from escuta.text import NOISE_MARK, words

CLIPPED_SHARE = 0.001  # of the samples
RARE_PHONE = 10  # uses
ODD_PACE = 2.5  # times faster or slower than the corpus's median, in letters a second
FASTEST_PACE = 40


@dataclass
class Findings:
    utterances: int
    speakers: int
    hours: float = 0.0
    rates: Counter[int] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    unknown_words: dict[str, int] = field(default_factory=dict)
    rare_phones: dict[str, int] = field(default_factory=dict)
    worst_fits: list[dict[str, Any]] = field(default_factory=list)


class _Sound(NamedTuple):
    seconds: float
    rate: int
    clipped: float
    silent: bool


def check(
    corpus: Corpus,
    language: str,
    lexicon: Lexicon | None,
    model: Model | None,
    channel: int | None,
    jobs: int | None,
    progress: Progress,
) -> Findings:
    found = Findings(
        len(corpus.utterances), len(corpus.by_speaker()), problems=list(corpus.failures)
    )
    said, paces, readable = Counter[str](), dict[str, tuple[int, float]](), []
    sounds = ordered_map(partial(_listen, channel), corpus.utterances, jobs)
    for done, (utterance, sound) in enumerate(zip(corpus.utterances, sounds, strict=True), 1):
        progress("Checking", done, len(corpus.utterances))
        said.update(sentence := words(utterance.text or "", lexicon or (), language))
        if isinstance(sound, EscutaError):
            found.problems.append(str(sound))
            continue
        readable.append(utterance)
        found.hours += sound.seconds / 3600
        found.rates[sound.rate] += 1
        if sound.silent:
            found.problems.append(f"{utterance.name}: the audio is silent")
        if sound.clipped > CLIPPED_SHARE:
            found.problems.append(
                f"{utterance.name}: {sound.clipped:.1%} of the samples are clipped"
            )
        if sentence:
            paces[utterance.name] = sum(map(len, sentence)), sound.seconds
        else:
            found.problems.append(f"{utterance.name}: its transcript is empty")
    found.problems += _odd_paces(paces)
    del said[NOISE_MARK]
    if lexicon:
        found.unknown_words = {
            word: count for word, count in said.most_common() if word not in lexicon
        }
        uses = Counter(dict.fromkeys(sorted(lexicon.phones), 0))
        for word in said.keys() & lexicon.keys():
            for phone in {phone for variant in lexicon[word] for phone in variant}:
                uses[phone] += said[word]
        found.rare_phones = {phone: count for phone, count in uses.items() if count < RARE_PHONE}
    if model and readable:
        # Each by itself, so that a fault is pinned on its utterance.
        results = ForcedAligner(model).corpus(Corpus(readable), channel, jobs, progress)
        each = (
            next(annotations(Corpus([u]), [(u._replace(span=None, source=None), a)]))[1]
            for u, a in results
        )
        found.worst_fits = worst_first([doubt(annotation) for annotation in each])[:20]
    return found


def _listen(channel: int | None, utterance: Utterance) -> _Sound | EscutaError:
    samples = clipped = peak = 0.0
    try:
        for block in read_blocks(utterance.audio, channel, utterance.span):
            samples, peak = samples + len(block.samples), max(peak, float(np.ptp(block.samples)))
            clipped += np.count_nonzero(np.abs(block.samples) > 0.999)
    except EscutaError as error:
        return error
    return _Sound(samples / block.rate, block.rate, clipped / samples, peak < 1e-4)


def _odd_paces(paces: dict[str, tuple[int, float]]) -> list[str]:
    usual = np.median([letters / seconds for letters, seconds in paces.values()] or [0])
    problems = []
    for name, (letters, seconds) in paces.items():
        if letters / seconds > min(ODD_PACE * usual, FASTEST_PACE):
            problems.append(
                f"{name}: the transcript, {letters} letters, is long for {seconds:.1f} s"
            )
        elif letters < usual / ODD_PACE * (seconds - 3):  # less the pauses at its ends
            problems.append(
                f"{name}: the transcript, {letters} letters, is short for {seconds:.1f} s"
            )
    return problems

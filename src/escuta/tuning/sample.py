"""Choosing the speech to tune on and the speech to hold back."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from escuta.audio import read_audio
from escuta.corpus import Corpus, Utterance
from escuta.errors import EscutaError, log

HELD_OUT_SHARE = 0.3


def hold_back(corpus: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    """Split by speaker. Both parts report their failures to `corpus`."""
    groups = corpus.by_speaker()
    if len(groups) == 1:
        log.warning("There is one speaker, so the held-out utterances are that speaker's too.")
        groups = [[utterance] for utterance in groups[0]]
    if len(groups) == 1:
        raise EscutaError("tuning needs at least two utterances, or --held-out")
    order = np.random.default_rng(seed).permutation(len(groups))
    held, tuned = np.split(order, [max(1, round(HELD_OUT_SHARE * len(groups)))])

    def part(chosen: np.ndarray) -> Corpus:
        return replace(corpus, utterances=[u for k in sorted(chosen) for u in groups[k]])

    return part(tuned), part(held)


def balanced_sample(corpus: Corpus, minutes: float, seed: int, channel: int | None) -> Corpus:
    """About `minutes` of speech, in an order whose every beginning is spread over the speakers."""
    rng = np.random.default_rng(seed)
    groups = corpus.by_speaker()
    waiting: dict[int, Iterator[Utterance]] = {
        turn: iter([groups[k][j] for j in rng.permutation(len(groups[k]))])
        for turn, k in enumerate(rng.permutation(len(groups)))
    }
    seconds, chosen, total = dict.fromkeys(waiting, 0.0), [], 0.0
    while seconds and total < 60 * minutes:
        speaker = min(seconds, key=seconds.__getitem__)
        if (utterance := next(waiting[speaker], None)) is None:
            del seconds[speaker]
            continue
        try:
            length = read_audio(utterance.audio, channel, utterance.span).seconds
        except EscutaError as error:
            corpus.fail(str(error))
            continue
        chosen.append(utterance)
        seconds[speaker], total = seconds[speaker] + length, total + length
    if not chosen:
        raise EscutaError("no audio could be read")
    return replace(corpus, utterances=chosen)

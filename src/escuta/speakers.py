"""Reading a corpus's audio into normalised cepstra, a speaker at a time."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from escuta.audio import Audio, read_audio
from escuta.corpus import Corpus, Utterance
from escuta.errors import EscutaError, log
from escuta.features import Cepstra, analyse, is_steady, normalised, speech_mean
from escuta.options import FeatureOptions
from escuta.parallel import ordered_map

Effect = Callable[[Audio, Utterance], Audio]


@dataclass(frozen=True)
class Recording:
    utterance: Utterance
    cepstra: np.ndarray  # less the mean
    has_speech: bool
    seconds: float
    cost: float  # processor seconds spent on it since it was samples

    def charged(self, seconds: float) -> "Recording":
        return replace(self, cost=self.cost + seconds)


@dataclass(frozen=True)
class Analysed:
    utterance: Utterance
    cepstra: Cepstra
    rate: int
    seconds: float
    cost: float


def analysed(utterance: Utterance, audio: Audio, options: FeatureOptions) -> Analysed:
    start = time.thread_time()
    cepstra = analyse(audio, options)
    return Analysed(utterance, cepstra, audio.rate, audio.seconds, time.thread_time() - start)


def as_speaker(parts: list[Analysed], options: FeatureOptions) -> list[Recording]:
    """Normalise the recordings of one speaker."""
    start = time.thread_time()
    speech = [not is_steady(part.cepstra) for part in parts]
    spoken = [part.cepstra for part, has_speech in zip(parts, speech, strict=True) if has_speech]
    shared = speech_mean(spoken) if spoken and options.mean_by == "speaker" else None
    values = [
        normalised(part.cepstra, speech_mean([part.cepstra]) if shared is None else shared)
        for part in parts
    ]
    share = (time.thread_time() - start) / len(parts)
    return [
        Recording(part.utterance, cepstra, has_speech, part.seconds, part.cost + share)
        for part, cepstra, has_speech in zip(parts, values, speech, strict=True)
    ]


def warn_of_bandwidth(name: object, rate: int, options: FeatureOptions) -> bool:
    if narrow := rate / 2 < options.top_hz:
        log.warning(
            f"{name}: {rate} Hz audio lacks the upper part of the band that a "
            f"{options.sample_rate} Hz model listens to; expect more errors."
        )
    return narrow


def read_speakers(
    corpus: Corpus,
    options: FeatureOptions,
    channel: int | None,
    jobs: int | None,
    effect: Effect | None = None,
) -> Iterator[list[Recording]]:
    """Yield each speaker's recordings. Unreadable files are added to the corpus's failures."""
    groups, warned = corpus.by_speaker(), effect is not None
    in_order = (utterance for group in groups for utterance in group)
    results = ordered_map(partial(_read, options, channel, effect), in_order, jobs)
    for group in groups:
        parts = []
        for result in islice(results, len(group)):
            if isinstance(result, EscutaError):
                corpus.fail(str(result))
            else:
                warned = warned or warn_of_bandwidth(result.utterance.audio, result.rate, options)
                parts.append(result)
        if parts:
            yield as_speaker(parts, options)


def _read(
    options: FeatureOptions, channel: int | None, effect: Effect | None, utterance: Utterance
) -> Analysed | EscutaError:
    try:
        audio = read_audio(utterance.audio, channel)
        return analysed(utterance, effect(audio, utterance) if effect else audio, options)
    except EscutaError as error:
        return error

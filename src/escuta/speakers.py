"""Reading a corpus's audio into normalised cepstra, a speaker at a time."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise

import numpy as np

from escuta.audio import Audio, read_audio, read_blocks
from escuta.corpus import Corpus, Utterance
from escuta.errors import EscutaError, log
from escuta.features import Cepstra, cepstral_mean, is_steady, normalised, peak_scaled
from escuta.features.htk_file import is_feature_file, read_cepstra
from escuta.features.stream import CepstraStream, cut_at_pauses
from escuta.options import FeatureOptions
from escuta.parallel import Threads

Effect = Callable[[Audio, Utterance], Audio]

GROUP_SECONDS = 1800  # most of one speaker's files that share a mean
_LONG_GROUP_SECONDS = 120  # ... and of one long recording, in which speakers may change


@dataclass(frozen=True)
class Recording:
    """An utterance, or a piece of a long one."""

    utterance: Utterance
    cepstra: np.ndarray  # less the mean
    seconds: float
    cost: float  # processor seconds spent on it since it was samples
    offset: int = 0  # frames of the utterance before this piece
    last: bool = True
    has_speech: bool = True

    def charged(self, seconds: float) -> Recording:
        return replace(self, cost=self.cost + seconds)


@dataclass(frozen=True)
class _Piece:
    recording: Recording  # before normalisation
    level: np.ndarray
    rate: int


def _pieces(
    utterance: Utterance, blocks: Iterable[Audio], options: FeatureOptions, cut: bool
) -> Iterator[_Piece]:
    if is_feature_file(utterance.audio):  # `blocks` is never started
        values, level = read_cepstra(utterance.audio, options)
        whole = Recording(utterance, values, options.seconds(len(level)), 0.0)
        yield _Piece(whole, level, options.sample_rate)
        return
    stream, held, offset, seconds, cost = None, list[Cepstra](), 0, 0.0, 0.0
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        start, stream = time.thread_time(), stream or CepstraStream(block.rate, options)
        held.append(stream.feed(block, last=following is None))
        seconds, cost = seconds + block.seconds, cost + time.thread_time() - start
        if following is not None and not cut:
            continue
        values, level = map(np.concatenate, zip(*held, strict=True))
        cuts = [0, *cut_at_pauses(level, options)] if cut else [0]
        for low, high in pairwise(cuts + [len(level)] * (following is None)):
            last = following is None and high == len(level)
            length = seconds if last else (high - low) * options.shift / options.sample_rate
            recording = Recording(utterance, values[low:high], length, cost, offset, last)
            yield _Piece(recording, level[low:high], block.rate)
            offset, seconds, cost = offset + high - low, seconds - length, 0.0
        held = [Cepstra(values[cuts[-1] :], level[cuts[-1] :])]


def _normalised(pieces: list[_Piece], options: FeatureOptions) -> list[Recording]:
    start = time.thread_time()
    raw = [peak_scaled(Cepstra(piece.recording.cepstra, piece.level), options) for piece in pieces]
    speech = [not is_steady(cepstra) for cepstra in raw]
    spoken = [cepstra for cepstra, has_speech in zip(raw, speech, strict=True) if has_speech]
    shared = cepstral_mean(spoken, options) if spoken and options.mean_by == "speaker" else None
    values = [normalised(c, cepstral_mean([c], options) if shared is None else shared) for c in raw]
    share = (time.thread_time() - start) / len(pieces)
    return [
        replace(piece.recording.charged(share), cepstra=cepstra, has_speech=has_speech)
        for piece, cepstra, has_speech in zip(pieces, values, speech, strict=True)
    ]


class Reader:
    """With `cut`, a long recording comes as pieces in order, and is never in memory whole."""

    def __init__(self, options: FeatureOptions, *, cut: bool = True) -> None:
        self._options, self._cut, self._warned = options, cut, False

    def single(self, utterance: Utterance, blocks: Iterable[Audio]) -> Iterator[list[Recording]]:
        return self._groups(_pieces(utterance, blocks, self._options, self._cut))

    def speakers(
        self, corpus: Corpus, channel: int | None, threads: Threads, effect: Effect | None = None
    ) -> Iterator[list[Recording]]:
        """Yield recordings that share a speaker. Unreadable files join the corpus's failures."""

        def pieces_of(utterance: Utterance) -> Iterator[_Piece | EscutaError]:
            try:
                source = utterance.audio, channel, utterance.span
                blocks = (
                    [effect(read_audio(*source), utterance)] if effect else read_blocks(*source)
                )
                yield from _pieces(utterance, blocks, self._options, self._cut)
            except EscutaError as error:
                yield error

        def begun(utterance: Utterance) -> Iterable[_Piece | EscutaError]:
            # Workers read the first piece, which for most files is all.
            pieces = pieces_of(utterance)
            return chain([next(pieces)], pieces)

        def readable(pieces: Iterable[_Piece | EscutaError]) -> Iterator[_Piece]:
            for piece in pieces:
                if isinstance(piece, EscutaError):
                    corpus.fail(str(piece))
                else:
                    yield piece

        self._warned |= effect is not None
        groups = corpus.by_speaker()
        results = threads.map(begun, chain.from_iterable(groups))
        for group in groups:
            yield from self._groups(readable(chain.from_iterable(islice(results, len(group)))))

    def _groups(self, pieces: Iterable[_Piece]) -> Iterator[list[Recording]]:
        group, seconds = list[_Piece](), 0.0
        for piece in pieces:
            self._warn_of_bandwidth(piece)
            if seconds > (_LONG_GROUP_SECONDS if piece.recording.offset else GROUP_SECONDS):
                yield _normalised(group, self._options)
                group, seconds = [], 0.0
            group.append(piece)
            seconds += piece.recording.seconds
        if group:
            yield _normalised(group, self._options)

    def _warn_of_bandwidth(self, piece: _Piece) -> None:
        if piece.rate / 2 < self._options.top_hz and not self._warned:
            self._warned = True
            log.warning(
                f"{piece.recording.utterance.audio}: {piece.rate} Hz audio lacks the upper part of "
                f"the band of a {self._options.sample_rate} Hz model; expect more errors."
            )

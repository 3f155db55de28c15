"""A stream of audio as utterances, each searched while it is spoken."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from escuta.decoding import Search
from escuta.errors import EscutaError
from escuta.features import Cepstra, is_steady
from escuta.hearing import Heard, Listener
from escuta.live.endpoints import Endpoints
from escuta.live.hops import Chunk, Hops, joined, part
from escuta.live.voice import Voice
from escuta.model import Model
from escuta.options import DecoderOptions
from escuta.parallel import one_blas_thread
from escuta.transcript import Transcript, Word
from escuta.transcript.joining import shifted

_LEAD_FRAMES = 45  # kept while nobody speaks, so that an utterance has its first sound
_FIRST_FRAMES = 80  # the least from which a first mean is taken
_CONTEXT = 4  # frames on each side on which a frame's features depend
# While the voice is new, the search starts again each time that the speech has doubled. That at
# most triples its work. At an end-point it does so for less, if that is quick.
_GROWTH, _SETTLED_SECONDS = 2.0, 15.0
_LAST_GROWTH, _QUICK_SECONDS = 1.2, 4.0


@dataclass(frozen=True)
class Update:
    """An utterance so far, or once `final`, whole. Times count from the start of the stream."""

    final: bool
    transcript: Transcript  # until final, with rough times and confidences of 0
    start: float
    end: float

    @property
    def text(self) -> str:
        return self.transcript.text

    @property
    def words(self) -> tuple[Word, ...]:
        return self.transcript.words

    @property
    def rejected(self) -> bool:
        return self.transcript.rejected

    def to_dict(self) -> dict:
        own = {"final": self.final, "start": self.start, "end": self.end}
        return own | self.transcript.to_dict()


class Stream:
    """For one thread at a time. `Recognizer.stream` makes one."""

    def __init__(
        self, listener: Callable[[], Listener], options: DecoderOptions, rate: int, pause: float
    ) -> None:
        if not 0.1 <= pause <= 10:
            raise EscutaError(f"the pause is {pause} s, but must be from 0.1 to 10")
        self._current, self._listener, self._options = listener, listener(), options
        model = self._listener.model
        self._frame_seconds = model.features.shift / model.features.sample_rate
        self._hops, self._voice = Hops(rate, model.features), Voice(model)
        self._endpoints = Endpoints(model.acoustic, pause, self._frame_seconds)
        self._behind, self._ahead = _context(model, options)
        self._heard = self._hops.rest(last=False)  # the utterance so far
        self._offset = 0  # frames before it
        self._search: Search | None = None
        self._searched, self._shown = 0, ""
        self._speaking = self._finished = False

    def feed(self, chunk: Chunk) -> list[Update]:
        """Take 16-bit little-endian bytes, or samples shaped (frames,) or (frames, channels)."""
        self._require_open()
        with one_blas_thread:
            return [update for hop in self._hops.feed(chunk) for update in self._take(hop)]

    def flush(self) -> list[Update]:
        """End the utterance now, as when a push-to-talk key is let go."""
        return self._close(last=False)

    def finish(self) -> list[Update]:
        """End the utterance and the stream."""
        updates, self._finished = self._close(last=True), True
        return updates

    def _require_open(self) -> None:
        if self._finished:
            raise EscutaError("the stream has been finished; start another")

    def _close(self, last: bool) -> list[Update]:
        self._require_open()
        self._heard = joined(self._heard, self._hops.rest(last))
        if not self._speaking and is_steady(self._heard):
            return []
        with one_blas_thread:
            return list(self._end(keep=0))

    def _take(self, hop: Cepstra) -> Iterator[Update]:
        self._heard = joined(self._heard, hop)
        if not self._speaking:
            self._voice.catch_up(self._adapts)
            self._speaking = not is_steady(self._heard)
        if not self._speaking:
            self._drop(len(self._heard.level) - _LEAD_FRAMES)
        elif self._voice.fitted or len(self._heard.level) >= _FIRST_FRAMES:
            search = self._advance(len(self._heard.level) - self._ahead, _GROWTH)
            if self._endpoints.reached(self._heard):
                yield from self._end(keep=self._ahead)
            else:
                yield from self._partial(search)

    @property
    def _adapts(self) -> bool:
        return self._options.adapt_passes > 0

    def _advance(self, end: int, growth: float) -> Search:
        """Search up to that frame of the utterance."""
        voice, listener = self._voice, self._current()
        known = voice.remembered + len(self._heard.level)
        new = voice.fitted * self._frame_seconds < _SETTLED_SECONDS
        if stale := new and known >= growth * voice.fitted:
            voice.learn(self._heard, listener, self._adapts)
        if stale or self._search is None or listener is not self._listener:
            if self._search:
                self._search.abandon()
            self._listener, self._search = listener, listener.search(self._options)
            self._searched = 0
            self._endpoints.restart()
        start, adapted = max(0, self._searched - self._behind), voice.transform is not None
        features = voice.prepared(self._heard).features(start)
        frames = slice(self._searched - start, max(end - start, 0))
        for table in listener.model.scores(features, adapted, self._options, frames):
            self._search.advance(table)
            self._endpoints.see(table)
            self._searched += len(table)
        return self._search

    def _partial(self, search: Search) -> Iterator[Update]:
        vocabulary, time = self._listener.decoder.vocabulary, self._listener.time
        words = tuple(
            Word(text, time(step.start), time(step.end), 0.0)
            for step in search.so_far()
            for text in vocabulary.spell([step])
        )
        transcript = Transcript(words, self._searched * self._frame_seconds, complete=False)
        if transcript.text != self._shown:
            self._shown = transcript.text
            yield self._update(False, transcript)

    def _end(self, keep: int) -> Iterator[Update]:
        """The last `keep` frames go to the next utterance."""
        end = len(self._heard.level) - keep
        quick = end * self._frame_seconds <= _QUICK_SECONDS
        search = self._advance(end, _LAST_GROWTH if quick else math.inf if self._search else 1)
        cepstra = part(self._heard, 0, end)
        heard = Heard(self._listener, self._voice.prepared(cepstra), search.result(), self._options)
        transcript = heard.transcript()
        # What a grammar rejects and the model takes for a pause was only a noise.
        transcript = replace(transcript, rejected=transcript.rejected and self._endpoints.spoken)
        if transcript.words or transcript.rejected:
            self._voice.remember(cepstra, heard.labelled())
        else:
            self._voice.forget_noise()
        if transcript.words or transcript.rejected or self._shown:
            yield self._update(True, transcript)
        self._search, self._shown, self._speaking = None, "", False
        self._drop(end)

    def _drop(self, frames: int) -> None:
        if frames > 0:
            self._heard, self._offset = part(self._heard, frames), self._offset + frames

    def _update(self, final: bool, transcript: Transcript) -> Update:
        start = self._offset * self._frame_seconds
        end = start + transcript.duration
        return Update(final, shifted(transcript, start), round(start, 4), round(end, 4))


def _context(model: Model, options: DecoderOptions) -> tuple[int, int]:
    """The frames before and after one on which its scores depend."""
    side = _CONTEXT
    if model.projection is not None:
        side = model.projection.shape[1] // (model.features.cepstra + 1) // 2
    offsets = model.network.offsets.tolist() if model.network and options.network_share else []
    return side - min([0, *offsets]), side + max([0, *offsets])

"""What a stream has learnt of its speaker and microphone: a mean and a transform."""

from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np

from escuta.adaptation.fmllr import identity
from escuta.adaptation.unsupervised import Labelled, own_transform, shared_transform
from escuta.corpus import Utterance
from escuta.features import Cepstra, cepstral_mean, normalised, peak_scaled
from escuta.hearing import Listener
from escuta.live.hops import joined
from escuta.model import Model
from escuta.speaker_transforms import Prepared
from escuta.speakers import Recording

_MEMORY_SECONDS = 60  # older speech is forgotten, since speakers take turns
_NEWS_SHARE = 0.25  # of what is known; less is not worth a new fit


class _Said(NamedTuple):
    cepstra: Cepstra
    state: np.ndarray
    weight: np.ndarray


class Voice:
    def __init__(self, model: Model) -> None:
        self._model, self._history = model, deque[_Said]()
        self._mean = np.zeros(model.features.cepstra + 1, np.float32)
        self._peak = 0.0  # of the log energy
        self.transform: np.ndarray | None = None
        self.fitted = 0  # frames on which the mean and the transform rest
        self._unused = 0  # frames of the history that came after them

    @property
    def remembered(self) -> int:
        return sum(len(said.cepstra.level) for said in self._history)

    def prepared(self, cepstra: Cepstra) -> Prepared:
        options = self._model.features
        seconds = len(cepstra.level) * options.shift / options.sample_rate
        # Digital silence becomes the quietest sound heard, of which a new utterance has none yet.
        silent = self._history and np.isinf(cepstra.level).any()
        wider = joined(self._history[-1].cepstra, cepstra) if silent else cepstra
        wider = peak_scaled(wider, options, self._peak)
        values = normalised(wider, self._mean)[len(wider.level) - len(cepstra.level) :]
        recording = Recording(_LIVE, values, seconds, 0.0)
        return Prepared(recording, self._model.projection, self.transform)

    def remember(self, cepstra: Cepstra, labels: Labelled) -> None:
        self._history.append(_Said(cepstra, labels.state, labels.weight))
        self._unused += len(cepstra.level)
        while self._model.features.seconds(self.remembered) > _MEMORY_SECONDS:
            self._history.popleft()

    def forget_noise(self) -> None:
        """The last sound had no words, so the next must not count on what it taught."""
        if self.fitted > self.remembered - self._unused:
            self.fitted = min(self.fitted, self.remembered)
            self._unused = self.remembered
        if not self._history:
            self.transform = None

    def catch_up(self, adapt: bool) -> None:
        """Between utterances, learn from those that have ended."""
        if self._unused > _NEWS_SHARE * (self.remembered - self._unused):
            self._centre([])
            self._fit([], adapt)

    def learn(self, current: Cepstra, listener: Listener, adapt: bool) -> None:
        """Learn also from an utterance that has no result yet."""
        self._centre([current])
        self._fit([listener.label(self.prepared(current))] if adapt else [], adapt)

    def _centre(self, current: list[Cepstra]) -> None:
        heard = [said.cepstra for said in self._history] + current
        options = self._model.features
        self._peak = max((c.values[:, -1].max(initial=0) for c in heard), default=0)
        self._mean = cepstral_mean([peak_scaled(c, options, self._peak) for c in heard], options)
        self.fitted, self._unused = sum(len(cepstra.level) for cepstra in heard), 0

    def _fit(self, current: list[Labelled], adapt: bool) -> None:
        model, mixtures = self._model, self._model.acoustic.mixtures
        size = mixtures.means.shape[1]
        start = identity(size) if self.transform is None else self.transform
        parts = [
            Labelled(self.prepared(cepstra).plain(), start, state, weight)
            for cepstra, state, weight in (self._history if adapt else ())
        ]
        if parts := [part for part in parts + current if len(part.state)]:
            self.transform = shared_transform(parts, mixtures, model.basis)
            if len(parts) > 1:
                self.transform = own_transform(parts[-1], self.transform, mixtures, model.basis)


_LIVE = Utterance("", Path("the stream"), None)

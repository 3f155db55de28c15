"""Alignment that survives a wrong transcript.

Beside the words there is a model of speech in general. It scores less than the right words and
more than wrong ones, so it takes the speech that the transcript lacks, and words may be skipped
from it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.model import SPN, AcousticModel
from escuta.acoustic.scorer import score_path, score_states
from escuta.acoustic.tree import state_classes
from escuta.alignment.aligner import BEAM, Aligner
from escuta.alignment.transcript_graph import ENTER_LOST, NO_WORD, Detours, Phones, transcript_graph

LOST = -2  # in place of a word, for frames that the transcript does not account for
_SPOTTING_BEAM = 100.0
# Words that match by chance must not end the path that waits, so a small search has no beam.
_TOLERANT_BEAM, _UNPRUNED_CELLS = 2000.0, 4_000_000
_FRAMES_A_PHONE = 4, 16  # between these, words are taken to be those of the speech in their place
# What a stretch may lose against speech in general before a detour could pay, and before the words
# around it may have been pushed out of place too.
_SUSPECT, _FAR_REACHING = -0.7 * ENTER_LOST, -5 * ENTER_LOST
_MARGIN_WORDS = 2


class Frames(NamedTuple):
    """What each frame was aligned with."""

    word: np.ndarray  # its index, NO_WORD or LOST
    phone: np.ndarray
    segment: np.ndarray  # changes wherever a phone starts
    state: np.ndarray  # past the model's own for speech in general
    gain: np.ndarray  # its log-likelihood over that of speech in general

    @property
    def phone_starts(self) -> np.ndarray:
        return np.r_[True, np.diff(self.segment) != 0]


def general_speech(model: AcousticModel) -> Mixtures:
    """One state, with a Gaussian for each state of each phone, whatever its context."""
    mixtures = model.mixtures
    _, group = np.unique(
        state_classes(model.tree, mixtures.states)[mixtures.owner], return_inverse=True
    )
    weights = mixtures.weights * mixtures.sizes[mixtures.owner]
    totals = np.bincount(group, weights)[:, None]
    means, squares = (
        np.array([np.bincount(group, weights * column) for column in values.T]).T / totals
        for values in (mixtures.means, mixtures.variances + mixtures.means.astype(float) ** 2)
    )
    shares = np.full(len(means), 1 / len(means))
    return Mixtures(
        np.array([0, len(means)]),
        *(a.astype(np.float32) for a in (shares, means, squares - means**2)),
    )


class TolerantAligner:
    def __init__(self, model: AcousticModel, knows_noise: bool) -> None:
        """Unless the model `knows_noise`, noise and unknown words sound like speech in general."""
        self.model, self._background = model, general_speech(model)
        self._in_order = Detours(len(model.phones), in_order=True)
        # The background joins the model as one more phone, of one state.
        mixtures, loop = model.mixtures, np.zeros_like(model.transitions[:1])
        loop[0, 0, 1], loop[0, 1, 1:3] = 1.0, (0.9, 0.1)
        parts = zip(
            *((m.weights, m.means, m.variances) for m in (mixtures, self._background)), strict=True
        )
        first = np.r_[mixtures.first, mixtures.first[-1] + self._background.first[-1]]
        roots = np.pad(model.tree.roots, ((0, 1), (0, 0)), constant_values=~mixtures.states)
        if not knows_noise:
            roots[SPN] = roots[-1]
        self._extended = replace(
            model,
            phones=(*model.phones, ""),
            lengths=np.r_[model.lengths, 1],
            transitions=np.r_[model.transitions, loop],
            tree=model.tree._replace(roots=roots),
            mixtures=Mixtures(first, *map(np.concatenate, parts)),
        )

    def align(self, words: Sequence[Sequence[Phones]], features: np.ndarray) -> Frames:
        """Always answers. The plain alignment, far quicker, stands where it fits well."""
        plain = self._search(words, features, None)
        frames = plain and self._mended(words, features, plain)
        frames = frames or self._search(words, features, self._in_order)
        none = np.zeros(len(features), np.int32)
        return (
            self._fill_in(words, features, frames)
            if frames
            else Frames(none + LOST, none, none, none, 0.0 * none)
        )

    def spot(self, words: Sequence[Sequence[Phones]], features: np.ndarray) -> np.ndarray:
        """Each frame's word, where runs of the words may come in any order, or not at all."""
        frames = self._search(words, features, Detours(len(self.model.phones), in_order=False))
        return frames.word if frames else np.full(len(features), LOST)

    def _mended(
        self, words: Sequence[Sequence[Phones]], features: np.ndarray, frames: Frames
    ) -> Frames | None:
        """Search again, with detours, around each bad fit. None if the trouble is not local."""
        total = np.cumsum(frames.gain)
        fallen = np.maximum.accumulate(total.clip(0)) - total
        if fallen.max() < _SUSPECT:
            return frames
        if fallen.max() > _FAR_REACHING or not words:
            return None
        starts = frames.phone_starts
        for low, high in _suspect_words(fallen, frames, len(words)):
            begun = np.maximum.accumulate(frames.word)
            first = np.flatnonzero(np.r_[True, frames.word == low - 1])[-1] if low else 0
            span = slice(first, np.searchsorted(begun, high))
            if not (new := self._search(words[low:high], features[span], self._in_order)):
                return None
            new.word[new.word >= 0] += low
            # The two paths may be joined where they meet, in the words at each end.
            met = (new.word == frames.word[span]) & (new.state == frames.state[span])
            left, right = (np.flatnonzero(met & (new.word == k)) + 1 for k in (low, high - 1))
            if (low and not len(left)) or (high < len(words) and not len(right)):
                return None
            inner = slice(left[-1] if low else 0, right[0] if high < len(words) else None)
            for whole, part in zip((*frames, starts), (*new, new.phone_starts), strict=True):
                whole[span][inner] = part[inner]
        return frames._replace(segment=np.cumsum(starts))

    def _search(
        self, words: Sequence[Sequence[Phones]], features: np.ndarray, detours: Detours | None
    ) -> Frames | None:
        lost = len(self.model.phones)
        transcript = transcript_graph(words, detours=detours)
        aligner = Aligner.build(transcript, self._extended)
        phone, graph = transcript.phones.phone[aligner.states.edge], aligner.graph
        beam = BEAM if detours is None else _TOLERANT_BEAM if detours.in_order else _SPOTTING_BEAM
        if detours and not detours.in_order:
            graph = graph._replace(final=np.zeros_like(graph.final))
        elif detours and len(features) * len(graph.column) < _UNPRUNED_CELLS:
            beam = np.inf
        path = replace(aligner, graph=graph).best_path(features, beam, exhaust=bool(detours))
        if path is None:
            return None
        nodes, depth = path.states, aligner.states.depth[path.states]
        edge = aligner.states.edge[nodes]
        word = np.where(phone[nodes] == lost, LOST, transcript.word[edge])
        starts = np.r_[True, (edge[1:] != edge[:-1]) | (depth[1:] < depth[:-1])]
        state = graph.column[nodes]
        gain = (
            score_path(self._extended.mixtures, features, state)
            - score_states(self._background, features)[:, 0]
        )
        return Frames(word, phone[nodes], np.cumsum(starts), state, gain)

    def _fill_in(
        self, words: Sequence[Sequence[Phones]], features: np.ndarray, frames: Frames
    ) -> Frames:
        """Where skipped words and unexplained speech coincide, the words were only said oddly."""
        spoken = np.flatnonzero(frames.word >= 0)
        places, indices = (
            np.r_[-1, spoken, len(features)],
            np.r_[-1, frames.word[spoken], len(words)],
        )
        for k in np.flatnonzero(np.diff(indices) > 1):
            gap, skipped = (
                slice(places[k] + 1, places[k + 1]),
                words[indices[k] + 1 : indices[k + 1]],
            )
            pace = np.count_nonzero(frames.word[gap] == LOST) / sum(
                len(word[0]) for word in skipped
            )
            if _FRAMES_A_PHONE[0] <= pace <= _FRAMES_A_PHONE[1]:
                graph = self._search(skipped, features[gap], None)
                if graph is not None:
                    word = np.where(graph.word == NO_WORD, NO_WORD, graph.word + indices[k] + 1)
                    for whole, part in zip(
                        frames, graph._replace(word=word, segment=-graph.segment), strict=True
                    ):
                        whole[gap] = part
        return frames


def _suspect_words(fallen: np.ndarray, frames: Frames, words: int) -> list[list[int]]:
    """Ranges of words around each fall of the summed gain, from its start to its deepest."""
    suspect, begun = np.zeros(words, bool), np.maximum.accumulate(frames.word)
    for start, end in _runs(fallen > 0):
        if fallen[deepest := start + fallen[start:end].argmax()] >= _SUSPECT:
            low, high = begun[start] - _MARGIN_WORDS, begun[deepest] + _MARGIN_WORDS + 1
            suspect[max(low, 0) : high] = True
    return _runs(suspect)


def _runs(marked: np.ndarray) -> list[list[int]]:
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()

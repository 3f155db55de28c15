"""Pass 1: frame-synchronous beam search, with a token for each node and language model state."""

from dataclasses import replace

import numpy as np

from escuta.decoding import tokens
from escuta.decoding.labels import weights
from escuta.decoding.lookahead import Lookahead
from escuta.decoding.network import START_ROOT, Network
from escuta.decoding.outlook import outlook
from escuta.decoding.pseudo_states import PseudoStates, with_pseudo_states
from escuta.decoding.trellis import ENTRY, NO_ROOT, Scoring, Trellis
from escuta.errors import EscutaError
from escuta.jit import resized
from escuta.options import DecoderOptions, natural_beam

_MAX_TOKEN_BITS = 24  # about 1.3 GB


class FirstPass:
    """Feed it blocks of state scores; how the frames are split makes no difference."""

    def __init__(
        self,
        network: Network,
        pseudo: PseudoStates | None,
        ahead: Lookahead,
        options: DecoderOptions,
    ) -> None:
        self._pseudo, self._options = pseudo, options
        self._waiting = np.empty((0, len(network.followers.first) - 1), np.float32)
        limits = tokens.Limits(
            weights(options.lm_weight, options.word_penalty),
            natural_beam(options.beam),
            natural_beam(options.word_beam),
            options.max_active or 2**62,
        )
        status, entries = np.zeros(1, tokens.STATUS), np.empty(1 << 15, ENTRY)
        status["entries"], status["nodes"], status["width"] = 1, 1, limits.beam
        entries[0] = (0.0, 0, ahead.labels.end + 1, START_ROOT, ahead.lm.start, -1, 0)
        self._search = tokens.Search(
            network,
            ahead,
            limits,
            status,
            *_token_tables(status, 12),
            entries,
            np.full(len(network.roots) + 1, -1, np.int32),
            np.empty(tokens.BATCH + network.most_arcs, tokens.MOVE),
            np.empty(tokens.BATCH + network.most_arcs, tokens.MOVE),
            np.zeros(tokens.BINS, np.int32),
        )

    @property
    def lookahead(self) -> Lookahead:
        return self._search.ahead

    @property
    def work(self) -> int:
        """Tokens made so far: a measure of effort that no clock disturbs."""
        return int(self._search.status["work"][0])

    def advance(self, table: np.ndarray) -> None:
        """Search on through `table`, the (frames, tied states) log-likelihoods.

        The last few frames wait for those after them, which the acoustic look-ahead needs.
        """
        if self._pseudo is not None:
            table = with_pseudo_states(table, self._pseudo, self._options)
        table = np.concatenate(
            [self._waiting, table[:, : self._waiting.shape[1]]], dtype=np.float32
        )
        ready = max(0, len(table) - self._options.lookahead_frames)
        self._run(table, ready)
        self._waiting = table[ready:]

    def so_far(self) -> Trellis:
        """The trellis with the best path up to now."""
        search, status = self._search, self._search.status[0]
        best = search.tokens["back"][0] if status["tokens"] else status["entries"] - 1
        scoring = Scoring(search.ahead.lm, search.ahead.labels, search.limits.weights)
        return Trellis(search.entries[: status["entries"]], int(best), False, scoring)

    def finish(self) -> Trellis:
        """End the search. If no path reaches the end of a sentence, the result says so."""
        self._run(self._waiting, len(self._waiting))
        alive = self._search.tokens[: self._search.status["tokens"][0]].copy()
        self._search.status["closing"] = True
        # One more frame, which nothing can emit, lets the last words end.
        self._run(np.full((1, self._waiting.shape[1]), -np.inf, np.float32), 1)
        trellis = self.so_far()
        complete = bool((trellis.entries["root"] == NO_ROOT).any())
        entries = trellis.entries if complete else self._cut_short(trellis.entries, alive)
        ends = np.flatnonzero(entries["root"] == NO_ROOT)
        best = int(ends[entries["score"][ends].argmax()]) if len(ends) else trellis.best
        return replace(trellis, entries=entries, best=best, complete=complete)

    def _cut_short(self, entries: np.ndarray, alive: np.ndarray) -> np.ndarray:
        """End every path where it is, as when the audio stops in the middle of a word."""
        status, ends = self._search.status[0], np.zeros(len(alive), ENTRY)
        ends["score"], ends["back"] = alive["score"] + status["offset"], alive["back"]
        ends["frame"], ends["node"], ends["root"] = status["frame"], status["nodes"], NO_ROOT
        ends["label"] = self.lookahead.labels.end
        return np.concatenate([entries, ends])

    def _run(self, table: np.ndarray, frames: int) -> None:
        following, depth = self._search.network.followers, self._options.lookahead_frames
        ahead = outlook(table, frames, following, depth)
        scores, done = table[:frames] + ahead, 0
        while (done := done + tokens.advance(self._search, scores[done:], ahead[done:])) < frames:
            old, status = self._search, self._search.status
            if status["full"][0] == tokens.TOKENS_FULL:
                current, new, slots = _token_tables(status, len(old.tokens).bit_length())
                current[: len(old.tokens)] = old.tokens
                self._search = old._replace(tokens=current, new=new, slots=slots)
            else:
                self._search = old._replace(entries=resized(old.entries, 2 * len(old.entries)))


def _token_tables(status: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for 2**bits tokens, with a hash table that is at most a quarter full."""
    if bits > _MAX_TOKEN_BITS:
        raise EscutaError(f"over {2**_MAX_TOKEN_BITS} states are active; set beam or max_active")
    status["bits"] = bits + 2
    room = 1 << bits
    return np.zeros(room, tokens.TOKEN), np.zeros(room, tokens.TOKEN), np.zeros(4 * room, np.uint32)

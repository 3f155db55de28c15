"""Tuning Escuta's own decoder, repeating as little as possible."""

import dataclasses
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from escuta.corpus import Corpus
from escuta.decoding import Decoder
from escuta.decoding.trellis import Trellis
from escuta.digests import digest
from escuta.errors import EscutaError, log
from escuta.hearing import Heard
from escuta.model import BLOCK_FRAMES
from escuta.options import FIRST_PASS, SCORING, DecoderOptions
from escuta.parallel import Threads, Workers, ordered_map, timed, worker_count
from escuta.presets import with_shortcuts
from escuta.recognizer import Recognizer
from escuta.scoring import Score, align_words
from escuta.scoring.rates import scored_words
from escuta.speaker_transforms import Prepared
from escuta.speakers import Reader
from escuta.tuning import work as counted
from escuta.tuning.space import Values
from escuta.tuning.trials import Outcome
from escuta.tuning.work import Calibration, Work

_PROBE_UTTERANCES, _PROBE_FRAMES = 5, 800
_BEAMS_CAN_REACH = 0.8  # of the starting settings' time; most of the rest is not search
_LIMIT_CHECK_STEP = 4  # utterances
_TOGETHER = 8  # candidates, of which an interrupted run keeps all or none
_STACK = {"second_pass": "stack", "right_context": "best", "history": 1, "sentences": 3}
_PROBES: list[Values] = [
    {"beam": 45, "word_beam": 35, "max_active": 300, "top_gaussians": 2, "network_share": 0},
    {"beam": 65, "word_beam": 50, "max_active": 1500, "sentences": 4, "network_share": 1},
    {"beam": 90, "word_beam": 65, "max_active": 5000},
    {"beam": 55, "word_beam": 40, "max_active": 800, "lookahead_frames": 0, "top_gaussians": 4},
    _STACK | {"beam": 70, "word_beam": 0, "max_active": 1000, "lookup_range": 2},
    _STACK
    | {"beam": 150, "word_beam": 0, "max_active": 2000, "lookup_range": 9, "top_gaussians": 7},
]


class _Cache:
    """Keeps values up to a total size, dropping those used longest ago if `evicts`."""

    def __init__(self, limit: float, evicts: bool) -> None:
        self._limit, self._evicts, self._size = limit, evicts, 0
        self._held: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        """A worker starts with an empty one."""
        return _Cache, (self._limit, self._evicts)

    def get(self, key: Hashable, make: Callable[[], tuple[Any, int]]) -> Any:
        with self._lock:
            if key in self._held:
                self._held.move_to_end(key)
                return self._held[key][0]
        value, size = make()
        with self._lock:
            if key not in self._held and (self._evicts or self._size + size <= self._limit):
                self._held[key], self._size = (value, size), self._size + size
            while self._size > self._limit:
                self._size -= self._held.popitem(last=False)[1][1]
        return value


class OwnEngine:
    calibration: Calibration

    def __init__(
        self,
        recognizer: Recognizer,
        sample: Corpus,
        held_out: Corpus,
        cache_bytes: float,
        channel: int | None,
        jobs: int | None,
    ) -> None:
        self._held_out, self._channel, self._jobs = held_out, channel, jobs
        self._cache_bytes, self._ids = cache_bytes, [u.id for u in sample.utterances]
        recognizer.warm_up()
        reader = Reader(recognizer.model.features, cut=False)
        with Threads(jobs) as threads:
            self._speakers = list(reader.speakers(sample, channel, threads))
        self._start_from(recognizer)
        self._said = [
            scored_words(p.recording.utterance.text or "", recognizer.model.language)
            for p in self._prepared
        ]
        self.words = [len(said) for said in self._said]
        self.durations = [prepared.recording.seconds for prepared in self._prepared]

    def _start_from(self, recognizer: Recognizer) -> None:
        """Estimate the speakers' transforms, which then serve every candidate."""
        self._recognizer, self.start = recognizer, dataclasses.asdict(recognizer.options)
        found = {p.recording.utterance.id: p for p in self._adapted_by(recognizer)}
        self._prepared = [found[name] for name in self._ids if name in found]
        self._features = [prepared.features() for prepared in self._prepared]
        # Every candidate reads the scores in the same order, so evicting would leave none to reuse.
        self._tables = _Cache(0.8 * self._cache_bytes, evicts=False)
        self._trellises = _Cache(0.2 * self._cache_bytes, evicts=True)

    def _adapted_by(self, recognizer: Recognizer) -> list[Prepared]:
        with Threads(self._jobs) as threads:
            return list(recognizer.adapted(self._speakers, threads))

    def _hasty(self) -> Recognizer:
        return self._recognizer.with_options(**self.hastened(self.start))

    def allow_for(self, max_rtf: float) -> None:
        """Take the shortcuts where beams would have to be ruinously narrow to meet the limit."""
        options, some = self._recognizer.options, range(0, len(self.words), _LIMIT_CHECK_STEP)
        found = ordered_map(lambda u: self._decode(u, options, {})[1], some, self._jobs)
        if max_rtf < _BEAMS_CAN_REACH * sum(found) / sum(self.durations[u] for u in some):
            log.info("To meet --max-rtf, all settings take the shortcuts of the fast preset.")
            self._start_from(self._hasty())
            known = self.calibration
            self.calibration = dataclasses.replace(known, fixed_rtf=known.hastened_rtf)

    @property
    def _decoder(self) -> Decoder:
        return self._recognizer.listener.decoder

    def employ(self, workers: Workers) -> None:
        """Once it is calibrated. Each worker gets a copy, and caches its own utterances."""
        self._copy, self._workers = workers.keep(self), workers

    def identity(self) -> Any:
        model, grammar = self._recognizer.model, self._recognizer.listener.grammar
        # `tune --apply` changes the stored settings, which matter only through `start`.
        searched = (
            dataclasses.replace(model, decoder=DecoderOptions(), presets={}),
            grammar and (grammar.lm, grammar.lexicon),
        )
        return {"model": digest(searched), "start": self.start}

    def settings(self, changes: Values) -> Values:
        if fixed := [n for n in changes if n.startswith("adapt_") and changes[n] != self.start[n]]:
            raise EscutaError(f"{fixed[0]} cannot be tuned: transforms are estimated only once")
        return dataclasses.asdict(self._recognizer.options.updated(changes))

    def run(self, candidates: list[Values], part: slice) -> Iterator[Outcome]:
        choices = [DecoderOptions(**values) for values in candidates]
        for start in range(0, len(choices), _TOGETHER):
            yield from self._run_together(choices[start : start + _TOGETHER], part)

    def _run_together(self, choices: list[DecoderOptions], part: slice) -> Iterator[Outcome]:
        """A thread tries them all on one utterance, whose words its look-ahead then has cached."""
        utterances = range(len(self.words))[part]
        # The longest first, so that the threads end together.
        longest = sorted(utterances, key=lambda u: -self.durations[u])
        pieces = math.ceil(2 * worker_count(self._jobs) / max(len(utterances), 1))
        tasks = [(u, share) for u in longest for share in _shared_out(choices, pieces)]
        calls = ((self._copy, u, share) for u, share in tasks)
        decoded = self._workers.map(OwnEngine._decode_each, calls, [u for u, _ in tasks])
        results = {
            (u, options): result
            for (u, share), found in zip(tasks, decoded, strict=True)
            for options, result in zip(share, found, strict=True)
        }
        return (_outcome([results[u, options] for u in utterances]) for options in choices)

    def hastened(self, settings: Values) -> Values:
        return dataclasses.asdict(with_shortcuts(DecoderOptions(**settings)))

    def held_out(self, settings: Values) -> tuple[Score, float]:
        recognizer = self._recognizer.with_options(**settings)
        result = recognizer.evaluate(self._held_out, channel=self._channel, jobs=self._jobs)
        return result.score, result.rtf

    def _decode_each(self, u: int, choices: list[DecoderOptions]) -> list[tuple[int, float] | str]:
        results, tables = list[tuple[int, float] | str](), dict[tuple, np.ndarray]()
        for options in choices:
            try:
                results.append(self._decode(u, options, tables))
            except EscutaError as error:
                results.append(str(error))
        return results

    def _decode(
        self, u: int, options: DecoderOptions, tables: dict[tuple, np.ndarray]
    ) -> tuple[int, float]:
        """An utterance's errors, and the seconds that it would cost with nothing cached.

        `tables` keeps the last scores for the next candidate, in case the cache has no room.
        """
        frames, duration = len(self._features[u]), self.durations[u]
        if not self._prepared[u].recording.has_speech:
            return self.words[u], self.calibration.seconds({}, duration)

        def score() -> tuple[np.ndarray, int]:
            scores = self._scores(u, frames, options)
            return scores, scores.nbytes

        def table() -> np.ndarray:
            if (key := (u, _key(options, SCORING))) not in tables:
                tables.clear()
                tables[key] = self._tables.get(key, score)
            return tables[key]

        def search() -> tuple[tuple[Trellis, Work], int]:
            found = self._first_pass(table(), options)
            return found, found[0].entries.nbytes

        trellis, work = self._trellises.get((u, _key(options, FIRST_PASS)), search)
        scores = table() if options.second_pass == "stack" else None
        decoded = self._decoder.second_pass(trellis, scores, options)
        text = " ".join(self._decoder.vocabulary.spell(decoded.sentences[0].steps))
        heard = scored_words(text, self._recognizer.model.language)
        work = work | self._scoring_work(frames, options)
        work |= counted.second_pass_work(frames, trellis, decoded, options)
        errors = sum(said != got for said, got in align_words(self._said[u], heard))
        return errors, self.calibration.seconds(work, duration)

    def _scores(self, u: int, frames: int, options: DecoderOptions) -> np.ndarray:
        model, adapted = self._recognizer.model, self._prepared[u].transform is not None
        return np.concatenate([*model.scores(self._features[u][:frames], adapted, options)])

    def _scoring_work(self, frames: int, options: DecoderOptions) -> Work:
        model = self._recognizer.model
        share = options.network_share if model.network and options.adapt_passes else 0
        return counted.scoring_work(frames, options, share, model.acoustic.mixtures.largest)

    def _first_pass(self, table: np.ndarray, options: DecoderOptions) -> tuple[Trellis, Work]:
        search = self._decoder.start(options)
        for start in range(0, len(table), BLOCK_FRAMES):
            search.advance(table[start : start + BLOCK_FRAMES])
        trellis = self._decoder.finish(search, options)
        return trellis, counted.first_pass_work(len(table), search.work, trellis, options)

    def calibrate(self) -> Calibration:
        """Time each stage under a spread of settings, and price its work."""
        spoken = [u for u, p in enumerate(self._prepared) if p.recording.has_speech]
        if not spoken:
            raise EscutaError("the recordings hold no speech")
        probes = [DecoderOptions().updated(values) for values in _PROBES]
        for options in probes:  # so that building and compiling are not timed
            self._probe((spoken[0], options), 50)
        tasks = [(u, options) for options in probes for u in spoken[:_PROBE_UTTERANCES]]
        stages = zip(*ordered_map(self._probe, tasks, self._jobs), strict=True)
        prices = {name: p for stage in stages for name, p in counted.fit_prices(stage).items()}
        finishing = self._finishing_rtf(spoken[0])
        fixed, hastened = (
            finishing + sum(p.recording.cost for p in prepared) / sum(self.durations)
            for prepared in (self._prepared, self._adapted_by(self._hasty()))
        )
        return Calibration(fixed, hastened, prices)

    def _probe(self, task: tuple[int, DecoderOptions], frames: int = _PROBE_FRAMES) -> list:
        u, options = task
        table, scoring = timed(lambda _: self._scores(u, frames, options))(None)
        (trellis, work), first = timed(lambda _: self._first_pass(table, options))(None)
        decoded, second = timed(lambda _: self._decoder.second_pass(trellis, table, options))(None)
        return [
            (self._scoring_work(len(table), options), scoring),
            (work, first),
            (counted.second_pass_work(len(table), trellis, decoded, options), second),
        ]

    def _finishing_rtf(self, u: int) -> float:
        """Of the word times and confidences, which no candidate needs."""
        listener, options, features = self._recognizer.listener, DecoderOptions(), self._features[u]
        decoded = self._decoder.decode([self._scores(u, len(features), options)], options)
        start = time.thread_time()
        Heard(listener, self._prepared[u], decoded, options).transcript()
        return (time.thread_time() - start) / self.durations[u]


def _key(options: DecoderOptions, names: tuple[str, ...]) -> tuple:
    return tuple(getattr(options, name) for name in names)


def _shared_out(choices: list[DecoderOptions], pieces: int) -> list[list[DecoderOptions]]:
    """Those that share pass 1 stay together, so that two threads do not both run it."""
    groups: dict[tuple, list[DecoderOptions]] = {}
    for options in choices:
        groups.setdefault(_key(options, FIRST_PASS), []).append(options)
    together = [*groups.values()]
    return [[*chain(*together[k::pieces])] for k in range(min(pieces, len(together)))]


def _outcome(results: list[Any]) -> Outcome:
    for failure in (result for result in results if isinstance(result, str)):
        return Outcome([], 0.0, failure)
    return Outcome([errors for errors, _ in results], sum(seconds for _, seconds in results))

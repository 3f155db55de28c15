"""Going through a corpus in batches, here or on a cluster, and skipping those that are done.

A batch is up to half an hour of one speaker. Its utterances share a mean and a transform, so each
result depends on all of them, and on nothing else in the corpus.
"""

import dataclasses
import heapq
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from escuta import __version__
from escuta.audio import claimed_seconds
from escuta.cluster import open_workers
from escuta.corpus import Corpus, Share, Utterance
from escuta.digests import digest, file_digest
from escuta.errors import log
from escuta.files import write_text
from escuta.folders import hidden, owning
from escuta.parallel import Workers, lasting, ordered_map
from escuta.speakers import GROUP_SECONDS

_CALL_SECONDS = 60  # of speech, at least, so that a call to a worker is worth its cost

Batch = list[Utterance]
Results = Iterator[tuple[Utterance, Any]]


class Task(NamedTuple):
    tool: Any  # its `__reduce__` gives all on which results depend
    run: Callable[[Any, Corpus, int | None, int | None], Results]  # tool, corpus, channel, jobs
    result: Any  # the type of a result: tuples and dataclasses of plain values
    prepare: Callable[[Any], object] | None = None  # for the tool, on reaching a worker


@contextmanager
def ledger_for(output: Path | None, *, folder: bool) -> Iterator[Path | None]:
    """Lock an output, and yield where to keep its finished batches.

    A folder keeps them for later runs; a file, only until it is written.
    """
    if output is None or (output.exists() and not (output.is_file() or folder)):
        yield None
    elif folder:
        with owning(output):
            yield output / ".escuta-done"
    else:
        with owning(beside := hidden(output.resolve(), "work"), output):
            yield beside / "done"
            shutil.rmtree(beside / "done", ignore_errors=True)
        with suppress(OSError):
            beside.rmdir()


def in_batches(
    task: Task,
    corpus: Corpus,
    channel: int | None,
    jobs: int | None,
    cluster: str | None,
    ledger: Path | None,
) -> Results:
    """Yield results speaker by speaker. Unreadable files join the corpus's failures."""
    seconds = {u.id: claimed_seconds(u.audio, u.span) for u in corpus.utterances}
    batches = [
        batch
        for own in corpus.by_speaker()
        for batch in lasting(GROUP_SECONDS, ((u, seconds[u.id]) for u in own))
    ]
    order = {u.id: k for k, batch in enumerate(batches) for u in batch}
    with open_workers(jobs, cluster) as workers:
        book = _Ledger(ledger, task, channel, batches, jobs) if ledger else None
        done = {k for k in range(len(batches)) if book and book.read(k)}
        if done:
            count = sum(len(batches[k]) for k in done)
            log.info(f"{count} of {len(order)} utterance(s) are already done.")
        left = [batch for k, batch in enumerate(batches) if k not in done]
        if workers.remote:
            lengths = ((batch, sum(seconds[u.id] for u in batch)) for batch in left)
            results = _remotely(task, lasting(_CALL_SECONDS, lengths), corpus, channel, workers)
        else:
            results = task.run(task.tool, Share(left, corpus), channel, jobs)
        if book:
            earlier = (pair for k in sorted(done) for pair in book.read(k))
            fresh = book.recorded(results, order)
            results = heapq.merge(earlier, fresh, key=lambda pair: order[pair[0].id])
        yield from results


def _remotely(
    task: Task,
    shares: Iterable[list[Batch]],
    corpus: Corpus,
    channel: int | None,
    workers: Workers,
) -> Results:
    tool, listed = workers.keep(task.tool, task.prepare), {u.id: u for u in corpus.utterances}
    calls = (
        (task.run, tool, [[u.absolute() for u in batch] for batch in share], channel)
        for share in shares
    )
    for results, failures in workers.map(_on_worker, calls):
        for failure in failures:
            corpus.fail(failure)
        yield from ((listed[name], result) for name, result in results)


def _on_worker(run: Callable, tool: Any, batches: list[Batch], channel: int | None) -> tuple:
    share = Share(batches)
    return [(u.id, result) for u, result in run(tool, share, channel, 1)], share.failures


class _Ledger:
    """A file for each finished batch, with a digest of all that its results came from."""

    def __init__(
        self, folder: Path, task: Task, channel: int | None, batches: list[Batch], jobs: int | None
    ) -> None:
        self._folder, self._task, self._batches = folder, task, batches
        paths = list({u.audio for batch in batches for u in batch})
        files = dict(zip(paths, ordered_map(file_digest, paths, jobs), strict=True))
        method = digest(__version__, task.tool.__reduce__()[1], channel)
        self._keys = [
            digest(method, [(u.id, files[u.audio], u.span, u.text) for u in batch])
            if all(files[u.audio] for u in batch)
            else None
            for batch in batches
        ]

    def _path(self, k: int) -> Path:
        return self._folder / f"{digest(self._task.run.__name__, self._batches[k][0].id)}.json"

    def read(self, k: int) -> list[tuple[Utterance, Any]]:
        """Nothing if the file is absent, stale or damaged."""
        with suppress(OSError, ValueError, TypeError, RecursionError):
            key, stored = json.loads(self._path(k).read_bytes())
            if key and key == self._keys[k]:
                results = (_rebuilt(self._task.result, result) for result in stored)
                return list(zip(self._batches[k], results, strict=True))
        return []

    def recorded(self, results: Results, order: dict[str, int]) -> Results:
        """A batch with a failure is not kept, since the cause may be mended."""
        current, held = -1, list[Any]()
        for utterance, result in results:
            if (k := order[utterance.id]) != current:
                current, held = k, []
            held.append(result)
            if len(held) == len(self._batches[k]):
                write_text(self._path(k), json.dumps([self._keys[k], held], default=_values))
            yield utterance, result


def _values(record: Any) -> list[Any]:
    return [getattr(record, field.name) for field in dataclasses.fields(record)]


def _rebuilt(kind: Any, value: Any) -> Any:
    """JSON has made lists of tuples and dataclasses."""
    if not isinstance(value, list):
        return value
    if get_origin(kind) is tuple:
        kinds = get_args(kind)
        kinds = kinds[:1] * len(value) if ... in kinds else kinds
        return tuple(map(_rebuilt, kinds, value, strict=True))
    return kind(*map(_rebuilt, _field_types(kind), value, strict=True))


@cache
def _field_types(kind: type) -> tuple:
    return tuple(get_type_hints(kind).values())

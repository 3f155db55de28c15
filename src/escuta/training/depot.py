"""What a process keeps of its parts between passes. All of it can be computed again."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from escuta import __version__
from escuta.corpus import Share
from escuta.digests import digest, file_digest
from escuta.errors import EscutaError
from escuta.options import FeatureOptions
from escuta.parallel import Threads
from escuta.speakers import Reader
from escuta.store import Arrays, Held, Store
from escuta.training.parts import Part

UNREADABLE = -1


class Contents(NamedTuple):
    """What reading a part found."""

    key: str
    frames: list[int]  # of each utterance, or UNREADABLE
    failures: list[str]


class Depot:
    def __init__(
        self, options: FeatureOptions, channel: int | None, megabytes: float, folder: Path | None
    ) -> None:
        if not megabytes >= 0:
            raise EscutaError(f"--memory-mb {megabytes}: must be at least 0")
        self.store, self._front_end = Store(megabytes, folder), (options, channel)
        self._reader = Reader(options, cut=False)
        self._kept: dict[tuple[int, str], tuple[Hashable, Held]] = {}

    def __reduce__(self) -> tuple:
        """A worker starts with an empty one."""
        return Depot, (*self._front_end, self.store.megabytes, None)

    def get(self, part: Part, what: str, version: Hashable, make: Callable[[], Arrays]) -> Arrays:
        """Only the latest version of each thing is kept."""
        if (arrays := self.find(part, what, version)) is None:
            self._kept[part.number, what] = version, self.store.hold(arrays := make())
        return arrays

    def find(self, part: Part, what: str, version: Hashable) -> Arrays | None:
        found = self._kept.pop((part.number, what), None)
        if found is None or found[0] != version:
            return None
        self._kept[part.number, what] = found
        return found[1].arrays()

    def cepstra(self, part: Part) -> np.ndarray:
        """Of all the part's utterances, end to end."""
        arrays = self.find(part, "cepstra", part.key)
        if arrays is None and self.read(part).key != part.key:
            raise EscutaError(
                f"{part.speakers[0][0].audio}, or a recording listed near it, has changed during "
                "training or is not the same on every machine"
            )
        return self._kept[part.number, "cepstra"][1].arrays()["cepstra"]

    def read(self, part: Part) -> Contents:
        share, (options, channel) = Share(part.speakers), self._front_end

        def analyse() -> Arrays:
            groups = self._reader.speakers(share, channel, Threads(1), part.effect)
            found = {r.utterance: r.cepstra for group in groups for r in group}
            rows = [found[u] for u in share.utterances if u in found]
            frames = [len(found[u]) if u in found else UNREADABLE for u in share.utterances]
            return {
                "cepstra": np.concatenate(rows) if rows else np.empty((0, 0), np.float32),
                "frames": np.array(frames, np.int32),
            }

        files = {path: file_digest(path) for path in {u.audio for u in share.utterances}}
        audio = [[(u.id, files[u.audio], u.span) for u in own] for own in part.speakers]
        key = digest(__version__, options, channel, part.effect and part.effect.__name__, audio)
        # What could not be read is tried again, since the cause may have been mended.
        held = self.store.lasting(key, analyse, lambda old: UNREADABLE not in old["frames"])
        frames = held.arrays()["frames"].tolist()
        key = digest(key, frames)
        self._kept[part.number, "cepstra"] = key, held
        return Contents(key, frames, share.failures)

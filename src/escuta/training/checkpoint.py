"""The state of training after its last finished stage, from which a later run goes on.

Features and alignments are not in it: they follow from the audio and the last search's model.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from escuta.acoustic import storage
from escuta.acoustic.mixtures import Mixtures
from escuta.arrays import read_arrays, write_arrays
from escuta.errors import EscutaError, log
from escuta.folders import flush, owning
from escuta.store import Arrays, Held
from escuta.training.shards import Search, Space
from escuta.training.trainer import Trainer

_KIND = "a training checkpoint"
_SPACES = ("space", "searched")


@contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """Where the run that makes `output` keeps its stages and features until it has succeeded."""
    with owning(folder := output.with_name(f"{output.name}.escuta-work"), output):
        try:
            yield folder
        except KeyboardInterrupt:
            if any(folder.glob("*.bin")):
                log.info(f"Stopped. The same command resumes from {folder}.")
            raise
        for path in folder.iterdir():
            if path.suffix in (".bin", ".json", ".part"):
                path.unlink()
    with suppress(OSError):
        folder.rmdir()


@dataclass
class Finished:
    """What the stages so far have left, besides the trainer's model."""

    stages: int = 0
    unadapted: Mixtures | None = None
    basis: np.ndarray | None = None
    sets: list[Mixtures] = field(default_factory=list)  # earlier ones, to be pooled with the last


class Checkpoint:
    """With no path, it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._identity = path, dict[str, Any]()

    def require(self, identity: Mapping[str, Any]) -> None:
        """Add to what the result depends on. A stage that was saved with others is refused."""
        self._identity |= identity
        if self._path and self._path.exists():
            stored = self._guarded(lambda: dict(self._read()[0]["identity"]))
            if changed := [name for name in identity if stored.get(name) != identity[name]]:
                raise EscutaError(
                    f"{self._path.parent} holds an interrupted training run, and these have "
                    f"changed since: {', '.join(changed)}. Put them back to resume it, or delete "
                    "that folder to start again"
                )

    def save(self, trainer: Trainer, finished: Finished) -> None:
        if self._path is None:
            return
        search = trainer.search
        groups = {
            "model": storage.acoustic_arrays(trainer.model),
            "search": storage.acoustic_arrays(search.model),
            "data": {"mean": trainer.data_mean, "variance": trainer.data_variance},
            "basis": {} if finished.basis is None else {"basis": finished.basis},
            "unadapted": storage.mixture_arrays(finished.unadapted, "")
            if finished.unadapted
            else {},
        }
        groups |= {f"set {k}": storage.mixture_arrays(m, "") for k, m in enumerate(finished.sets)}
        sources = {f"{g}/{name}": (Held(own), name) for g, own in groups.items() for name in own}
        for name in _SPACES:
            space = getattr(trainer, name)
            sources |= {f"{name}/{k}": (own, "transforms") for k, own in space.transforms.items()}
            if space.projection is not None:
                sources[f"{name}/projection"] = Held({"": space.projection}), ""
        notes = {
            "identity": self._identity,
            "stages": finished.stages,
            "sets": len(finished.sets),
            "phones": trainer.model.phones,
            "search": [search.beam, search.soft, search.pauses],
            "trainer": [trainer.splits, trainer.log_likelihood, trainer.failed],
        }
        write_arrays(self._path, _KIND, notes, _OneAtATime(sources))
        flush(self._path)

    def restore(self, trainer: Trainer) -> Finished:
        if not (self._path and self._path.exists()):
            return Finished()
        return self._guarded(partial(self._restore, trainer))

    def _restore(self, trainer: Trainer) -> Finished:
        notes, arrays = self._read()
        groups: dict[str, Arrays] = {}
        for key, array in arrays.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = array

        def copied(group: str) -> Arrays:  # so that nothing maps the file when it is replaced
            return {name: array.copy() for name, array in groups.get(group, {}).items()}

        phones = tuple(notes["phones"])
        trainer.model = storage.read_acoustic(phones, copied("model"))
        trainer.search = Search(storage.read_acoustic(phones, copied("search")), *notes["search"])
        trainer.data_mean, trainer.data_variance = copied("data").values()
        trainer.splits, trainer.log_likelihood, trainer.failed = notes["trainer"]
        for name in _SPACES:
            own = groups.get(name, {})
            projection = own.pop("projection").copy() if "projection" in own else None
            held = {int(k): trainer.store.hold({"transforms": own[k].copy()}) for k in own}
            setattr(trainer, name, Space(projection, held))
        return Finished(
            int(notes["stages"]),
            storage.read_mixtures(copied("unadapted"), "") if "unadapted" in groups else None,
            copied("basis").get("basis"),
            [storage.read_mixtures(copied(f"set {k}"), "") for k in range(notes["sets"])],
        )

    def _read(self) -> tuple[Any, Arrays]:
        return read_arrays(self._path or "", _KIND)

    def _guarded(self, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except (EscutaError, ValueError, KeyError, TypeError) as error:
            raise EscutaError(
                f"cannot resume ({error}); delete {self._path} to start again"
            ) from None


class _OneAtATime(Mapping[str, np.ndarray]):
    """The speakers' transforms may not all fit in memory."""

    def __init__(self, sources: dict[str, tuple[Held, str]]) -> None:
        self._sources = sources

    def __getitem__(self, key: str) -> np.ndarray:
        held, name = self._sources[key]
        return held.arrays()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

"""Arrays that stay in memory up to a budget, and past it are mapped from files."""

import secrets
import shutil
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from escuta.arrays import read_arrays, write_arrays
from escuta.errors import EscutaError, log
from escuta.folders import scratch_folder

Arrays = dict[str, np.ndarray]

_KIND = "stored features"
_SPARE_BYTES = 256 << 20  # of the disk, which are left to others


class Held:
    """Its memory or its file is given back once nothing refers to it."""

    def __init__(self, place: Arrays | Path) -> None:
        self._place = place

    def arrays(self) -> Arrays:
        """A file is mapped afresh, so that its pages leave the process with the arrays."""
        if isinstance(self._place, Path):
            return read_arrays(self._place, _KIND, verify=False)[1]
        return self._place

    def __reduce__(self) -> tuple:
        return Held, (self.arrays(),)


class Store:
    """With no `folder`, files go to a temporary one."""

    def __init__(self, megabytes: float, folder: Path | None = None) -> None:
        self.megabytes, self._folder, self._room = megabytes, folder, megabytes * 2**20
        self._lock, self._spilled, self._cleanup = threading.RLock(), False, ExitStack()
        self.close = weakref.finalize(self, self._cleanup.close)
        if folder:
            self._cleanup.callback(_remove_passing, folder)
            _remove_passing(folder)

    def hold(self, arrays: Arrays, key: str | None = None) -> Held:
        size = sum(array.nbytes for array in arrays.values())
        with self._lock:
            if size <= self._room:
                self._room -= size
                weakref.finalize(held := Held(arrays), self._give_back, size)
                return held
            folder = self._make_room(size)
        path = folder / (f"{key}.bin" if key else f"{secrets.token_hex(8)}.part")
        write_arrays(path, _KIND, None, arrays, checksum=key is not None)
        held = Held(path)
        if key is None:
            weakref.finalize(held, _remove, path)
        return held

    def lasting(
        self, key: str, make: Callable[[], Arrays], usable: Callable[[Arrays], bool]
    ) -> Held:
        """`key` stands for all that `make` depends on, so a later run may take over its file."""
        if self._folder:
            with suppress(EscutaError):  # absent or damaged
                if usable(read_arrays(path := self._folder / f"{key}.bin", _KIND)[1]):
                    return Held(path)
        return self.hold(make(), key)

    def _give_back(self, size: int) -> None:
        with self._lock:
            self._room += size

    def _make_room(self, size: int) -> Path:
        self._folder = self._folder or self._cleanup.enter_context(scratch_folder())
        if not self._spilled:
            self._spilled = True
            log.info(
                f"The features exceed --memory-mb {self.megabytes:g}; the rest go to "
                f"{self._folder} until training ends."
            )
        if shutil.disk_usage(self._folder).free < size + _SPARE_BYTES:
            raise EscutaError(
                f"{self._folder}: the disk is nearly full; free some space, or raise --memory-mb"
            )
        return self._folder


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _remove_passing(folder: Path) -> None:
    """The files that are of no use to a later run."""
    for path in folder.glob("*.part"):
        _remove(path)

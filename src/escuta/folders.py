"""Folders that one run owns: locked against others, replaced whole, or removed afterwards."""

import ctypes
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock, Timeout

from escuta.errors import EscutaError
from escuta.files import PathLike, cannot_write

LOCK = ".escuta-lock"
_SCRATCH = "escuta-scratch-"
_SETTLED_SECONDS = 60  # a scratch folder younger than this may be about to get its lock
_AT_FDCWD, _EXCHANGE = -100, 2  # from the headers of Linux; macOS has the same flag


def hidden(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.escuta-{suffix}")


@contextmanager
def locked(lock: Path, output: PathLike) -> Iterator[None]:
    """Keep other runs from `output`. The system lets go of the lock if we are killed."""
    held = FileLock(lock, thread_local=False)
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        held.acquire(blocking=False)
    except Timeout:
        raise EscutaError(
            f"{output}: another run is writing there; wait for it, or choose another output"
        ) from None
    except OSError as error:
        raise cannot_write(output, error) from None
    try:
        yield
    finally:
        with suppress(OSError):
            lock.unlink()
        held.release()


@contextmanager
def owning(folder: Path, output: PathLike | None = None) -> Iterator[None]:
    """Make and lock a folder. If it is new and stays empty, it is removed again."""
    new = not os.path.lexists(folder)
    try:
        with locked(folder / LOCK, output or folder):
            yield
    finally:
        if new:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. Those that killed runs left behind are removed first."""
    for old in Path(tempfile.gettempdir()).glob(f"{_SCRATCH}*"):
        with suppress(OSError, EscutaError):
            if (
                not old.is_symlink()
                and time.time() - (old / LOCK).stat().st_mtime > _SETTLED_SECONDS
            ):
                with locked(old / LOCK, old):
                    shutil.rmtree(old)
    folder = Path(tempfile.mkdtemp(prefix=_SCRATCH))
    try:
        with locked(folder / LOCK, folder):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `folder` only once it is whole."""
    new, old = hidden(folder, "part"), hidden(folder, "old")

    def tidy() -> None:
        if old.exists() and not folder.exists():
            old.rename(folder)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)

    with locked(hidden(folder, "lock"), folder):
        try:
            tidy()
            new.mkdir()
            yield new
            for path in new.iterdir():
                flush(path)
            if not folder.exists():
                new.rename(folder)
            elif not _exchange(new, folder):
                folder.rename(old)
                new.rename(folder)
        except OSError as error:
            raise cannot_write(folder, error) from None
        finally:
            tidy()


def latest(folder: Path) -> Path:
    """`folder`, or where its contents are if a kill fell between the two renames above."""
    if not folder.exists() and (old := hidden(folder.resolve(), "old")).is_dir():
        return old
    return folder


def flush(path: Path) -> None:
    """Put a file on the disk, so that after a power cut its name does not lead to zeros."""
    if path.is_file() and os.access(path, os.W_OK):
        with path.open("rb+") as stream:
            os.fsync(stream.fileno())


def _exchange(a: Path, b: Path) -> bool:
    """Swap two names in one step, where the system and the file system can."""
    first, second = os.fsencode(a), os.fsencode(b)
    with suppress(AttributeError):  # an old C library
        if sys.platform == "linux":
            return not ctypes.CDLL(None).renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _EXCHANGE)
        if sys.platform == "darwin":
            return not ctypes.CDLL(None).renamex_np(first, second, _EXCHANGE)
    return False

"""Reading text and writing outputs so that a failure loses nothing."""

import filecmp
import gzip
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from escuta.errors import EscutaError

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 2**31 - 1  # after decompression; positions in a text are 32-bit


def read_text(path: PathLike, encoding: str = "utf-8") -> str:
    """Return a text file, or a gzipped one, with no byte-order mark and "\\n" line ends."""
    path = Path(path)
    data = bytearray()
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            too_large = path.stat().st_size > MAX_TEXT_BYTES
            while not too_large and (block := stream.read(1 << 20)):
                data += block
                too_large = len(data) > MAX_TEXT_BYTES
        if too_large:
            raise EscutaError(f"{path}: text files are limited to 2 GiB")
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise _wrong_encoding(path, data.count(b"\n", 0, error.start) + 1, encoding) from None
    except LookupError:
        raise EscutaError(f"--encoding {encoding}: no such text encoding") from None
    except (OSError, EOFError, zlib.error) as error:
        raise EscutaError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if "\0" in text:  # UTF-16 without a mark is also valid UTF-8
        raise _wrong_encoding(path, text.count("\n", 0, text.index("\0")) + 1, encoding)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _wrong_encoding(path: Path, line: int, encoding: str) -> EscutaError:
    return EscutaError(
        f"{path}:{line}: not {encoding} text; name its encoding with --encoding "
        "(cp1252, utf-16, ...)"
    )


def read_lines(path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line that is not blank."""
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        if line := line.strip():
            yield number, line


def _sibling(path: Path) -> Path:
    """An unused hidden name on the same file system, from which a rename is atomic."""
    return path.with_name(f".{path.name[:64]}.{secrets.token_hex(4)}.part")


@contextmanager
def replacing(path: PathLike, *, touch: bool = True) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole.

    Without `touch`, a file that has those contents already is left alone.
    """
    path = Path(path)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be renamed over
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = _sibling(target)
        try:
            with partial.open("xb") as stream:
                yield stream
            if touch or not (target.exists() and filecmp.cmp(partial, target, shallow=False)):
                partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None


def cannot_write(path: PathLike, error: OSError) -> EscutaError:
    return EscutaError(f"{path}: cannot write: {error.strerror or error}")


def write_text(path: PathLike, text: str | Iterable[str], *, touch: bool = True) -> None:
    with replacing(path, touch=touch) as stream:
        parts = [text] if isinstance(text, str) else text
        stream.writelines(part.encode(errors="surrogateescape") for part in parts)

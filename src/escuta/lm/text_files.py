"""Text files of any size, a piece at a time."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from escuta.errors import EscutaError
from escuta.files import PathLike

MAX_LINE = 1 << 27  # characters; a line is held whole

_PIECE_BYTES = 1 << 20


def read_texts(paths: Iterable[PathLike], encoding: str = "utf-8") -> Iterator[str]:
    """Pieces that join up to what `escuta.files.read_text` gives for each, and a line end."""
    try:
        "".encode(encoding)
    except LookupError, UnicodeError:
        raise EscutaError(f"--encoding {encoding}: no such text encoding") from None
    for path in map(Path, paths):
        try:
            yield from _pieces(path, encoding)
        except (OSError, EOFError, zlib.error) as error:
            raise EscutaError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
        yield "\n"


def _pieces(path: Path, encoding: str) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line, column, data = 1, 0, None
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
        while data != b"":
            data = stream.read(_PIECE_BYTES)
            try:
                piece = decoder.decode(data, final=not data)
            except UnicodeError as error:
                piece = "\n" * data.count(b"\n", 0, getattr(error, "start", 0)) + "\0"
            if (fault := piece.find("\0")) >= 0:  # UTF-16 without a mark is also valid UTF-8
                line += piece.count("\n", 0, fault)
                raise EscutaError(
                    f"{path}:{line}: not {encoding} text; name its encoding with --encoding"
                )
            yield piece.removeprefix("\ufeff") if (line, column) == (1, 0) else piece
            ends = piece.count("\n")
            line, column = line + ends, len(piece) - 1 - piece.rfind("\n") + (not ends) * column
            if column > MAX_LINE:
                raise EscutaError(f"{path}:{line}: a line is limited to {MAX_LINE} characters")

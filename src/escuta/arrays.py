"""One file of named arrays that maps into memory: a line of JSON, the raw data, a checksum."""

import json
import math
import mmap
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from escuta.errors import EscutaError
from escuta.files import PathLike, replacing

MAGIC = b"escuta arrays\n"
FORMAT_VERSION = 1

_ALIGNMENT, _CHECKSUM_BYTES = 64, 4
_TYPES = ("<f2", "<f4", "<f8", "<u2", "<i4", "<i8", "|b1")


def write_arrays(
    path: PathLike,
    kind: str,
    notes: Any,
    arrays: Mapping[str, np.ndarray],
    *,
    checksum: bool = True,
) -> None:
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    header = {"format": FORMAT_VERSION, "kind": kind, "arrays": layout, "notes": notes}
    # A file name that is not UTF-8 comes out as JSON's own escape.
    line = json.dumps(header, ensure_ascii=False).encode(errors="backslashreplace")
    with replacing(path) as stream:
        size, crc = stream.write(head := MAGIC + line + b"\n"), zlib.crc32(head)
        for array in arrays.values():
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            for chunk in (bytes(-size % _ALIGNMENT), data):
                size += stream.write(chunk)
                crc = zlib.crc32(chunk, crc) if checksum else 0
        stream.write(crc.to_bytes(_CHECKSUM_BYTES, "little") * checksum)


def holds_arrays(path: PathLike) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC


def read_arrays(
    path: PathLike, kind: str, *, verify: bool = True
) -> tuple[Any, dict[str, np.ndarray]]:
    if not holds_arrays(path):
        raise EscutaError(
            f"{path}: not {kind} in Escuta's form"
            if Path(path).exists()
            else f"{path}: no such file"
        )
    with Path(path).open("rb") as stream:
        stream.seek(len(MAGIC))
        line, at = stream.readline(), stream.tell()
        # Copy-on-write, since kernels would be compiled a second time for read-only arrays.
        pages = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY)
    data, arrays = np.ndarray(len(pages), np.uint8, pages), {}
    try:
        header = json.loads(line)
        if header["format"] != FORMAT_VERSION:
            raise EscutaError(f"{path}: its format is {header['format']}; upgrade Escuta")
        if header["kind"] != kind:
            raise EscutaError(f"{path}: this is {header['kind']}, not {kind}")
        for name, (dtype, shape) in header["arrays"].items():
            start = at + -at % _ALIGNMENT
            at = start + np.dtype(_TYPES[_TYPES.index(dtype)]).itemsize * math.prod(map(int, shape))
            if not start <= at <= len(data):
                raise EscutaError(f"{path}: the file is truncated")
            arrays[name] = data[start:at].view(dtype).reshape(shape)
        if verify and at < len(data):
            _verify(path, data[:at], data[at:])
        return header["notes"], arrays
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise EscutaError(f"{path}: the file is damaged: {error!r}") from None


def _verify(path: PathLike, data: np.ndarray, checksum: np.ndarray) -> None:
    if len(checksum) < _CHECKSUM_BYTES:
        raise EscutaError(f"{path}: the file is truncated")
    if checksum.tobytes() != zlib.crc32(data.data).to_bytes(_CHECKSUM_BYTES, "little"):
        raise EscutaError(f"{path}: the file is damaged: its checksum is wrong")


def page_out(arrays: Mapping[str, np.ndarray]) -> None:
    """Checking what `read_arrays` gave has brought it all into memory; use brings back less."""
    pages: Any = next(iter(arrays.values()))
    while isinstance(pages, np.ndarray):
        pages = pages.base
    if hasattr(pages, "madvise"):  # not on Windows
        pages.madvise(mmap.MADV_DONTNEED)


def within(values: np.ndarray, low: int, high: int) -> bool:
    return not values.size or bool(low <= values.min() and values.max() < high)


def are_offsets(first: np.ndarray, total: int) -> bool:
    """Whether `first` cuts `total` items into consecutive runs."""
    ends = first.ndim == 1 and len(first) > 1 and first[0] == 0 and first[-1] == total
    return bool(ends and (first[1:] >= first[:-1]).all())

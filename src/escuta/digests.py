"""Names for contents, by which a later run tells whether anything has changed."""

import dataclasses
import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

_PLAIN = {str, int, float, bool, type(None)}
_LENGTH = 32  # hexadecimal digits


def file_digest(path: Path) -> str | None:
    """None for what cannot be read, or only once as a pipe can."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:_LENGTH]
    except OSError:
        return None


def digest(*values: object) -> str:
    """Of arrays, containers and objects made of those, less what they have cached."""
    total = hashlib.sha256()
    for chunk in _chunks(values):
        total.update(ascii(chunk).encode() if isinstance(chunk, str) else chunk)
    return total.hexdigest()[:_LENGTH]


def _chunks(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}"
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    elif isinstance(value, set | frozenset):
        yield str(sorted(map(digest, value)))
    elif isinstance(value, dict):
        yield from _chunks(([*value], [*value.values()]))
    elif isinstance(value, list | tuple):
        if _is_plain(value):  # in one piece, since a lexicon has a million of them
            yield repr(value)
        else:
            yield f"{len(value)} items"
            for item in value:
                yield from _chunks(item)
    elif dataclasses.is_dataclass(value):
        yield from _chunks([getattr(value, f.name) for f in dataclasses.fields(value) if f.compare])
    elif type(value).__repr__ is object.__repr__:
        cached = {n for n, v in vars(type(value)).items() if isinstance(v, cached_property)}
        yield from _chunks({n: v for n, v in value.__getstate__().items() if n not in cached})
    else:
        yield repr(value)


def _is_plain(items: list | tuple) -> bool:
    while kinds := set(map(type, items)) - _PLAIN:
        if not kinds <= {list, tuple}:
            return False
        items = [inner for item in items if type(item) in kinds for inner in item]
    return True

"""Writing ARPA files."""

import gzip
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from escuta.files import PathLike, replacing
from escuta.jit import i64, inlined, tight_kernel, u64
from escuta.lm.ngram import NgramModel

_BUFFER_BYTES = 1 << 22
_NUMBER_BYTES = 32  # room for a line's two numbers and separators
_DECIMALS = 6


class _Rows(NamedTuple):
    word: np.ndarray
    history: np.ndarray
    log_prob: np.ndarray
    backoff: np.ndarray
    letters: np.ndarray  # word w is letters[first_letter[w]:first_letter[w + 1]]
    first_letter: np.ndarray


def write_arpa(model: NgramModel, path: PathLike) -> None:
    """Write the file, gzipped if its name ends in .gz."""
    with replacing(path) as stream:
        if Path(path).suffix == ".gz":
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                packed.writelines(_blocks(model))
        else:
            stream.writelines(_blocks(model))


def _blocks(model: NgramModel) -> Iterator[bytes]:
    spelt = [word.encode() for word in model.words]
    letters = np.frombuffer(b"".join(spelt), np.uint8)
    first_letter = np.cumsum([0, *map(len, spelt)])
    rows = _Rows(model.word, model.history, model.log_prob, model.backoff, letters, first_letter)
    longest_line = model.order * (max(map(len, spelt)) + 1) + _NUMBER_BYTES
    buffer = np.empty(_BUFFER_BYTES + longest_line, np.uint8)

    listed = "".join(f"ngram {n}={count}\n" for n, count in enumerate(model.counts, 1))
    yield f"\\data\\\n{listed}".encode()
    row = 0
    for n, count in enumerate(model.counts, 1):
        yield f"\n\\{n}-grams:\n".encode()
        end = row + count
        while row < end:
            row, size = _format(rows, row, end, np.empty(n, np.int32), buffer)
            yield buffer[:size].tobytes()
    yield b"\n\\end\\\n"


@tight_kernel
def _format(rows: _Rows, start: int, end: int, ngram: np.ndarray, out: np.ndarray) -> tuple:
    at = 0
    for row in range(start, end):
        if at > _BUFFER_BYTES:
            return row, at
        part = row
        for k in range(len(ngram) - 1, -1, -1):
            ngram[k], part = rows.word[part], rows.history[part] - 1
        at = _put_number(out, at, rows.log_prob[row])
        for k in range(len(ngram)):
            at = _put(out, at, ord(" ") if k else ord("\t"))
            for letter in range(rows.first_letter[ngram[k]], rows.first_letter[ngram[k] + 1]):
                at = _put(out, at, rows.letters[letter])
        if row + 1 < len(rows.backoff) and rows.backoff[row + 1] != 0:
            at = _put_number(out, _put(out, at, ord("\t")), rows.backoff[row + 1])
        at = _put(out, at, ord("\n"))
    return end, at


@inlined
def _put(out: np.ndarray, at: int, byte: int) -> int:
    out[u64(at)] = byte
    return at + 1


@inlined
def _put_number(out: np.ndarray, at: int, natural_log: float) -> int:
    if natural_log < 0:
        at = _put(out, at, ord("-"))
    value = i64(abs(natural_log) * (10**_DECIMALS / math.log(10)) + 0.5)
    length, bound = _DECIMALS + 2, 10 ** (_DECIMALS + 1)
    while value >= bound:
        length, bound = length + 1, bound * 10
    for place in range(length):
        if place == _DECIMALS:
            out[at + length - 1 - place] = ord(".")
        else:
            out[at + length - 1 - place] = ord("0") + value % 10
            value //= 10
    return at + length

"""Writing ARPA files."""

import gzip
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from escuta.files import PathLike, replacing
from escuta.jit import i64, inlined, tight_kernel, u32, u64
from escuta.lm.ngram import NgramModel

_BUFFER_BYTES = 1 << 20
_NUMBER_BYTES = 32  # room for a line's two numbers and separators
_DECIMALS = 6
_STRIDE = 8  # bytes copied at once, wanted or not, which spares most words a loop


class _Rows(NamedTuple):
    word: np.ndarray
    log_prob: np.ndarray
    first: np.ndarray
    backoff: np.ndarray
    letters: np.ndarray  # word w and a space are letters[first_letter[w]:first_letter[w + 1]]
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
    spelt = [f"{word} ".encode() for word in model.words]
    letters = np.frombuffer(b"".join([*spelt, bytes(_STRIDE)]), np.uint8)
    first_letter = np.cumsum([0, *map(len, spelt)])
    rows = _Rows(model.word, model.log_prob, model.first, model.backoff, letters, first_letter)
    history = np.empty(model.order * max(map(len, spelt)) + _STRIDE, np.uint8)
    buffer = np.empty(_BUFFER_BYTES + len(history) + _NUMBER_BYTES, np.uint8)

    listed = "".join(f"ngram {n}={count}\n" for n, count in enumerate(model.counts, 1))
    yield f"\\data\\\n{listed}".encode()
    row = 0
    for n, count in enumerate(model.counts, 1):
        yield f"\n\\{n}-grams:\n".encode()
        end, states = row + count, np.zeros(n, np.int64)
        while row < end:
            row, size = _format(rows, row, end, states, history, buffer)
            yield buffer[:size].tobytes()
    yield b"\n\\end\\\n"


@tight_kernel
def _format(
    rows: _Rows, start: int, end: int, states: np.ndarray, history: np.ndarray, out: np.ndarray
) -> tuple:
    """Write lines until `out` is full. Return the next row and the bytes written."""
    at = length = 0
    for row in range(start, end):
        if at > _BUFFER_BYTES:
            return row, at
        if row == start or row >= rows.first[states[-1] + 1]:
            length = _spell_history(rows, row, states, history)
        at = _put(out, _put_number(out, at, rows.log_prob[row]), ord("\t"))
        at = _put_word(out, _copy(out, at, history, 0, length), rows, row) - 1
        if row + 1 < len(rows.backoff) and rows.backoff[row + 1] != 0:
            at = _put_number(out, _put(out, at, ord("\t")), rows.backoff[row + 1])
        at = _put(out, at, ord("\n"))
    return end, at


@inlined
def _spell_history(rows: _Rows, row: int, states: np.ndarray, out: np.ndarray) -> int:
    """`states[k]` is the history's first k words. As rows are sorted, each only moves on."""
    for k in range(len(states) - 1, 0, -1):
        while rows.first[states[k] + 1] <= row:
            states[k] += 1
        row = states[k] - 1
    at = 0
    for k in range(1, len(states)):
        at = _put_word(out, at, rows, states[k] - 1)
    return at


@inlined
def _put(out: np.ndarray, at: int, byte: int) -> int:
    out[u64(at)] = byte
    return at + 1


@inlined
def _copy(out: np.ndarray, at: int, source: np.ndarray, start: int, length: int) -> int:
    for done in range(0, length, _STRIDE):
        for k in range(_STRIDE):
            out[u64(at + done + k)] = source[u64(start + done + k)]
    return at + length


@inlined
def _put_word(out: np.ndarray, at: int, rows: _Rows, row: int) -> int:
    start = rows.first_letter[rows.word[row]]
    return _copy(out, at, rows.letters, start, rows.first_letter[rows.word[row] + 1] - start)


@inlined
def _put_digits(out: np.ndarray, at: int, value: int, count: int) -> int:
    for place in range(count):
        _put(out, at + count - 1 - place, ord("0") + u32(value) % u32(10))
        value = u32(value) // u32(10)
    return at + count


@inlined
def _put_number(out: np.ndarray, at: int, natural_log: float) -> int:
    if natural_log < 0:
        at = _put(out, at, ord("-"))
    value = u64(abs(natural_log) * (10**_DECIMALS / math.log(10)) + 0.5)
    whole, fraction = i64(value // u64(10**_DECIMALS)), i64(value % u64(10**_DECIMALS))
    digits = 1 if whole < 10 else int(math.log10(whole)) + 1
    at = _put(out, _put_digits(out, at, whole, digits), ord("."))
    return _put_digits(out, at, fraction, _DECIMALS)

"""The binary form of a language model, which loads at once."""

import re
from pathlib import Path

import numpy as np

from escuta.arrays import are_offsets, holds_arrays, page_out, read_arrays, within, write_arrays
from escuta.errors import EscutaError
from escuta.files import PathLike
from escuta.lm.arpa_reader import read_arpa
from escuta.lm.arpa_writer import write_arpa
from escuta.lm.ngram import MAX_ORDER, NgramModel
from escuta.text import SENTENCE_END, SENTENCE_START

LANGUAGE_MODEL = "a language model"
_ARRAYS = {"word": np.int32, "log_prob": np.float32, "first": np.int32, "backoff": np.float32}
_LARGEST = 60_000  # log weight; an ARPA file leads to no larger one, and the writer has room for it
_UNWRITABLE = re.compile("[\ud800-\udfff]")


def read_lm(path: PathLike, encoding: str = "utf-8") -> NgramModel:
    """Read an ARPA file or the binary form."""
    return read_binary(path) if holds_arrays(path) else read_arpa(path, encoding)


def write_lm(model: NgramModel, path: PathLike) -> None:
    """Write the binary form if the name ends in .bin, and else an ARPA file."""
    (write_binary if Path(path).suffix == ".bin" else write_arpa)(model, path)


def write_binary(
    model: NgramModel, path: PathLike, kind: str = LANGUAGE_MODEL, *, compact: bool = False
) -> None:
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    if compact:
        arrays |= {name: arrays[name].astype(np.float16) for name in ("log_prob", "backoff")}
        arrays["word"] = model.word.astype(np.uint16 if len(model.words) <= 2**16 else np.int32)
    write_arrays(path, kind, {"words": model.words, "counts": model.counts}, arrays)


def read_binary(path: PathLike, kind: str = LANGUAGE_MODEL) -> NgramModel:
    notes, arrays = read_arrays(path, kind)
    try:
        typed = [np.asarray(arrays[name], dtype).ravel() for name, dtype in _ARRAYS.items()]
        model = NgramModel(list(map(str, notes["words"])), tuple(map(int, notes["counts"])), *typed)  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise EscutaError(f"{path}: the file is damaged: {error!r}") from None
    if not _is_sound(model):
        raise EscutaError(f"{path}: the file is damaged: its tables do not fit together")
    page_out(arrays)
    return model


def _is_sound(model: NgramModel) -> bool:
    """Kernels do not check bounds, so every index must be right before one runs."""
    size, counts, rows = len(model.words), model.counts, len(model.word)
    if not (0 < len(counts) <= MAX_ORDER and min(counts) >= 0 and counts[0] == size):
        return False
    bounds = np.cumsum([0, *counts])
    return bool(
        bounds[-1] == rows == len(model.log_prob)
        and len(model.first) - 1 == len(model.backoff) == 1 + bounds[-2]
        and are_offsets(model.first, rows)
        and np.array_equal(model.first[1 + bounds[:-1]], bounds[1:])
        and np.array_equal(model.word[:size], np.arange(size))
        and within(model.word, 0, size)
        and _rises_in_each_state(model)
        and within(model.log_prob, -_LARGEST, _LARGEST)
        and within(model.backoff, -_LARGEST, _LARGEST)
        and len(distinct := set(model.words)) == size
        and distinct >= {SENTENCE_START, SENTENCE_END}
        and not _UNWRITABLE.search("".join(model.words))
    )


def _rises_in_each_state(model: NgramModel) -> bool:
    rises = np.r_[True, model.word[1:] > model.word[:-1], True]
    rises[model.first] = True
    return bool(rises.all())

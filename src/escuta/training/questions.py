"""The sets of phones that the tying trees may ask about."""

import math
import re
from collections.abc import Sequence

import numpy as np

from escuta.errors import EscutaError
from escuta.files import PathLike, read_lines
from escuta.jit import inlined, kernel
from escuta.lexicon import SILENCE

_HTK_QUESTION = re.compile(r"QS\s+\S+\s*\{(.*)\}")
_HTK_DECORATION = re.compile(r'^"?(?:\*\+)?|(?:-\*)?"?$')
_FACTORS = 8  # variances that share a logarithm; too few for their product to overflow


@inlined
def log_likelihood(moments: np.ndarray, floor: np.ndarray) -> float:
    """For [count, Σx, Σx²], the log-likelihood of one Gaussian, less a constant a frame."""
    size, scale = len(floor), 1 / max(moments[0], 1e-10)
    total, product = 0.0, 1.0
    for d in range(size):
        product *= max(scale * moments[1 + size + d] - (scale * moments[1 + d]) ** 2, floor[d])
        if d % _FACTORS == 0:
            total, product = total + math.log(product), 1.0
    return -0.5 * moments[0] * (total + math.log(product))


@kernel
def _of_phones(moments: np.ndarray, floor: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(moments))
    for phone in range(len(moments)):
        for state in moments[phone]:
            totals[phone] += log_likelihood(state, floor)
    return totals


def clustered_questions(moments: np.ndarray, floor: np.ndarray) -> list[frozenset[int]]:
    """Every group that forms as phones merge bottom-up; `moments` is (phones, states, moments).

    A neighbour is heard through its near end, so the phones are clustered by each of their states
    as well as by all of them together.
    """
    seen = np.flatnonzero(moments[:, :, 0].sum(axis=1) > 0).tolist()
    # Phones count alike: otherwise rare ones would merge first, however unlike they are.
    balanced = moments[seen] / moments[seen][:, :, :1].clip(1e-10)
    groups = [frozenset([phone]) for phone in seen]
    for view in (balanced, *np.split(balanced, balanced.shape[1], axis=1)):
        groups += _merge_all(groups[: len(seen)], view.copy(), floor)
    return list(dict.fromkeys(groups))


def _merge_all(
    groups: list[frozenset[int]], moments: np.ndarray, floor: np.ndarray
) -> list[frozenset[int]]:
    def losses(k: int) -> np.ndarray:
        row = own + own[k] - _of_phones(moments + moments[k], floor)
        return np.where(alive & (np.arange(len(row)) != k), row, np.inf)

    own, alive = _of_phones(moments, floor), np.ones(len(groups), bool)
    loss, merged = np.array([losses(k) for k in range(len(groups))]), []
    for _ in range(len(groups) - 2):
        a, b = map(int, np.unravel_index(loss.argmin(), loss.shape))
        groups[a] |= groups[b]
        merged.append(groups[a])
        moments[a] += moments[b]
        own[a], alive[b] = _of_phones(moments[a : a + 1], floor)[0], False
        loss[b], loss[:, b] = np.inf, np.inf
        loss[a] = loss[:, a] = losses(a)
    return merged


def read_questions(path: PathLike, phones: Sequence[str], encoding: str) -> list[frozenset[int]]:
    """Read lines of `name: phone phone ...`, or the QS lines of an HTK tree script."""
    ids = {"SIL": phones.index(SILENCE)} | {phone: index for index, phone in enumerate(phones)}
    lines = [(n, line) for n, line in read_lines(path, encoding) if not line.startswith("#")]
    htk = any(_HTK_QUESTION.match(line) for _, line in lines)
    questions = []
    for number, line in lines:
        if found := _HTK_QUESTION.match(line):
            members = [_HTK_DECORATION.sub("", item.strip()) for item in found[1].split(",")]
        elif htk:
            continue
        else:
            name, *members = line.split()
            if name in ids or not name.endswith(":"):  # "a:" can be a phone
                members.append(name)
        if unknown := [member for member in members if member not in ids]:
            raise EscutaError(f"{path}:{number}: the lexicon has no phone {unknown[0]!r}")
        questions.append(frozenset(ids[member] for member in members))
    if not any(questions):
        raise EscutaError(f"{path}: no questions; each line must be `name: phone phone ...`")
    return list(dict.fromkeys(questions))

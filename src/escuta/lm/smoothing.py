"""Turning counts into probabilities; the formulas are as in Chen and Goodman (1998).

Each method gives, for one order, the probability that each n-gram keeps for itself. What is left
of a history's mass goes to the order below: to all words if interpolated, else to the unseen.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from escuta.errors import log
from escuta.jit import tight_kernel
from escuta.lm.automaton import lower_bound
from escuta.lm.counts import COUNTS_TOLD_APART, Counts, tally
from escuta.lm.ngram import NEVER, NgramModel
from escuta.lm.sentences import START
from escuta.lm.tables import normalised
from escuta.lm.windows import Windows

Smoothing = Literal["kneser-ney", "witten-bell", "katz"]

_FIXED_DISCOUNTS = np.array([0, 0.5, 1.0, 1.5])
_KATZ_COUNTS = COUNTS_TOLD_APART - 3  # five; larger ones are trusted as they are


class _Table(NamedTuple):
    """The arrays of an `NgramModel`, with plain probabilities until all are known."""

    word: np.ndarray
    prob: np.ndarray
    first: np.ndarray
    backoff: np.ndarray
    suffix: np.ndarray  # of each state: itself less its first word


def smoothed(
    words: list[str], windows: Windows, min_counts: Sequence[int], method: Smoothing, warn: bool
) -> NgramModel:
    """N-grams seen less than their order's `min_counts` give their mass to the back-off weight."""
    word, first, orders = tally(windows, min_counts, continuations=method == "kneser-ney")
    sizes = tuple(len(grams.times) for grams in orders)
    table = _Table(
        word,
        np.empty(len(word), np.float32),
        first,
        np.ones(len(first) - 1, np.float32),
        np.zeros(len(first) - 1, np.int32),
    )
    state, unestimated = 0, []
    for n, grams in enumerate(orders, 1):
        if (discounts := _discounts(method, grams.with_count)) is None:
            discounts = _FIXED_DISCOUNTS
            unestimated.append(str(n))
        _estimate(table, state, grams, discounts, method == "witten-bell", method == "katz")
        state += len(grams.total)
    if unestimated and warn:
        log.warning(
            "The text is too small or repetitive to estimate discounts for order "
            f"{', '.join(unestimated)}; 0.5, 1 and 1.5 stand in."
        )
    log_prob, backoff = (np.log(values, out=values) for values in (table.prob, table.backoff))
    log_prob[START] = NEVER
    model = NgramModel(words, sizes, table.word, log_prob, table.first, backoff)
    return normalised(model) if method == "katz" else model


# P(w | h) = (count(h w) - D) / total(h) + left_over(h) * P(w | h less its first word)
@tight_kernel
def _estimate(
    table: _Table, start: int, grams: Counts, discounts: np.ndarray, witten_bell: bool, katz: bool
) -> None:
    """Fill in one order, whose histories are the states from `start` on."""
    first, base, most = table.first, table.first[start], len(discounts) - 1
    for history in range(len(grams.total)):
        state, own = start + history, 0.0
        for count in grams.times[first[state] - base : first[state + 1] - base]:
            own += count - discounts[min(count, most)]
        total = max(grams.total[history], 1.0) + witten_bell * grams.types[history]
        total += katz and own >= total  # a history with only trusted counts must leave some mass
        left_over = 1 - own / total
        lower, end = first[table.suffix[state]], first[table.suffix[state] + 1]
        for row in range(first[state], first[state + 1]):
            count = grams.times[row - base]
            prob = (count - discounts[min(count, most)]) / total
            if state == 0:
                table.prob[row] = prob + left_over / (first[1] - 1)
                continue
            # The suffix is there: it is seen no less often, and its cut-off is no higher.
            lower = lower_bound(table.word, lower, end, table.word[row])
            table.prob[row] = prob if katz else prob + left_over * table.prob[lower]
            if row + 1 < len(table.suffix):
                table.suffix[row + 1] = lower + 1
        table.backoff[state] = left_over if state else 1.0


def _discounts(method: Smoothing, with_count: np.ndarray) -> np.ndarray | None:
    """What each count gives up; the last value serves all larger counts."""
    if method == "witten-bell":
        return np.zeros(1)
    return (_kneser_ney if method == "kneser-ney" else _good_turing)(with_count)


def _kneser_ney(n: np.ndarray) -> np.ndarray | None:
    """D(k) = k - (k + 1) Y n[k + 1] / n[k] with Y = n[1] / (n[1] + 2 n[2]), for k = 1, 2, 3+."""
    k = np.arange(1, 4)
    if not n[1:5].all():
        return None
    discounts = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
    return np.r_[0, discounts] if (discounts > 0).all() else None


def _good_turing(n: np.ndarray) -> np.ndarray | None:
    """Katz's discounts, for as many small counts as the text gives valid ones."""
    for most in range(_KATZ_COUNTS, 1, -1):
        k = np.arange(1, most + 1)
        if n[1 : most + 2].all() and (trusted := (most + 1) * n[most + 1] / n[1]) < 1:
            ratios = ((k + 1) * n[k + 1] / (k * n[k]) - trusted) / (1 - trusted)
            if ((ratios > 0) & (ratios < 1)).all():
                return np.r_[0, k * (1 - ratios), 0]
    return None

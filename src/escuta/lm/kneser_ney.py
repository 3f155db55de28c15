"""Interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from escuta.errors import log
from escuta.lm.counts import Counts
from escuta.lm.ngram import NEVER, NgramModel
from escuta.lm.sentences import START

_FIXED_DISCOUNTS = np.array([0, 0.5, 1.0, 1.5])


def kneser_ney(words: list[str], orders: list[Counts], min_counts: Sequence[int]) -> NgramModel:
    """N-grams seen less than their order's `min_counts` give their mass to the back-off weight.

    p(w | h) = (c(hw) - D(c)) / c(h·) + γ(h) p(w | h'), where γ(h) is the mass left over.
    """
    keys, log_probs, backoffs, unestimated = [], [], [], []
    lower, renumbered = np.array([1 / (len(words) - 1)]), np.zeros(1, np.int64)
    for n, (grams, counts) in enumerate(zip(orders, _adjusted_counts(orders), strict=True)):
        discounts = _discounts(counts)
        if discounts is None:
            discounts = _FIXED_DISCOUNTS
            unestimated.append(str(n + 1))
        kept = grams.seen >= (min_counts[n] if n else 0)
        totals = np.bincount(grams.history, counts, len(lower)).clip(1)
        prob = (counts - discounts[counts.clip(max=3)]) * kept / totals[grams.history]
        left_over = 1 - np.bincount(grams.history, prob, len(lower))
        prob += left_over[grams.history] * lower[grams.suffix]
        if n:
            backoffs.append(np.log(left_over[renumbered >= 0]))
        keys.append(renumbered[grams.history[kept]] * len(words) + grams.word[kept])
        log_probs.append(np.log(prob[kept]))
        lower, renumbered = prob, np.where(kept, np.cumsum(kept) - 1, -1)
    log_probs[0][START] = NEVER
    if unestimated:
        log.warning(
            "The text is too small or repetitive to estimate Kneser-Ney discounts for order "
            f"{', '.join(unestimated)}; 0.5, 1 and 1.5 stand in."
        )
    return NgramModel.from_orders(words, keys, log_probs, backoffs)


def _adjusted_counts(orders: list[Counts]) -> list[np.ndarray]:
    """Below the top order an n-gram counts the distinct words seen before it, if any can be."""
    adjusted = []
    for grams, longer in pairwise(orders):
        preceded = np.bincount(longer.suffix, minlength=len(grams.seen)).astype(np.int32)
        adjusted.append(np.where(preceded > 0, preceded, grams.seen))
    adjusted.append(orders[-1].seen.copy())
    adjusted[0][START] = 0
    return adjusted


def _discounts(counts: np.ndarray) -> np.ndarray | None:
    """D(k) = k - (k + 1) Y n[k + 1] / n[k] with Y = n[1] / (n[1] + 2 n[2]), for k = 1, 2, 3+."""
    n, k = np.bincount(counts.clip(max=5), minlength=6), np.arange(1, 4)
    if not n[1:5].all():
        return None
    discounts = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
    return np.r_[0, discounts] if (discounts > 0).all() else None

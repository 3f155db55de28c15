"""Turning counts into probabilities; the formulas are as in Chen and Goodman (1998).

Each method gives, for one order, the probability that each n-gram keeps for itself. What is left
of a history's mass goes to the order below: to all words if interpolated, else to the unseen.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from escuta.errors import log
from escuta.lm.counts import Counts
from escuta.lm.ngram import NEVER, NgramModel
from escuta.lm.sentences import START
from escuta.lm.tables import normalised

Smoothing = Literal["kneser-ney", "witten-bell", "katz"]

_FIXED_DISCOUNTS = np.array([0, 0.5, 1.0, 1.5])
_KATZ_COUNTS = 5  # larger ones are trusted as they are


def smoothed(
    words: list[str], orders: list[Counts], min_counts: Sequence[int], method: Smoothing, warn: bool
) -> NgramModel:
    """N-grams seen less than their order's `min_counts` give their mass to the back-off weight."""
    keys, log_probs, backoffs, unestimated = [], [], [], []
    lower, renumbered = np.array([1 / (len(words) - 1)]), np.zeros(1, np.int64)
    for n, (grams, longer) in enumerate(pairwise([*orders, None])):
        assert grams is not None
        counts = (
            _continuations(grams, longer)
            if method == "kneser-ney" and longer
            else grams.seen.copy()
        )
        if not n:
            counts[START] = 0
        totals = np.bincount(grams.history, counts, len(lower)).clip(1)
        if method == "witten-bell":
            totals += np.bincount(grams.history, counts > 0, len(lower))
            discounts = np.zeros(1)
        elif (
            estimate := (_kneser_ney if method == "kneser-ney" else _good_turing)(counts)
        ) is None:
            discounts = _FIXED_DISCOUNTS
            unestimated.append(str(n + 1))
        else:
            discounts = estimate
        own = counts - discounts[counts.clip(max=len(discounts) - 1)]
        if method == "katz":  # a history with only trusted counts must still leave some mass
            totals += np.bincount(grams.history, own, len(lower)) >= totals
        kept = grams.seen >= (min_counts[n] if n else 0)
        prob = own * kept / totals[grams.history]
        left_over = 1 - np.bincount(grams.history, prob, len(lower))
        if method != "katz" or not n:
            prob += left_over[grams.history] * lower[grams.suffix]
        if n:
            backoffs.append(np.log(left_over[renumbered >= 0]))
        keys.append(renumbered[grams.history[kept]] * len(words) + grams.word[kept])
        log_probs.append(np.log(prob[kept]))
        lower, renumbered = prob, np.where(kept, np.cumsum(kept) - 1, -1)
    log_probs[0][START] = NEVER
    if unestimated and warn:
        log.warning(
            "The text is too small or repetitive to estimate discounts for order "
            f"{', '.join(unestimated)}; 0.5, 1 and 1.5 stand in."
        )
    model = NgramModel.from_orders(words, keys, log_probs, backoffs)
    return normalised(model) if method == "katz" else model


def _continuations(grams: Counts, longer: Counts) -> np.ndarray:
    """The distinct words seen before each n-gram; at the start of a sentence, its own count."""
    preceded = np.bincount(longer.suffix, minlength=len(grams.seen)).astype(np.int32)
    return np.where(preceded > 0, preceded, grams.seen)


def _kneser_ney(counts: np.ndarray) -> np.ndarray | None:
    """D(k) = k - (k + 1) Y n[k + 1] / n[k] with Y = n[1] / (n[1] + 2 n[2]), for k = 1, 2, 3+."""
    n, k = np.bincount(counts.clip(max=5), minlength=6), np.arange(1, 4)
    if not n[1:5].all():
        return None
    discounts = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
    return np.r_[0, discounts] if (discounts > 0).all() else None


def _good_turing(counts: np.ndarray) -> np.ndarray | None:
    """Katz's discounts, for as many small counts as the text gives valid ones."""
    n = np.bincount(counts.clip(max=_KATZ_COUNTS + 2), minlength=_KATZ_COUNTS + 3)
    for most in range(_KATZ_COUNTS, 1, -1):
        k = np.arange(1, most + 1)
        if n[1 : most + 2].all() and (trusted := (most + 1) * n[most + 1] / n[1]) < 1:
            ratios = ((k + 1) * n[k + 1] / (k * n[k]) - trusted) / (1 - trusted)
            if ((ratios > 0) & (ratios < 1)).all():
                return np.r_[0, k * (1 - ratios), 0]
    return None

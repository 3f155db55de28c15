"""Whether two recognisers differ by more than chance."""

from typing import NamedTuple

import numpy as np

from escuta.scoring.rates import Counts, Score, bootstrap

_SHUFFLES = 10_000


class Comparison(NamedTuple):
    difference: float  # the first WER less the second, in points
    interval: tuple[float, float]  # 95%, by the paired bootstrap
    p_value: float  # two-sided, from swapping the two results of random utterances


def compare(first: Score, second: Score) -> Comparison:
    """Both must have been scored against the same reference."""
    a, b = ({scored.id: scored.counts for scored in each.utterances} for each in (first, second))
    pairs = [(a.get(name, Counts()), b.get(name, Counts())) for name in a | b]
    differences = [one.errors - other.errors for one, other in pairs]
    rng, unequal = np.random.default_rng(0), np.array([d for d in differences if d])
    signs = (2 * rng.integers(2, size=len(unequal)) - 1 for _ in range(_SHUFFLES))
    as_large = sum(bool(abs(unequal @ sign) >= abs(unequal.sum())) for sign in signs)
    interval = bootstrap(differences, [one.words for one, _ in pairs])
    return Comparison(first.wer - second.wer, interval, (as_large + 1) / (_SHUFFLES + 1))

"""Counted work, and its price in seconds on this machine.

A clock on a busy machine would steer the search by noise, and no two runs would agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from escuta.decoding import Decoded
from escuta.decoding.trellis import Trellis
from escuta.options import DecoderOptions

Work = dict[str, float]
UNITS = [
    *("scored frames", "ranking", "network frames"),
    *("frames", "look-ahead frames", "pseudo-state frames", "tokens", "word ends"),
    *(
        "trellis entries",
        "links",
        "sentence frames",
        "rescored entries",
        "expansions",
        "candidates",
    ),
]


def scoring_work(frames: int, options: DecoderOptions, share: float, most_gaussians: int) -> Work:
    """`share` is the network's."""
    # Picking the top Gaussians costs most for half of them, and nothing where it takes all.
    top, scored = options.top_gaussians, frames * (share < 1)
    return {
        "scored frames": scored,
        "ranking": scored * top * max(0, most_gaussians - top),
        "network frames": frames * (share > 0),
    }


def first_pass_work(frames: int, tokens: int, trellis: Trellis, options: DecoderOptions) -> Work:
    return {
        "frames": frames,
        "look-ahead frames": frames * (options.lookahead_frames > 0),
        "pseudo-state frames": frames * (options.right_context != "exact"),
        "tokens": tokens,
        "word ends": len(trellis.entries),
    }


def second_pass_work(
    frames: int, trellis: Trellis, decoded: Decoded, options: DecoderOptions
) -> Work:
    entries, window = len(trellis.entries), min(2 * options.lookup_range + 1, frames)
    return {
        "trellis entries": entries,
        "links": len(decoded.lattice.links) if decoded.lattice else 0,
        "sentence frames": frames * len(decoded.sentences),
        "rescored entries": entries * (decoded.expansions > 0),
        "expansions": decoded.expansions,
        "candidates": decoded.expansions * window * entries / frames,
    }


@dataclass(frozen=True)
class Calibration:
    fixed_rtf: float  # features, adaptation and word times, which tuning does not change
    hastened_rtf: float  # the same with the shortcuts of the fast preset
    prices: dict[str, float]  # seconds for each unit of work

    def seconds(self, work: Work, duration: float) -> float:
        return self.fixed_rtf * duration + sum(self.prices[name] * n for name, n in work.items())


def fit_prices(timings: Sequence[tuple[Work, float]]) -> dict[str, float]:
    """Least squares on relative error, dropping any price that comes out negative."""
    names = list(timings[0][0])
    counts = np.array(
        [[work[name] / max(seconds, 1e-6) for name in names] for work, seconds in timings]
    )
    scale = counts.max(axis=0).clip(1e-30)
    prices, free = np.zeros(len(names)), np.array(counts.any(axis=0))
    while free.any():
        prices[:] = 0
        prices[free] = np.linalg.lstsq((counts / scale)[:, free], np.ones(len(counts)))[0]
        if prices.min() >= 0:
            break
        free[prices.argmin()] = False
    return dict(zip(names, (prices / scale).tolist(), strict=True))

"""The last candidates of a run: settle the weights, then walk the beams from narrow to wide.

The best of a hundred noisy trials is mostly lucky. Wide steps in the weights rise above the noise,
and settings that differ only in their beams can be compared closely.
"""

import math
from collections.abc import Callable

from escuta.tuning.space import Gene, Genome, Space, Values
from escuta.tuning.trials import Trial

_BEAMS = ("beam", "word_beam", "max_active")
_WEIGHTS = ("lm_weight", "word_penalty", "lm_weight2", "word_penalty2")
_FITTEST = 7
_WEIGHT_STEP = 0.2  # of the gene's range
# How far the beams go from those of the fittest trials toward their upper bounds.
_WHILE_SETTLING = 0.35
_RUNGS = (-0.15, 0.0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)


def _genes(space: Space, names: tuple[str, ...]) -> list[Gene]:
    return [gene for gene in space.genes if gene.name in names and not gene.choices]


def finishing_cost(space: Space) -> int:
    """In candidates; 0 if the space has no beam to walk."""
    return 1 + 2 * len(_genes(space, _WEIGHTS)) + len(_RUNGS) if _genes(space, _BEAMS) else 0


def finish(
    space: Space, ranked: list[Trial], attempt: Callable[[list[Genome]], list[Trial]]
) -> list[Trial]:
    """From trials ranked by fitness, return the ladder of beams."""
    fittest, centre = ranked[:_FITTEST], dict(ranked[0].settings)
    for gene in (gene for gene in space.genes if not gene.choices):
        centre[gene.name] = sorted(trial.settings[gene.name] for trial in fittest)[
            len(fittest) // 2
        ]

    weights, probes = _genes(space, _WEIGHTS), []
    for gene in weights:
        step = _WEIGHT_STEP * (gene.high - gene.low)
        centre[gene.name] = min(max(centre[gene.name], gene.low + step), gene.high - step)
        probes += [{gene.name: centre[gene.name] + sign * step} for sign in (-1, 1)]
    wide = _widened(space, centre, _WHILE_SETTLING)
    middle, *sides = attempt([space.nearest(wide | probe) for probe in ({}, *probes)])
    for gene, below, above in zip(weights, sides[::2], sides[1::2], strict=True):
        if not (below.failed or middle.failed or above.failed):
            step = _WEIGHT_STEP * (gene.high - gene.low)
            centre[gene.name] += step * _peak(below.awr, middle.awr, above.awr)
    return attempt([space.nearest(_widened(space, centre, share)) for share in _RUNGS])


def _widened(space: Space, values: Values, share: float) -> Values:
    """Move each beam that share of the way to its upper bound, on a log scale."""
    beams = {g.name: (max(values[g.name], 1), g.high) for g in _genes(space, _BEAMS)}
    return values | {name: now * (high / now) ** share for name, (now, high) in beams.items()}


def _peak(below: float, middle: float, above: float) -> float:
    """Where, from -1 to 1, the parabola through the three is highest."""
    slope, bend = (above - below) / 2, 2 * middle - above - below
    return slope / bend if abs(slope) < bend else math.copysign(bool(slope), slope)

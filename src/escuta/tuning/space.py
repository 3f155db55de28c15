"""Which settings a search may change, and between what bounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from escuta.errors import EscutaError
from escuta.files import PathLike
from escuta.options import DecoderOptions
from escuta.settings import read_toml

Genome = tuple[Any, ...]
Values = dict[str, Any]
"""Decoder options by name."""


@dataclass(frozen=True)
class Gene:
    """A number from `low` to `high`, whole if both bounds are; or one of `choices`."""

    name: str
    low: float = 0
    high: float = 0
    log: bool = False
    choices: tuple[Any, ...] = ()
    also: tuple[str, ...] = ()  # other options that take the same value

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def draw(self, rng: np.random.Generator) -> Any:
        if self.choices:
            return self.choices[rng.integers(len(self.choices))]
        if self.log:
            return self.nearest(math.exp(rng.uniform(math.log(self.low), math.log(self.high))))
        if self.whole:
            return int(rng.integers(int(self.low), int(self.high), endpoint=True))
        return self.nearest(rng.uniform(self.low, self.high))

    def nearest(self, value: Any) -> Any:
        """The allowed value closest to `value`. Three digits are finer than any test can tell."""
        if self.choices:
            return value if value in self.choices else self.choices[0]
        rounded = round(value) if self.whole else float(f"{value:.3g}")
        return min(max(rounded, self.low), self.high)


@dataclass(frozen=True)
class Space:
    genes: tuple[Gene, ...]
    fixed: Values = field(default_factory=dict)

    def draw(self, rng: np.random.Generator) -> Genome:
        return tuple(gene.draw(rng) for gene in self.genes)

    def values(self, genome: Genome) -> Values:
        pairs = zip(self.genes, genome, strict=True)
        return self.fixed | {name: v for gene, v in pairs for name in (gene.name, *gene.also)}

    def nearest(self, values: Mapping[str, Any]) -> Genome:
        return tuple(gene.nearest(values[gene.name]) for gene in self.genes)


def _julius_genes(penalty: tuple[int, int], most_active: int) -> tuple[Gene, ...]:
    return (
        Gene("top_gaussians", 2, 8),
        Gene("right_context_best", 2, 8),
        Gene("lm_weight", 5, 25),
        Gene("word_penalty", *penalty),
        Gene("max_active", 500, most_active),
        Gene("beam", 20, 500),
        Gene("lm_weight2", 5, 25),
        Gene("word_penalty2", *penalty),
        Gene("stack_width", 50, 1000),
        Gene("stack_beam", 60, 800),
        Gene("sentences", 1, 7),
        Gene("lookup_range", 2, 10),
    )


_STACK = {"stack_size": 500, "max_expansions": 2000}
# What makes our decoder search as Julius does.
AS_JULIUS = {"second_pass": "stack", "right_context": "best", "history": 1, "word_beam": 0}

PAPER = Space(_julius_genes((5, 20), 5000), AS_JULIUS | _STACK)
DEFAULT = Space(
    (
        Gene("lm_weight", 6.0, 26.0, also=("lm_weight2",)),
        Gene("word_penalty", -16.0, 6.0, also=("word_penalty2",)),
        Gene("beam", 30, 130),
        Gene("word_beam", 25, 110),
        Gene("max_active", 150, 10_000, log=True),
    )
)
JULIUS_PAPER = Space(PAPER.genes, _STACK)
JULIUS_DEFAULT = Space(
    (
        *(gene for gene in _julius_genes((-12, 6), 5000) if gene.name != "top_gaussians"),
        Gene("stack_size", 500, 4000),
        Gene("max_expansions", 2000, 20_000, log=True),
    )
)


def find_space(name: PathLike, julius: bool) -> Space:
    named = {"default": (DEFAULT, JULIUS_DEFAULT), "paper": (PAPER, JULIUS_PAPER)}
    return named[str(name)][julius] if str(name) in named else read_space(name)


def read_space(path: PathLike) -> Space:
    """`name = [low, high]`, `name = { low, high, log, choices, also }`, or `name = value`."""
    genes, fixed = [], {}
    for key, entry in read_toml(path).items():
        if isinstance(entry, list | dict):
            genes.append(_gene(path, key.replace("-", "_"), entry))
        else:
            DecoderOptions().updated({key: entry}, path)
            fixed[key.replace("-", "_")] = entry
    if not genes:
        raise EscutaError(f"{path}: nothing to search; give a range, as in beam = [40, 120]")
    return Space(tuple(genes), fixed)


def _gene(path: PathLike, name: str, entry: list | dict) -> Gene:
    if isinstance(entry, list):
        bounds = len(entry) == 2 and not isinstance(entry[0], str)
        entry = {"low": entry[0], "high": entry[1]} if bounds else {"choices": entry}
    lists = [entry.get(key, []) for key in ("choices", "also")]
    keys = entry.keys() - {"also", "log"}
    if keys not in ({"low", "high"}, {"choices"}) or not all(isinstance(x, list) for x in lists):
        raise EscutaError(f"{path}: {name} needs either low and high, or a list of choices")
    low, high, log = entry.get("low", 0), entry.get("high", 0), bool(entry.get("log"))
    gene = Gene(name, low, high, log, tuple(lists[0]), tuple(map(str, lists[1])))
    for value in gene.choices or (gene.low, gene.high):
        checked = DecoderOptions().updated(dict.fromkeys((name, *gene.also), value), path)
    if not gene.choices:
        if not gene.low < gene.high < math.inf or (gene.log and gene.low <= 0):
            raise EscutaError(f"{path}: {name} needs low below high, and above 0 for a log scale")
        kind = type(getattr(checked, name))
        gene = Gene(name, kind(gene.low), kind(gene.high), gene.log, (), gene.also)
    return gene

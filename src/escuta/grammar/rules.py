"""A grammar as it is written, before any model gives its text a sound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from escuta.lexicon import Pronunciation

MAX_DEPTH = 100  # of brackets and rules within each other


@dataclass(frozen=True)
class Chain:
    parts: tuple[Expression, ...]


@dataclass(frozen=True)
class Choice:
    options: tuple[tuple[Expression, float], ...]  # each with its log weight, at most 0


@dataclass(frozen=True)
class Repeat:
    part: Expression  # once or more


@dataclass(frozen=True, eq=False)
class Reference:
    rules: Mapping[str, Expression] = field(repr=False)
    name: str
    place: str  # file and line


@dataclass(frozen=True)
class Machine:
    """An automaton that was compiled elsewhere."""

    arcs: tuple[tuple[int, Expression, int], ...]
    starts: tuple[int, ...]
    end: int


class Entry(NamedTuple):
    """A word that brings its own pronunciation."""

    spelling: str
    phones: Pronunciation
    category: int
    place: str


Expression = str | Entry | Chain | Choice | Repeat | Reference | Machine
"""A string is ordinary text."""

NOTHING = Chain(())


@dataclass(frozen=True)
class Grammar:
    name: str  # for messages
    sentence: Expression
    loose: bool = False  # whether the words of its phrases may also come in any other order


def choice(options: Sequence[Expression]) -> Choice:
    return Choice(tuple((option, 0.0) for option in options))


def union(grammars: Sequence[Grammar]) -> Grammar:
    """The sentences of them all."""
    return Grammar(", ".join(g.name for g in grammars), choice([g.sentence for g in grammars]))

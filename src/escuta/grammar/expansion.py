"""A grammar's rules written out as one graph of words."""

from collections.abc import Callable
from dataclasses import dataclass, field

from escuta.errors import EscutaError
from escuta.grammar.rules import (
    MAX_DEPTH,
    Chain,
    Choice,
    Entry,
    Expression,
    Grammar,
    Machine,
    Reference,
    Repeat,
)

START, END = 0, 1
MAX_STEPS = 2_000_000  # in writing the rules out, and again in making them deterministic

Spoken = Callable[[str | Entry], list[str]]
"""The folded words that are said for a piece of a grammar."""


@dataclass
class _Open:
    """A rule that is being written out."""

    key: tuple[int, str]
    entry: int
    exit: int
    returns: set[str] = field(default_factory=set)  # the sides on which rules recur through it
    crossed: bool = False  # whether one of those is a rule around it


class WordGraph:
    """For each node, its (word, target, log weight) arcs and its (target, log weight) skips."""

    def __init__(self, grammar: Grammar, spoken: Spoken) -> None:
        self.name, self._spoken, self._steps = grammar.name, spoken, 0
        self.arcs: list[list[tuple[str, int, float]]] = [[], []]
        self.skips: list[list[tuple[int, float]]] = [[], []]
        self._open: list[_Open] = []
        try:
            self._add(grammar.sentence, START, END, 0.0, 0, 0)
        except RecursionError:
            raise EscutaError(f"{self.name}: its rules and brackets nest too deeply") from None
        self._steps = 0
        self._trim()

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise EscutaError(
                f"{self.name}: written out, it needs over {MAX_STEPS:,} steps; simplify it, or "
                "make a language model with --lm-text"
            )

    def _node(self) -> int:
        self.arcs.append([])
        self.skips.append([])
        return len(self.arcs) - 1

    def _add(
        self, part: Expression, source: int, target: int, weight: float, first: int, last: int
    ) -> None:
        """`part` begins the open rules from index `first` on, and ends those from `last` on."""
        self.spend(1)
        none = len(self._open)
        match part:
            case str() | Entry():
                words = self._spoken(part)
                self.spend(len(words))
                for k, word in enumerate(words, 1):
                    onward = target if k == len(words) else self._node()
                    self.arcs[source].append((word, onward, weight))
                    source, weight = onward, 0.0
                if not words:
                    self.skips[source].append((target, weight))
            case Chain(()):
                self.skips[source].append((target, weight))
            case Chain(parts):
                for k, own in enumerate(parts, 1):
                    onward, ends = (target, last) if k == len(parts) else (self._node(), none)
                    self._add(own, source, onward, weight, first, ends)
                    source, weight, first = onward, 0.0, none
            case Choice(options):
                for option, own_weight in options:
                    self._add(option, source, target, weight + own_weight, first, last)
            case Repeat(own):
                entry, end = self._enclosure(source, target, weight)
                self.skips[end].append((entry, 0.0))
                self._add(own, entry, end, 0.0, none, none)
            case Machine(arcs, starts, end):
                states = {end, *starts, *(arc[0] for arc in arcs), *(arc[2] for arc in arcs)}
                nodes = {state: self._node() for state in sorted(states)}
                self.skips[source] += [(nodes[start], weight) for start in starts]
                self.skips[nodes[end]].append((target, 0.0))
                for before, own, after in arcs:
                    self._add(own, nodes[before], nodes[after], 0.0, none, none)
            case Reference():
                self._add_rule(part, source, target, weight, first, last)

    def _enclosure(self, source: int, target: int, weight: float) -> tuple[int, int]:
        """Nodes of its own for a part that loops, so that no neighbour joins the loop."""
        entry, end = self._node(), self._node()
        self.skips[source].append((entry, weight))
        self.skips[end].append((target, 0.0))
        return entry, end

    def _add_rule(
        self, rule: Reference, source: int, target: int, weight: float, first: int, last: int
    ) -> None:
        key = id(rule.rules), rule.name
        level = next((k for k, own in enumerate(self._open) if own.key == key), None)
        if level is None:
            if len(self._open) == MAX_DEPTH:
                raise EscutaError(f"{rule.place}: rules nest over {MAX_DEPTH} deep")
            self._open.append(_Open(key, *self._enclosure(source, target, weight)))
            own = self._open[-1]
            self._add(rule.rules[rule.name], own.entry, own.exit, 0.0, first, last)
            self._open.pop()
            return
        side = "last" if last <= level else "first" if first <= level else None
        for k, own in enumerate(self._open[level:]):
            own.returns.add(side or "")
            own.crossed |= k > 0
            if side is None or (own.crossed and len(own.returns) > 1):
                raise EscutaError(
                    f"{rule.place}: {rule.name} stands in the middle of its own definition; a "
                    "rule may refer to itself only first or last"
                )
        if side == "last":
            self.skips[source].append((self._open[level].entry, weight))
        else:
            self.skips[self._open[level].exit].append((target, weight))

    def _trim(self) -> None:
        """Drop what leads to no sentence's end."""
        sources: list[list[int]] = [[] for _ in self.arcs]
        for node, (arcs, skips) in enumerate(zip(self.arcs, self.skips, strict=True)):
            for target in {arc[1] for arc in arcs} | {skip[0] for skip in skips}:
                sources[target].append(node)
        useful, pending = {END}, [END]
        while pending:
            fresh = set(sources[pending.pop()]) - useful
            useful |= fresh
            pending += fresh
        self.arcs = [[arc for arc in arcs if arc[1] in useful] for arcs in self.arcs]
        self.skips = [[skip for skip in skips if skip[0] in useful] for skips in self.skips]

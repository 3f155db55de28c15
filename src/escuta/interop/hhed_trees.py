"""The decision trees that HHEd's ST command saves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from escuta.errors import EscutaError
from escuta.files import read_lines
from escuta.interop.hmm_definitions import Definitions
from escuta.interop.hmm_list import InContext
from escuta.transcript.htk_names import NAME, unquoted

_QUESTION = re.compile(r"QS\s+(\S+)\s+\{(.*)\}")
_PATTERN = re.compile(r""""(?:[^"\\]|\\.){1,256}"|[^\s,]+""")
_TITLE = re.compile(r"([^\[]+)\[(\d{1,3})\]")
_NODE = re.compile(r"-?\d{1,9}")

Link = int | str  # a node's number, or the name of a ~s macro


class Node(NamedTuple):
    patterns: tuple[str, ...]
    no: Link
    yes: Link


@dataclass(frozen=True)
class StateTree:
    root: Link
    nodes: dict[int, Node]
    states: dict[str, int]

    def table(self, phone: str, lefts: Sequence[str], rights: Sequence[str]) -> np.ndarray:
        """The state for each left (row) and right context."""
        table = np.zeros((len(lefts), len(rights)), np.int32)
        # A NUL stands for the side that is not being asked about, since only * matches it.
        sides = (
            [str(InContext(left, phone, "\0")) for left in lefts],
            [str(InContext("\0", phone, right)) for right in rights],
        )
        pending = [(self.root, np.ones(table.shape, bool))]
        while pending:
            link, reached = pending.pop()
            if isinstance(link, str):
                table[reached] = self.states[link]
            elif reached.any():
                patterns, no, yes = self.nodes[link]
                matched = np.logical_or.outer(
                    *([any(fnmatchcase(n, p) for p in patterns) for n in side] for side in sides)
                )
                pending += [(no, reached & ~matched), (yes, reached & matched)]
        return table


def read_trees(
    path: Path, definitions: Definitions, encoding: str = "utf-8"
) -> dict[tuple[str, int], StateTree]:
    """By phone and emitting state, counted from 0."""
    questions: dict[str, tuple[str, ...]] = {}
    fields = []
    for number, line in read_lines(path, encoding):
        if not line.startswith(("QS ", "QS\t")):
            fields += [(number, field) for field in NAME.findall(line)]
        elif found := _QUESTION.fullmatch(line):
            patterns = [unquoted(field, encoding) for field in _PATTERN.findall(found[2])]
            for pattern in patterns:
                if "*" not in (pattern[:1], pattern[-1:]):
                    raise EscutaError(
                        f"{path}:{number}: the pattern {pattern[:40]!r} is not supported; "
                        "it must ask about one side, as a-* and *+a do"
                    )
            questions[unquoted(found[1], encoding)] = tuple(p.replace("[", "[[]") for p in patterns)
        else:
            raise EscutaError(f"{path}:{number}: expected QS 'name' {{ pattern,pattern }}")
    reader = _Reader(path, iter(fields), questions, definitions.macros.get("~s", {}), encoding)
    if not (trees := dict(reader.trees())):
        raise EscutaError(f"{path}: no trees; HHEd's ST command writes them")
    return trees


@dataclass
class _Reader:
    path: Path
    fields: Iterator[tuple[int, str]]
    questions: dict[str, tuple[str, ...]]
    states: dict[str, int]
    encoding: str
    line: int = 0

    def trees(self) -> Iterator[tuple[tuple[str, int], StateTree]]:
        for line, field in self.fields:
            self.line = line
            if not (title := _TITLE.fullmatch(unquoted(field, self.encoding))):
                raise self._fault(f"expected a state's tree such as aa[2], not {field[:40]!r}")
            if (first := self._next()) == "{":
                tree = StateTree(0, self._nodes(), self.states)
            else:
                tree = StateTree(self._leaf(first), {}, self.states)
            yield (title[1], int(title[2]) - 2), tree

    def _nodes(self) -> dict[int, Node]:
        nodes, awaited = dict[int, Node](), {0}
        while (field := self._next()) != "}":
            if not _NODE.fullmatch(field) or (number := int(field)) not in awaited:
                raise self._fault(f"{field[:40]!r} is not a node that the lines above lead to")
            if (question := unquoted(self._next(), self.encoding)) not in self.questions:
                raise self._fault(f"the question {question[:40]!r} is not defined")
            links: list[Link] = []
            for field in (self._next(), self._next()):
                links.append(link := int(field) if _NODE.fullmatch(field) else self._leaf(field))
                if link in awaited or link in nodes:
                    raise self._fault(f"node {link} has two parents")
                awaited |= {link} if isinstance(link, int) else set()
            awaited.remove(number)
            nodes[number] = Node(self.questions[question], *links)
        if awaited:
            raise self._fault(f"the tree ends without node {max(awaited)}")
        return nodes

    def _leaf(self, field: str) -> str:
        if (name := unquoted(field, self.encoding)) not in self.states:
            raise self._fault(f"the state {name[:40]!r} is not in the model files")
        return name

    def _next(self) -> str:
        if not (found := next(self.fields, None)):
            raise self._fault("the file ends inside a tree")
        self.line, field = found
        return field

    def _fault(self, message: str) -> EscutaError:
        return EscutaError(f"{self.path}:{self.line}: {message}")

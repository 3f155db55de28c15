"""Reading HTK's standard lattice format, in which HParse and HBuild write word networks."""

import math
import re
from typing import NamedTuple

from escuta.errors import EscutaError
from escuta.files import PathLike, read_lines
from escuta.transcript.htk_names import NAME, unquoted

_FIELD = re.compile(rf"\s*(\w{{1,16}})=({NAME.pattern})")
_SHORT = {"NODES": "N", "LINKS": "L", "WORD": "W", "START": "S", "END": "E", "language": "l"}
_SILENT = ("!NULL", "!ENTER", "!EXIT", "SENT-START", "SENT-END", "<s>", "</s>", "sil", "sp")


class Arc(NamedTuple):
    source: int
    target: int
    word: str  # empty for a link that only joins, and for a sentence's marks
    log_prob: float  # of the language model, in natural logs


class WordNetwork(NamedTuple):
    arcs: list[Arc]
    start: int
    end: int


def is_slf(text: str) -> bool:
    return bool(re.search(r"^[ \t]*(N|NODES)=\d+\s+(L|LINKS)=\d", text[:4096], re.M))


def read_slf(path: PathLike, encoding: str = "utf-8") -> WordNetwork:
    """A word on a node moves to the links into it."""
    header: dict[str, str] = {}
    nodes: dict[int, str] = {}
    links: list[tuple[str, dict[str, str]]] = []
    for number, line in read_lines(path, encoding):
        fields = {} if line[0] == "#" else _fields(line, place := f"{path}:{number}", encoding)
        if "SUBLAT" in fields or {"I", "L"} <= fields.keys():
            raise EscutaError(
                f"{place}: sub-lattices are not supported; expand them with HBuild -x"
            )
        if "I" in fields:
            if (node := _whole(fields, "I", place)) in nodes:
                raise EscutaError(f"{place}: node {node} is listed twice")
            nodes[node] = fields.get("W", "")
        elif "J" in fields:
            links.append((place, fields))
        else:
            header |= fields
    listed = [_whole(header, name, str(path)) for name in "NL"]
    if listed != [len(nodes), len(links)]:
        raise EscutaError(
            f"{path}: it lists {listed[0]} nodes and {listed[1]} links, and has {len(nodes)} and "
            f"{len(links)}; is it truncated?"
        )
    base, arcs = _real(header, "base", str(path), math.e), []
    for place, fields in links:
        source, target = (_whole(fields, name, place) for name in "SE")
        if source not in nodes or target not in nodes:
            raise EscutaError(f"{place}: the link joins a node that is not listed")
        score = _real(fields, "l", place, float(base == 0))
        if base < 0 or base == 1 or (base == 0 and score <= 0):
            raise EscutaError(f"{place}: l={score:g} in base {base:g} is not a probability")
        log_prob = score * math.log(base) if base else math.log(score)
        arcs.append(Arc(source, target, fields.get("W", nodes[target]), log_prob))
    starts, ends = (nodes.keys() - {arc[side] for arc in arcs} for side in (1, 0))
    if len(starts) != 1 or len(ends) != 1:
        raise EscutaError(f"{path}: it needs one node with no link in, and one with no link out")
    arcs.append(Arc(-1, start := starts.pop(), nodes[start], 0.0))
    return WordNetwork(
        [a._replace(word="") if a.word in _SILENT else a for a in arcs], -1, ends.pop()
    )


def _fields(line: str, place: str, encoding: str) -> dict[str, str]:
    fields, at = {}, 0
    while at < len(line):
        if not (found := _FIELD.match(line, at)):
            raise EscutaError(f"{place}: expected NAME=VALUE, not {line[at:].strip()[:40]!r}")
        fields[_SHORT.get(found[1], found[1])], at = unquoted(found[2], encoding), found.end()
    return fields


def _whole(fields: dict[str, str], name: str, place: str) -> int:
    if not re.fullmatch(r"\d{1,9}", fields.get(name, "")):
        raise EscutaError(f"{place}: {name}= must be there, with a whole number")
    return int(fields[name])


def _real(fields: dict[str, str], name: str, place: str, default: float) -> float:
    try:
        if math.isfinite(value := float(fields.get(name, default))):
            return value
    except ValueError:
        pass
    raise EscutaError(f"{place}: {name}= must be a number")

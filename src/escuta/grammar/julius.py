"""Julius's grammars: a .grammar with its .voca, or the .dfa and .dict that mkdfa makes of them."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from escuta.errors import EscutaError
from escuta.files import read_lines
from escuta.grammar.rules import (
    NOTHING,
    Chain,
    Entry,
    Expression,
    Grammar,
    Machine,
    Reference,
    choice,
)

Lines = Iterable[tuple[int, str]]

_PAUSES = ("sil", "silb", "sile", "sp")
_MARKS = ("<s>", "</s>")
_RULE = re.compile(r"(\*?)\s*(\w+)\s*:\s*(\w[\w\s]*)")
_ARC = re.compile(r"(\d{1,9})\s+(-1|\d{1,9})\s+(-1|\d{1,9})\s+([\da-fA-F]{1,8})(\s.*)?")
_WORD = re.compile(r"(\d{1,9})\s+\[([^]]*)\](.*)")


def read_source(stem: Path, encoding: str) -> Grammar:
    """The sentence is the rule S, or the one marked with a star."""
    file, rules = f"{stem}.grammar", _categories(f"{stem}.voca", encoding)
    bodies, uses, start = dict[str, list[Expression]](), list[Reference](), "S"
    for number, line in _uncommented(file, encoding):
        if not (found := _RULE.fullmatch(line)):
            raise EscutaError(f"{file}:{number}: expected a rule such as `S : NS_B WORD NS_E`")
        if found[2] in rules:
            raise EscutaError(f"{file}:{number}: {found[2]} is already a category of the .voca")
        parts = [Reference(rules, name, f"{file}:{number}") for name in found[3].split()]
        bodies.setdefault(found[2], []).append(Chain(tuple(parts)))
        start = found[2] if found[1] else start
        uses += parts
    rules |= {name: choice(options) for name, options in bodies.items()}
    for use in [*uses, sentence := Reference(rules, start, file)]:
        if use.name not in rules:
            raise EscutaError(
                f"{use.place}: {use.name} is neither a rule nor a category of {stem.name}.voca"
            )
    return Grammar(file, sentence)


def read_compiled(stem: Path, encoding: str) -> Grammar:
    dfa, words = f"{stem}.dfa", f"{stem}.dict"
    return parse_compiled(read_lines(dfa, encoding), read_lines(words, encoding), dfa, words)


def parse_compiled(arcs: Lines, words: Lines, dfa_name: str, words_name: str) -> Grammar:
    """The automaton runs from a sentence's end, in state 0, back to its start."""
    categories: dict[int, list[Expression]] = {}
    for number, line in words:
        if not (found := _WORD.fullmatch(line)):
            raise EscutaError(f"{words_name}:{number}: expected `category [word] phones`")
        word = _word(found[2], found[3].split(), int(found[1]), f"{words_name}:{number}")
        categories.setdefault(int(found[1]), []).append(word)
    choices = {category: choice(own) for category, own in categories.items()}
    turned, starts = [], set()
    for number, line in arcs:
        if not (found := _ARC.fullmatch(line)):
            raise EscutaError(f"{dfa_name}:{number}: expected `state category next-state flags`")
        state, category, following = map(int, found.group(1, 2, 3))
        if int(found[4], 16) & 1:
            starts.add(state)
        if category >= 0 and following >= 0:
            turned.append((following, choices.get(category, choice([])), state))
    return Grammar(dfa_name, Machine(tuple(turned), tuple(sorted(starts)), 0))


def _categories(file: str, encoding: str) -> dict[str, Expression]:
    words: dict[str, list[Expression]] = {}
    name, category = "", -1
    for number, line in _uncommented(file, encoding):
        if line[0] == "%":
            name, category = line[1:].strip(), category + 1
            words.setdefault(name, [])
        elif name:
            spelling, *phones = line.split()
            words[name].append(_word(spelling, phones, category, f"{file}:{number}"))
        else:
            raise EscutaError(f"{file}:{number}: expected a category such as `% DIGIT` first")
    return {name: choice(own) for name, own in words.items()}


def _word(spelling: str, phones: list[str], category: int, place: str) -> Expression:
    """The decoder allows pauses anywhere, so a grammar's own need no words."""
    spoken = tuple(unicodedata.normalize("NFC", p) for p in phones if p.lower() not in _PAUSES)
    if spelling in _MARKS or (phones and not spoken):
        return NOTHING
    return Entry(spelling, spoken, category, place) if spoken else spelling


def _uncommented(file: str, encoding: str) -> Lines:
    for number, line in read_lines(file, encoding):
        if line := line.partition("#")[0].strip():
            yield number, line

"""The JSpeech Grammar Format, version 1.0."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from escuta.errors import EscutaError
from escuta.files import read_text
from escuta.grammar.rules import (
    MAX_DEPTH,
    NOTHING,
    Chain,
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    choice,
)

_TOKEN = re.compile(
    r"""(?P<skipped>\s+|//[^\n]*|/\*.*?\*/|\{(?:\\.|[^}\\])*+\}|\#JSGF[^;\n]*;?)
    |<(?P<rule>[^<>\s]+)>
    |/(?P<weight>[^/*\n]*)/
    |"(?P<quoted>(?:\\.|[^"\\])*+)"
    |(?P<word>[^\s;=|*+<>()\[\]{}/"]+)
    |(?P<sign>[;=|*+()\[\]])
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSING = {"(": ")", "[": "]"}
_SPECIAL: dict[str, Expression] = {"NULL": NOTHING, "VOID": Choice(())}
_MAX_FILES = 100


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, the sign itself, or "end"
    text: str
    place: str


def is_jsgf(text: str) -> bool:
    return text.lstrip().startswith("#JSGF")


def parse_jsgf(text: str, name: str = "the grammar") -> Grammar:
    """From text, which can import nothing."""

    def refuse(grammar: _Token) -> _Parser:
        raise EscutaError(f"{grammar.place}: only a grammar in a file can import another")

    parser = _Parser(text, name)
    parser.link(refuse)
    return parser.grammar()


def read_jsgf(path: Path, encoding: str) -> Grammar:
    """Grammars that it imports lie beside it, or in their package's folders there."""
    main = _Parser(read_text(path, encoding), str(path))
    parsers, unlinked = {path: main}, [main]

    def load(grammar: _Token) -> _Parser:
        parts = grammar.text.split(".")
        for stem in ("/".join(parts), parts[-1]) if all(map(str.isidentifier, parts)) else ():
            for other in (path.parent / (stem + end) for end in (path.suffix, ".gram", ".jsgf")):
                if other not in parsers and len(parsers) < _MAX_FILES and other.is_file():
                    parsers[other] = _Parser(read_text(other, encoding), str(other))
                    unlinked.append(parsers[other])
                if other in parsers:
                    return parsers[other]
        raise EscutaError(f"{grammar.place}: there is no {parts[-1]}.gram beside this grammar")

    while unlinked:
        unlinked.pop().link(load)
    return main.grammar()


def _tokens(text: str, file: str) -> Iterator[_Token]:
    line = 1
    for found in _TOKEN.finditer(text):
        kind = str(found.lastgroup)
        if kind == "stray":
            raise EscutaError(f"{file}:{line}: this {found[0]!r} lacks its partner")
        if kind != "skipped":
            yield _Token(found[0] if kind == "sign" else kind, found[kind], f"{file}:{line}")
        line += found[0].count("\n")
    yield _Token("end", "the end of the text", f"{file}:{line}")


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self.file, self.name, self.rules = file, "", dict[str, Expression]()
        self.public: dict[str, Reference] = {}
        self._imports, self._uses = list[_Token](), list[_Token]()
        self._tokens = _tokens(text, file)
        self._next = next(self._tokens)
        while self._next.kind != "end":
            self._statement()
            self._expect(";")

    def grammar(self) -> Grammar:
        if not self.public:
            raise EscutaError(f"{self.file}: no rule is `public`, so nothing could be said")
        return Grammar(self.file, choice(list(self.public.values())))

    def link(self, load: Callable[[_Token], _Parser]) -> None:
        """Give every name that is used its rule."""
        imported: dict[str, set[Reference]] = {}
        for token in self._imports:
            package, _, wanted = token.text.rpartition(".")
            public = load(token._replace(text=package)).public
            if wanted != "*" and wanted not in public:
                raise EscutaError(f"{token.place}: {package} has no public rule <{wanted}>")
            for name in public if wanted == "*" else [wanted]:
                for full in (name, f"{package.rpartition('.')[2]}.{name}"):
                    imported.setdefault(full, set()).add(public[name])
        for use in self._uses:
            package, _, name = use.text.rpartition(".")
            if use.text in self.rules:
                continue
            if package in (self.name, self.name.rpartition(".")[2]) and name in self.rules:
                found = {Reference(self.rules, name, use.place)}
            elif package and use.text not in imported:
                public = load(use._replace(text=package)).public
                found = {public[name]} if name in public else set()
            else:
                found = imported.get(use.text, set())
            if len(found) != 1:
                problem = "comes from several imports" if found else "is not defined"
                raise EscutaError(f"{use.place}: the rule <{use.text}> {problem}")
            [self.rules[use.text]] = found

    def _take(self, kind: str, text: str | None = None) -> _Token | None:
        token = self._next
        if token.kind != kind or text not in (None, token.text):
            return None
        self._next = next(self._tokens)
        return token

    def _expect(self, kind: str) -> _Token:
        if token := self._take(kind):
            return token
        wanted = {"rule": "a <rule>", "word": "a word"}.get(kind, f"`{kind}`")
        hint = "; does the rule before lack its `;`?" if self._next.kind == "=" else ""
        raise EscutaError(
            f"{self._next.place}: expected {wanted}, not {self._next.text[:40]!r}{hint}"
        )

    def _statement(self) -> None:
        if self._take("word", "grammar"):
            self.name = self._expect("word").text
        elif self._take("word", "import"):
            self._imports.append(self._expect("rule"))
        else:
            public, rule = self._take("word", "public"), self._expect("rule")
            if rule.text in self.rules or rule.text in _SPECIAL:
                raise EscutaError(f"{rule.place}: the rule <{rule.text}> is already defined")
            self._expect("=")
            self.rules[rule.text] = self._alternatives(0)
            if public:
                self.public[rule.text] = Reference(self.rules, rule.text, rule.place)

    def _alternatives(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise EscutaError(f"{self._next.place}: brackets nest over {MAX_DEPTH} deep")
        options: list[tuple[float, Expression]] = []
        while not options or self._take("|"):
            options.append((self._weight(), self._sequence(depth)))
        most = math.log(max(weight for weight, _ in options) or 1)
        return Choice(tuple((option, math.log(w) - most) for w, option in options if w))

    def _weight(self) -> float:
        if not (token := self._take("weight")):
            return 1.0
        try:
            if 0 <= (weight := float(token.text.strip().rstrip("fF"))) < math.inf:
                return weight
        except ValueError:
            pass
        raise EscutaError(f"{token.place}: /{token.text[:40]}/ is not a weight of 0 or more")

    def _sequence(self, depth: int) -> Expression:
        items = [self._repeated(depth)]
        while self._next.kind in ("word", "quoted", "rule", *_CLOSING):
            items.append(self._repeated(depth))
        parts: list[Expression] = []
        # Neighbouring words are read together: how a number is said can depend on its noun.
        for is_text, group in groupby(items, lambda item: isinstance(item, str)):
            run = list(group)
            parts += [" ".join(map(str, run))] if is_text else [p for p in run if p is not NOTHING]
        return Chain(tuple(parts))

    def _repeated(self, depth: int) -> Expression:
        item, signs = self._item(depth), set()
        while sign := self._take("*") or self._take("+"):
            signs.add(sign.kind)
        if not signs:
            return item
        return choice([Repeat(item), NOTHING]) if "*" in signs else Repeat(item)

    def _item(self, depth: int) -> Expression:
        if token := self._take("(") or self._take("["):
            inner = self._alternatives(depth + 1)
            self._expect(_CLOSING[token.kind])
            return inner if token.kind == "(" else choice([inner, NOTHING])
        if token := self._take("quoted"):
            return re.sub(r"\\(.)", r"\1", token.text)
        if not (token := self._take("rule")):
            return self._expect("word").text
        if token.text in _SPECIAL:
            return _SPECIAL[token.text]
        self._uses.append(token)
        return Reference(self.rules, token.text, token.place)

"""Grammars: the sentences that may be said. See docs/grammars.md."""

from collections.abc import Iterable
from pathlib import Path

from escuta.errors import EscutaError
from escuta.files import PathLike, read_lines, read_text
from escuta.grammar.jsgf import is_jsgf, parse_jsgf, read_jsgf
from escuta.grammar.julius import read_compiled, read_source
from escuta.grammar.rules import Choice, Grammar, Machine, choice, union
from escuta.transcript.slf import is_slf, read_slf

__all__ = ["Grammar", "as_grammar", "parse_jsgf", "phrases", "read_grammar", "union"]

Source = Grammar | PathLike | Iterable[str]

MAX_BYTES = 16 << 20


def phrases(texts: Iterable[str], name: str = "the phrases") -> Grammar:
    """Any one of these sentences, written as ordinary text."""
    return Grammar(name, choice(list(texts)))


def read_grammar(path: PathLike, encoding: str = "utf-8") -> Grammar:
    """JSGF, either file of one of Julius's pairs, HTK's word network, or a phrase on each line."""
    path = Path(path)
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise EscutaError(f"{path}: grammars are limited to {MAX_BYTES >> 20} MiB")
    suffix, stem = path.suffix.lower(), path.with_suffix("") if path.name else path
    if _holds_jsgf(path, encoding):
        return read_jsgf(path, encoding)
    if suffix in (".grammar", ".voca"):
        return read_source(stem, encoding)
    if suffix in (".dfa", ".dict"):
        return read_compiled(stem, encoding)
    if suffix == ".slf" or is_slf(read_text(path, encoding)):
        arcs, start, end = read_slf(path, encoding)
        weighted = ((a.source, Choice(((a.word, min(a.log_prob, 0)),)), a.target) for a in arcs)
        return Grammar(str(path), Machine(tuple(weighted), (start,), end))
    lines = [(number, line) for number, line in read_lines(path, encoding) if line[0] != "#"]
    for number, line in lines:
        if "|" in line or "=" in line or line.startswith(("<", "(")):
            raise EscutaError(
                f"{path}:{number}: this looks like a rule, not a phrase; a grammar in JSGF "
                "begins with the line `#JSGF V1.0;`"
            )
    return phrases((line for _, line in lines), str(path))


def _holds_jsgf(path: Path, encoding: str) -> bool:
    return path.suffix.lower() in (".jsgf", ".gram") or is_jsgf(read_text(path, encoding))


def as_grammar(source: Source, encoding: str = "utf-8") -> Grammar:
    if isinstance(source, Grammar):
        return source
    if isinstance(source, str) and is_jsgf(source):
        return parse_jsgf(source)
    if isinstance(source, str) or not isinstance(source, Iterable):
        return read_grammar(source, encoding)
    return phrases(source)

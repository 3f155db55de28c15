"""Reading ARPA files."""

import math
import re
from dataclasses import dataclass

import numpy as np

from escuta.errors import EscutaError
from escuta.files import PathLike, read_text
from escuta.jit import inlined, tight_kernel
from escuta.lm.ngram import MAX_ORDER, NEVER, NgramModel
from escuta.lm.tables import Section, assemble
from escuta.lm.tokens import WordTable, next_field, spellings, word_number, word_table
from escuta.text import SENTENCE_END, SENTENCE_START, UNKNOWN

# Possessive, since backtracking over a run of blank lines would take quadratic time.
_HEADER = re.compile(
    rb"^[ \t]*+\\data\\[ \t]*+\n\s*+((?:\s*+ngram\s++\d{1,3}\s*+=\s*+\d{1,15}[ \t]*+\n)++)", re.M
)
_MARKS = {mark.upper(): mark for mark in (SENTENCE_START, SENTENCE_END, UNKNOWN)}
_FINE, _BAD_NUMBER, _BAD_FIELDS, _BAD_WORD, _TOO_MANY, _REPEATED = range(6)
_FAULTS = {
    _BAD_NUMBER: "expected a log10 probability, the words and perhaps a back-off weight",
    _BAD_FIELDS: "the line has the wrong number of words for its section",
    _BAD_WORD: "a word here is not among the 1-grams",
    _TOO_MANY: "the section has more n-grams than the header says",
    _REPEATED: "this word is listed twice",
}


@dataclass
class _Source:
    path: PathLike
    data: bytes

    def fault(self, at: int, message: str) -> EscutaError:
        line = self.data.count(b"\n", 0, at) + 1
        return EscutaError(f"{self.path}:{line}: {message}")

    def expect(self, at: int, title: str) -> int:
        """The place after the line `title`, which must come next."""
        found = re.compile(rb"\s*([^\n]*)\n?").match(self.data, at)
        assert found is not None
        if not found[1]:
            raise self.fault(at, f"the file ends before {title}: it is truncated")
        if found[1].strip() != title.encode():
            raise self.fault(found.start(1), f"expected {title}")
        return found.end()


def read_arpa(path: PathLike, encoding: str = "utf-8") -> NgramModel:
    source = _Source(path, (read_text(path, encoding) + "\n").encode())
    words, sections = _parse(source)
    del source
    if not {SENTENCE_START, SENTENCE_END} & set(words):
        words = [_MARKS.get(word, word) for word in words]
    # A model with no sentence marks lets a sentence start and end anywhere, at no cost.
    for mark, log_prob in ((SENTENCE_START, NEVER), (SENTENCE_END, 0.0)):
        if mark not in words:
            sections[0] = sections[0].joined(Section.of(np.array([[len(words)]]), log_prob))
            words.append(mark)
    try:
        return assemble(words, sections)
    except EscutaError as error:
        raise EscutaError(f"{path}: {error}") from None


def _parse(source: _Source) -> tuple[list[str], list[Section]]:
    header = _HEADER.search(source.data)
    if header is None:
        raise EscutaError(
            f"{source.path}: not an ARPA file: it has no \\data\\ header with counts. "
            "To make one from text, use `escuta lm train`"
        )
    listed = [(int(n), int(count)) for n, count in re.findall(rb"(\d+)\s*=\s*(\d+)", header[1])]
    if len(listed) > MAX_ORDER or [n for n, _ in listed] != list(range(1, len(listed) + 1)):
        raise source.fault(header.start(1), f"orders must run from 1 to at most {MAX_ORDER}")
    if sum(count * (2 * n + 2) for n, count in listed) > len(source.data):
        raise source.fault(header.start(1), "more n-grams are listed than follow: it is truncated")

    text, at = np.frombuffer(source.data, np.uint8), header.end()
    table, sections = word_table(listed[0][1]), []
    for n, count in listed:
        at = source.expect(at, f"\\{n}-grams:")
        section = Section(np.empty((count, n), np.int32), *np.zeros((2, count), np.float32))
        fault, at, rows = _read_section(text, at, table, section)
        if at >= len(text) or (fault and source.data.find(b"\\end\\", at) < 0):
            raise source.fault(at, "the file ends before \\end\\: it is truncated")
        if fault:
            raise source.fault(at, _FAULTS[fault])
        if rows < count:
            raise source.fault(at, f"the header lists {count} {n}-grams, but there are {rows}")
        sections.append(section)
    source.expect(at, "\\end\\")
    return spellings(table, text), sections


@tight_kernel
def _read_section(text: np.ndarray, at: int, table: WordTable, out: Section) -> tuple:
    """Read lines up to the next title. Return a fault, the place reached and the rows read."""
    rows, order = 0, out.words.shape[1]
    while at < len(text):
        start, at = next_field(text, at)
        if start == at:
            at += 1
            continue
        if text[start] == ord("\\"):
            return _FINE, start, rows
        if rows == len(out.words):
            return _TOO_MANY, at, rows
        log_prob = _number(text, start, at)
        if not log_prob < 1e-3:
            return _BAD_NUMBER, at, rows
        for k in range(order):
            start, at = next_field(text, at)
            if start == at:
                return _BAD_FIELDS, at, rows
            word = out.words[rows, k] = word_number(table, text, start, at, order == 1)
            if word < 0:
                return _BAD_WORD, at, rows
            if order == 1 and word != rows:
                return _REPEATED, at, rows
        start, at = next_field(text, at)
        backoff = _number(text, start, at) if start < at else 0.0
        start, at = next_field(text, at)
        if start < at or not backoff < 1000:
            return _BAD_FIELDS, at, rows
        out.log_prob[rows] = max(log_prob * math.log(10), NEVER)
        out.backoff[rows] = max(backoff * math.log(10), NEVER)
        rows += 1
    return _FINE, at, rows


@inlined
def _digits(text: np.ndarray, at: int, value: float) -> tuple[int, float]:
    while ord("0") <= text[at] <= ord("9"):
        value = 10 * value + (text[at] - ord("0"))
        at += 1
    return at, value


@inlined
def _sign(text: np.ndarray, at: int) -> tuple[int, float]:
    minus = text[at] == ord("-")
    return at + (minus or text[at] == ord("+")), -1.0 if minus else 1.0


@inlined
def _number(text: np.ndarray, start: int, end: int) -> float:
    """A decimal number or "-inf"; NaN for anything else."""
    start, sign = _sign(text, start)
    lower = 32  # the bit that tells the cases of a letter apart
    if end - start == 3 and text[start] | lower == ord("i") and text[end - 1] | lower == ord("f"):
        return sign * np.inf
    at, value = _digits(text, start, 0.0)
    digits, scale = at - start, 1.0
    if text[at] == ord("."):
        point = at + 1
        at, value = _digits(text, point, value)
        digits, scale = digits + at - point, 0.1 ** (at - point)
    if text[at] | lower == ord("e") and at + 1 < end:
        at, direction = _sign(text, at + 1)
        at, exponent = _digits(text, at, 0.0)
        scale *= 10.0 ** (direction * exponent)
    return sign * value * scale if digits and at == end else np.nan

"""From written text to the words that are spoken."""

import html
import importlib
import re
import unicodedata
from collections.abc import Container, Iterator
from functools import cache
from typing import NamedTuple

from escuta.errors import EscutaError
from escuta.text.rules import Rules, either
from escuta.text.splitting import AROUND_WORDS, NOISE_MARK, split_token

NO_LANGUAGE = "und"

_RULES = {"en": "english", "pt": "portuguese"}
_TAG = re.compile(r"([a-z]{2,3})((?:-[a-z0-9]{1,8})*)")
_MARK = (
    r"\[[^][\n]{1,40}\]|\{[^{}\n]{1,40}\}|\+\+\w{1,40}\+\+"
    r"|<(?!(?i:/?s|sil|unk)>)[^\W\d][\w -]{0,40}>"
    r"|(?<![\w'’-])[^\W\d_]{1,40}-(?=[\s,.]|$)"  # a word that was cut off
)
_NUMBER_START = r"\d|(?:R|US)\$|[$€£](?=[^\S\n]?\d)|(?<![^\s(])(?<!\d\s)[-−](?=\d)"
_SENTENCE_END = re.compile(r"""[.!?…]+["”’')»]*[^\S\n]+(?=[-—"“‘'(«¿¡ ]{0,3}(\w))|[。！？।؟]+""")
_FORMATTING = re.compile(r"\x1b\[[\d;]*m|</?(?:[biup]|em|strong|span|br ?/?)>")
_ENTITY = re.compile(r"&#?\w{2,8};")
_NAME_FOLLOWS = re.compile(r"[^\S\n]+(\w)")
_ENDS_SENTENCES = ("etc.", "ltd.", "inc.", "ltda.", "a.c.", "d.c.")


class Token(NamedTuple):
    written: str
    spoken: tuple[str, ...]


def language_tag(language: str | None) -> str:
    """A BCP 47 tag in its usual case: pt_br becomes pt-BR."""
    if not (found := _TAG.fullmatch((language or NO_LANGUAGE).lower().replace("_", "-"))):
        raise EscutaError(f"--language {language}: expected a code such as en, pt-BR or sw")
    parts = (part.upper() if len(part) == 2 else part for part in found[2].split("-"))
    return found[1] + "-".join(parts)


def base_language(language: str) -> str:
    return language.partition("-")[0]


def words(text: str, known: Container[str] = (), language: str = NO_LANGUAGE) -> list[str]:
    """The spoken words, folded. Marks such as [laughs] and cut-off words become NOISE_MARK."""
    return [word for token in tokens(text, known, language) for word in token.spoken]


def tokens(text: str, known: Container[str] = (), language: str = NO_LANGUAGE) -> Iterator[Token]:
    """Each written word, or group such as "R$ 2,50", with the words that are said for it."""
    text, done = _plain(text), 0
    for start, end, reading in (*_readings(text, language), (len(text), len(text), "")):
        for found in re.compile(r"[^\s—–]+").finditer(text, done, start):
            if spoken := split_token(found[0], known):
                written = found[0].strip(AROUND_WORDS)
                yield Token(
                    written if spoken[-1][-1] == "." else written.strip(AROUND_WORDS + ".-"), spoken
                )
        if reading:
            yield Token(text[start:end], tuple(reading.split()))
        done = end


def spelt_out(text: str, language: str = NO_LANGUAGE) -> str:
    """The text with a sentence a line, numbers and abbreviations in words, and no marks."""
    if not any(sign in text for sign in "0123456789.!?…[{<+&%§@-。！？।؟"):
        return text
    text, parts, done = _plain(text), [], 0
    for start, end, reading in _readings(text, language):
        stop = "." * (text[start:end].lower() in _ENDS_SENTENCES)
        parts += [text[done:start], " " if reading == NOISE_MARK else f" {reading}{stop} "]
        done = end
    return _SENTENCE_END.sub(_break, "".join([*parts, text[done:]]))


def _plain(text: str) -> str:
    """Composed, and without what copying from a web page or a terminal leaves in."""
    text = _ENTITY.sub(lambda found: html.unescape(found[0]), _FORMATTING.sub("", text))
    return unicodedata.normalize("NFC", text).replace("℃", "°C").replace("№", "nº")


def _break(found: re.Match[str]) -> str:
    before = found.string[max(0, found.start() - 2) : found.start()]
    initial = found[0][0] == "." and before[-1:].isupper() and not before[:-1].isalpha()
    return found[0] if initial or (found[1] or "").islower() else found[0] + "\n"


@cache
def _scanner(language: str) -> tuple[Rules | None, re.Pattern[str]]:
    if language not in _RULES:
        return None, re.compile(f"(?P<mark>{_MARK})")
    rules: Rules = importlib.import_module(f"{__package__}.{_RULES[language]}").RULES
    special = "|".join(f"(?:{pattern.pattern})" for pattern, _ in rules.special)
    short = either([*rules.abbreviations, *rules.titles])
    return rules, re.compile(
        f"(?P<mark>{_MARK})|(?P<number>{_NUMBER_START})|(?P<symbol>{either(rules.symbols)})"
        rf"|(?<![\w'’])(?:(?P<special>{special})|(?P<short>(?i:{short}))(?![^\W\d]))"
    )


def _readings(text: str, language: str) -> Iterator[tuple[int, int, str]]:
    """The spans that are not read as they are written, and how they are."""
    (rules, scanner), at = _scanner(base_language(language)), 0
    while found := scanner.search(text, at):
        start, at, reading = found.start(), found.end(), None
        if found["mark"] or rules is None:
            reading = NOISE_MARK
        elif found["symbol"]:
            reading = rules.symbols[found[0]]
        elif found["short"]:
            following = _NAME_FOLLOWS.match(text, at)
            titled = found[0][0].isupper() and following and following[1].isupper()
            short = found[0].lower()
            reading = (rules.titles.get(short) if titled else None) or rules.abbreviations.get(
                short
            )
        else:
            for pattern, read in rules.numbers if found["number"] else rules.special:
                if whole := pattern.match(text, start):
                    at, reading = whole.end(), read(whole)
                    break
        if reading:
            yield start, at, reading

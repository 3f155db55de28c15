"""Pronunciation dictionaries in the forms of HTK, Julius, Sphinx, Kaldi and the CMU dictionary."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from escuta.errors import EscutaError
from escuta.files import PathLike, read_lines
from escuta.text import fold
from escuta.transcript.htk_names import escaped, quoted, unescaped, unquoted

SILENCE, SHORT_PAUSE, NOISE = "sil", "sp", "spn"
"""The phones that every model has: a pause, a skippable short one, and unknown speech."""

MAX_PHONES = 1000
MAX_PRONUNCIATION = 200  # phones

Pronunciation = tuple[str, ...]


class Syllable(NamedTuple):
    phones: Pronunciation
    stressed: bool


_RESERVED = {"SIL": SILENCE, "SPN": NOISE}
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
# HTK's [output]; Julius's "@log10-probability word" of a class, {output} and :weight.
_EXTRAS = re.compile(
    r"(?:@(?P<log>-?\d{1,2}(?:\.\d*)?)\s+(?P<member>\S+)\s+)?"
    r"(?:(?:\[(?P<output>[^\]]*)\]|\{(?P<clear>[^\s{}]*)\})(?:\s+:\d[\d.]*)?(?:\s+|$))?"
)
_ESCAPED = re.compile(r"""^\\['"]|\\[0-3][0-7]{2}|\\\\|^".+"$""")
# A bare "1" or "9" is not a probability here: it may be an X-SAMPA vowel.
_PROBABILITY = re.compile(r"-?\d*\.\d+([eE][-+]?\d+)?|\d+[eE]-\d+")
_ORNAMENT = re.compile(r'[#()\[{@\\".-]')  # a line with none is only a word and its phones


@dataclass
class Lexicon(Mapping[str, list[Pronunciation]]):
    """Pronunciations by folded word (see `escuta.text.fold`)."""

    entries: dict[str, list[Pronunciation]] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)  # as the word was first written
    chances: dict[tuple[str, Pronunciation], float] = field(default_factory=dict)  # 1 if absent
    # What is printed in place of the spelling; it may be nothing.
    outputs: dict[tuple[str, Pronunciation], str] = field(default_factory=dict)

    def add(
        self,
        spelling: str,
        phones: Pronunciation,
        chance: float | None = None,
        output: str | None = None,
    ) -> None:
        word = fold(spelling)
        self.spellings.setdefault(word, spelling)
        if phones not in (known := self.entries.setdefault(word, [])):
            known.append(phones)
            if chance is not None:
                self.chances[word, phones] = chance
            if output is not None and output != self.spellings[word]:
                self.outputs[word, phones] = output

    def printed(self, word: str, phones: Pronunciation) -> str:
        return self.outputs.get((word, phones), self.spellings[word])

    def overridden(self, other: Lexicon) -> Lexicon:
        """With the pronunciations of `other` in place of its own for the words of `other`."""
        chances = {key: chance for key, chance in self.chances.items() if key[0] not in other}
        # A word keeps its spelling, so that a correction does not change the case of results.
        spellings = other.spellings | self.spellings
        outputs = {key: text for key, text in self.outputs.items() if key[0] not in other}
        entries = self.entries | other.entries
        return Lexicon(entries, spellings, chances | other.chances, outputs | other.outputs)

    def __getitem__(self, word: str) -> list[Pronunciation]:
        return self.entries[word]

    def __contains__(self, word: object) -> bool:
        return word in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def phones(self) -> set[str]:
        return {phone for known in self.entries.values() for phones in known for phone in phones}

    def to_text(self) -> str:
        lines = []
        for word, known in self.entries.items():
            for phones in known:
                chance = (
                    f"{self.chances[word, phones]!r}\t" if (word, phones) in self.chances else ""
                )
                text = self.outputs.get((word, phones))
                output = "" if text is None else f"[{escaped(text, ']#')}]\t"
                name = self.spellings[word]
                name = quoted(name) if _ESCAPED.search(name) else name
                lines.append(f"{name}\t{output}{chance}{' '.join(phones)}\n")
        return "".join(lines)


def read_lexicon(
    path: PathLike,
    *,
    encoding: str = "utf-8",
    phones: Collection[str] | None = None,
    aliases: Mapping[str, str] | None = None,
) -> Lexicon:
    """Read a dictionary. If a model's `phones` are given, any other phone is an error.

    `aliases` renames phones as they are read.
    """
    lexicon, allowed, aliases = Lexicon(), frozenset(phones or ()), {**_RESERVED, **(aliases or {})}
    for number, line in read_lines(path, encoding):
        if line.startswith((";;;", "# ", "##")):
            continue
        if line == "DICEND":  # Julius's
            break
        word, chance, output, spoken = _parse(line, encoding)
        if not 0 < len(spoken) <= MAX_PRONUNCIATION:
            problem = f"more than {MAX_PRONUNCIATION}" if spoken else "no"
            raise EscutaError(f"{path}:{number}: the word {word[:50]!r} has {problem} phones")
        # Through `aliases`, all words also share one copy of each phone's name.
        spoken = list(map(aliases.setdefault, spoken, spoken, strict=True))
        if SILENCE in spoken or SHORT_PAUSE in spoken:
            spoken = _without_pauses(spoken)
        if allowed and not allowed.issuperset(spoken):
            phone = next(phone for phone in spoken if phone not in allowed)
            raise EscutaError(
                f"{path}:{number}: the word {word[:50]!r} has the phone {phone[:50]!r}, which the "
                f"model lacks; its phones are {' '.join(sorted(allowed))}"
            )
        if spoken:  # a word that is only a pause needs no entry
            lexicon.add(word, tuple(spoken), chance, output)
    if not lexicon:
        raise EscutaError(f"{path}: no pronunciations; each line must be a word and its phones")
    return lexicon


def _parse(line: str, encoding: str) -> tuple[str, float | None, str | None, list[str]]:
    if not _ORNAMENT.search(line) and unicodedata.is_normalized("NFC", line):
        word, *fields = line.split()
        return word, None, None, fields
    word, *rest = line.partition(" # ")[0].split(maxsplit=1)
    text = unicodedata.normalize("NFC", "".join(rest))
    extras = _EXTRAS.match(text)
    assert extras is not None
    output = next((x for x in extras.group("output", "clear", "member") if x is not None), None)
    fields = text[extras.end() :].split()
    # After the first number, Kaldi's are about pauses.
    numbers = [10 ** float(extras["log"])] if extras["log"] else []
    while fields and _PROBABILITY.fullmatch(fields[0]):
        numbers.append(float(fields.pop(0)))
    chance = numbers[0] if numbers and 0 < numbers[0] <= 1 else None
    word = "_".join(unquoted(word, encoding).split()) or word if _ESCAPED.search(word) else word
    return without_variant(word), chance, output and unescaped(output, encoding), fields


def without_variant(word: str) -> str:
    """READ(2) is a form of READ."""
    return _VARIANT.sub("", word) if word[-1] == ")" else word


def _without_pauses(phones: list[str]) -> list[str]:
    """Pauses between words are the model's business, so those at a word's edges go."""
    phones = [phone for phone in phones if phone != SHORT_PAUSE]
    while phones and phones[-1] == SILENCE:
        del phones[-1]
    while phones and phones[0] == SILENCE:
        del phones[0]
    return phones

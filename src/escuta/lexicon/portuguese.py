"""Brazilian Portuguese pronunciations by rule, in IPA, with syllables and stress.

Letters are grouped into sounds, the sounds into syllables; stress follows from the spelling, and
the quality of each vowel and consonant from its place.
"""

import re
import unicodedata
from dataclasses import dataclass

from escuta.lexicon.entries import MAX_PRONUNCIATION, Pronunciation, Syllable
from escuta.lexicon.portuguese_words import LETTER_NAMES, RESPELLINGS, UNSTRESSED, is_open, x_sound

VOWELS = "a e ɛ i o ɔ u ɐ ɪ ʊ ɐ̃ ẽ ĩ õ ũ"
PHONES = frozenset(
    unicodedata.normalize(
        "NFC", f"{VOWELS} j w j̃ w̃ p b t d k ɡ f v s z ʃ ʒ tʃ dʒ m n ɲ l ʎ ɾ ʁ"
    ).split()
)

_V = "aeiouáéíóúâêôãõàüè"
_FRONT = "eiéíêè"
_ACCENTED = "áéíóúâêô"
_NASAL = {"a": "ɐ̃", "e": "ẽ", "i": "ĩ", "o": "õ", "u": "ũ"}
_VOICED = ("b", "d", "ɡ", "v", "z", "ʒ", "m", "n", "l", "ʁ", "ɲ", "ʎ")
_ONSETS = re.compile(r"[pbtdkɡfv]ɾ|[pbtkɡf]l|[kɡ]w")
# Tried in order at each place; a sound of "" is silent.
_CONSONANTS = [
    (re.compile(pattern), sounds.split())
    for pattern, sounds in [
        ("[cs]h", "ʃ"),
        ("lh", "ʎ"),
        ("nh", "ɲ"),
        ("ph", "f"),
        ("h", ""),
        (f"qu(?=[{_FRONT}])", "k"),
        (f"gu(?=[{_FRONT}])", "ɡ"),
        (f"q[uü](?=[{_V}])", "k w"),
        (f"gü(?=[{_V}])|gu(?=[aáâãoó])", "ɡ w"),
        (f"[sx]?c(?=[{_FRONT}])|s?ç|ss|xs", "s"),
        (f"ck|c(?=c[^{_FRONT}])c|[cqk]", "k"),
        (f"g(?=[{_FRONT}])|j", "ʒ"),
        ("gg?", "ɡ"),
        ("rr|(?:^|(?<=[nls]))r", "ʁ"),
        ("r", "ɾ"),
        (f"(?:(?<=[{_V}])|(?<=tr[aâ]n))s(?=h?[{_V}])", "z"),
        ("z$", "s"),
        ("w", "w"),
        *((f"{letter}{letter}?", letter) for letter in "bdflmnptvz"),
        ("s", "s"),
    ]
]
_PENULTIMATE = re.compile(r"([aeo]s?|[ae]m|ens)$")


@dataclass
class _Syllable:
    onset: list[str]
    vowel: str  # as written
    at: int  # its place in the word
    glide: str = ""
    coda: tuple[str, ...] = ()


def pronounce(word: str) -> Pronunciation:
    return tuple(phone for syllable in syllables(word) for phone in syllable.phones)[
        :MAX_PRONUNCIATION
    ]


def syllables(word: str) -> list[Syllable]:
    """Of a word in lower case. One with no vowel is spelt out, and a compound is read in parts."""
    result = []
    for part in re.findall(r"[^\W\d_]+", word[:MAX_PRONUNCIATION].replace("'", "")):
        letters = "".join(_plain(letter) for letter in RESPELLINGS.get(part, part))
        if (len(part) > 1 and not set(letters) & set(_V)) or part in LETTER_NAMES:
            result += [s for letter in part for s in _syllables(LETTER_NAMES.get(letter, "i"))]
        else:
            result += _syllables(letters, unstressed=part in UNSTRESSED)
    return result


def _plain(letter: str) -> str:
    known = letter if letter in _V + "ç" else unicodedata.normalize("NFKD", letter)[0]
    return {"y": "i", "ñ": "nh"}.get(letter) or {"y": "i"}.get(known, known)


def _syllables(word: str, unstressed: bool = False) -> list[Syllable]:
    parts = _divide(word)
    if not parts:
        return []
    stress = -1 if unstressed else _stress(word, parts)
    result = []
    for k, part in enumerate(parts):
        following = parts[k + 1].onset if k + 1 < len(parts) else None
        nucleus, coda = _rhyme(word, part, k == stress, following)
        onset = [_palatal(c, nucleus[0]) for c in part.onset[-1:]]
        phones = [*part.onset[:-1], *onset, *nucleus, *_coda(coda, following)]
        result.append(Syllable(tuple(unicodedata.normalize("NFC", p) for p in phones), k == stress))
    return result


def _divide(word: str) -> list[_Syllable]:
    parts, pending, at = list[_Syllable](), list[str](), 0
    while at < len(word):
        if word[at] not in _V:
            sounds, at = _consonant(word, at)
            pending += sounds
            continue
        if parts and not pending and word[at - 1] != "h" and _is_glide(word, at, parts[-1]):
            parts[-1].glide = word[at]
        else:
            size = 2 if _ONSETS.fullmatch("".join(pending[-2:])) else 1
            split = max(0, len(pending) - size) if parts else 0
            if parts:
                parts[-1].coda = tuple(pending[:split])
            parts.append(_Syllable(pending[split:], word[at], at))
        pending, at = [], at + 1
    if parts:
        parts[-1].coda = tuple(pending)
    return parts


def _consonant(word: str, at: int) -> tuple[list[str], int]:
    for pattern, sounds in _CONSONANTS:
        if found := pattern.match(word, at):
            return sounds, found.end()
    return x_sound(word, at) if word[at] == "x" else [], at + 1


def _is_glide(word: str, at: int, before: _Syllable) -> bool:
    letter, rest = word[at], word[at + 1 :]
    if before.glide or before.vowel == letter:
        return False
    if before.vowel in "ãõ" or word in ("ao", "aos"):
        return letter in "eoi"
    # Stress parts them before these: sa-ir, ra-i-nha, ju-iz, a-in-da, sa-iu.
    parted = re.match(rf"nh|[rlzmn]$|[mn][^{_V}]|r[^{_V}r]|us?$", rest)
    return letter in "iu" and not (parted and (letter == "i" or before.vowel != "e"))


def _stress(word: str, parts: list[_Syllable]) -> int:
    for marks in (_ACCENTED + "è", "ãõ"):
        marked = [k for k, part in enumerate(parts) if part.vowel in marks]
        # A tilde before a diminutive or -mente does not hold the stress.
        if marked and not (marks == "ãõ" and re.search("(zinh[oa]s?|mente)$", word)):
            return marked[-1]
    return max(0, len(parts) - 1 - bool(_PENULTIMATE.search(word)))


def _rhyme(
    word: str, part: _Syllable, stressed: bool, following: list[str] | None
) -> tuple[list[str], tuple[str, ...]]:
    """The vowel with any glide, and the consonants that are left to close the syllable."""
    base, coda, last = unicodedata.normalize("NFD", part.vowel)[0], part.coda, following is None
    nasal_next = bool(following) and (following or [""])[0] in ("m", "n", "ɲ")
    if part.vowel in "ãõ":
        return [_NASAL[base], *{"": [], "o": ["w̃"]}.get(part.glide, ["j̃"])], coda
    if coda[:1] in (("m",), ("n",)) and not part.glide and not (nasal_next and len(coda) == 1):
        glide = ["j̃"] if base == "e" else ["w̃"] if word.endswith("am") else []
        return [_NASAL[base], *glide * last], coda[1:]
    glide = {"": [], "i": ["j"]}.get(part.glide, ["w"])
    if not coda and not glide and nasal_next and (stressed or following == ["ɲ"]):
        return [_NASAL[base]], coda
    if word.startswith("muit") and part.glide:
        return ["ũ", "j̃"], coda
    if base in "eo" and stressed:
        opened = part.vowel in "éóè" or (
            part.vowel == base and is_open(word[: part.at], word[part.at :])
        )
        base = {"e": "ɛ", "o": "ɔ"}[base] if opened else base
    elif last and not stressed and not glide and coda in ((), ("s",)) and part.vowel != "à":
        base = {"a": "ɐ", "e": "ɪ", "o": "ʊ"}.get(base, base)
    elif base == "e" and part.at == 0 and coda[:1] == ("s",):
        base = "ɪ"
    return [base, *glide], coda


def _palatal(consonant: str, vowel: str) -> str:
    return (
        {"t": "tʃ", "d": "dʒ"}.get(consonant, consonant) if vowel in ("i", "ɪ", "ĩ") else consonant
    )


def _coda(coda: tuple[str, ...], following: list[str] | None) -> list[str]:
    phones = []
    for consonant, after in zip(coda, [*coda[1:], *(following or [""])[:1]], strict=False):
        if consonant in ("s", "z"):
            phones.append("z" if after in _VOICED else "s")
        elif consonant in ("t", "d"):
            phones.append(_palatal(consonant, "i"))
        else:
            phones.append({"l": "w", "ɾ": "ʁ"}.get(consonant, consonant))
    return phones

"""What a language needs in order to spell out what is written short."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

MOST_DIGITS = 15  # longer numbers are read digit by digit

Reading = Callable[[re.Match[str]], str]


@dataclass(frozen=True)
class Rules:
    # Each pattern starts at a digit, a sign or a currency; the first that matches wins.
    numbers: Sequence[tuple[re.Pattern[str], Reading]]
    abbreviations: Mapping[str, str]  # in lower case, as written with any dot
    # Those that are also words, and so count only with a capital, before a name or a number.
    titles: Mapping[str, str]
    symbols: Mapping[str, str]
    special: Sequence[tuple[re.Pattern[str], Reading]] = ()  # patterns that start at a word


def either(names: Mapping[str, object] | Sequence[str]) -> str:
    """A pattern for any of `names`, the longest first."""
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


def table(text: str) -> dict[str, str]:
    """From "key=value, key=value"."""
    return dict(entry.strip().split("=") for entry in text.split(","))  # type: ignore[misc]

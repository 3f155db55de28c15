"""Praat's TextGrids."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

lazy from praatio import textgrid
lazy from praatio.utilities.errors import PraatioException

from escuta.errors import EscutaError

# Praat reads only strings and free-standing numbers; the labels between them are comments.
_VALUE = re.compile(r'"(?:[^"]|"")*+"?|(?<![^\s=])[-+.]*\d\S*|\[[^]\n]{0,20}\]|!.*')
_VALUES_AN_ENTRY = {'"IntervalTier"': 3, '"TextTier"': 2}


class Tier(NamedTuple):
    name: str
    entries: Sequence[tuple]  # each begins with text, start and end; a point has no end
    points: bool = False


def read_tiers(path: Path) -> list[Tier]:
    """The tiers of a TextGrid in any of Praat's text forms, without their empty intervals."""
    try:
        if _is_cut_short(path.read_bytes()):
            raise EscutaError(f"{path}: this TextGrid is truncated: it lists less than it declares")
        grid = textgrid.openTextgrid(str(path), False, "silence", duplicateNamesMode="rename")
    except UnicodeError:
        raise EscutaError(f"{path}: save this TextGrid as UTF-8 or UTF-16") from None
    except (PraatioException, OSError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise EscutaError(f"{path}: not readable as a TextGrid: {error}") from None
    # praatio leaves the doubled quotes in a point's text.
    return [
        Tier(tier.name, [(text.replace('""', '"'), time) for time, text in tier.entries], True)
        if tier.tierType == "TextTier"
        else Tier(tier.name, [(text, start, end) for start, end, text in tier.entries])
        for tier in grid.tiers
    ]


def _is_cut_short(data: bytes) -> bool:
    """praatio ignores the declared sizes, and returns whatever it finds."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8", errors="replace")
    values = [value for value in _VALUE.findall(text) if value[0] not in "[!"]
    if not values or not values[0].startswith('"ooTextFile') or "<absent>" in text[:200]:
        return False
    if values[-1].count('"') % 2:  # a string that never ends
        values.pop()
    at = 5  # past the file's type and class, its times and its number of tiers
    try:
        for _ in range(int(values[at - 1])):
            size = int(values[at + 4])  # after the tier's class, name and times
            at += 5 + _VALUES_AN_ENTRY[values[at]] * max(size, 0)
    except IndexError:
        return True
    except KeyError, ValueError:  # some other fault, which praatio names or gets past
        return False
    return at > len(values)


def tiled(entries: Iterable[tuple], duration: float) -> Iterator[tuple[str, float, float]]:
    """Intervals from 0 to `duration` with no gap, overlap or empty one; gaps have no text."""
    at = 0.0
    for entry in entries:
        text, start, end = entry[0], max(entry[1], at), min(entry[2], duration)
        if start < end:
            if start > at:
                yield "", at, start
            yield text, start, end
            at = end
    if at < duration:
        yield "", at, duration


def textgrid_lines(tiers: Sequence[Tier], duration: float) -> Iterator[str]:
    """The long text form. It is written as it goes, since a tier can have a million intervals."""
    yield 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
    yield f"xmin = 0\nxmax = {duration}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    for number, tier in enumerate(tiers, 1):
        kind, items = ("TextTier", "points") if tier.points else ("IntervalTier", "intervals")
        size = len(tier.entries) if tier.points else sum(1 for _ in tiled(tier.entries, duration))
        yield f'    item [{number}]:\n        class = "{kind}"\n'
        yield f"        name = {_quoted(tier.name)}\n"
        yield f"        xmin = 0\n        xmax = {duration}\n        {items}: size = {size}\n"
        if tier.points:
            for k, (text, time) in enumerate(tier.entries, 1):
                yield (
                    f"        points [{k}]:\n"
                    f"            number = {time}\n"
                    f"            mark = {_quoted(text)}\n"
                )
        else:
            for k, (text, start, end) in enumerate(tiled(tier.entries, duration), 1):
                yield (
                    f"        intervals [{k}]:\n"
                    f"            xmin = {start}\n"
                    f"            xmax = {end}\n"
                    f"            text = {_quoted(text)}\n"
                )


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
